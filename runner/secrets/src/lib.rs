//! Finds and masks secrets in what a sandbox prints and leaves, as they are and in the encodings
//! that programs commonly give them.
//!
//! This catches accidents. A node that means to leak a secret can encode it in another way.

mod forms;
mod matcher;
mod parts;
#[cfg(test)]
mod tests;
mod wrapping;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};

pub use aho_corasick::BuildError;
use serde_json::Value;

use self::matcher::Matcher;
use self::parts::{MIN_PART_BYTES, Part, PartKind, parts};
use self::wrapping::MIN_WRAPPED_LINE;

const MASK: &[u8] = b"***";
const READ_BYTES: u64 = 1 << 20;

pub struct Secrets {
    /// What is masked.
    any_part: Matcher,
    /// What a file is refused for.
    telling: Matcher,
    /// The same for secrets with white space in them, which is left out: a program may lay them out anew.
    squeezed: Matcher,
}

/// Masks a stream, wherever it is cut into pieces. It holds back only what may become a secret.
pub struct Masker<'a> {
    matcher: &'a Matcher,
    /// What is held back, after enough of what came before to recognise it.
    buffer: Vec<u8>,
    /// How much of the buffer has been given out, as it was or as a mask.
    given: usize,
}

impl Secrets {
    /// Takes values by name.
    pub fn new(secrets: &BTreeMap<String, String>) -> Result<Self, BuildError> {
        let (mut telling, mut any_part, mut squeezed) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for (name, value) in secrets.iter().filter(|(_, value)| !value.is_empty()) {
            let named = |form| (form, name.clone());
            telling.extend(forms::of(value).into_iter().map(named));
            for Part { text, kind } in parts(value) {
                match kind {
                    PartKind::Credential => {
                        telling.extend(forms::of(&text).into_iter().map(named));
                        any_part.extend(parts(&text).into_iter().map(|line| named(line.text)));
                    }
                    PartKind::Context => any_part.extend([named(text)]),
                }
            }
            let dense: String = value.split_ascii_whitespace().collect();
            if (MIN_PART_BYTES..value.trim().len()).contains(&dense.len()) {
                squeezed.extend([named(dense)]);
            }
        }
        any_part.extend(telling.clone().into_iter().chain(squeezed.clone()));
        Ok(Self {
            any_part: Matcher::new(any_part)?,
            telling: Matcher::new(telling)?,
            squeezed: Matcher::new(squeezed)?,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.telling.is_empty()
    }

    pub fn masker(&self) -> Masker<'_> {
        Masker { matcher: &self.any_part, buffer: Vec::new(), given: 0 }
    }

    pub fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask_bytes(text.as_bytes())).into_owned()
    }

    fn mask_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        Masker { buffer: bytes.to_vec(), ..self.masker() }.finish()
    }

    /// Masks every key and value. A number that is a secret becomes text.
    pub fn mask_json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.mask(text).into(),
            Value::Number(number) if !self.names_in(number.to_string().as_bytes()).is_empty() => {
                self.mask(&number.to_string()).into()
            }
            Value::Array(items) => items.iter().map(|item| self.mask_json(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, value)| (self.mask(key), self.mask_json(value))).collect()
            }
            _ => value.clone(),
        }
    }

    /// A line of JSON is masked value by value, so it stays JSON and its own escaping hides nothing.
    pub fn mask_line<'a>(&self, line: &'a [u8]) -> Cow<'a, [u8]> {
        if self.is_empty() {
            return line.into();
        }
        let Ok(value) = serde_json::from_slice(line) else { return self.mask_bytes(line).into() };
        match self.mask_json(&value) {
            masked if masked == value => line.into(),
            masked => masked.to_string().into_bytes().into(),
        }
    }

    /// The names of the secrets that the bytes hold.
    pub fn names_in(&self, bytes: &[u8]) -> BTreeSet<&str> {
        let mut names = self.telling.names_in(bytes);
        if !self.squeezed.is_empty() {
            let dense: Vec<_> = bytes.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
            names.extend(self.squeezed.names_in(&dense));
        }
        names
    }

    pub fn names_in_file(&self, mut file: impl Read) -> io::Result<BTreeSet<&str>> {
        let (mut names, mut window) = (BTreeSet::new(), Vec::new());
        while !self.is_empty() && file.by_ref().take(READ_BYTES).read_to_end(&mut window)? > 0 {
            names.extend(self.names_in(&window));
            window.drain(..window.len().saturating_sub(self.telling.overlap()));
        }
        Ok(names)
    }
}

impl Masker<'_> {
    /// Returns what can be shown now.
    pub fn push<'a>(&mut self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        if self.matcher.is_empty() {
            return bytes.into();
        }
        self.buffer.extend_from_slice(bytes);
        let undecided = self.matcher.undecided_from(&self.buffer);
        let shown = self.give_up_to(undecided);
        // One more than a wrapped line, for its carriage return.
        let forgotten = undecided.saturating_sub(MIN_WRAPPED_LINE + 1);
        self.buffer.drain(..forgotten);
        self.given -= forgotten;
        shown.into()
    }

    /// Returns what was held back.
    pub fn finish(mut self) -> Vec<u8> {
        self.give_up_to(self.buffer.len())
    }

    fn give_up_to(&mut self, end: usize) -> Vec<u8> {
        let mut shown = Vec::new();
        for secret in self.matcher.ranges(&self.buffer).into_iter().take_while(|secret| secret.start < end) {
            // One that starts earlier overlaps another, whose mask stands for both.
            if secret.start >= self.given {
                shown.extend_from_slice(&self.buffer[self.given..secret.start]);
                shown.extend_from_slice(MASK);
            }
            self.given = self.given.max(secret.end);
        }
        shown.extend_from_slice(self.buffer.get(self.given..end).unwrap_or_default());
        self.given = self.given.max(end);
        shown
    }
}
