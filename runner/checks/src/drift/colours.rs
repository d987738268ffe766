//! Colours in CSS and in scripts' strings that are not in `tokens.md`. A token counts at any opacity.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use csscolorparser::Color;
use regex::Regex;

use super::{Drift, Kind, Survey};
use crate::finding::Place;
use crate::pattern;
use crate::source::{Language, Node, Source, Syntax, is_javascript, language_of};
use crate::spec::Amendment;

const UNREAD: [&str; 7] = ["scss", "sass", "less", "vue", "svelte", "dart", "html"];

/// In a string, `#123` may also be an issue's number or an anchor. So it must follow what takes a colour.
static IN_STRING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:^|[\[(]|:\s*|solid |px )(#(?:[[:xdigit:]]{3,4}){1,2})(?:$|[\]);,\s])|\b((?:rgb|hsl|oklch|oklab)a?\([^()]*\))",
    )
});
static NO_COLOUR_KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(href|to|id|hash|xlinkHref)\s*[=:]|querySelector"));
static COLOUR_PROPERTY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"color$|^(background|border.*|outline|fill|stroke)$"));

impl Survey<'_> {
    pub(super) fn colours(&mut self) {
        let rows = self.spec.rows("tokens", "token");
        let colours_in =
            |row: &crate::spec::Row| row.cells[1..].iter().filter_map(|it| colour_of(&it.text)).collect::<Vec<_>>();
        let tokens: Vec<_> = rows.iter().flat_map(|(_, row)| colours_in(row)).collect();
        let Some((table, _)) = rows.iter().find(|(_, row)| !colours_in(row).is_empty()) else {
            return self.not_checked(&[Kind::Colour], "tokens.md lists no colours");
        };
        self.not_checked_in(Kind::Colour, self.files(), &UNREAD);
        let can_have_colours =
            |path: &&str| language_of(path).is_some_and(|it| is_javascript(it) || it == Language::Css);
        let (files, skipped) = self.tree.parse_each(self.files().filter(can_have_colours), colours_of);
        self.report.skipped.extend(skipped);
        for (path, (line, text)) in files.iter().flat_map(|(path, found)| found.iter().map(move |it| (path, it))) {
            let Some(colour) = colour_of(text) else { continue };
            let is_it = |token: &Color| {
                token.to_rgba8()[..3].iter().zip(colour.to_rgba8()).all(|(one, other)| one.abs_diff(other) <= 1)
            };
            let hex = Color { a: 1.0, ..colour }.to_css_hex().to_string();
            let (name, value) = (format!("colour-{}", &hex[1..]), format!("`{hex}`"));
            let drift = (!tokens.iter().any(is_it)).then(|| Drift {
                place: Place::new(path, *line),
                spec: Some(table.place.clone()),
                message: format!("the colour {text} is no token"),
                amendment: Some(Amendment::add_row(table, &[("token", &name), (&table.header[1], &value)])),
                subject: hex,
            });
            self.compared(Kind::Colour, drift);
        }
    }
}

/// `None` also for what is wholly transparent, and for hexadecimal digits without a `#`.
fn colour_of(text: &str) -> Option<Color> {
    let text = text.trim().replace('_', " ");
    csscolorparser::parse(&text).ok().filter(|colour| colour.a > 0.0 && !text.chars().all(|it| it.is_ascii_hexdigit()))
}

/// With their lines.
fn colours_of(source: &Source<'_>) -> BTreeSet<(u32, String)> {
    let mut found = BTreeSet::new();
    for node in source.nodes().filter(|_| !source.is_generated()) {
        match &*node.kind() {
            "color_value" | "call_expression" if source.language == Language::Css => {
                found.insert((node.line(), node.text().into_owned()));
            }
            "plain_value" if is_of_a_colour_property(&node) => {
                found.insert((node.line(), node.text().into_owned()));
            }
            "string_fragment"
                if !node.ancestors().take(3).any(|above| NO_COLOUR_KEY.is_match(&format!("{:.40}", above.text()))) =>
            {
                for (line, text) in (node.line()..).zip(node.text().lines()) {
                    let matches = IN_STRING.captures_iter(text).filter_map(|it| it.get(1).or(it.get(2)));
                    found.extend(matches.map(|colour| (line, colour.as_str().to_owned())));
                }
            }
            _ => {}
        }
    }
    found
}

fn is_of_a_colour_property(value: &Node<'_>) -> bool {
    value
        .parent()
        .and_then(|declaration| declaration.child(0))
        .is_some_and(|name| COLOUR_PROPERTY.is_match(&name.text()))
}
