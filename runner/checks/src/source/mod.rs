//! The files of a repository, and their syntax trees.

pub mod paths;
mod syntax;
mod tree;

use std::sync::LazyLock;

use ast_grep_core::AstGrep;
use ast_grep_core::tree_sitter::StrDoc;
pub use ast_grep_language::SupportLang as Language;
use regex::Regex;
use serde::Serialize;

pub use self::syntax::{Syntax, UNKNOWN};
pub use self::tree::{Tree, own_folders};
use crate::pattern;

pub type Node<'a> = ast_grep_core::Node<'a, StrDoc<Language>>;

/// Below this size, long lines cost nothing.
const SMALL_BYTES: usize = 2 << 10;
const MINIFIED_LINE_BYTES: usize = 300;
/// Some grammars take cubic time in it.
const MAX_NESTING: usize = 150;
const HEADER_LINES: usize = 5;
/// Only their scripts are read.
const COMPONENT_EXTENSIONS: [&str; 2] = ["vue", "svelte"];

static GENERATED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)@generated|generated\b.*\bdo not (edit|modify)"));
static SCRIPT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?s)<script\b(?:[^>"]|"[^"]*")*>(.*?)</script>"#));

pub struct Source<'a> {
    pub path: &'a str,
    pub language: Language,
    parsed: AstGrep<StrDoc<Language>>,
}

/// Why a file, or a part of it, was not looked at.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Skipped {
    pub file: String,
    pub reason: String,
    #[serde(skip)]
    pub is_whole: bool,
}

impl Skipped {
    pub(crate) fn whole(file: &str, reason: &str) -> Self {
        Self { file: file.to_owned(), reason: reason.to_owned(), is_whole: true }
    }

    pub(crate) fn part(file: &str, line: u64) -> Self {
        Self { is_whole: false, ..Self::whole(file, &format!("a part of it cannot be parsed, at line {line}")) }
    }
}

impl std::fmt::Display for Skipped {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Skipped {}: {}.", self.file, self.reason)
    }
}

/// The error says why it is none.
pub fn text_of(bytes: &[u8]) -> Result<String, String> {
    if bytes.contains(&0) {
        return Err("it is binary".to_owned());
    }
    Ok(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').to_owned())
}

pub fn language_of(path: &str) -> Option<Language> {
    Some(match paths::extension(path) {
        "rs" => Language::Rust,
        "ts" | "mts" | "cts" | "vue" | "svelte" => Language::TypeScript,
        "tsx" => Language::Tsx,
        "js" | "mjs" | "cjs" | "jsx" => Language::JavaScript,
        "py" | "pyi" => Language::Python,
        "go" => Language::Go,
        "css" => Language::Css,
        _ => return None,
    })
}

pub fn is_javascript(language: Language) -> bool {
    matches!(language, Language::JavaScript | Language::TypeScript | Language::Tsx)
}

/// Whether it is in a programming language that can be read.
pub fn is_code(path: &str) -> bool {
    language_of(path).is_some_and(|language| language != Language::Css)
}

impl<'a> Source<'a> {
    /// The error says why it is skipped.
    pub fn parse(path: &'a str, language: Language, text: &str) -> Result<Self, String> {
        let has_long_lines = text.len() > SMALL_BYTES && text.len() / text.lines().count() > MINIFIED_LINE_BYTES;
        if has_long_lines || paths::name(path).contains(".min.") {
            return Err("it is minified".to_owned());
        }
        if nesting_of(text) > MAX_NESTING {
            return Err(format!("its brackets are nested over {MAX_NESTING} deep"));
        }
        let scripts = COMPONENT_EXTENSIONS.contains(&paths::extension(path)).then(|| scripts_in(text));
        let parsed = AstGrep::try_new(scripts.as_deref().unwrap_or(text), language)
            .map_err(|_| "it cannot be parsed".to_owned())?;
        Ok(Self { path, language, parsed })
    }

    pub fn root(&self) -> Node<'_> {
        self.parsed.root()
    }

    pub fn text(&self) -> &str {
        self.parsed.source()
    }

    /// Outer ones first.
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        ast_grep_core::tree_sitter::traversal::Pre::new(&self.root())
    }

    /// By convention, a Rust file has its tests at its end.
    pub fn nodes_before_tests(&self) -> impl Iterator<Item = Node<'_>> {
        self.nodes().take_while(|node| !node.is(&["attribute_item"]) || node.text() != "#[cfg(test)]")
    }

    pub fn first_broken_line(&self) -> Option<u32> {
        let root = self.root();
        let has_error = |node: &Node<'_>| node.get_inner_node().has_error();
        let path = std::iter::successors(Some(root).filter(has_error), |node| node.children().find(has_error));
        path.last().map(|innermost| innermost.line())
    }

    pub fn without_comments(&self) -> String {
        let (mut code, mut from) = (String::new(), 0);
        for comment in self.nodes().filter(|node| node.kind().ends_with("comment")).map(|node| node.range()) {
            code += self.text().get(from..comment.start).unwrap_or_default();
            from = from.max(comment.end);
        }
        code + &self.text()[from..]
    }

    pub fn is_generated(&self) -> bool {
        let mut header = self.text().lines().take(HEADER_LINES);
        header.any(|line| GENERATED.is_match(line))
    }
}

/// Of brackets that open one right after another, which no string's stray ones do.
fn nesting_of(text: &str) -> usize {
    let runs = text.split(|it: char| !it.is_whitespace() && !"[({".contains(it));
    runs.map(|run| run.chars().filter(|it| !it.is_whitespace()).count()).max().unwrap_or(0)
}

/// Each on the lines that it has in the component.
fn scripts_in(component: &str) -> String {
    let (mut scripts, mut from) = (String::new(), 0);
    for script in SCRIPT.captures_iter(component).filter_map(|captures| captures.get(1)) {
        scripts.extend(component[from..script.start()].matches('\n'));
        scripts += script.as_str();
        from = script.end();
    }
    scripts
}
