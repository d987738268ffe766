//! Reads the keys that decide whether, how often and from where a node runs.

use indexmap::IndexSet;

use super::{Fields, scalars};
use crate::diagnostic::{Diagnostic, Span};
use crate::yaml::{Content, Value};
use crate::{After, Flow, ForEach, Join, MAX_INSTANCES, OnFailure, Origin, Template, names};

/// Also returns the place of `from`.
pub(super) fn read(fields: &mut Fields<'_>, ids: &IndexSet<&str>) -> (Flow, Span) {
    let list = fields.optional("for_each", list);
    let max_parallel = fields.optional("max_parallel", |value| scalars::count(value, 1..=MAX_INSTANCES));
    let (from, from_span) = fields.optional("from", |value| Ok((origin(value, ids)?, value.span))).unzip();
    let flow = Flow {
        condition: fields.optional("if", scalars::expression),
        join: fields.optional("join", join).unwrap_or(Join::All),
        after: fields.optional("after", scalars::word).unwrap_or(After::Success),
        for_each: list.map(|list| ForEach { list, max_parallel }),
        from,
        on_failure: fields.optional("on_failure", scalars::word).unwrap_or(OnFailure::Fail),
        repeatable: fields.optional("repeatable", scalars::boolean).unwrap_or(true),
        lock: fields.optional("lock", scalars::template),
    };
    (flow, from_span.unwrap_or_default())
}

/// An expression, or the list itself.
fn list(value: &Value) -> Result<Template, Diagnostic> {
    if !matches!(value.content, Content::List(_)) {
        return scalars::expression(value);
    }
    let items = scalars::json(value);
    if items.to_string().contains("{{") {
        let remedy = r#"write the whole list as one expression in quotes: "[inputs.a, 'b']""#;
        return Err(Diagnostic::error(value.span, "the items of a list are not templates", remedy));
    }
    Ok(Template::constant(items, value.span))
}

fn join(value: &Value) -> Result<Join, Diagnostic> {
    scalars::parsed(value, "`all`, `any` or a number above zero", "`any` or `2`", |text| match text {
        "all" => Some(Join::All),
        "any" => Some(Join::AtLeast(1)),
        number => number.parse().ok().filter(|&count| count > 0).map(Join::AtLeast),
    })
}

fn origin(value: &Value, ids: &IndexSet<&str>) -> Result<Origin, Diagnostic> {
    let text = scalars::text(value)?;
    let (id, _) = names::split_instance(text.trim());
    if id == Origin::BASE || ids.contains(id) {
        return Ok(Origin::Named(text.trim().to_owned()));
    }
    if let Some(id) = id.strip_prefix("nodes.").filter(|id| ids.contains(id)) {
        return Err(Diagnostic::error(
            value.span,
            "`from` takes a node's name",
            format!("write `{id}` without `nodes.`"),
        ));
    }
    if names::is_name(id) && !id.contains('.') && id != "item" {
        let remedy = names::suggest(id, ids.iter().copied().chain([Origin::BASE]));
        return Err(Diagnostic::error(value.span, format!("there is no node `{id}`"), remedy));
    }
    scalars::expression(value).map(Origin::Computed)
}
