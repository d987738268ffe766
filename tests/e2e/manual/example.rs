//! A page's fenced blocks.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

#[derive(Debug, Clone)]
pub struct Example {
    pub text: String,
}

/// All of them, so that an example which is added to a page fails its test until that runs it.
#[track_caller]
pub fn examples_of<const N: usize>(page: &str) -> [Example; N] {
    all_or_panic(examples_in(&super::read(page)))
}

pub fn examples_in(markdown: &str) -> Vec<Example> {
    let events: Vec<_> = Parser::new(markdown).collect();
    let example_in = |pair: &[Event]| match pair {
        [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))), Event::Text(text)] => Some(Example::new(text)),
        _ => None,
    };
    events.windows(2).filter_map(example_in).collect()
}

#[track_caller]
fn all_or_panic<const N: usize>(found: Vec<Example>) -> [Example; N] {
    assert_eq!(found.len(), N, "the test and the page differ: {found:#?}");
    found.try_into().unwrap()
}

impl Example {
    fn new(text: &str) -> Self {
        Self { text: text.to_owned() }
    }

    #[track_caller]
    pub fn with(self, placeholder: &str, value: &str) -> Self {
        assert!(self.text.contains(placeholder), "`{placeholder}` is not in:\n{}", self.text);
        Self { text: self.text.replace(placeholder, value) }
    }

    /// Its lines but for comments, where a test must act between them.
    #[track_caller]
    pub fn lines<const N: usize>(&self) -> [Self; N] {
        let lines = self.text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        all_or_panic(lines.map(Self::new).collect())
    }

    /// An SOP's keys, with these nodes before its own.
    pub fn after_nodes(&self, nodes: &str) -> String {
        format!("nodes:\n{}", textwrap::indent(&format!("{}\n{}", textwrap::dedent(nodes), self.text), "  "))
    }

    /// An SOP's keys, with one node, `job`, that has these keys and its own.
    pub fn as_keys_of(&self, keys: &str) -> String {
        format!("nodes:\n  job:\n{}", textwrap::indent(&format!("{keys}\n{}", self.text), "    "))
    }
}
