//! What the live board shows, and what each key means. It calls nothing: an [`Action`] says what to do.

use std::ops::Range;

use baton_proto::v1::{Decision, Task};
use baton_sop::{BACKLOG, DONE};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::Board;
use super::actions::Action;
use crate::asking::Asking;

const LINES_PER_PAGE: isize = 15;

#[derive(Default)]
pub(super) struct Screen {
    pub board: Board,
    pub column: usize,
    pub row: usize,
    pub page: Option<Page>,
    pub prompt: Option<Prompt>,
    /// What came of the last action.
    pub message: String,
}

/// An opened task. It stays as it was read, so that a decision is about what the person saw.
pub(super) struct Page {
    pub key: String,
    pub lines: Vec<String>,
    /// Which of them are the patch.
    pub patch: Range<usize>,
    pub scroll: usize,
    pub asking: Option<Asking>,
}

pub(super) struct Prompt {
    pub question: String,
    pub text: String,
    action: Box<dyn FnOnce(String) -> Action>,
}

impl Screen {
    pub fn selected(&self) -> Option<&Task> {
        self.board.columns.get(self.column)?.cards.get(self.row)
    }

    /// The selection follows its card.
    pub fn update(&mut self, board: Board) {
        let key = self.selected().map(|task| task.key.clone());
        self.board = board;
        let mut columns = self.board.columns.iter().enumerate();
        let found = columns
            .find_map(|(column, it)| Some((column, it.cards.iter().position(|task| Some(&task.key) == key.as_ref())?)));
        (self.column, self.row) = found.unwrap_or((self.column, self.row));
        self.select(0, 0);
    }

    fn select(&mut self, right: isize, down: isize) {
        self.column = self.column.saturating_add_signed(right).min(self.board.columns.len().saturating_sub(1));
        let cards = self.board.columns.get(self.column).map_or(0, |column| column.cards.len());
        self.row = self.row.saturating_add_signed(down).min(cards.saturating_sub(1));
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Action> {
        self.message.clear();
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => Some(Action::Quit),
            code if self.prompt.is_some() => self.type_in(code),
            code if self.page.is_some() => self.press_on_page(code),
            code => self.press_on_board(code),
        }
    }

    fn type_in(&mut self, code: KeyCode) -> Option<Action> {
        let mut prompt = self.prompt.take()?;
        match code {
            KeyCode::Esc => return None,
            KeyCode::Enter if !prompt.text.trim().is_empty() => return Some((prompt.action)(prompt.text)),
            KeyCode::Backspace => drop(prompt.text.pop()),
            KeyCode::Char(character) => prompt.text.push(character),
            _ => {}
        }
        self.prompt = Some(prompt);
        None
    }

    fn press_on_board(&mut self, code: KeyCode) -> Option<Action> {
        match code {
            KeyCode::Char('q') => return Some(Action::Quit),
            KeyCode::Left | KeyCode::Char('h') => self.select(-1, 0),
            KeyCode::Right | KeyCode::Char('l') => self.select(1, 0),
            KeyCode::Up | KeyCode::Char('k') => self.select(0, -1),
            KeyCode::Down | KeyCode::Char('j') => self.select(0, 1),
            // Nobody decides on what they have not seen.
            KeyCode::Enter | KeyCode::Char('o' | 'a' | 'r') => return Some(Action::Open(self.selected()?.key.clone())),
            KeyCode::Char('c') => self.ask_for_comment(self.selected()?.key.clone()),
            KeyCode::Char('>') => return self.move_by(1),
            KeyCode::Char('<') => return self.move_by(-1),
            _ => {}
        }
        None
    }

    fn press_on_page(&mut self, code: KeyCode) -> Option<Action> {
        let page = self.page.as_mut()?;
        let mut scroll = |lines| page.scroll = page.scroll.saturating_add_signed(lines);
        match code {
            KeyCode::Esc | KeyCode::Char('q') => self.page = None,
            KeyCode::Up | KeyCode::Char('k') => scroll(-1),
            KeyCode::Down | KeyCode::Char('j') => scroll(1),
            KeyCode::PageUp => scroll(-LINES_PER_PAGE),
            KeyCode::PageDown | KeyCode::Char(' ') => scroll(LINES_PER_PAGE),
            KeyCode::Char('c') => {
                let key = page.key.clone();
                self.ask_for_comment(key);
            }
            KeyCode::Char(letter @ ('a' | 'r')) => return self.decide(letter == 'a'),
            _ => {}
        }
        None
    }

    fn decide(&mut self, agrees: bool) -> Option<Action> {
        match self.page.as_ref()?.asking.clone() {
            None => self.message = "This task asks nothing.".to_owned(),
            Some(asking) if asking.question.wants_answer() => {
                self.ask("Your answer", |text| Action::Answer(asking, text))
            }
            Some(asking) if agrees => return Some(Action::Decide(asking, Decision::Pass, String::new())),
            Some(asking) => self.ask("What should change?", |reason| Action::Decide(asking, Decision::Reject, reason)),
        }
        None
    }

    /// Among the card's own columns. A blocked one moves from where it came.
    fn move_by(&mut self, step: isize) -> Option<Action> {
        let task = self.selected()?;
        let way: Vec<_> = [BACKLOG].into_iter().chain(task.columns.iter().map(String::as_str)).chain([DONE]).collect();
        let from = task.block.as_ref().map_or(&task.column, |block| &block.from);
        let position = way.iter().position(|column| column == from)?;
        let (key, column) = (task.key.clone(), way.get(position.saturating_add_signed(step))?.to_string());
        if step > 0 {
            return Some(Action::Move { key, column, reason: String::new() });
        }
        let cost = if column == BACKLOG { ", which cancels its run" } else { "" };
        self.ask(&format!("Why back to {column}{cost}?"), |reason| Action::Move { key, column, reason });
        None
    }

    fn ask_for_comment(&mut self, key: String) {
        self.ask("Comment", |text| Action::Comment(key, text));
    }

    fn ask(&mut self, question: &str, action: impl FnOnce(String) -> Action + 'static) {
        self.prompt = Some(Prompt { question: question.to_owned(), text: String::new(), action: Box::new(action) });
    }
}
