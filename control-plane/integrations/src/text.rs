//! Text that a forge or a chat shows and does not act on.
//!
//! Escapes keep it from being Markdown. Forges look for mentions and references after they have undone the escapes, so
//! those are broken up by a character that has no width. Closing keywords can be set by a forge's operator, but none
//! acts without a reference.

use std::sync::LazyLock;

use regex::Regex;

/// WORD JOINER.
pub(crate) const JOINER: char = '\u{2060}';
const NO_BREAK_SPACE: &str = "\u{a0}";
const LINE_BREAK: &str = "  \n";

/// Each of these has one group, which ends where the joiner goes.
const REFERENCES: [&str; 5] = [
    r"(@)",
    r"([#!])[0-9A-Za-z]",
    // `GH-12`, and an outside tracker's `WEB-12`.
    r"((?i:g[hl])-|[A-Z][A-Z0-9_]+-)[0-9]",
    // `[skip ci]`, and GitLab's `[issue:12]`, `[[wiki]]` and `[TOC]`.
    r"(\[)[A-Za-z_\[]",
    // An issue's address.
    r"((?:issues|pulls?|work_items|merge_requests)/)[0-9]",
];

const LINKS: [&str; 3] = [
    r"(:)//",
    r"((?i:www))\.",
    // An emoji may be an image.
    r"(?:^|\s)(:)[0-9A-Za-z+-]",
];

/// A mention, a tag such as `<at>` or `<!channel>`, and Teams' `{{DATE()}}`.
const CHAT_SIGNS: &str = r"([@<{])";

static CHAT_PATTERN: LazyLock<Regex> = LazyLock::new(|| compiled(CHAT_SIGNS));
static REFERENCE_PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| REFERENCES.map(compiled));
static LINK_PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| LINKS.map(compiled));

fn compiled(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// For a commit's message or a title, which are not Markdown. It mentions nobody, closes no issue and skips no CI.
pub fn without_references(text: &str) -> String {
    broken_up(text, &*REFERENCE_PATTERNS)
}

/// Markdown that shows this text with its line breaks. It mentions nobody, closes no issue, is no quick action, loads
/// no image, and has no HTML or hidden mark. It may stand in a list item or, if it is one line, in a table cell.
pub fn inert(text: &str) -> String {
    let lines: Vec<_> = visible(text).trim_end().trim_start_matches('\n').lines().map(inert_line).collect();
    lines.join(LINE_BREAK)
}

/// For a chat's plain text. It mentions nobody, and has no tag and no link.
pub(crate) fn for_chat(text: &str) -> String {
    broken_up(&broken_up(&visible(text), std::slice::from_ref(&CHAT_PATTERN)), &*LINK_PATTERNS)
}

pub(crate) fn visible(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\t', "    ").replace(is_hidden, "")
}

fn inert_line(line: &str) -> String {
    let content = line.trim();
    // An empty line would end a list item, and an indented one could be code.
    if content.is_empty() {
        return NO_BREAK_SPACE.to_owned();
    }
    let indentation = line.chars().take_while(|c| c.is_whitespace()).count();
    NO_BREAK_SPACE.repeat(indentation) + &escaped(&broken_up(&without_references(content), &*LINK_PATTERNS))
}

fn broken_up(line: &str, patterns: &[Regex]) -> String {
    let mut line = line.to_owned();
    for pattern in patterns {
        let mut from = 0;
        let mut broken = String::new();
        while let Some(sign) = pattern.captures_at(&line, from).and_then(|found| found.get(1)) {
            broken.push_str(&line[from..sign.end()]);
            broken.push(JOINER);
            from = sign.end();
        }
        line = broken + &line[from..];
    }
    line
}

fn escaped(line: &str) -> String {
    let leading_digits = line.bytes().take_while(u8::is_ascii_digit).count();
    let mut markdown = String::new();
    for (at, character) in line.char_indices() {
        let starts_a_block = match at {
            0 => character.is_ascii_punctuation(),
            _ => at == leading_digits && matches!(character, '.' | ')'),
        };
        match character {
            '&' => markdown.push_str("&amp;"),
            '<' => markdown.push_str("&lt;"),
            // With a backslash these would start a formula on some forges.
            '[' => markdown.push_str("&lsqb;"),
            ']' => markdown.push_str("&rsqb;"),
            '\\' => markdown.push_str("&bsol;"),
            '(' => markdown.push('('),
            '`' | '*' | '_' | '~' | '|' | '$' => markdown.extend(['\\', character]),
            _ if starts_a_block => markdown.extend(['\\', character]),
            _ => markdown.push(character),
        }
    }
    markdown
}

/// Control characters, those that turn the direction of writing, and the tags that spell text which nobody sees.
/// Joiners stay, though a diff spells them out: this is prose, whose emoji and scripts need them.
fn is_hidden(character: char) -> bool {
    let is_format = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}');
    is_format || (character.is_control() && character != '\n')
}
