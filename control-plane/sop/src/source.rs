//! From a file's bytes to text, however an editor saved it.

use crate::diagnostic::{Diagnostic, Loaded, Problems, Report, Span};

pub const MAX_FILE_BYTES: usize = 8 << 20;

/// Decodes a file and hands its text to `read`.
pub(crate) fn load<T>(
    path: &str,
    bytes: &[u8],
    read: impl FnOnce(&str, &Problems) -> Option<T>,
) -> Result<Loaded<T>, Report> {
    let problems = Problems::default();
    if bytes.len() > MAX_FILE_BYTES {
        let message = format!("{path} is larger than {} MiB", MAX_FILE_BYTES >> 20);
        problems.add(Diagnostic::error(Span::default(), message, "move long scripts into the repository"));
        return problems.conclude(None, path, String::new());
    }
    let (text, is_exact) = decode(bytes);
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let value = if is_exact {
        read(&text, &problems)
    } else {
        let start = text.chars().position(|character| character == char::REPLACEMENT_CHARACTER).unwrap_or(0);
        let span = Span { start, end: start + 1 };
        problems.add(Diagnostic::error(span, "this character is not UTF-8", "save the file as UTF-8"));
        None
    };
    if problems.has_errors() {
        problems.keep(check_for_pasting_marks(&text));
    }
    problems.conclude(value, path, text)
}

/// A file's text, for a format with a parser of its own. `path` is for messages only.
pub fn decode_text(path: &str, bytes: &[u8]) -> Result<String, Report> {
    load(path, bytes, |text, _| Some(text.to_owned())).map(|loaded| loaded.value)
}

/// Its words with single spaces between them, and without control characters.
pub fn one_line(text: &str) -> String {
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// What comes along from a web page or a chat. Either may be meant, so they only explain an error.
fn check_for_pasting_marks(text: &str) -> Result<(), Diagnostic> {
    let span_at = |offset: usize| {
        let start = text[..offset].chars().count();
        Span { start, end: start + 1 }
    };
    if text.starts_with("```") {
        return Err(Diagnostic::error(
            span_at(0),
            "this is a Markdown code fence",
            "remove it, and the one at the end",
        ));
    }
    match [":\u{a0}", "\n\u{a0}"].iter().filter_map(|mark| text.find(mark)).min() {
        Some(offset) => Err(Diagnostic::error(span_at(offset + 1), "this is a no-break space", "type a plain space")),
        None => Ok(()),
    }
}

/// The text, and whether every byte was understood.
fn decode(bytes: &[u8]) -> (String, bool) {
    match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => decode_utf16(bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => decode_utf16(bytes, u16::from_be_bytes),
        _ => (String::from_utf8_lossy(bytes).into_owned(), str::from_utf8(bytes).is_ok()),
    }
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> (String, bool) {
    let (pairs, odd_byte) = bytes.as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    (String::from_utf16_lossy(&units), odd_byte.is_empty() && String::from_utf16(&units).is_ok())
}
