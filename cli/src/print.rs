//! Results go to stdout, and progress to stderr.

use std::io::{self, Write};

pub use baton_proto::readable::{duration, usd};
use baton_proto::v1::agent_event::Kind;
use baton_sop::names;
use console::{Alignment, measure_text_width, pad_str};

/// Prints a line of the result. Unlike `println!`, it returns an error if the reader has gone.
macro_rules! say {
    ($($argument:tt)*) => {{
        use std::io::Write as _;
        writeln!(std::io::stdout(), $($argument)*)
    }};
}

/// Prints a line of progress. If nobody reads it, the work goes on.
macro_rules! note {
    ($($argument:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($argument)*);
    }};
}

pub fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(say!("{}", serde_json::to_string_pretty(value)?)?)
}

pub fn bytes(data: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout();
    stdout.write_all(data)?;
    stdout.flush()
}

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
    let rows: Vec<_> = std::iter::once(header.map(str::to_owned)).chain(rows).collect();
    let width_of = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width_of);
    for row in &rows {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| pad_str(cell, width, Alignment::Left, None)).collect();
        say!("{}", cells.join("  ").trim_end())?;
    }
    Ok(())
}

/// A table, or `if_none` on stderr.
pub fn table_or<const N: usize>(
    if_none: &str,
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut rows = rows.into_iter().peekable();
    if rows.peek().is_none() {
        note!("{if_none}");
        return Ok(());
    }
    table(header, rows)
}

/// As JSON, or as a table, or `if_none` on stderr.
pub fn list<T: serde::Serialize, const N: usize>(
    as_json: bool,
    items: Vec<T>,
    if_none: &str,
    header: [&str; N],
    row: impl Fn(T) -> [String; N],
) -> anyhow::Result<()> {
    if as_json {
        return json(&items);
    }
    Ok(table_or(if_none, header, items.into_iter().map(row))?)
}

/// A `list`, and below its table each item's name and problem, which would not fit into it.
pub fn list_with_problems<T: serde::Serialize, const N: usize>(
    as_json: bool,
    items: Vec<T>,
    if_none: &str,
    header: [&str; N],
    row: impl Fn(T) -> [String; N],
    problem_of: impl Fn(&T) -> (&String, &Option<String>),
) -> anyhow::Result<()> {
    if as_json {
        return json(&items);
    }
    let line = |item: &T| {
        let (name, problem) = problem_of(item);
        Some(format!("{name}: {}", harmless(problem.as_ref()?)))
    };
    let problems: Vec<_> = items.iter().filter_map(line).collect();
    table_or(if_none, header, items.into_iter().map(row))?;
    Ok(problems.iter().try_for_each(|problem| say!("\n{problem}"))?)
}

pub fn report(report: &baton_checks::Report) -> anyhow::Result<()> {
    for finding in &report.findings {
        say!("{}", harmless(&finding.to_string()))?;
    }
    report.notes().iter().for_each(|line| note!("{}", harmless(line)));
    Ok(())
}

/// Text from a node or a repository, with nothing left in it that a terminal would act on.
pub fn harmless(text: &str) -> String {
    let is_active = |character: char| character.is_control() && !"\n\t".contains(character);
    text.replace("\r\n", "\n").replace(is_active, "\u{fffd}")
}

pub fn one_line(text: &str) -> String {
    baton_sop::one_line(&harmless(text))
}

/// Each as `shown` makes it. The last one says if there are more.
pub fn first_lines(text: &str, most: usize, shown: impl Fn(&str) -> String) -> Vec<String> {
    let mut lines = text.trim().lines();
    let mut first: Vec<_> = lines.by_ref().take(most).map(shown).collect();
    if let (Some(last), Some(_)) = (first.last_mut(), lines.next()) {
        *last += " (and more)";
    }
    first
}

/// For a noun whose plural ends in `s`.
pub fn count(number: u32, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn minute(time: Option<prost_types::Timestamp>) -> String {
    let time = time.and_then(|time| jiff::Timestamp::from_second(time.seconds).ok()).unwrap_or_default();
    time.strftime("%a %F %H:%M UTC").to_string()
}

/// Empty for nothing spent.
pub fn usd_if_any(amount: f64) -> String {
    if amount > 0.0 { usd(amount) } else { String::new() }
}

pub fn agent_event(event: &Kind) -> String {
    harmless(&console::strip_ansi_codes(&event.readable()))
}

/// For a command to copy. A shell would take an instance's brackets for a pattern.
pub fn node_for_shell(id: &str) -> String {
    match names::split_instance(id) {
        (_, Some(_)) => format!("'{id}'"),
        (_, None) => id.to_owned(),
    }
}
