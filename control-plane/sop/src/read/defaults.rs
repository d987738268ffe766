//! An SOP's `defaults`: node keys that every node starts from.

use super::Fields;
use super::node::{self, Kind};
use crate::diagnostic::Problems;
use crate::yaml::{Content, Entry, Value};

#[derive(Default)]
pub(super) struct Defaults(Vec<Entry>);

impl Defaults {
    pub fn read(value: &Value, problems: &Problems) -> Option<Self> {
        let mut fields = Fields::of(value, "`defaults`", problems)?;
        fields.refuse_reserved(node::RESERVED_KEYS);
        let mut entries = Vec::new();
        for key in node::OPTIONS.iter().map(|option| option.key) {
            if let Some(value) = fields.take(key) {
                entries.push(Entry { key: key.into(), key_span: value.span, value: value.clone() });
            }
        }
        fields.finish();
        Some(Self(entries))
    }

    /// The node's entries over those defaults that apply to its kind.
    pub fn under(&self, own: &[Entry], kind: Kind) -> Vec<Entry> {
        let applicable = self.0.iter().filter(|entry| kind.takes(&entry.key));
        merge(applicable, own)
    }
}

/// Maps merge, and anything else is replaced.
fn merge<'a>(defaults: impl Iterator<Item = &'a Entry>, own: &[Entry]) -> Vec<Entry> {
    let mut merged = own.to_vec();
    for default in defaults {
        let Some(entry) = merged.iter_mut().find(|entry| entry.key == default.key) else {
            merged.push(default.clone());
            continue;
        };
        if let (Content::Map(lower), Content::Map(upper)) = (&default.value.content, &entry.value.content) {
            entry.value = Value::map(entry.value.span, merge(lower.iter(), upper));
        }
    }
    merged
}
