//! What the pages point to.

use std::collections::BTreeSet;
use std::path::Path;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::example::examples_in;
use super::{checkout, read};

/// Their examples are the commands of the tests and the benchmark themselves.
const PAGES_OF_THE_CHECKS: [&str; 2] = ["docs/performance.md", "docs/testing.md"];
/// Of other names, only metrics and the API's fields have as many words as that of a test.
const WORDS_OF_A_TEST: usize = 5;
const PAGES_OF_LONG_NAMES: [&str; 2] = ["docs/api-reference.md", "docs/telemetry.md"];

fn files_below(folder: &str, extension: &str) -> Vec<String> {
    let root = checkout();
    let is_own = |entry: &walkdir::DirEntry| entry.file_name() != "target";
    let paths = walkdir::WalkDir::new(root.join(folder)).into_iter().filter_entry(is_own);
    let paths = paths.map(|entry| entry.unwrap().path().strip_prefix(&root).unwrap().display().to_string());
    paths.filter(|path| path.ends_with(extension)).collect()
}

fn pages() -> Vec<String> {
    [files_below("docs", ".md"), vec!["README.md".into(), "ARCHITECTURE.md".into()]].concat()
}

fn sources_below(folders: &[&str]) -> String {
    folders.iter().flat_map(|folder| files_below(folder, ".rs")).map(|path| read(&path)).collect()
}

fn events_of(markdown: &str) -> Parser<'_> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES)
}

/// As forges make them from the headings.
fn anchors_in(markdown: &str) -> BTreeSet<String> {
    let (mut anchors, mut words) = (BTreeSet::new(), String::new());
    for event in events_of(markdown) {
        match event {
            Event::Start(Tag::Heading { .. }) => words.clear(),
            Event::Text(text) | Event::Code(text) => words += &text.to_lowercase().replace(' ', "-"),
            Event::End(TagEnd::Heading(_)) => {
                anchors.insert(words.chars().filter(|&it| it.is_alphanumeric() || it == '-' || it == '_').collect());
            }
            _ => {}
        }
    }
    anchors
}

fn links_in(markdown: &str) -> Vec<String> {
    let target_of = |event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url.to_string()),
        _ => None,
    };
    events_of(markdown).filter_map(target_of).filter(|link| !link.contains("://")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        let own_anchors = anchors_in(&read(&page));
        for link in links_in(&read(&page)) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let path = Path::new(&page).with_file_name(file);
            let leads_there = match (file, anchor) {
                ("", _) => own_anchors.contains(anchor),
                _ if !checkout().join(&path).exists() => false,
                (_, "") => true,
                _ => anchors_in(&read(path.to_str().unwrap())).contains(anchor),
            };
            broken.extend((!leads_there).then(|| format!("{page}: {link}")));
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_test_that_a_page_names_exists() {
    let sources = sources_below(&["cli", "control-plane", "proto", "runner", "tests"]);
    let is_of_a_name = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '_';
    let is_a_test = |code: &str| code.chars().all(is_of_a_name) && code.split('_').count() >= WORDS_OF_A_TEST;
    let mut named = Vec::new();
    for page in pages().iter().filter(|page| !PAGES_OF_LONG_NAMES.contains(&page.as_str())) {
        for event in events_of(&read(page)) {
            if let Event::Code(code) = event
                && is_a_test(&code)
            {
                named.push(code.to_string());
            }
        }
    }
    assert!(named.contains(&"no_seed_breaks_a_promise".to_owned()));
    named.retain(|name| !sources.contains(&format!("fn {name}(")));
    assert_eq!(named, [""; 0]);
}

#[test]
fn every_page_is_in_the_readme_and_has_a_test_of_its_examples() {
    let (listed, tests) = (links_in(&read("README.md")), sources_below(&["tests/e2e/manual"]));
    for page in pages() {
        assert!(page == "README.md" || listed.contains(&page), "the README does not list {page}");
        let needs_a_test = !examples_in(&read(&page)).is_empty() && !PAGES_OF_THE_CHECKS.contains(&page.as_str());
        assert!(!needs_a_test || tests.contains(&format!("examples_of(\"{page}\")")), "no test runs {page}");
    }
}
