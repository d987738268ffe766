//! Draws the live board. All widths are in cells, of which a CJK character takes two.

use baton_proto::v1::Task;
use console::{measure_text_width, truncate_str};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Text};
use ratatui::widgets::{Block, List, ListItem, ListState, Paragraph};
use textwrap::WordSeparator;
use textwrap::core::Word;

use super::screen::{Page, Screen};
use super::{Column, cause_of, facts_of};
use crate::commands::task::standing;
use crate::print;

const NARROWEST_COLUMN: u16 = 20;
const TITLE_LINES: usize = 3;
const FOOTER_LINES: usize = 4;
const BOARD_KEYS: &str = "arrows select  enter open and decide  < > move  c comment  q quit";

pub(super) fn draw(frame: &mut Frame<'_>, screen: &mut Screen, outage: Option<&str>) {
    let footer = footer(screen, outage, frame.area().width.into());
    let height = u16::try_from(footer.len()).unwrap_or(u16::MAX);
    let [body, bottom] = Layout::vertical([Constraint::Fill(1), Constraint::Length(height)]).areas(frame.area());
    match &mut screen.page {
        Some(page) => draw_page(frame, body, page),
        None => draw_columns(frame, body, screen),
    }
    frame.render_widget(Paragraph::new(footer), bottom);
}

/// As many as fit, around the selected one. A line above them names the others.
fn draw_columns(frame: &mut Frame<'_>, area: Rect, screen: &Screen) {
    let columns = &screen.board.columns;
    let shown = usize::from(area.width / NARROWEST_COLUMN).max(1).min(columns.len());
    let first = screen.column.saturating_sub(shown / 2).min(columns.len() - shown);
    let [top, area] =
        Layout::vertical([Constraint::Length((shown < columns.len()).into()), Constraint::Fill(1)]).areas(area);
    let headings = |columns: &[Column]| columns.iter().map(Column::heading).collect::<Vec<_>>().join(" · ");
    let (left, right) = (headings(&columns[..first]), headings(&columns[first + shown..]));
    let left = if left.is_empty() { left } else { format!("‹ {left}  ") };
    let right = if right.is_empty() { right } else { format!("{right} ›") };
    frame.render_widget(Line::from(right).dim().right_aligned(), top);
    frame.render_widget(Line::from(left).dim(), top);

    let areas = Layout::horizontal(vec![Constraint::Fill(1); shown]).split(area);
    for (position, area) in (first..).zip(areas.iter()) {
        draw_column(frame, *area, &columns[position], (position == screen.column).then_some(screen.row));
    }
}

fn draw_column(frame: &mut Frame<'_>, area: Rect, column: &Column, selected: Option<usize>) {
    let (border, width) = (
        if selected.is_some() { Style::new().cyan() } else { Style::new().dim() },
        usize::from(area.width.saturating_sub(2)),
    );
    let heading = Line::from(cut(&column.heading(), width)).not_dim().bold();
    let cards = List::new(column.cards.iter().map(|task| card(task, width))).highlight_style(Style::new().reversed());
    let mut state = ListState::default().with_selected(selected);
    frame.render_stateful_widget(cards.block(Block::bordered().border_style(border).title(heading)), area, &mut state);
}

fn card(task: &Task, width: usize) -> ListItem<'static> {
    let facts = cut(&facts_of(task), width.saturating_sub(measure_text_width(&task.key) + 1));
    let mut lines = vec![Line::from(vec![task.key.clone().bold(), " ".into(), facts.dim()])];
    lines.extend(wrapped(&print::one_line(&task.title), width, TITLE_LINES).into_iter().map(Line::from));
    if let Some(block) = &task.block {
        let why = [cause_of(task), format!("from {}", block.from)];
        lines.extend(why.map(|line| Line::from(cut(&line, width)).yellow()));
    }
    lines.push(Line::default());
    ListItem::new(Text::from(lines))
}

fn draw_page(frame: &mut Frame<'_>, area: Rect, page: &mut Page) {
    let (width, height, mut lines) = (usize::from(area.width).max(1), usize::from(area.height), Vec::new());
    for (position, text) in page.lines.iter().enumerate() {
        let style = match text.chars().next().filter(|_| page.patch.contains(&position)) {
            Some('+') => Style::new().green(),
            Some('-') => Style::new().red(),
            Some('@') => Style::new().cyan(),
            Some('d') => Style::new().bold(),
            _ if position == 0 => Style::new().bold(),
            _ => Style::new(),
        };
        lines.extend(
            textwrap::wrap(&text.replace('\t', "    "), width)
                .into_iter()
                .map(|part| Line::styled(part.into_owned(), style)),
        );
        // The rest is out of sight.
        if lines.len() > page.scroll + height {
            break;
        }
    }
    page.scroll = page.scroll.min(lines.len().saturating_sub(height));
    frame.render_widget(Paragraph::new(lines.split_off(page.scroll)), area);
}

fn footer(screen: &Screen, outage: Option<&str>, width: usize) -> Vec<Line<'static>> {
    if let Some(prompt) = &screen.prompt {
        let typed = wrapped(&format!("{} {}▏", prompt.question, prompt.text), width, usize::MAX);
        let last = typed[typed.len().saturating_sub(FOOTER_LINES)..].iter().cloned().map(Line::from);
        return last.chain([Line::from("enter send  esc cancel").dim()]).collect();
    }
    let blocked = screen.selected().filter(|task| task.block.is_some() && screen.page.is_none());
    let news = match outage {
        _ if !screen.message.is_empty() => screen.message.clone(),
        Some(why) => format!("The board is out of date: {why}"),
        None => screen.board.stop.clone().or(blocked.map(standing)).unwrap_or_default(),
    };
    let keys = match screen.page.as_ref().map(|page| page.asking.as_ref()) {
        None => BOARD_KEYS,
        Some(None) => "arrows and space scroll  c comment  esc back",
        Some(Some(asking)) if asking.question.wants_answer() => {
            "a answer  arrows and space scroll  c comment  esc back"
        }
        Some(Some(_)) => "a approve  r reject  arrows and space scroll  c comment  esc back",
    };
    let news = wrapped(&print::one_line(&news), width, FOOTER_LINES).into_iter().map(|line| Line::from(line).yellow());
    news.chain([Line::from(keys).dim()]).collect()
}

/// With an ellipsis if it takes more lines than that.
fn wrapped(text: &str, width: usize, most: usize) -> Vec<String> {
    let options = textwrap::Options::new(width.max(2)).word_separator(WordSeparator::Custom(words));
    let mut lines: Vec<_> = textwrap::wrap(text, options).into_iter().map(String::from).collect();
    if lines.len() > most {
        lines.truncate(most);
        lines[most - 1] = truncate_str(&lines[most - 1], width.saturating_sub(1), "").trim_end().to_owned() + "…";
    }
    lines
}

/// Chinese and Japanese have no spaces, and may break after any character.
fn words(text: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let is_wide = |character: char| measure_text_width(character.encode_utf8(&mut [0; 4])) > 1;
    Box::new(text.split_inclusive(move |character| character == ' ' || is_wide(character)).map(Word::from))
}

fn cut(text: &str, width: usize) -> String {
    if width == 0 { String::new() } else { truncate_str(text, width, "…").into_owned() }
}
