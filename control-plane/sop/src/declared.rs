//! An SOP's inputs and a node's outputs, and the values given for them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{IntoStaticStr, VariantArray};

use crate::{Node, Object, Sop, names};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Declared {
    pub kind: ValueType,
    pub description: String,
    /// Without one, the value is required.
    pub default: Option<Value>,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ValueType {
    #[default]
    String,
    Number,
    Boolean,
    List,
    Object,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum InputError {
    #[error("the SOP has no input `{name}`: {suggestion}")]
    Unknown { name: String, suggestion: String },
    #[error("the input `{name}` is required{}: pass `--input {name}=…`", in_brackets(description))]
    Missing { name: String, description: String },
    #[error("the input `{name}` must be {}, and {value} is not", kind.expectation())]
    WrongType { name: String, kind: ValueType, value: Value },
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum OutputError {
    #[error("it gave no output `{0}`, which its `outputs` ask for")]
    Missing(String),
    #[error("its output `{name}` must be {}, and {value:.80} is not", kind.expectation())]
    WrongType { name: String, kind: ValueType, value: String },
}

fn in_brackets(description: &str) -> String {
    match description.trim().trim_end_matches('.') {
        "" => String::new(),
        description => format!(" ({description})"),
    }
}

impl ValueType {
    pub(crate) fn expectation(self) -> &'static str {
        match self {
            Self::String => "text",
            Self::Number => "a number, such as 3 or 0.5",
            Self::Boolean => "true or false",
            Self::List => r#"a list, such as ["a", "b"]"#,
            Self::Object => r#"an object, such as {"key": 1}"#,
        }
    }

    /// The value as this type. Text is converted, because a command line has only text.
    pub(crate) fn convert(self, value: &Value) -> Option<Value> {
        let value = match (self, value) {
            (Self::String, Value::Number(_) | Value::Bool(_)) => value.to_string().into(),
            (Self::String, _) => value.clone(),
            (Self::Boolean, Value::String(text)) => parse_boolean(text.trim())?.into(),
            (_, Value::String(text)) => serde_json::from_str(text).ok()?,
            _ => value.clone(),
        };
        let fits = match self {
            Self::String => value.is_string(),
            Self::Number => value.is_number(),
            Self::Boolean => value.is_boolean(),
            Self::List => value.is_array(),
            Self::Object => value.is_object(),
        };
        fits.then_some(value)
    }
}

pub(crate) fn parse_boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

impl Sop {
    /// Checks the given values against the declared inputs, and fills in defaults.
    pub fn resolve_inputs(&self, given: &Object) -> Result<Object, InputError> {
        if let Some(name) = given.keys().find(|name| !self.inputs.contains_key(*name)) {
            let suggestion = names::suggest(name, self.inputs.keys().map(String::as_str));
            return Err(InputError::Unknown { name: name.clone(), suggestion });
        }
        let mut resolved = Object::new();
        for (name, input) in &self.inputs {
            let Some(value) = given.get(name).or(input.default.as_ref()) else {
                return Err(InputError::Missing { name: name.clone(), description: input.description.clone() });
            };
            let Some(converted) = input.kind.convert(value) else {
                return Err(InputError::WrongType { name: name.clone(), kind: input.kind, value: value.clone() });
            };
            resolved.insert(name.clone(), converted);
        }
        Ok(resolved)
    }
}

impl Node {
    /// Checks the outputs that are declared, and fills in defaults. Others are kept as they are.
    pub fn resolve_outputs(&self, given: &Object) -> Result<Object, OutputError> {
        let mut resolved = given.clone();
        for (name, output) in &self.outputs {
            let value = given.get(name).filter(|value| !value.is_null()).or(output.default.as_ref());
            let value = value.ok_or_else(|| OutputError::Missing(name.clone()))?;
            let wrong_type =
                || OutputError::WrongType { name: name.clone(), kind: output.kind, value: value.to_string() };
            resolved.insert(name.clone(), output.kind.convert(value).ok_or_else(wrong_type)?);
        }
        Ok(resolved)
    }
}
