//! Problems in a file, and how they are shown.

use std::cell::RefCell;
use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// A file full of one mistake needs no more than this to be understood.
const MAX_SHOWN: usize = 20;

/// A place in a file, counted in characters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub severity: Severity,
    pub(crate) span: Span,
    pub message: String,
    pub remedy: String,
}

impl Diagnostic {
    pub(crate) fn error(span: Span, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { severity: Severity::Error, span, message: message.into(), remedy: remedy.into() }
    }

    pub(crate) fn warning(span: Span, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(span, message, remedy) }
    }
}

/// Collects diagnostics, so that reading can go on after the first.
#[derive(Default)]
pub(crate) struct Problems(RefCell<Vec<Diagnostic>>);

impl Problems {
    pub fn add(&self, diagnostic: Diagnostic) {
        self.0.borrow_mut().push(diagnostic);
    }

    pub fn keep<T>(&self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|diagnostic| self.add(diagnostic)).ok()
    }

    pub fn has_errors(&self) -> bool {
        self.0.borrow().iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// For values that come from no file.
    pub fn first_error(self) -> Option<String> {
        let first = self.0.into_inner().into_iter().find(|diagnostic| diagnostic.severity == Severity::Error)?;
        Some(format!("{}: {}", first.message, first.remedy))
    }

    pub fn conclude<T>(self, value: Option<T>, path: &str, text: String) -> Result<Loaded<T>, Report> {
        let valid = !self.has_errors();
        let mut diagnostics = self.0.into_inner();
        // A mistake in `defaults` or in an anchor is found once for each node that uses it.
        diagnostics.sort();
        diagnostics.dedup();
        let report = Report { path: path.to_owned(), text, diagnostics };
        match value {
            Some(value) if valid => Ok(Loaded { value, warnings: report }),
            _ => Err(report),
        }
    }
}

/// A file that can be used, with what is doubtful in it.
#[derive(Debug)]
pub struct Loaded<T> {
    pub value: T,
    pub warnings: Report,
}

/// The diagnostics of one file, errors first. It displays them with snippets.
#[derive(Debug, Clone)]
pub struct Report {
    path: String,
    text: String,
    diagnostics: Vec<Diagnostic>,
}

impl Report {
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// The line and column of a diagnostic, both from 1.
    pub fn position(&self, diagnostic: &Diagnostic) -> (usize, usize) {
        let before = &self.text[..self.byte_offset(diagnostic.span.start)];
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        (before.matches('\n').count() + 1, last_line.chars().count() + 1)
    }

    fn byte_offset(&self, characters: usize) -> usize {
        self.text.char_indices().nth(characters).map_or(self.text.len(), |(offset, _)| offset)
    }

    fn render(&self, diagnostic: &Diagnostic) -> String {
        let start = self.byte_offset(diagnostic.span.start);
        let end_of_line = self.text[start..].find('\n').map_or(self.text.len(), |length| start + length);
        let end = self.byte_offset(diagnostic.span.end).clamp(start, end_of_line);
        let snippet = Snippet::source(&self.text).path(&self.path).annotation(AnnotationKind::Primary.span(start..end));
        let level = match diagnostic.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let help = Level::HELP.message(&diagnostic.remedy);
        Renderer::plain().render(&[level.primary_title(&diagnostic.message).element(snippet).element(help)])
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<_> = self.diagnostics.iter().take(MAX_SHOWN).map(|diagnostic| self.render(diagnostic)).collect();
        f.write_str(&shown.join("\n\n"))?;
        match self.diagnostics.len() - shown.len() {
            0 => Ok(()),
            more => write!(f, "\n\n{} has {more} more problems", self.path),
        }
    }
}

impl std::error::Error for Report {}
