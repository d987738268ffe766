//! An agent's stdout as masked lines, in bounded memory.
//!
//! A line that is too long to hold goes to the raw log as it comes. Its runtime reads a copy whose long
//! strings are cut, so an event keeps its meaning whatever its size.

use baton_secrets::{Masker, Secrets};

const MAX_LINE_BYTES: usize = 1 << 20;
const MAX_STRING_BYTES: usize = 8 << 10;
/// A pair of surrogates, as JSON writes it.
const LONGEST_ESCAPE: usize = 12;

pub(super) struct Lines<'a> {
    secrets: &'a Secrets,
    short: Vec<u8>,
    long: Option<(Masker<'a>, Abridgement)>,
}

#[derive(Default)]
pub(super) struct Piece {
    /// For the raw log.
    pub shown: Vec<u8>,
    /// For the runtime, once a line is complete.
    pub line: Option<Vec<u8>>,
}

/// A line of JSON with the end of each long string left out.
#[derive(Default)]
struct Abridgement {
    kept: Vec<u8>,
    length: usize,
    string: Option<OpenString>,
}

struct OpenString {
    /// Where its quote is, in what is kept.
    start: usize,
    length: usize,
    is_in_escape: bool,
}

impl<'a> Lines<'a> {
    pub fn new(secrets: &'a Secrets) -> Self {
        Self { secrets, short: Vec::new(), long: None }
    }

    pub fn is_in_a_line(&self) -> bool {
        !self.short.is_empty() || self.long.is_some()
    }

    /// Only the last byte of `part` may be a newline.
    pub fn push(&mut self, part: &[u8]) -> Piece {
        let (bytes, ends) = part.strip_suffix(b"\n").map_or((part, false), |bytes| (bytes, true));
        self.short.extend_from_slice(bytes);
        if self.short.len() > MAX_LINE_BYTES {
            self.long = Some((self.secrets.masker(), Abridgement::default()));
        }
        let mut piece = Piece::default();
        if let Some((masker, abridgement)) = &mut self.long {
            piece.shown = masker.push(&std::mem::take(&mut self.short)).into_owned();
            abridgement.push(&piece.shown);
        }
        if ends {
            let (rest, line) = self.end_line();
            piece.shown.extend(rest.into_iter().chain([b'\n']));
            piece.line = Some(line);
        }
        piece
    }

    /// Returns what was not shown yet, and the line.
    fn end_line(&mut self) -> (Vec<u8>, Vec<u8>) {
        let Some((masker, mut abridgement)) = self.long.take() else {
            let line = self.secrets.mask_line(&std::mem::take(&mut self.short)).into_owned();
            return (line.clone(), line);
        };
        let rest = masker.finish();
        abridgement.push(&rest);
        (rest, self.secrets.mask_line(&abridgement.finish()).into_owned())
    }
}

impl Abridgement {
    fn push(&mut self, bytes: &[u8]) {
        self.length += bytes.len();
        for &byte in bytes {
            if self.kept.len() > MAX_LINE_BYTES {
                return;
            }
            match &mut self.string {
                Some(string) if byte == b'"' && !string.is_in_escape => self.close_string(),
                Some(string) => {
                    string.is_in_escape = byte == b'\\' && !string.is_in_escape;
                    string.length += 1;
                    if string.length <= MAX_STRING_BYTES {
                        self.kept.push(byte);
                    }
                }
                None => {
                    let start = self.kept.len();
                    self.string = (byte == b'"').then_some(OpenString { start, length: 0, is_in_escape: false });
                    self.kept.push(byte);
                }
            }
        }
    }

    fn close_string(&mut self) {
        if let Some(OpenString { start, length, .. }) = self.string.take().filter(|open| open.length > MAX_STRING_BYTES)
        {
            // The cut may have fallen within a character or an escape.
            let is_whole =
                |end: &usize| serde_json::from_slice::<String>(&[&self.kept[start..*end], b"\""].concat()).is_ok();
            let end = (0..=self.kept.len()).rev().take(LONGEST_ESCAPE).find(is_whole).unwrap_or(start + 1);
            self.kept.truncate(end);
            self.kept.extend(format!("\\n[{} more bytes]", length - (end - start - 1)).bytes());
        }
        self.kept.push(b'"');
    }

    fn finish(self) -> Vec<u8> {
        if self.kept.len() <= MAX_LINE_BYTES {
            return self.kept;
        }
        format!("[a line of {} bytes, which `baton logs --raw` shows]", self.length).into_bytes()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The raw log, and the lines.
    fn read(input: &str) -> (String, Vec<String>) {
        let secrets = Secrets::new(&[("KEY".to_owned(), "open-sesame".to_owned())].into()).unwrap();
        let (mut lines, mut shown, mut read) = (Lines::new(&secrets), Vec::new(), Vec::new());
        for part in input.as_bytes().chunks(60_001).flat_map(|chunk| chunk.split_inclusive(|&byte| byte == b'\n')) {
            let piece = lines.push(part);
            shown.extend(piece.shown);
            read.extend(piece.line.map(|line| String::from_utf8(line).unwrap()));
        }
        (String::from_utf8(shown).unwrap(), read)
    }

    #[test]
    fn a_long_event_keeps_its_fields_wherever_it_is_cut() {
        for shift in 0..20 {
            let text = "x".repeat(shift) + &r#"é\"\ud83d\ude00\\"#.repeat(70_000);
            let input = format!("{{\"text\":\"{text} open-sesame\",\"type\":\"result\"}}\nnext\n");
            let (shown, lines) = read(&input);
            assert!(shown == input.replace("open-sesame", "***"));
            let event: Value = serde_json::from_str(&lines[0]).unwrap();
            assert_eq!((&event["type"], lines[1].as_str()), (&json!("result"), "next"));
            assert!(event["text"].as_str().unwrap().ends_with("more bytes]") && lines[0].len() < 2 * MAX_STRING_BYTES);
        }
    }

    #[test]
    fn a_long_line_without_strings_is_only_named() {
        let input = "0,".repeat(1_000_000) + "\n";
        assert!(read(&input) == (input, vec!["[a line of 2000000 bytes, which `baton logs --raw` shows]".to_owned()]));
    }
}
