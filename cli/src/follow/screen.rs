//! Shows the table of nodes on stderr.

use baton_proto::v1::NodeStatus;
use console::{Style, Term, measure_text_width, truncate_str};
use indicatif::{ProgressBar, ProgressStyle};

use super::table::{News, NodeTable, Row};
use crate::print;
use crate::view::Word;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

pub struct Screen {
    /// `None` in a pipe.
    terminal: Option<Term>,
    /// The lines that are redrawn in place, while there are any.
    live: Option<ProgressBar>,
    frame: usize,
}

impl Screen {
    pub fn new() -> Self {
        let terminal =
            Some(Term::stderr()).filter(|terminal| terminal.is_term() && !ProgressBar::no_length().is_hidden());
        Self { terminal, live: None, frame: 0 }
    }

    /// Prints lines that stay.
    pub fn print(&self, text: &str) {
        match &self.live {
            Some(live) => live.println(text),
            None => note!("{text}"),
        }
    }

    pub fn announce(&self, table: &NodeTable, news: &News) {
        if self.terminal.is_none() || news.is_setback {
            self.print(&plain_line(&table.rows[news.position], news.is_setback));
        }
    }

    pub fn draw(&mut self, table: &NodeTable) {
        let Some(lines) = self.lines(table) else { return };
        self.frame += 1;
        let style = || ProgressStyle::with_template("{msg}").unwrap_or_else(|_| ProgressStyle::default_spinner());
        self.live.get_or_insert_with(|| ProgressBar::no_length().with_style(style())).set_message(lines);
    }

    /// Leaves the table on the screen as it is now. Drawing again starts below it.
    pub fn finish(&mut self, table: &NodeTable) {
        if let Some(live) = self.live.take() {
            live.finish_and_clear();
        }
        if let Some(lines) = self.lines(table) {
            note!("{lines}");
        }
    }

    fn lines(&self, table: &NodeTable) -> Option<String> {
        let (height, width) = self.terminal.as_ref()?.size();
        let room = usize::from(height).saturating_sub(3).max(1);
        let mut shown: Vec<_> = table.rows.iter().enumerate().collect();
        shown.sort_by_key(|(_, row)| claim_to_room(row.node.status()));
        shown.truncate(room);
        shown.sort_by_key(|(_, row)| table.rank_of(row));

        let name_width = shown.iter().map(|(_, row)| measure_text_width(&row.node.node)).max().unwrap_or(0);
        let fit = |line: String| truncate_str(&line, usize::from(width).saturating_sub(1), "…").into_owned();
        let mut lines: Vec<_> = shown.iter().map(|(_, row)| fit(self.live_line(row, name_width))).collect();
        lines.extend((table.rows.len() > room).then(|| format!("  … and {} more", table.rows.len() - room)));
        Some(lines.join("\n"))
    }

    fn live_line(&self, row: &Row, name_width: usize) -> String {
        let style = Style::new().for_stderr();
        let dim = style.clone().dim();
        let (mark, colour) = match row.node.status() {
            NodeStatus::Running => (SPINNER[self.frame % SPINNER.len()], style.cyan()),
            NodeStatus::Succeeded => ("✓", style.green()),
            NodeStatus::Failed => ("✗", style.red()),
            NodeStatus::Waiting => ("?", style.yellow()),
            NodeStatus::Parked => ("‖", style.yellow()),
            NodeStatus::Queued => ("○", style.cyan()),
            NodeStatus::Skipped | NodeStatus::Cancelled => ("-", dim.clone()),
            NodeStatus::Pending | NodeStatus::Unspecified => ("·", dim.clone()),
        };
        let is_printing = row.node.status() == NodeStatus::Running && !row.last_line.is_empty();
        let detail = print::one_line(if is_printing { &row.last_line } else { &row.node.reason });
        let time = row.time().map(print::duration).unwrap_or_default();
        let attempt = if row.node.attempts > 1 { format!("#{}", row.node.attempts) } else { String::new() };
        let (name, cost) = (&row.node.node, print::usd_if_any(row.node.usd));
        format!(
            "{} {name:name_width$} {attempt:>3} {time:>6} {cost:>7}  {}",
            colour.apply_to(mark),
            dim.apply_to(detail)
        )
    }
}

/// Lower comes first when the terminal is too short for every node.
fn claim_to_room(status: NodeStatus) -> u8 {
    match status {
        NodeStatus::Waiting | NodeStatus::Parked | NodeStatus::Failed => 0,
        NodeStatus::Running => 1,
        NodeStatus::Queued => 2,
        _ => 3,
    }
}

fn plain_line(row: &Row, is_setback: bool) -> String {
    let node = &row.node;
    let reason = print::one_line(&node.reason);
    if is_setback {
        return format!("{}: {reason}", node.node);
    }
    let mut line = format!("{}: {}", node.node, node.status().word());
    match (node.status(), row.time()) {
        (NodeStatus::Running, _) if node.attempts > 1 && reason.is_empty() => {
            line += &format!(", attempt {}", node.attempts)
        }
        (NodeStatus::Succeeded | NodeStatus::Failed, Some(time)) => line += &format!(" in {}", print::duration(time)),
        _ => {}
    }
    if node.usd > 0.0 && node.status() != NodeStatus::Running {
        line += &format!(", {}", print::usd(node.usd));
    }
    if reason.is_empty() { line } else { format!("{line}: {reason}") }
}
