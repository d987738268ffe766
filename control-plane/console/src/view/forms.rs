//! The parts of forms, and how their fields are read.

use baton_proto::word::Word;
use maud::{Markup, html};
use serde::Deserialize;

use super::words;

/// A button that posts to the page's own address. With a `question`, it asks first.
pub fn act(label: &str, action: &str, name: &str, question: Option<String>) -> Markup {
    html! {
        form.inline method="post" data-confirm=[question] {
            input type="hidden" name="name" value=(name);
            button name="action" value=(action) { (label) }
        }
    }
}

/// A select whose values are the enum's numbers.
pub fn choice<T: Word + Copy + PartialEq + Into<i32>>(label: &str, name: &str, values: &[T], chosen: T) -> Markup {
    html! {
        label {
            (label)
            select name=(name) {
                @for &value in values { option value=(value.into()) selected[value == chosen] { (words(value)) } }
            }
        }
    }
}

/// `verb` labels the button that posts it to `action`.
pub fn dialog(id: &str, title: &str, (verb, action): (&str, &str), fields: Markup) -> Markup {
    html! {
        dialog id=(id) aria-label=(title) {
            form method="post" action=(action) {
                h2 { (title) }
                (fields)
                .buttons { button.primary { (verb) } button formmethod="dialog" formnovalidate { "Cancel" } }
            }
        }
    }
}

/// A browser ends each line with CR LF, which would make an untouched text a change.
pub fn lines<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(String::deserialize(deserializer)?.replace("\r\n", "\n"))
}
