//! The part of a long text that fits into one result, with the way to the next.

use crate::{Refusal, Result};

pub(crate) const WINDOW_BYTES: usize = 32 << 10;
const FROM: &str = "from-";

#[derive(Default)]
pub(crate) struct Window {
    /// Where `bytes` begin in the text.
    start: u64,
    /// Where the next piece begins.
    next: u64,
    bytes: Vec<u8>,
    keeps_the_end: bool,
}

impl Window {
    /// `page` is empty for the first.
    pub fn at(page: &str) -> Result<Self> {
        let start = if page.is_empty() { Some(0) } else { page.strip_prefix(FROM).and_then(|at| at.parse().ok()) };
        let start = start.ok_or(Refusal::from("`page` takes the word that an earlier result of this tool gave"))?;
        Ok(Self { start, ..Self::default() })
    }

    pub fn at_the_end() -> Self {
        Self { keeps_the_end: true, ..Self::default() }
    }

    pub fn on(page: &str, text: &str) -> Result<String> {
        let mut window = Self::at(page)?;
        window.add(text.as_bytes());
        Ok(window.text())
    }

    /// For a result that has no next page. `way_to_the_rest` completes "There is more: …".
    pub fn only_first(text: &str, way_to_the_rest: &str) -> String {
        let mut window = Self::default();
        window.add(text.as_bytes());
        if !window.is_full() {
            return window.text();
        }
        format!("{}\n[There is more: {way_to_the_rest}.]", String::from_utf8_lossy(&window.bytes[..window.end()]))
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() > WINDOW_BYTES
    }

    pub fn add(&mut self, piece: &[u8]) {
        self.add_at(self.next, piece);
    }

    /// For a text whose earlier part is never read.
    pub fn add_at(&mut self, place: u64, piece: &[u8]) {
        if self.bytes.is_empty() {
            self.start = self.start.max(place);
        }
        let before_start = self.start.saturating_sub(place).min(piece.len() as u64);
        self.bytes.extend(&piece[before_start as usize..]);
        self.next = place + piece.len() as u64;
        if self.keeps_the_end {
            self.start += self.bytes.drain(..self.bytes.len().saturating_sub(WINDOW_BYTES)).count() as u64;
        }
    }

    pub fn text(self) -> String {
        let shown = &self.bytes[..self.end()];
        let text = String::from_utf8_lossy(shown);
        if self.is_full() {
            format!("{text}\n[There is more: call again with page \"{FROM}{}\".]", self.start + shown.len() as u64)
        } else if self.keeps_the_end && self.start > 0 {
            format!("[This is the end. For the start, call again with page \"{FROM}0\".]\n{text}")
        } else if text.is_empty() {
            "[There is nothing.]".to_owned()
        } else {
            text.into_owned()
        }
    }

    /// After a line if one ends near, and never within a character.
    fn end(&self) -> usize {
        if !self.is_full() {
            return self.bytes.len();
        }
        let ends = || (WINDOW_BYTES / 2..=WINDOW_BYTES).rev();
        let of_a_line = ends().find(|&end| self.bytes[end - 1] == b'\n');
        let is_within_a_character = |end: usize| self.bytes[end] & 0b1100_0000 == 0b1000_0000;
        of_a_line.or_else(|| ends().find(|&end| !is_within_a_character(end))).unwrap_or(WINDOW_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_pieces(mut window: Window, text: &str) -> String {
        text.as_bytes().chunks(1000).for_each(|piece| window.add(piece));
        window.text()
    }

    #[test]
    fn the_pages_of_a_text_add_up_to_it() {
        for text in ["añ€\n".repeat(20_000), "€".repeat(50_000), "x".repeat(WINDOW_BYTES)] {
            let (mut read, mut page) = (String::new(), String::new());
            loop {
                let result = in_pieces(Window::at(&page).unwrap(), &text);
                let (part, rest) = result.split_once("\n[There is more").unwrap_or((&result, ""));
                assert!(part.len() <= WINDOW_BYTES);
                read += part;
                let Some(next) = rest.split('"').nth(1) else { break };
                page = next.to_owned();
            }
            assert!(read == text);
        }
    }

    #[test]
    fn a_result_without_pages_offers_none() {
        let cut = Window::only_first(&"x".repeat(100_000), "`get_task` has it all");
        assert!(cut.ends_with("x\n[There is more: `get_task` has it all.]") && cut.len() < WINDOW_BYTES + 100);
        assert_eq!(Window::only_first("short", "unsaid"), "short");
    }

    #[test]
    fn the_end_of_a_text_says_that_it_has_a_start() {
        let end = in_pieces(Window::at_the_end(), &format!("{}last", "x".repeat(100_000)));
        assert!(end.starts_with("[This is the end.") && end.ends_with("xlast") && end.len() < WINDOW_BYTES + 100);
        assert_eq!(in_pieces(Window::at_the_end(), "short"), "short");
    }
}
