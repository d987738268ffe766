//! Reads an SOP's `inputs` and a node's `outputs`, which are declared alike.

use indexmap::IndexMap;

use super::{Fields, scalars};
use crate::diagnostic::{Diagnostic, Problems};
use crate::yaml::{Content, Entry, Value};
use crate::{Declared, ValueType};

/// One with a mistake is reported and kept, so that templates which read it are not reported too.
pub(crate) fn read(fields: &mut Fields<'_>, key: &'static str, subject: &str) -> IndexMap<String, Declared> {
    let problems = fields.problems;
    fields.named(key, |entry| Ok(declared(entry, subject, problems).unwrap_or_default()))
}

fn declared(entry: &Entry, subject: &str, problems: &Problems) -> Option<Declared> {
    problems.keep(scalars::check_name(&entry.key, entry.key_span));
    if scalars::text(&entry.value).is_ok() {
        let kind: &str = scalars::word::<ValueType>(&entry.value).unwrap_or_default().into();
        let remedy = format!("write `{}: {{ type: {kind} }}`", entry.key);
        problems.add(Diagnostic::error(entry.value.span, format!("{subject} must be a map"), remedy));
        return None;
    }
    let mut fields = Fields::of(&entry.value, subject, problems)?;
    let kind = fields.optional("type", scalars::word).unwrap_or_default();
    let description = fields.optional("description", scalars::text).unwrap_or_default();
    let default = fields.optional("default", |value| default_value(value, kind));
    fields.finish();
    Some(Declared { kind, description, default })
}

fn default_value(value: &Value, kind: ValueType) -> Result<serde_json::Value, Diagnostic> {
    let written = match (kind, &value.content) {
        (ValueType::String, Content::Scalar { .. }) => scalars::text(value)?.into(),
        (ValueType::List, Content::Scalar { text, .. }) if !text.starts_with('[') => [scalars::json(value)].into(),
        _ => scalars::json(value),
    };
    let mismatch = || {
        let message = format!("this default is not {}", kind.expectation());
        Diagnostic::error(value.span, message, "change the default, or the `type`")
    };
    kind.convert(&written).ok_or_else(mismatch)
}
