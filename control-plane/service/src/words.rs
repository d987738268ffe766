//! Names and short texts that come from outside.

use std::collections::BTreeMap;

use baton_sop::names;

use crate::{Error, Result};

/// `what` is like "a trigger".
pub(crate) fn check_name(what: &str, name: &str) -> Result<()> {
    if names::is_name(name) {
        return Ok(());
    }
    Err(Error::Invalid(format!("`{name:.80}` cannot be {what}'s name: {}", names::NAME_RULE)))
}

/// A misspelt name would never be heard of. One that is like no other may be a file that is not applied.
pub(crate) fn refuse_near_miss<T>(noun: &str, name: &str, known: &BTreeMap<String, T>) -> Result<()> {
    match names::nearest(name, known.keys().map(String::as_str)).filter(|_| !known.contains_key(name)) {
        Some(near) => {
            Err(Error::NotFound(format!("no {noun} `{name:.80}` is applied: apply it, or did you mean `{near}`?")))
        }
        None => Ok(()),
    }
}

/// For a name or a title: control characters are left out.
pub(crate) fn printable(text: &str, most_chars: usize) -> String {
    text.chars().filter(|character| !character.is_control()).take(most_chars).collect()
}

/// For prose: control characters become spaces, so that the words of two lines stay apart.
pub(crate) fn on_one_line(text: &str, most_chars: usize) -> String {
    text.chars().take(most_chars).map(|character| if character.is_control() { ' ' } else { character }).collect()
}
