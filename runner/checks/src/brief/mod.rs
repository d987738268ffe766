//! What a repository adds to a task's prompt. It is found by the task's words, and needs no model.

mod example;
mod expectation;
mod gaps;
mod kinds;
mod search;

use baton_agents::brief::{self as prompt, Brief, Request, Span};

use self::expectation::Expectation;
use self::kinds::Kind;
use self::search::Query;
use crate::finding::{Place, Severity};
use crate::rules::Guardrails;
use crate::source::{Language, Tree, is_javascript, language_of};
use crate::spec::{Document, Section, Spec, UNFILLED, file_of};
use crate::{Inspection, Result};

const MAX_SPEC_SECTIONS: usize = 4;

#[derive(Default)]
struct Content {
    text: String,
    sources: Vec<String>,
}

struct Quote<'a> {
    place: Place,
    heading: &'a str,
    text: String,
}

pub fn brief(Inspection { tree, start, guardrails, .. }: &Inspection, request: &Request) -> Result<Brief> {
    let (settings, subject) = (&guardrails.settings, request.subject.as_str());
    if settings.brief_tokens() == 0 {
        return Ok(Brief::default());
    }
    // A judge is told what the author was, whatever the change has made of the spec.
    let (spec, query, kinds) = (Spec::of(start.as_ref().unwrap_or(tree))?, Query::of(subject), Kind::all_for(subject));
    let expectation = Expectation::of(tree, &spec, settings, subject, &query);
    let criteria = if request.wants_criteria { proposed_criteria(subject, &spec, &kinds) } else { Content::default() };
    let example = example::nearest(tree, &expectation, &query).unwrap_or_default();
    let gaps = match start {
        Some(start) => Expectation::of(start, &spec, settings, subject, &query).gaps(start, tree),
        None => Content::default(),
    };
    let sections = [
        ("The repository's conventions", conventions(&spec), 7, Span::ManyTasks),
        ("Rules that `baton check` holds the code to", rules(tree, guardrails, &expectation), 8, Span::ManyTasks),
        ("To think through for this kind of work", steps(&kinds), 6, Span::ManyTasks),
        ("Proposed criteria, since none are given", criteria, 4, Span::Task),
        ("From the spec", spec_sections(&spec, subject, &query), 4, Span::Task),
        ("Files that are likely to be affected", expectation.content(), 5, Span::Task),
        ("The nearest example in this repository", example, 9, Span::Task),
        ("Gaps between what was expected and the change", gaps, 3, Span::Attempt),
    ];
    let section = |(title, Content { text, sources }, rank, holds_for): (&str, _, _, _)| {
        (!text.trim().is_empty()).then(|| prompt::Section { title: title.to_owned(), text, rank, holds_for, sources })
    };
    Ok(Brief { tokens: settings.brief_tokens(), sections: sections.into_iter().filter_map(section).collect() })
}

fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().map(|item| format!("- {}\n", item.as_ref())).collect()
}

fn steps(kinds: &[&Kind]) -> Content {
    let sources = kinds.iter().map(|kind| kind.name.to_owned()).collect();
    Content { text: list(kinds.iter().flat_map(|kind| kind.steps)), sources }
}

/// Of each section that has been written. Their headings go below those of the prompt.
fn quotes(document: &Document) -> impl Iterator<Item = Quote<'_>> {
    document.sections.iter().filter_map(|Section { level, heading, lines, .. }| {
        let body = document.text_of(&(lines.start + u32::from(*level > 0)..lines.end));
        let place = document.place(lines.start);
        let text = if *level < 2 { format!("{body}\n\n") } else { format!("## {heading} ({place})\n\n{body}\n\n") };
        (!body.is_empty() && !body.contains(UNFILLED)).then_some(Quote { place, heading, text })
    })
}

fn conventions(spec: &Spec) -> Content {
    let Some(document) = spec.document("conventions") else { return Content::default() };
    Content { text: quotes(document).map(|quote| quote.text).collect(), sources: vec![document.file.clone()] }
}

/// Those for all files in the likely ones' languages, so that the next task has the same text.
fn rules(tree: &Tree, guardrails: &Guardrails, expectation: &Expectation) -> Content {
    let likely: Vec<_> = expectation.paths().filter_map(family_of).collect();
    let is_akin = |path: &&str| family_of(path).is_some_and(|family| likely.is_empty() || likely.contains(&family));
    let files: Vec<_> = tree.files().filter(is_akin).collect();
    let has_markup = files.iter().any(|path| path.ends_with("sx"));
    let mut rules: Vec<_> = guardrails.rules.iter().filter(|rule| rule.severity >= Severity::Warning).collect();
    rules.retain(|rule| files.iter().any(|path| rule.applies_to(path)));
    rules.retain(|rule| has_markup || !matches!(rule.category.as_str(), "accessibility" | "react"));
    let text = list(rules.iter().map(|rule| format!("{}: {}", rule.id, rule.message)));
    Content { text, sources: rules.iter().map(|rule| rule.id.clone()).collect() }
}

/// Its language, with all that run in a browser as one.
fn family_of(path: &str) -> Option<Language> {
    language_of(path).map(|it| if is_javascript(it) || it == Language::Css { Language::JavaScript } else { it })
}

fn proposed_criteria(subject: &str, spec: &Spec, kinds: &[&Kind]) -> Content {
    let entries = spec.plan().into_iter().chain(spec.requirements()).filter(|entry| entry.is_named_in(subject));
    let (mut criteria, mut sources) = (Vec::new(), Vec::new());
    for entry in entries {
        let own = entry.criteria();
        criteria.extend(if own.is_empty() { vec![format!("{} holds: {}", entry.id, entry.title)] } else { own });
        sources.push(entry.place().to_string());
    }
    criteria.extend(kinds.iter().flat_map(|kind| kind.criteria).map(|criterion| criterion.to_string()));
    Content { text: list(criteria), sources }
}

/// Those that the task names come first, with the requirements that a step of the plan serves.
fn spec_sections(spec: &Spec, subject: &str, query: &Query) -> Content {
    let mut named: Vec<_> = spec.plan().into_iter().filter(|step| step.is_named_in(subject)).collect();
    let served: Vec<_> = named.iter().flat_map(|step| step.ids("serves")).collect();
    named.extend(spec.requirements().into_iter().filter(|it| it.is_named_in(subject) || served.contains(&it.id)));
    let is_named = |Quote { place, .. }: &Quote<'_>| {
        named.iter().any(|entry| entry.document.file == place.file && entry.lines.contains(&place.line))
    };

    let documents = spec.documents.iter().filter(|document| document.file != file_of("conventions"));
    let (mut chosen, others): (Vec<_>, Vec<_>) = documents.flat_map(quotes).partition(is_named);
    let counted = others.into_iter().map(|quote| (query.count(quote.heading, &quote.text), quote));
    chosen.extend(query.best(counted.collect(), MAX_SPEC_SECTIONS));
    let sources = chosen.iter().map(|quote| quote.place.to_string()).collect();
    Content { text: chosen.into_iter().map(|quote| quote.text).collect(), sources }
}
