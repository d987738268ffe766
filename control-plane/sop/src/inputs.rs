//! An SOP's inputs, and the values given for them.

use serde_json::Value;

use crate::{Object, Sop, names};

#[derive(Debug, Clone, PartialEq)]
pub struct Input {
    pub kind: InputType,
    pub description: String,
    /// Without one, the input is required.
    pub default: Option<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InputType {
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
    WrongType { name: String, kind: InputType, value: Value },
}

fn in_brackets(description: &str) -> String {
    match description.trim().trim_end_matches('.') {
        "" => String::new(),
        description => format!(" ({description})"),
    }
}

impl InputType {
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

fn parse_boolean(text: &str) -> Option<bool> {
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
