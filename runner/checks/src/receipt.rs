//! What three runs of the tests prove of a change, and what in it a person should look at.

use std::fmt;

use crate::change::Side;
use crate::changed_tests::{is_new_code, is_shell_script, tests_in_new_code, tests_only_in};
use crate::reports::TestResult;
use crate::wording::listed;
use crate::{Change, Trial, test_code};

const FLAGS_SHOWN: usize = 30;
const NO_PROOF: &str = "no test fails without the change: add one that does";

pub struct Trials {
    pub base: Trial,
    /// The base, with the change's tests.
    pub new_tests: Trial,
    pub change: Trial,
}

pub struct Receipt {
    /// Why the change is not proven.
    pub objection: Option<String>,
    facts: Vec<String>,
    pub flags: Vec<Flag>,
}

pub struct Flag {
    pub title: String,
    /// Empty where only a report names the test.
    pub file: String,
    pub line: Option<u32>,
}

impl Receipt {
    /// `exemption` says why the change needs no test that fails without it. It is empty for none.
    pub fn of(change: &Change, trials: &Trials, command: &str, exemption: &str) -> Self {
        let mut receipt = Self { objection: None, facts: Vec::new(), flags: Vec::new() };
        let (base, after) = (&trials.base.reports, &trials.change.reports);
        receipt.facts.push(outcome(&trials.change, command));
        let fails_on_base = match base.has_results && !after.tests.is_empty() {
            true => receipt.compare_results(trials),
            false => receipt.compare_exits(change, trials),
        };
        let in_new_code = tests_in_new_code(change);
        if !in_new_code.is_empty() {
            receipt.facts.push(format!(
                "Inside files that the base lacks, so they cannot pass there: {}.",
                listed(&in_new_code)
            ));
        }
        if !exemption.is_empty() {
            receipt.facts.push(format!("EXEMPT from needing a test that fails on the base: {exemption}"));
        }
        receipt.facts.push(coverage(change, &trials.change));
        receipt.read_code(change, command);

        // A script can swallow an exit code.
        let has_failure =
            !trials.change.has_passed || after.tests.values().any(|case| case.result == TestResult::Failed);
        receipt.objection = match fails_on_base || !in_new_code.is_empty() || !exemption.is_empty() {
            _ if change.files.is_empty() => Some("no file differs from the base".to_owned()),
            _ if has_failure => {
                Some(format!("the tests fail on the change: run `{command}`, or see the log of `change`"))
            }
            is_proven => (!is_proven).then(|| NO_PROOF.to_owned()),
        };
        receipt
    }

    /// Test by test. One that the base cannot even load is missing from its report, and has not passed.
    fn compare_results(&mut self, Trials { base, new_tests, change }: &Trials) -> bool {
        let (before, after) = (&base.reports.tests, &change.reports.tests);
        let mut gone: Vec<_> = before.iter().filter(|(key, _)| !after.contains_key(*key)).collect();
        let mut proving = Vec::new();
        for (key, case) in after {
            let mut moved =
                || gone.iter().position(|(_, old)| old.name == case.name).map(|position| gone.remove(position).1);
            let earlier = before.get(key).or_else(&mut moved).map(|old| old.result);
            match (earlier, new_tests.reports.tests.get(key).map(|tried| tried.result), case.result) {
                (None, Some(TestResult::Passed), TestResult::Passed) => {
                    self.flag(format!("the new test `{key}` passes on the base"), "");
                }
                (None, None, TestResult::Passed) | (_, Some(TestResult::Failed), TestResult::Passed) => {
                    proving.push(key.as_str());
                }
                (None | Some(TestResult::Passed | TestResult::Failed), _, TestResult::Skipped) => {
                    self.flag(format!("the test `{key}` is skipped"), "");
                }
                _ => {}
            }
        }
        for (key, _) in gone.into_iter().filter(|_| change.has_passed) {
            self.flag(format!("the test `{key}` is deleted, or no longer runs"), "");
        }
        proving.retain(|_| !new_tests.has_passed);
        self.facts.push(match proving.len() {
            0 => "No test fails on the base and passes on the change.".to_owned(),
            count => format!("Failing on the base and passing on the change ({count}): {}.", listed(&proving)),
        });
        !proving.is_empty()
    }

