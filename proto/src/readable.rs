//! The API's messages as plain text, for a terminal, a page or a model.

use std::time::{Duration, SystemTime};

use prost_types::Timestamp;

use crate::v1::agent_event::Kind;
use crate::v1::{Finding, LinkKind, TaskLink, ToolCall};

const RESULT_LINES_SHOWN: usize = 12;

impl ToolCall {
    /// What it was called with, in short if the runtime has said that.
    pub fn argument(&self) -> &str {
        if self.summary.is_empty() { &self.input } else { &self.summary }
    }
}

impl Kind {
    /// In whole lines. It may hold control characters.
    pub fn readable(&self) -> String {
        match self {
            Self::Output(text) => text.clone(),
            Self::Text(text) => format!("{}\n", text.trim()),
            Self::ToolCall(call) => format!("→ {} {}\n", call.name, call.argument().replace('\n', "\n  ")),
            Self::ToolResult(result) => {
                let mark = if result.error { '!' } else { '│' };
                let shown = result.content.lines().take(RESULT_LINES_SHOWN).map(|line| format!("  {mark} {line}\n"));
                let hidden = result.content.lines().count().saturating_sub(RESULT_LINES_SHOWN);
                shown.chain((hidden > 0).then(|| format!("  {mark} … {hidden} more lines\n"))).collect()
            }
        }
    }
}

impl TaskLink {
    /// From the side of the task with this key.
    pub fn readable(&self, key: &str) -> String {
        let [outward, inward] = match self.kind() {
            LinkKind::BlockedBy => ["Blocked by", "Blocks"],
            LinkKind::Parent => ["A part of", "Has the part"],
            LinkKind::DerivedFrom => ["Derived from", "Led to"],
            LinkKind::DiscoveredFrom => ["Discovered from", "Brought to light"],
            LinkKind::Unspecified => ["Linked to"; 2],
        };
        if self.task == key { format!("{outward} {}", self.other) } else { format!("{inward} {}", self.task) }
    }
}

impl Finding {
    /// As `file:line`, or as much of that as it names.
    pub fn place(&self) -> Option<String> {
        match (self.file.as_str(), self.line) {
            ("", _) => None,
            (file, 0) => Some(file.to_owned()),
            (file, line) => Some(format!("{file}:{line}")),
        }
    }
}

/// `user:ada` is "ada".
pub fn user_in(principal: &str) -> Option<&str> {
    principal.strip_prefix("user:")
}

/// The name of any principal that has one, which Baton itself has not.
pub fn name_in(principal: &str) -> Option<&str> {
    principal.split_once(':').map(|(_, name)| name)
}

pub fn is_runner(principal: &str) -> bool {
    principal.starts_with("runner:")
}

/// From a start to an end, or to now.
pub fn elapsed(start: Option<Timestamp>, end: Option<Timestamp>) -> Duration {
    let now = SystemTime::now();
    let or_now = |time: Option<Timestamp>| time.and_then(|time| SystemTime::try_from(time).ok()).unwrap_or(now);
    or_now(end).duration_since(or_now(start)).unwrap_or_default()
}

/// In its two largest units.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// Less than a cent gets more digits, so that it does not look like nothing.
pub fn usd(amount: f64) -> String {
    if 0.0 < amount && amount < 0.01 { format!("${amount:.4}") } else { format!("${amount:.2}") }
}

/// Spells out the characters by which a line of code could look like another.
pub fn visible(text: &str) -> String {
    let is_hidden = |character: char| {
        let reorders = matches!(character, '\u{61c}' | '\u{2028}'..='\u{202e}');
        let has_no_width = matches!(character, '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{206f}' | '\u{feff}');
        let is_tag = matches!(character, '\u{e0000}'..='\u{e007f}');
        reorders || has_no_width || is_tag || (character.is_control() && character != '\t')
    };
    text.chars().map(|it| if is_hidden(it) { it.escape_debug().to_string() } else { it.to_string() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_that_reorders_a_line_is_spelt_out() {
        assert_eq!(visible("a\u{202e}b\tü"), "a\\u{202e}b\tü");
    }

    #[test]
    fn a_finding_without_a_line_names_only_its_file() {
        let place = |file: &str, line| Finding { file: file.to_owned(), line, ..Finding::default() }.place();
        assert_eq!(place("a.rs", 3).as_deref(), Some("a.rs:3"));
        assert_eq!(place("a.rs", 0).as_deref(), Some("a.rs"));
        assert_eq!(place("", 3), None);
    }
}
