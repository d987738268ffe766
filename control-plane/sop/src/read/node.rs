//! Reads one node.

use std::time::Duration;

use indexmap::IndexSet;

use super::defaults::Defaults;
use super::fields::{self, Fields};
use super::kinds::Kind;
use super::{body, declarations, delivery, flow, scalars};
use crate::diagnostic::{Diagnostic, Problems, Span};
use crate::yaml::{Content, Entry, Value};
use crate::{Access, Exhausted, Node, NodeIndex, OnReject, Template, board, names};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
const DEFAULT_SEND_BACKS: u32 = 3;
const MAX_REPEATS: u32 = 1000;

/// A mention of another node, with its place for the checks that need the whole graph.
#[derive(Debug, Clone, Copy)]
pub(super) struct Link {
    pub to: NodeIndex,
    pub span: Span,
}

/// A node as it was read. `node` is `None` if it had a mistake.
#[derive(Default)]
pub(super) struct Draft {
    pub node: Option<Node>,
    pub needs: Vec<Link>,
    pub sends_back: Option<Link>,
    pub column: Option<String>,
    /// The places of its id and of its `from`.
    pub span: Span,
    pub from_span: Span,
}

pub(super) struct NodeReader<'a> {
    pub ids: IndexSet<&'a str>,
    pub roles: &'a [&'a str],
    pub defaults: Defaults,
    pub problems: &'a Problems,
}

impl NodeReader<'_> {
    pub fn read(&self, entry: &Entry) -> Draft {
        self.problems.keep(scalars::check_name(&entry.key, entry.key_span));
        self.read_entries(entry).unwrap_or_default()
    }

    fn read_entries(&self, entry: &Entry) -> Option<Draft> {
        let own = self.problems.keep(fields::entries(&entry.value, "a node"))?;
        let kind = self.problems.keep(Kind::of(entry, own))?;
        let merged = Value::map(entry.key_span, self.defaults.under(own, kind));
        let mut fields = Fields::of(&merged, "a node", self.problems)?;
        kind.take_misplaced(&mut fields);

        let needs = self.needs(&mut fields);
        let on_reject = fields.take("on_reject").and_then(|value| self.on_reject(value, kind));
        let (flow, from_span) = flow::read(&mut fields, &self.ids);
        let outputs = declarations::read(&mut fields, "outputs", "an output");
        let workspace = fields.optional("workspace", scalars::word).unwrap_or(Access::Write);
        let retry = fields.optional("retry", |value| scalars::count(value, 0..=MAX_REPEATS)).unwrap_or(0);
        let holds_a_runner = matches!(kind, Kind::Run | Kind::Agent | Kind::Deliver);
        let timeout = fields.optional("timeout", scalars::duration).or(holds_a_runner.then_some(DEFAULT_TIMEOUT));
        let column = board::read_column(&mut fields);
        let environment = fields.optional("environment", environment);
        let node = body::read(kind, &mut fields, self.roles).map(|kind| Node {
            id: entry.key.to_string(),
            kind,
            flow,
            outputs,
            workspace,
            on_reject: on_reject.map(|(rule, _)| rule),
            retry,
            timeout,
            environment,
        });
        if let Some(to) = node.as_ref().and_then(Node::destination) {
            delivery::refuse_unused_keys(to, own, self.problems);
        }
        fields.skip_extensions();
        fields.finish();
        Some(Draft {
            node,
            needs,
            sends_back: on_reject.map(|(_, link)| link),
            column,
            span: entry.key_span,
            from_span,
        })
    }

    fn needs(&self, fields: &mut Fields<'_>) -> Vec<Link> {
        let values = fields.take("needs").map(fields::items).unwrap_or_default();
        let mut seen = IndexSet::new();
        let links = values.iter().filter_map(|value| self.problems.keep(self.link(value)));
        links.filter(|link| seen.insert(link.to)).collect()
    }

    fn link(&self, value: &Value) -> Result<Link, Diagnostic> {
        let id = scalars::text(value)?;
        if let Some(to) = self.ids.get_index_of(id.as_str()) {
            return Ok(Link { to, span: value.span });
        }
        let remedy = if id.contains(',') {
            format!("write several nodes as a list: `[{id}]`")
        } else {
            names::suggest(&id, self.ids.iter().copied())
        };
        Err(Diagnostic::error(value.span, format!("there is no node `{id}`"), remedy))
    }

    fn on_reject(&self, value: &Value, kind: Kind) -> Option<(OnReject, Link)> {
        if let Ok(id) = scalars::text(value) {
            let remedy = format!("write `on_reject: {{ to: {id} }}`");
            self.problems.add(Diagnostic::error(value.span, "`on_reject` must be a map", remedy));
            return None;
        }
        let mut fields = Fields::of(value, "`on_reject`", self.problems)?;
        let link = fields.required("to", "implement", |value| self.link(value));
        let max = fields.optional("max", |value| scalars::count(value, 0..=MAX_REPEATS));
        let then = fields.optional("then", scalars::word).unwrap_or(Exhausted::Fail);
        fields.finish();
        // People need no limit: each round costs them a decision.
        let max = if kind == Kind::Approval { max } else { max.or(Some(DEFAULT_SEND_BACKS)) };
        link.map(|link| (OnReject { to: link.to, max, then }, link))
    }
}

/// Other tools have variables under this key.
fn environment(value: &Value) -> Result<Template, Diagnostic> {
    scalars::template(value).map_err(|problem| match value.content {
        Content::Map(_) | Content::List(_) => Diagnostic::error(
            value.span,
            "`environment` names one of the project's `release`",
            "put variables in `env`",
        ),
        _ => problem,
    })
}
