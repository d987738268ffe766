//! The parts of a secret that is a whole file: its lines, and the values of its fields.

use serde_json::Value;

/// A shorter part, such as a lone brace, is everywhere.
pub(crate) const MIN_PART_BYTES: usize = 6;
/// A part of this length without a space belongs to a key, and is in no file by chance.
const MIN_KEY_BYTES: usize = 20;
/// In the name of a field that holds a credential.
const CREDENTIAL_WORDS: [&str; 5] = ["pass", "pwd", "secret", "token", "key"];

pub(crate) struct Part {
    pub text: String,
    pub kind: PartKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PartKind {
    /// A secret in its own right.
    Credential,
    /// Other files may hold it innocently.
    Context,
}

/// A program may indent a secret's lines, prefix them, or print one of its fields.
pub(crate) fn parts(value: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    let json = serde_json::from_str::<Value>(value).ok();
    for line in value.lines().map(str::trim) {
        let kind = if is_like_a_key(line) { PartKind::Credential } else { PartKind::Context };
        parts.push(Part { text: line.to_owned(), kind });
        if let Some((name, text)) = line.split_once(['=', ':']).filter(|_| json.is_none()) {
            parts.extend(field(name, text.trim().trim_matches(['"', '\''])));
        }
    }
    if let Some(json) = &json {
        add_fields("", json, &mut parts);
    }
    parts.retain(|part| part.text.len() >= MIN_PART_BYTES);
    parts
}

fn add_fields(name: &str, value: &Value, parts: &mut Vec<Part>) {
    match value {
        Value::String(text) => parts.extend(field(name, text)),
        Value::Array(items) => items.iter().for_each(|item| add_fields(name, item, parts)),
        Value::Object(fields) => fields.iter().for_each(|(name, value)| add_fields(name, value, parts)),
        _ => {}
    }
}

fn field(name: &str, text: &str) -> Option<Part> {
    if text.contains("://") {
        return None;
    }
    let name = name.to_lowercase();
    let kind = match CREDENTIAL_WORDS.iter().any(|word| name.contains(word)) {
        true => PartKind::Credential,
        false if is_like_a_key(text) => PartKind::Context,
        false => return None,
    };
    Some(Part { text: text.to_owned(), kind })
}

fn is_like_a_key(text: &str) -> bool {
    text.len() >= MIN_KEY_BYTES && !text.contains(' ')
}
