//! The ways in which programs write a value down.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::parts::MIN_PART_BYTES;

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// As JavaScript's `encodeURIComponent`, Python's `quote`, and HTML forms differ from that.
const URL_DIALECTS: [&AsciiSet; 4] = [
    UNRESERVED,
    &UNRESERVED.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')'),
    &UNRESERVED.remove(b'/'),
    &UNRESERVED.remove(b'*').add(b'~'),
];

pub(crate) fn of(value: &str) -> BTreeSet<String> {
    let value = Some(value.trim()).filter(|core| core.len() >= MIN_PART_BYTES).unwrap_or(value);
    let mut forms = BTreeSet::from([value.to_owned(), hex::encode(value), hex::encode_upper(value)]);
    forms.extend(base64_forms(value).chain(url_forms(value)).chain(json_forms(value)));
    forms
}

fn base64_forms(value: &str) -> impl Iterator<Item = String> {
    // Inside a longer text the value starts at any of three offsets, and its first and last letters
    // also depend on its neighbours.
    let embedded = [0_usize, 1, 2].map(|offset| {
        let encoded = STANDARD_NO_PAD.encode([&[0; 2][..offset], value.as_bytes()].concat());
        encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6].to_owned()
    });
    let whole = [STANDARD.encode(value), STANDARD_NO_PAD.encode(value), STANDARD.encode(format!("{value}\n"))];
    embedded.into_iter().chain(whole).flat_map(|form| {
        let url_safe = form.replace('+', "-").replace('/', "_");
        [url_safe, utf8_percent_encode(&form, UNRESERVED).to_string(), form]
    })
}

fn url_forms(value: &str) -> impl Iterator<Item = String> {
    let in_both_cases = |dialect| {
        let pieces = utf8_percent_encode(value, dialect);
        let lower = |piece: &str| if piece.starts_with('%') { piece.to_lowercase() } else { piece.to_owned() };
        [pieces.clone().map(lower).collect::<String>(), pieces.collect()]
    };
    URL_DIALECTS.into_iter().flat_map(in_both_cases).flat_map(|form| [form.replace("%20", "+"), form])
}

/// Beyond what JSON demands, Python escapes all but ASCII, PHP also `/`, and Go what HTML would read.
fn json_forms(value: &str) -> [String; 4] {
    let quoted = serde_json::Value::from(value).to_string();
    let plain = &quoted[1..quoted.len() - 1];
    let ascii = escaping(plain, |character| !character.is_ascii());
    [plain.to_owned(), ascii.replace('/', "\\/"), ascii, escaping(plain, |character| "<>&".contains(character))]
}

fn escaping(text: &str, needs_escape: impl Fn(char) -> bool) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if needs_escape(character) {
            escaped.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
