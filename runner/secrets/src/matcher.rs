//! Finds many forms at once, also across wrapped lines.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, BuildError, Input, Match, packed};

use crate::wrapping::{MIN_WRAPPED_LINE, Unwrapped};

pub(crate) struct Matcher {
    automaton: AhoCorasick,
    /// Finds the first form with vector instructions, where the forms are few enough. Most texts have none.
    sieve: Option<packed::Searcher>,
    /// Sorted by form. Each has the name of its secret.
    forms: Vec<(String, String)>,
    longest: usize,
}

impl Matcher {
    /// Takes secrets' names by their forms.
    pub fn new(forms: BTreeMap<String, String>) -> Result<Self, BuildError> {
        let longest = forms.keys().map(String::len).max().unwrap_or(0);
        let sieve = packed::Searcher::new(forms.keys());
        // Behind a sieve, the automaton that is quickest to build will do.
        let kind = sieve.is_some().then_some(AhoCorasickKind::NoncontiguousNFA);
        let automaton = AhoCorasick::builder().kind(kind).build(forms.keys())?;
        Ok(Self { automaton, sieve, forms: forms.into_iter().collect(), longest })
    }

    fn find_all(&self, text: &[u8]) -> impl Iterator<Item = Match> {
        let start = match &self.sieve {
            Some(sieve) => sieve.find(text).map_or(text.len(), |first| first.start()),
            None => 0,
        };
        self.automaton.find_overlapping_iter(Input::new(text).range(start..))
    }

    pub fn is_empty(&self) -> bool {
        self.forms.is_empty()
    }

    /// How much of one piece of text must be seen again with the next, for nothing to be missed.
    pub fn overlap(&self) -> usize {
        2 * (self.longest + MIN_WRAPPED_LINE)
    }

    /// The names of the secrets that are in the text.
    pub fn names_in(&self, text: &[u8]) -> BTreeSet<&str> {
        let unwrapped = Unwrapped::of(text);
        let texts = [text].into_iter().chain(unwrapped.as_ref().map(|unwrapped| &unwrapped.text[..]));
        let found = texts.flat_map(|text| self.find_all(text));
        found.map(|found| self.forms[found.pattern()].1.as_str()).collect()
    }

    /// Every occurrence, by its start. They may overlap.
    pub fn ranges(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut ranges: Vec<_> = self.find_all(text).map(|found| found.range()).collect();
        if let Some(unwrapped) = Unwrapped::of(text) {
            for found in self.find_all(&unwrapped.text) {
                ranges.push(unwrapped.original_offset(found.start())..unwrapped.original_offset(found.end() - 1) + 1);
            }
        }
        ranges.sort_by_key(|range| range.start);
        ranges
    }

    /// Where the end of the text could be the beginning of a form; the text's length if nowhere.
    pub fn undecided_from(&self, text: &[u8]) -> usize {
        let window_start = text.len().saturating_sub(self.overlap());
        let window = &text[window_start..];
        let across_wraps =
            Unwrapped::of(window).map(|joined| joined.original_offset(self.start_of_partial(&joined.text)));
        window_start + self.start_of_partial(window).min(across_wraps.unwrap_or(usize::MAX))
    }

    fn start_of_partial(&self, text: &[u8]) -> usize {
        let begins_a_longer_form = |tail: &[u8]| {
            let next = self.forms.partition_point(|(form, _)| form.as_bytes() <= tail);
            self.forms.get(next).is_some_and(|(form, _)| form.as_bytes().starts_with(tail))
        };
        let mut starts = text.len().saturating_sub(self.longest)..text.len();
        starts.find(|&start| begins_a_longer_form(&text[start..])).unwrap_or(text.len())
    }
}
