//! Reads a whole SOP.

use indexmap::IndexMap;

use super::defaults::Defaults;
use super::fields::{self, Fields};
use super::node::NodeReader;
use super::references::References;
use super::scalars;
use crate::diagnostic::{Diagnostic, Loaded, Problems, Report};
use crate::yaml::{self, Content, Entry, Value};
use crate::{Graph, Input, InputType, Sop, Template, source};

const MAX_NODES: usize = 20_000;

const INPUT_TYPES: [(&str, InputType); 5] = [
    ("string", InputType::String),
    ("number", InputType::Number),
    ("boolean", InputType::Boolean),
    ("list", InputType::List),
    ("object", InputType::Object),
];

impl Sop {
    /// `path` is for messages only. `roles` are the names that `agent` may use.
    pub fn load(path: &str, bytes: &[u8], roles: &[&str]) -> Result<Loaded<Self>, Report> {
        source::load(path, bytes, |text, problems| read(&problems.keep(yaml::parse(text))?, roles, problems))
    }
}

fn read(document: &Value, roles: &[&str], problems: &Problems) -> Option<Sop> {
    let mut fields = Fields::of(document, "an SOP", problems)?;
    let name = fields.required("name", "fix", title);
    let description = fields.optional("description", scalars::text).unwrap_or_default();
    let inputs: IndexMap<_, _> = fields.named("inputs", |entry| Ok(input(entry, problems)));
    let outputs: IndexMap<String, Template> = fields.named("outputs", |entry| scalars::template(&entry.value));
    let defaults = fields.take("defaults").and_then(|value| Defaults::read(value, problems)).unwrap_or_default();
    let entries = fields.required("nodes", "{ test: { run: make test } }", node_entries).unwrap_or_default();
    fields.refuse_reserved(&["budget"]);
    fields.skip_extensions();
    fields.finish();

    let reader = NodeReader { ids: entries.iter().map(|entry| &*entry.key).collect(), roles, defaults, problems };
    let drafts: Vec<_> = entries.iter().map(|entry| reader.read(entry)).collect();
    let graph = Graph::new(drafts.iter().map(|draft| draft.needs.iter().map(|link| link.to).collect()).collect());

    let references = References { ids: &reader.ids, inputs: &inputs, drafts: &drafts, graph: &graph, problems };
    references.check_nodes();
    for template in outputs.values() {
        references.check_template(template, None);
    }

    let inputs = inputs.into_iter().map(|(name, input)| Some((name, input?))).collect::<Option<_>>()?;
    let nodes =
        drafts.into_iter().map(|draft| draft.node.map(|node| (node.id.clone(), node))).collect::<Option<_>>()?;
    Some(Sop { name: name?, description, inputs, outputs, nodes, graph })
}

fn title(value: &Value) -> Result<String, Diagnostic> {
    scalars::parsed(value, "one line of up to 100 characters", "`nightly-tests`", |text| {
        let fits = (1..=100).contains(&text.chars().count()) && !text.contains(char::is_control);
        fits.then(|| text.to_owned())
    })
}

fn node_entries(value: &Value) -> Result<Vec<Entry>, Diagnostic> {
    match fields::entries(value, "`nodes`")? {
        [] => Err(Diagnostic::error(value.span, "an SOP needs a node", "add one, such as `test: { run: make test }`")),
        entries if entries.len() > MAX_NODES => {
            let message = format!("an SOP has at most {MAX_NODES} nodes");
            Err(Diagnostic::error(entries[MAX_NODES].key_span, message, "split it into several"))
        }
        entries => Ok(entries.to_vec()),
    }
}

fn input(entry: &Entry, problems: &Problems) -> Option<Input> {
    problems.keep(scalars::check_name(&entry.key, entry.key_span));
    if let Ok(kind) = scalars::text(&entry.value) {
        let remedy = format!("write `{}: {{ type: {kind} }}`", entry.key);
        problems.add(Diagnostic::error(entry.value.span, "an input must be a map", remedy));
        return None;
    }
    let mut fields = Fields::of(&entry.value, "an input", problems)?;
    let kind = fields.optional("type", |value| scalars::choice(value, &INPUT_TYPES)).unwrap_or(InputType::String);
    let description = fields.optional("description", scalars::text).unwrap_or_default();
    let default = fields.optional("default", |value| default_value(value, kind));
    fields.finish();
    Some(Input { kind, description, default })
}

fn default_value(value: &Value, kind: InputType) -> Result<serde_json::Value, Diagnostic> {
    let written = match (kind, &value.content) {
        (InputType::String, _) => scalars::text(value)?.into(),
        (InputType::List, Content::Scalar { text, .. }) if !text.starts_with('[') => [scalars::json(value)].into(),
        _ => scalars::json(value),
    };
    let mismatch = || {
        let message = format!("this default is not {}", kind.expectation());
        Diagnostic::error(value.span, message, "change the default, or the input's `type`")
    };
    kind.convert(&written).ok_or_else(mismatch)
}
