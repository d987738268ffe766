//! Reads one node.

use std::time::Duration;

use indexmap::IndexSet;

use super::defaults::Defaults;
use super::fields::{self, Fields};
use super::{process, scalars};
use crate::diagnostic::{Diagnostic, Problems, Span};
use crate::yaml::{Entry, Value};
use crate::{Agent, Deliver, Exhausted, Node, NodeIndex, NodeKind, OnReject, RUNTIMES, Template, names};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
const DEFAULT_SEND_BACKS: u32 = 3;
const MAX_REPEATS: u32 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Run,
    Agent,
    Approval,
    Deliver,
}

/// A key that is not a node's kind or its `needs`, and so may have a default.
pub(super) struct NodeOption {
    pub key: &'static str,
    applies_to: &'static [Kind],
}

const SANDBOXED: &[Kind] = &[Kind::Run, Kind::Agent];

pub(super) const OPTIONS: &[NodeOption] = &[
    NodeOption { key: "on_reject", applies_to: &Kind::ALL },
    NodeOption { key: "timeout", applies_to: &Kind::ALL },
    NodeOption { key: "retry", applies_to: &[Kind::Run, Kind::Agent, Kind::Deliver] },
    NodeOption { key: "setup", applies_to: SANDBOXED },
    NodeOption { key: "workspace", applies_to: SANDBOXED },
    NodeOption { key: "artifacts", applies_to: SANDBOXED },
    NodeOption { key: "env", applies_to: SANDBOXED },
    NodeOption { key: "secrets", applies_to: SANDBOXED },
    NodeOption { key: "cache", applies_to: SANDBOXED },
    NodeOption { key: "sandbox", applies_to: SANDBOXED },
    NodeOption { key: "runs_on", applies_to: SANDBOXED },
    NodeOption { key: "shell", applies_to: &[Kind::Run] },
    NodeOption { key: "prompt", applies_to: &[Kind::Agent] },
    NodeOption { key: "runtime", applies_to: &[Kind::Agent] },
    NodeOption { key: "model", applies_to: &[Kind::Agent] },
    NodeOption { key: "account", applies_to: &[Kind::Agent] },
    NodeOption { key: "branch", applies_to: &[Kind::Deliver] },
    NodeOption { key: "message", applies_to: &[Kind::Deliver] },
];

const RESERVED_KINDS: &[&str] = &["wait", "call"];

#[rustfmt::skip]
pub(super) const RESERVED_KEYS: &[&str] = &[
    "if", "join", "after", "for_each", "max_parallel", "from", "outputs", "permissions", "on_failure", "repeatable",
    "lock", "column", "approvers", "quorum", "with", "into",
];

impl Kind {
    const ALL: [Self; 4] = [Self::Run, Self::Agent, Self::Approval, Self::Deliver];

    fn key(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Agent => "agent",
            Self::Approval => "approval",
            Self::Deliver => "deliver",
        }
    }

    fn named(key: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.key() == key)
    }

    pub fn takes(self, key: &str) -> bool {
        OPTIONS.iter().any(|option| option.key == key && option.applies_to.contains(&self))
    }
}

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
        let kind = self.problems.keep(kind_of(entry, own))?;
        let merged = Value::map(entry.key_span, self.defaults.under(own, kind));
        let mut fields = Fields::of(&merged, "a node", self.problems)?;

        let needs = self.needs(&mut fields);
        let on_reject = fields.take("on_reject").and_then(|value| self.on_reject(value, kind));
        let timeout = fields.optional("timeout", scalars::duration);
        let node = self.body(kind, &mut fields).map(|body| Node {
            id: entry.key.to_string(),
            kind: body,
            on_reject: on_reject.map(|(rule, _)| rule),
            retry: retry(kind, &mut fields),
            timeout: if kind == Kind::Approval { timeout } else { timeout.or(Some(DEFAULT_TIMEOUT)) },
        });
        report_misplaced(kind, &mut fields);
        fields.refuse_reserved(RESERVED_KEYS);
        fields.skip_extensions();
        fields.finish();
        Some(Draft { node, needs, sends_back: on_reject.map(|(_, link)| link) })
    }

    fn body(&self, kind: Kind, fields: &mut Fields<'_>) -> Option<NodeKind> {
        match kind {
            Kind::Run => {
                let shell = fields.optional("shell", process::interpreter);
                let script = fields.required("run", "make test", |value| process::script(value, shell.clone()));
                let process = process::read(fields, shell);
                Some(NodeKind::Run { script: script?, process })
            }
            Kind::Agent => {
                let agent = self.agent(fields);
                let process = process::read(fields, None);
                Some(NodeKind::Agent { agent: Box::new(agent?), process })
            }
            Kind::Approval => {
                let question = fields.required("approval", "Ship this change?", scalars::template)?;
                Some(NodeKind::Approval { question })
            }
            Kind::Deliver => {
                fields.required("deliver", "branch", delivery_target);
                let branch = fields.optional("branch", branch);
                Some(NodeKind::Deliver(Deliver { branch, message: fields.optional("message", scalars::template) }))
            }
        }
    }

    fn agent(&self, fields: &mut Fields<'_>) -> Option<Agent> {
        let role = fields.required("agent", "developer", |value| one_of(value, "role", self.roles));
        let prompt = fields.optional("prompt", scalars::template);
        let runtime = fields.optional("runtime", |value| one_of(value, "runtime", RUNTIMES));
        let model = fields.optional("model", scalars::template);
        let account = fields.optional("account", scalars::name);
        Some(Agent { role: role?, prompt, runtime, model, account })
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
        let endings = [("fail", Exhausted::Fail), ("ask", Exhausted::Ask)];
        let then = fields.optional("then", |value| scalars::choice(value, &endings)).unwrap_or(Exhausted::Fail);
        fields.finish();
        // People need no limit: each round costs them a decision.
        let max = if kind == Kind::Approval { max } else { max.or(Some(DEFAULT_SEND_BACKS)) };
        link.map(|link| (OnReject { to: link.to, max, then }, link))
    }
}