    /// The suite as a whole, with the tests that the changed files define.
    fn compare_exits(&mut self, change: &Change, Trials { base, new_tests, .. }: &Trials) -> bool {
        let added = tests_only_in(change, Side::After);
        for (name, file) in added.iter().filter(|(_, file)| new_tests.has_passed && !is_new_code(file)) {
            self.flag(format!("the new test `{name}` passes on the base"), &file.path);
        }
        for (name, file) in tests_only_in(change, Side::Before) {
            self.flag(format!("the test `{name}` is deleted"), &file.path);
        }
        if !base.has_passed && !new_tests.has_passed && !added.is_empty() {
            self.flag("the base fails without the new tests too, so their failing there says little".to_owned(), "");
        }
        let names: Vec<_> = added.iter().map(|(name, _)| *name).collect();
        let how = if new_tests.has_passed { "passes" } else { "fails" };
        self.facts.push(format!("With the change's tests, the base {how}. New ({}): {}.", names.len(), listed(&names)));
        self.facts.push(
            "Without JUnit reports from both sides, the tests were judged together and not one by one.".to_owned(),
        );
        !new_tests.has_passed
    }

    fn read_code(&mut self, change: &Change, command: &str) {
        let with_recipes = format!("{command} {}", change.recipes());
        for file in &change.files {
            let ([before, after], new_lines) = (file.texts(), file.new_lines());
            let is_new_skip = |(line, number): &(&str, u32)| new_lines.contains(number) && test_code::is_skip(line);
            for (line, number) in after.lines().zip(1..).filter(is_new_skip) {
                let title = format!("a test is skipped or singled out: {:.80}", line.trim());
                self.flags.push(Flag { title, file: file.path.clone(), line: Some(number) });
            }
            // Recipes also name the sources that they build.
            let callers = if is_shell_script(&file.path, before) { &with_recipes } else { command };
            if test_code::is_check_script(&file.path, callers, file.texts()) {
                let act = match (&file.before, &file.after) {
                    (None, _) => "added",
                    (_, None) => "deleted",
                    _ => "edited",
                };
                self.flag(format!("a check script is {act}"), &file.path);
            }
        }
    }

    fn flag(&mut self, title: String, file: &str) {
        self.flags.push(Flag { title, file: file.to_owned(), line: None });
    }
}

fn outcome(trial: &Trial, command: &str) -> String {
    let how = if trial.has_passed { "passes" } else { "FAILS" };
    let with = |wanted| {
        trial.reports.tests.iter().filter(move |(_, case)| case.result == wanted).map(|(name, _)| name.as_str())
    };
    let (passed, skipped) = (with(TestResult::Passed).count(), with(TestResult::Skipped).count());
    let counts = match with(TestResult::Failed).collect::<Vec<_>>() {
        _ if trial.reports.tests.is_empty() => String::new(),
        failed if failed.is_empty() => format!(": {passed} passed, {skipped} skipped"),
        failed => format!(": {passed} passed, {skipped} skipped, and these failed: {}", listed(&failed)),
    };
    format!("`{command}` {how} on the change{counts}.")
}

fn coverage(change: &Change, trial: &Trial) -> String {
    if trial.reports.coverage.is_empty() {
        return "There was no lcov or Cobertura report, so coverage is not known.".to_owned();
    }
    let (mut runnable, mut missed) = (0, Vec::new());
    for file in change.files.iter().filter(|file| !test_code::is_test_file(&file.path)) {
        let Some(lines) = trial.reports.coverage_of(&file.path) else { continue };
        for (number, has_run) in file.new_lines().iter().filter_map(|number| lines.get_key_value(number)) {
            runnable += 1;
            missed.extend((!has_run).then(|| format!("{}:{number}", file.path)));
        }
    }
    let sentence =
        format!("The tests ran {} of the {runnable} changed lines that the report covers.", runnable - missed.len());
    if missed.is_empty() { sentence } else { format!("{sentence} Not run: {}.", listed(&missed)) }
}

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Proof, from three runs of the tests in fresh sandboxes:")?;
        self.facts.iter().try_for_each(|fact| writeln!(f, "- {fact}"))?;
        for Flag { title, file, line } in self.flags.iter().take(FLAGS_SHOWN) {
            match (file.as_str(), line) {
                ("", _) => writeln!(f, "- FLAG: {title:.300}")?,
                (file, None) => writeln!(f, "- FLAG: {title:.300} ({file})")?,
                (file, Some(line)) => writeln!(f, "- FLAG: {title:.300} ({file}:{line})")?,
            }
        }
        match self.flags.len() {
            0 => write!(f, "- Nothing is flagged."),
            1 => write!(f, "- That is the only flag."),
            count => write!(f, "- There are {count} flags in all."),
        }
    }
}
