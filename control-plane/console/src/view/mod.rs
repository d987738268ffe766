//! The parts that pages are made of. maud escapes all that is put into them.

pub mod ansi;
pub mod chart;
pub mod diff;
pub mod forms;
pub mod graph;
pub mod paths;
mod prose;

use baton_proto::readable::user_in;
pub use baton_proto::readable::{duration, elapsed, usd, visible};
use baton_proto::word::Word;
use maud::{Markup, Render, html};
use prost_types::Timestamp;

pub use self::prose::{markdown, sentence};

pub fn words(value: impl Word) -> String {
    value.word().replace('_', " ")
}

/// The style sheet gives each word its colour.
pub fn badge(value: impl Word + Copy) -> Markup {
    html! { span.badge data-is=(value.word()) { (words(value)) } }
}

pub fn instant(time: Timestamp) -> jiff::Timestamp {
    jiff::Timestamp::new(time.seconds, time.nanos).unwrap_or_default()
}

pub fn days_ago(days: i64) -> Timestamp {
    Timestamp { seconds: jiff::Timestamp::now().as_second() - days * 86_400, nanos: 0 }
}

/// From now, so that it needs no time zone.
pub fn time(time: Option<Timestamp>) -> Markup {
    let Some(time) = time.map(instant) else { return html! {} };
    let seconds = jiff::Timestamp::now().as_second() - time.as_second();
    let distance = match seconds.abs() {
        0..60 => None,
        seconds @ 60..3600 => Some(format!("{} min", seconds / 60)),
        seconds @ 3600..172_800 => Some(format!("{} h", seconds / 3600)),
        seconds => Some(format!("{} days", seconds / 86_400)),
    };
    html! {
        time datetime=(format!("{time:.0}")) title=(time.strftime("%F %T UTC")) {
            @match distance {
                None => "now",
                Some(distance) if seconds < 0 => { "in " (distance) },
                Some(distance) => { (distance) " ago" },
            }
        }
    }
}

/// A person goes by their name alone.
pub fn who(principal: &str) -> &str {
    user_in(principal).unwrap_or(principal)
}

/// One link in a `nav.tabs`.
pub fn tab_link(name: impl Render, href: &str, is_current: bool) -> Markup {
    html! { a href=(href) aria-current=[is_current.then_some("page")] { (name) } }
}

/// What is shown in place of nothing: what to do next.
pub fn empty(what: &str, command: &str) -> Markup {
    html! { .empty { p { (what) } @if !command.is_empty() { pre { (command) } } } }
}

/// `if_none` stands in for it while it has no rows.
pub fn table(label: &str, headings: &[&str], rows: impl IntoIterator<Item = Markup>, if_none: Markup) -> Markup {
    let rows: Vec<_> = rows.into_iter().collect();
    html! {
        @if rows.is_empty() { (if_none) } @else {
            .scroller role="group" aria-label=(label) tabindex="0" {
                table {
                    thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
                    tbody { @for row in rows { tr { (row) } } }
                }
            }
        }
    }
}

/// An address that someone else has given becomes a link only if it is one to the web.
pub fn outside_link(url: &str, text: &str) -> Markup {
    let is_web = url.starts_with("https://") || url.starts_with("http://");
    html! { a href=[is_web.then_some(url)] rel="noreferrer" { (text) } }
}
