//! MiniJinja templates, with undefined names an error and their work bounded.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, Error, ErrorKind, Output, State, UndefinedBehavior};
use serde::Serialize;
use serde_json::Value;

use crate::Object;
use crate::diagnostic::Span;

const FUEL: u64 = 1_000_000;
const MAX_RENDERED_BYTES: usize = 2 << 20;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment.set_formatter(print_value);
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
    environment
});

#[derive(Debug, Clone)]
pub struct Template {
    source: String,
    /// The dotted names that it reads, such as `inputs.goal`.
    names: BTreeSet<String>,
    pub(crate) span: Span,
}

/// What templates see.
#[derive(Debug)]
pub struct Scope<'a> {
    pub inputs: &'a Object,
    pub run: &'a str,
    pub sop: &'a str,
    pub project: &'a str,
    /// The status and outputs of each node that a template reads.
    pub nodes: BTreeMap<&'a str, (&'a str, &'a Object)>,
}

/// Which nodes a template looks at.
#[derive(Debug, PartialEq, Eq)]
pub enum NodeReads<'a> {
    Named(Vec<&'a str>),
    /// It indexes or iterates `nodes`, so the names are only known when it runs.
    Any,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("the template `{template}` failed: {cause}")]
pub struct RenderError {
    template: String,
    cause: String,
}

impl Template {
    pub(crate) fn compile(source: &str, span: Span) -> Result<Self, String> {
        let compiled = ENVIRONMENT.template_from_str(source).map_err(|error| cause_of(&error))?;
        let is_built_in = |name: &str| ENVIRONMENT.globals().any(|(global, _)| global == name);
        let names = compiled.undeclared_variables(true).into_iter().filter(|name| !is_built_in(name)).collect();
        Ok(Self { source: source.to_owned(), names, span })
    }

    /// The text, if there is nothing in it to fill in.
    pub fn literal(&self) -> Option<&str> {
        let has_markup = ["{{", "{%", "{#"].iter().any(|opening| self.source.contains(opening));
        (!has_markup).then_some(&self.source)
    }

    /// Each name that it reads, split at the dots.
    pub(crate) fn paths(&self) -> impl Iterator<Item = Vec<&str>> {
        self.names.iter().map(|name| name.split('.').collect())
    }

    pub fn node_reads(&self) -> NodeReads<'_> {
        let mut named = Vec::new();
        for path in self.paths() {
            match path[..] {
                ["nodes"] => return NodeReads::Any,
                ["nodes", id, ..] => named.push(id),
                _ => {}
            }
        }
        NodeReads::Named(named)
    }

    pub fn render(&self, scope: &Scope<'_>) -> Result<String, RenderError> {
        if let Some(text) = self.literal() {
            return Ok(text.to_owned());
        }
        let text =
            ENVIRONMENT.render_str(&self.source, scope.context()).map_err(|error| self.failure(&error, scope))?;
        if text.len() > MAX_RENDERED_BYTES {
            return Err(self.error(format!("its text is longer than {} MiB", MAX_RENDERED_BYTES >> 20)));
        }
        Ok(text)
    }

    /// Like `render`, but a template that is exactly one `{{ }}` keeps the type of its value.
    pub fn evaluate(&self, scope: &Scope<'_>) -> Result<Value, RenderError> {
        // Rendering first gives both forms the same errors and the same bound.
        let text = self.render(scope)?;
        let inner = self.source.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
        let inner = inner.filter(|inner| !inner.contains("{{"));
        let Some(Ok(expression)) = inner.map(|inner| ENVIRONMENT.compile_expression(inner)) else {
            return Ok(text.into());
        };
        let value = expression.eval(scope.context()).map_err(|error| self.failure(&error, scope))?;
        serde_json::to_value(value).map_err(|error| self.error(error.to_string()))
    }

    fn failure(&self, error: &Error, scope: &Scope<'_>) -> RenderError {
        let context = scope.context();
        let is_defined = |name: &str| {
            let found = name.split('.').try_fold(context.clone(), |value, part| value.get_attr(part));
            found.is_ok_and(|value| !value.is_undefined())
        };
        match self.names.iter().find(|name| !is_defined(name)) {
            Some(name) if error.kind() == ErrorKind::UndefinedError => self.error(format!("`{name}` is not defined")),
            _ => self.error(cause_of(error)),
        }
    }

    fn error(&self, cause: String) -> RenderError {
        let first_line = self.source.lines().find(|line| line.contains('{')).unwrap_or_default();
        RenderError { template: first_line.trim().chars().take(80).collect(), cause }
    }
}

