//! The tools. Each answers in plain text, which costs a model fewer tokens than JSON.

mod analysis;
mod decisions;
mod files;
mod lead;
mod memory;
mod progress;
mod runs;
mod status;
mod tasks;

pub use self::analysis::{Analysis, Analyst, Selection};
pub use self::lead::Lead;

const MAX_LINE_CHARS: usize = 300;

/// For a list, in which no text may pass for another item.
fn short_line(text: &str) -> String {
    let line = baton_sop::one_line(text);
    if line.chars().count() > MAX_LINE_CHARS { format!("{line:.MAX_LINE_CHARS$}…") } else { line }
}

/// Empty without items.
fn section(heading: &str, items: impl IntoIterator<Item = String>) -> String {
    let lines: String = items.into_iter().map(|item| format!("- {}\n", item.replace('\n', "\n  "))).collect();
    if lines.is_empty() { lines } else { format!("\n{heading}:\n{lines}") }
}

fn when(time: Option<impl ToString>) -> String {
    format!("{:.16} UTC", time.map(|time| time.to_string()).unwrap_or_default().replace('T', " "))
}
