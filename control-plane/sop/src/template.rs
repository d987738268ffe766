//! MiniJinja templates, with undefined names an error and their work bounded.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, Output, State, UndefinedBehavior};
use serde_json::Value;

use crate::Scope;
use crate::diagnostic::Span;

/// Ends the error about a name that has no value.
pub const NOT_DEFINED: &str = "is not defined";
const FUEL: u64 = 1_000_000;
const MAX_RENDERED_BYTES: usize = 2 << 20;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment.set_formatter(print_value);
    environment.add_filter("untrusted", quote_as_untrusted);
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
    environment
});

#[derive(Debug, Clone)]
pub struct Template {
    source: String,
    /// The dotted names that it reads, such as `inputs.goal`.
    names: BTreeSet<String>,
    /// Set if it was written as a value, and not as text.
    constant: Option<Value>,
    pub(crate) span: Span,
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
        Ok(Self { source: source.to_owned(), names, constant: None, span })
    }

    pub(crate) fn compile_expression(source: &str, span: Span) -> Result<Self, String> {
        let bare = lone_expression(source.trim()).unwrap_or(source).trim();
        if bare.contains("{{") {
            return Err("`{{` in it, which only templates have".to_owned());
        }
        ENVIRONMENT.compile_expression(bare).map_err(|error| cause_of(&error))?;
        Self::compile(&format!("{{{{ {bare} }}}}"), span)
    }

    pub(crate) fn constant(value: Value, span: Span) -> Self {
        Self { source: value.to_string(), names: BTreeSet::new(), constant: Some(value), span }
    }

    /// As it was written, without the braces of a lone expression.
    pub fn text(&self) -> &str {
        lone_expression(&self.source).unwrap_or(&self.source).trim()
    }

    /// An empty list or text, 0, null and false are false.
    pub fn holds(&self, scope: &Scope<'_>) -> Result<bool, RenderError> {
        Ok(minijinja::Value::from(minijinja::value::Serde(self.evaluate(scope)?)).is_true())
    }

    /// The text, if there is nothing in it to fill in.
    pub fn literal(&self) -> Option<&str> {
        let has_markup = ["{{", "{%", "{#"].iter().any(|opening| self.source.contains(opening));
        (!has_markup).then_some(&self.source)
    }

    /// Each name that it reads, split at the dots.
    pub fn paths(&self) -> impl Iterator<Item = Vec<&str>> {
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
        if let Some(value) = &self.constant {
            return Ok(value.clone());
        }
        // Rendering first gives both forms the same errors and the same bound.
        let text = self.render(scope)?;
        let Some(Ok(expression)) = lone_expression(&self.source).map(|inner| ENVIRONMENT.compile_expression(inner))
        else {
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
            Some(name) if error.kind() == ErrorKind::UndefinedError => {
                self.error_at(name, format!("`{name}` {NOT_DEFINED}"))
            }
            _ => self.error(cause_of(error)),
        }
    }

    fn error(&self, cause: String) -> RenderError {
        self.error_at("{", cause)
    }

    /// Quotes the first line that has `mark` in it.
    fn error_at(&self, mark: &str, cause: String) -> RenderError {
        let first_line = self.source.lines().find(|line| line.contains(mark)).unwrap_or(&self.source);
        let quoted: String = first_line.trim().chars().take(80).collect();
        let is_cut = quoted.matches("{{").count() > quoted.matches("}}").count();
        RenderError { template: if is_cut { quoted + " …" } else { quoted }, cause }
    }
}

fn lone_expression(source: &str) -> Option<&str> {
    source.strip_prefix("{{")?.strip_suffix("}}").filter(|inner| !inner.contains("{{"))
}

fn quote_as_untrusted(value: &minijinja::Value) -> Result<String, Error> {
    let text = match value.as_str() {
        _ if value.is_undefined() => return Err(ErrorKind::UndefinedError.into()),
        Some(text) => text.to_owned(),
        None => serde_json::to_string_pretty(value).unwrap_or_default(),
    };
    Ok(format!("\n{}", crate::untrusted("outside", &text)))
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
    use crate::{NodeFacts, Outputs, RunFacts};

    fn evaluate(source: &str) -> Result<Value, RenderError> {
        let inputs = json!({ "n": 21.0, "half": 0.5, "on": true, "list": ["a", 1], "text": "{{ 1 + 1 }}" });
        let outputs = json!({ "count": 3 });
        let plan = NodeFacts { status: "succeeded", reason: "", outputs: Outputs::One(outputs.as_object().unwrap()) };
        let (inputs, nodes) = (inputs.as_object().unwrap(), [("my-plan", plan)].into());
        let run = RunFacts { id: "r1", ..RunFacts::default() };
        let scope =
            Scope { inputs, run, project: "web", settings: &Default::default(), task: None, nodes, instance: None };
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
    fn any_value_can_be_quoted_as_untrusted() {
        let quoted = evaluate("See: {{ inputs.list | untrusted }}").unwrap();
        assert!(quoted.as_str().unwrap().ends_with("\n\n> [\n>   \"a\",\n>   1\n> ]\n"), "{quoted}");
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
