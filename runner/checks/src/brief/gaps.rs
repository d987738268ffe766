//! How a change differs from what was expected of it.

use std::collections::BTreeSet;

use ast_grep_core::Pattern;

use super::expectation::{Expectation, Likely};
use super::{Content, list};
use crate::drift::exists;
use crate::rules::RULES_FOLDER;
use crate::settings::SETTINGS_FILE;
use crate::source::{Source, Tree, is_code, paths};
use crate::spec;
use crate::test_code::{has_own_tests, is_test_file};
use crate::wording::listed;

type Changed = BTreeSet<String>;

impl Expectation {
    pub fn gaps(&self, start: &Tree, now: &Tree) -> Content {
        let changed = now.differences(start);
        if changed.is_empty() {
            return Content::default();
        }
        let mut gaps = self.untouched_files(&changed);
        gaps.extend(self.unforeseen_files(&changed));
        gaps.extend(self.missing_tests(&changed, now));
        gaps.extend(self.missing_patterns(&changed, now));
        let text = match gaps.is_empty() {
            true => "The change has the files and the tests that were expected.".to_owned(),
            false => {
                format!("A program found these. Each may have a good reason: judge whether it does.\n\n{}", list(gaps))
            }
        };
        Content { text, sources: changed.into_iter().collect() }
    }

    fn untouched_files(&self, changed: &Changed) -> Vec<String> {
        let is_changed = |pattern: &String| {
            paths::globs(std::slice::from_ref(pattern)).is_ok_and(|glob| changed.iter().any(|path| glob.is_match(path)))
        };
        // Of the guesses, only the best is worth a reviewer's time.
        let expected = self.likely.iter().take(self.plan.files.len().max(1));
        let untouched = expected.filter(|likely| !is_changed(&likely.path));
        untouched.map(|Likely { path, why }| format!("{path} is unchanged, though {why}.")).collect()
    }

    fn unforeseen_files(&self, changed: &Changed) -> impl Iterator<Item = String> {
        let foreseen = paths::globs(&self.paths().map(str::to_owned).collect::<Vec<_>>()).unwrap_or_default();
        let code = changed.iter().filter(|path| is_code(path) && !is_test_file(path) && !foreseen.is_match(path));
        let judging =
            changed.iter().filter(|it| spec::is_part(it) || paths::is_within(it, RULES_FOLDER) || *it == SETTINGS_FILE);
        remark("These were not expected to change", code).into_iter().chain(remark("It edits what judges it", judging))
    }

    fn missing_tests(&self, changed: &Changed, now: &Tree) -> Vec<String> {
        let missing = self.plan.tests.iter().filter(|test| !exists(now, test, true));
        let mut gaps: Vec<_> = missing.map(|test| format!("The plan's test {test} does not exist.")).collect();
        let has_tests = |path: &String| is_test_file(path) || now.text(path).is_some_and(|it| has_own_tests(path, &it));
        if changed.iter().any(|path| is_code(path)) && !changed.iter().any(has_tests) {
            let nearest = self.tests.first().map(|test| format!(" The nearest are in {test}.")).unwrap_or_default();
            gaps.push(format!("Code has changed, and no test has.{nearest}"));
        }
        gaps
    }

    fn missing_patterns(&self, changed: &Changed, now: &Tree) -> Vec<String> {
        let is_used = |pattern: &str| {
            let has_it = |source: &Source<'_>| {
                Pattern::try_new(pattern, source.language).is_ok_and(|pattern| source.root().find(pattern).is_some())
            };
            let (files, _) = now.parse_each(changed.iter().map(String::as_str), has_it);
            files.iter().any(|(_, has_it)| *has_it)
        };
        let unused = self.plan.patterns.iter().filter(|pattern| !is_used(pattern));
        unused.map(|pattern| format!("No changed file has the plan's `{pattern}`.")).collect()
    }
}

/// `None` without files.
fn remark<'a>(text: &str, files: impl Iterator<Item = &'a String>) -> Option<String> {
    let files: Vec<_> = files.collect();
    (!files.is_empty()).then(|| format!("{text}: {}.", listed(&files)))
}
