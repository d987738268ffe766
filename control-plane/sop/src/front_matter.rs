//! Markdown files that may start with YAML between two fences.

use crate::diagnostic::{Diagnostic, Span};

const FENCE: &str = "---";

/// The front matter keeps its opening fence, so that its places are those of the file.
pub(crate) fn split(text: &str) -> Result<(&str, &str), Diagnostic> {
    let mut front_matter_bytes = 0;
    let mut opened = false;
    for line in text.split_inclusive('\n') {
        match line.trim_end() {
            FENCE if opened => return Ok((&text[..front_matter_bytes], &text[front_matter_bytes + line.len()..])),
            FENCE => opened = true,
            "" => {}
            _ if opened => {}
            _ => break,
        }
        front_matter_bytes += line.len();
    }
    if opened {
        let span = Span { start: 0, end: FENCE.len() };
        return Err(Diagnostic::error(span, "this front matter never ends", "close it with a line of `---`"));
    }
    Ok(("", text))
}

/// The first line with one of these keys, if a fence follows it in the same paragraph and no code block holds it.
pub(crate) fn misplaced(text: &str, keys: &[&str]) -> Option<Span> {
    let (mut start, mut found) = (0, None);
    for line in text.split_inclusive('\n').take_while(|line| !line.starts_with("```")) {
        match (line.trim_end(), line.split_once(':')) {
            (FENCE, _) if found.is_some() => return found,
            ("", _) => found = None,
            (_, Some((key, _))) if keys.contains(&key) => {
                found = found.or(Some(Span { start, end: start + key.len() }))
            }
            _ => {}
        }
        start += line.len();
    }
    None
}