fn kind_of(node: &Entry, entries: &[Entry]) -> Result<Kind, Diagnostic> {
    if let Some(entry) = entries.iter().find(|entry| RESERVED_KINDS.contains(&&*entry.key)) {
        let message = format!("this version of Baton does not support `{}` nodes", entry.key);
        return Err(Diagnostic::error(entry.key_span, message, "use `run`, `agent`, `approval` or `deliver`"));
    }
    let mut kinds = entries.iter().filter_map(|entry| Some((Kind::named(&entry.key)?, entry.key_span)));
    match (kinds.next(), kinds.next()) {
        (Some((kind, _)), None) => Ok(kind),
        (Some((first, _)), Some((second, span))) => {
            let message = format!("a node cannot have both `{}` and `{}`", first.key(), second.key());
            Err(Diagnostic::error(span, message, "make two nodes, and order them with `needs`"))
        }
        (None, _) => {
            let message = format!("the node `{}` does not say what it does", node.key);
            Err(Diagnostic::error(node.key_span, message, "give it one of `run`, `agent`, `approval` or `deliver`"))
        }
    }
}

fn retry(kind: Kind, fields: &mut Fields<'_>) -> u32 {
    if !kind.takes("retry") {
        return 0;
    }
    fields.optional("retry", |value| scalars::count(value, 0..=MAX_REPEATS)).unwrap_or(0)
}

/// Another kind's own key is a mistake. A general one may well have come along with an anchor.
fn report_misplaced(kind: Kind, fields: &mut Fields<'_>) {
    for option in OPTIONS {
        let Some(entry) = fields.remove(option.key).filter(|_| !option.applies_to.contains(&kind)) else {
            continue;
        };
        fields.problems.add(match option.applies_to {
            [owner] => {
                let message = format!("`{}` belongs to `{}` nodes", option.key, owner.key());
                Diagnostic::error(entry.key_span, message, format!("remove it from this `{}` node", kind.key()))
            }
            _ => {
                let message = format!("`{}` has no effect on `{}` nodes", option.key, kind.key());
                Diagnostic::warning(entry.key_span, message, "remove it")
            }
        });
    }
}

/// A template that, unless it is filled in later, must be one of the known names.
fn one_of(value: &Value, noun: &str, known: &[&str]) -> Result<Template, Diagnostic> {
    let template = scalars::template(value)?;
    match template.literal() {
        Some(name) if !known.contains(&name) => {
            let remedy = names::suggest(name, known.iter().copied());
            Err(Diagnostic::error(value.span, format!("there is no {noun} `{name}`"), remedy))
        }
        _ => Ok(template),
    }
}

fn delivery_target(value: &Value) -> Result<(), Diagnostic> {
    let target = scalars::text(value)?;
    if matches!(target.as_str(), "pull_request" | "merge") {
        let message = format!("this version of Baton does not support `deliver: {target}`");
        return Err(Diagnostic::error(value.span, message, "use `deliver: branch`"));
    }
    scalars::choice(value, &[("branch", ())])
}

fn branch(value: &Value) -> Result<Template, Diagnostic> {
    let template = scalars::template(value)?;
    match template.literal() {
        Some(name) if !names::is_branch(name) => {
            let remedy = "use letters, digits, `-`, `_` and `/`, as in `fix/iso-weeks`";
            Err(Diagnostic::error(value.span, format!("git allows no branch named `{name}`"), remedy))
        }
        _ => Ok(template),
    }
}