impl Scope<'_> {
    /// The fields of `run` and of `project`, and those of each of `nodes`.
    pub(crate) const RUN_FIELDS: [&'static str; 2] = ["id", "sop"];
    pub(crate) const PROJECT_FIELDS: [&'static str; 1] = ["name"];
    pub(crate) const NODE_FIELDS: [&'static str; 2] = ["status", "outputs"];

    fn context(&self) -> minijinja::Value {
        #[derive(Serialize)]
        struct Node<'a> {
            status: &'a str,
            outputs: &'a Object,
        }
        let nodes: BTreeMap<_, _> =
            self.nodes.iter().map(|(id, &(status, outputs))| (id, Node { status, outputs })).collect();
        minijinja::context! {
            inputs => Serde(self.inputs),
            nodes => Serde(nodes),
            run => minijinja::context! { id => self.run, sop => self.sop },
            project => minijinja::context! { name => self.project },
        }
    }
}

/// Text prints as it is, and everything else as JSON, so that a script can parse it.
fn print_value(output: &mut Output, _state: &mut State, value: &minijinja::Value) -> Result<(), Error> {
    let whole_number = f64::try_from(value.clone()).ok().filter(|number| number.fract() == 0.0);
    let text = match (value.kind(), whole_number) {
        // An `if` expression without an `else`. Undefined names fail before they get here.
        (ValueKind::Undefined, _) => String::new(),
        (ValueKind::String, _) => value.to_string(),
        (ValueKind::Number, Some(number)) if !value.is_integer() => format!("{number}"),
        _ => {
            serde_json::to_string(value).map_err(|error| Error::new(ErrorKind::BadSerialization, error.to_string()))?
        }
    };
    Ok(output.write_str(&text)?)
}

fn cause_of(error: &Error) -> String {
    match error.detail() {
        Some(detail) => format!("{}: {detail}", error.kind()),
        None => error.kind().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn evaluate(source: &str) -> Result<Value, RenderError> {
        let inputs = json!({ "n": 21.0, "half": 0.5, "on": true, "list": ["a", 1], "text": "{{ 1 + 1 }}" });
        let outputs = json!({ "count": 3 });
        let nodes = BTreeMap::from([("my-plan", ("succeeded", outputs.as_object().unwrap()))]);
        let scope = Scope { inputs: inputs.as_object().unwrap(), run: "r1", sop: "fix", project: "web", nodes };
        Template::compile(source, Span::default()).unwrap().evaluate(&scope)
    }

    #[test]
    fn a_lone_expression_keeps_its_type() {
        assert_eq!(evaluate("{{ inputs.list }}").unwrap(), json!(["a", 1]));
        assert_eq!(evaluate("{{ nodes['my-plan'].outputs.count }}").unwrap(), json!(3));
        assert_eq!(evaluate("{{ run.id }}{{ project.name }}").unwrap(), json!("r1web"));
    }

    #[test]
    fn values_print_as_a_script_would_parse_them() {
        let printed = evaluate("{{ inputs.n }} {{ inputs.half }} {{ inputs.on }} {{ inputs.list }}\n").unwrap();
        assert_eq!(printed, "21 0.5 true [\"a\",1]\n");
    }

    #[test]
    fn a_value_is_never_rendered_again() {
        assert_eq!(evaluate("{{ inputs.text }}!").unwrap(), "{{ 1 + 1 }}!");
    }

    #[test]
    fn an_undefined_name_is_an_error_that_names_it() {
        let error = evaluate("a {{ inputs.nope }}").unwrap_err().to_string();
        assert!(error.contains("`inputs.nope` is not defined"), "{error}");
        assert_eq!(evaluate("a{{ 'b' if not inputs.on }}").unwrap(), "a");
    }

    #[test]
    fn endless_work_is_stopped() {
        let error = evaluate("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}");
        assert!(error.unwrap_err().to_string().contains("fuel"));
    }
}
