//! Readers of single values.

use std::time::Duration;

use bytesize::ByteSize;
use strum::VariantArray;

use crate::diagnostic::{Diagnostic, Span};
use crate::yaml::{Content, Value};
use crate::{Template, names};

const MAX_DURATION: Duration = Duration::from_secs(366 * 24 * 3600);

pub(crate) fn text(value: &Value) -> Result<String, Diagnostic> {
    let found = match &value.content {
        Content::Scalar { text, .. } if text.contains('\0') => "a NUL character",
        Content::Scalar { text, .. } => return Ok(text.to_string()),
        Content::Null => "nothing",
        Content::List(_) => "a list",
        Content::Map(_) => "a map",
    };
    let remedy = "write the text in quotes, or as a `|` block";
    Err(Diagnostic::error(value.span, format!("expected text, and found {found}"), remedy))
}

pub(crate) fn name(value: &Value) -> Result<String, Diagnostic> {
    let name = text(value)?;
    check_name(&name, value.span)?;
    Ok(name)
}

pub(crate) fn check_name(name: &str, span: Span) -> Result<(), Diagnostic> {
    if names::is_name(name) {
        return Ok(());
    }
    Err(Diagnostic::error(span, format!("`{name}` cannot be a name"), names::NAME_RULE))
}

pub(crate) fn variable_name(value: &Value) -> Result<String, Diagnostic> {
    let name = text(value)?;
    check_variable_name(&name, value.span)?;
    Ok(name)
}

pub(crate) fn check_variable_name(name: &str, span: Span) -> Result<(), Diagnostic> {
    if names::is_variable(name) {
        return Ok(());
    }
    Err(Diagnostic::error(span, format!("`{name}` cannot be a variable's name"), names::VARIABLE_RULE))
}

pub(crate) fn template(value: &Value) -> Result<Template, Diagnostic> {
    Template::compile(&text(value)?, value.span).map_err(|cause| {
        let remedy = "close each `{{` and `{%`; to keep them as text, put them between `{% raw %}` and `{% endraw %}`";
        Diagnostic::error(value.span, format!("this template has a {cause}"), remedy)
    })
}

/// Braces around it are not needed, and do no harm.
pub(crate) fn expression(value: &Value) -> Result<Template, Diagnostic> {
    Template::compile_expression(&text(value)?, value.span).map_err(|cause| {
        Diagnostic::error(
            value.span,
            format!("this expression has a {cause}"),
            "write it like `inputs.size > 3 and not inputs.dry`",
        )
    })
}

pub(crate) fn boolean(value: &Value) -> Result<bool, Diagnostic> {
    parsed(value, "true or false", "`false`", crate::declared::parse_boolean)
}

/// One of an enum's variants, by its name.
pub(crate) fn word<T: VariantArray + Copy + Into<&'static str>>(value: &Value) -> Result<T, Diagnostic> {
    let choices: Vec<(&str, T)> = T::VARIANTS.iter().map(|&variant| (variant.into(), variant)).collect();
    choice(value, &choices)
}

pub(crate) fn choice<T: Copy>(value: &Value, choices: &[(&str, T)]) -> Result<T, Diagnostic> {
    let word = text(value)?;
    match choices.iter().find(|(name, _)| *name == word) {
        Some((_, chosen)) => Ok(*chosen),
        None => {
            let remedy = names::suggest(&word, choices.iter().map(|(name, _)| *name));
            Err(Diagnostic::error(value.span, format!("`{word}` is not possible here"), remedy))
        }
    }
}

/// Parses a value's text. `expected` completes "this is not …", and `example` shows one that is.
pub(crate) fn parsed<T>(
    value: &Value,
    expected: &str,
    example: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T, Diagnostic> {
    let text = text(value)?;
    let mistake =
        || Diagnostic::error(value.span, format!("`{text}` is not {expected}"), format!("write it like {example}"));
    parse(text.trim()).ok_or_else(mistake)
}

pub(crate) fn count(value: &Value, range: std::ops::RangeInclusive<u32>) -> Result<u32, Diagnostic> {
    let expected = format!("a whole number from {} to {}", range.start(), range.end());
    let example = format!("`{}`", range.start().max(&3));
    parsed(value, &expected, &example, |text| text.parse().ok().filter(|count| range.contains(count)))
}

pub(crate) fn duration(value: &Value) -> Result<Duration, Diagnostic> {
    parsed(value, "a time above zero and up to a year, with a unit", "`90s`, `10m` or `1h30m`", parse_duration)
}

/// As an SOP writes one: above zero, and up to a year.
pub fn parse_duration(text: &str) -> Option<Duration> {
    // To humantime `M` is a month, and in an SOP someone who writes `10M` means minutes.
    let duration = humantime::parse_duration(&text.trim().to_lowercase()).ok()?;
    (!duration.is_zero() && duration <= MAX_DURATION).then_some(duration)
}

/// From 0 to 1, or a percentage.
pub fn parse_share(text: &str) -> Option<f64> {
    let number = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => text.parse(),
    };
    number.ok().filter(|share| (0.0..=1.0).contains(share))
}

pub(crate) fn size(value: &Value) -> Result<u64, Diagnostic> {
    parsed(value, "a size with a unit", "`512MiB` or `4GiB`", parse_size)
}

/// As an SOP writes one: with a unit.
pub fn parse_size(text: &str) -> Option<u64> {
    let has_unit = text.ends_with(char::is_alphabetic);
    text.parse::<ByteSize>().ok().filter(|_| has_unit).map(|size| size.as_u64())
}

/// A value as JSON. A plain scalar is a number only if that prints the same, so `3.10`, `1.0` and `010` stay text.
pub(crate) fn json(value: &Value) -> serde_json::Value {
    match &value.content {
        Content::Null => serde_json::Value::Null,
        Content::Scalar { text, plain: false } => text.to_string().into(),
        Content::Scalar { text, plain: true } => match &**text {
            "true" | "True" | "TRUE" => true.into(),
            "false" | "False" | "FALSE" => false.into(),
            text => match text.parse::<serde_json::Number>() {
                Ok(number) if number.to_string() == text && !text.ends_with(".0") => number.into(),
                _ => text.into(),
            },
        },
        Content::List(items) => items.iter().map(json).collect(),
        Content::Map(entries) => entries.iter().map(|entry| (entry.key.to_string(), json(&entry.value))).collect(),
    }
}
