//! JUnit, Cobertura and lcov files, which are known by their content.

use std::collections::BTreeMap;

use roxmltree::{Document, Node, ParsingOptions};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestResult {
    Skipped,
    Passed,
    Failed,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TestCase {
    /// Without its class, which changes when its file is renamed.
    pub name: String,
    pub result: TestResult,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reports {
    /// Whether there was a JUnit report, even of no test.
    pub has_results: bool,
    /// By class and name, with a number after any that is not the first of those.
    pub tests: BTreeMap<String, TestCase>,
    /// Whether each line that can run did, by the file's path as the report has it.
    pub coverage: BTreeMap<String, BTreeMap<u32, bool>>,
}

impl Reports {
    /// Any other text adds nothing.
    pub fn read(&mut self, text: &str) {
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        let Ok(document) = Document::parse_with_options(text.trim_start_matches('\u{feff}').trim_start(), options)
        else {
            return self.read_lcov(text);
        };
        match document.root_element().tag_name().name() {
            "testsuites" | "testsuite" => {
                self.has_results = true;
                elements(document.root(), "testcase").for_each(|case| self.read_case(case));
            }
            "coverage" => elements(document.root(), "class").for_each(|class| self.read_class(class)),
            _ => {}
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.has_results |= other.has_results;
        for (key, case) in other.tests {
            self.add_test(key, case);
        }
        for (file, lines) in other.coverage {
            let known = self.coverage.entry(file).or_default();
            for (number, has_run) in lines {
                *known.entry(number).or_default() |= has_run;
            }
        }
    }

    fn read_case(&mut self, case: Node<'_, '_>) {
        let has = |tag| case.children().any(|child| child.has_tag_name(tag));
        let result = match (has("failure") || has("error"), has("skipped")) {
            (true, _) => TestResult::Failed,
            (false, true) => TestResult::Skipped,
            (false, false) => TestResult::Passed,
        };
        let [class, name] = ["classname", "name"].map(|attribute| case.attribute(attribute).unwrap_or_default());
        self.add_test(format!("{class} {name}").trim().to_owned(), TestCase { name: name.to_owned(), result });
    }

    fn add_test(&mut self, plain: String, case: TestCase) {
        let mut keys = [plain.clone()].into_iter().chain((2..).map(|number| format!("{plain} ({number})")));
        let key = keys.find(|key| !self.tests.contains_key(key)).unwrap_or_default();
        self.tests.insert(key, case);
    }

    fn read_class(&mut self, class: Node<'_, '_>) {
        let Some(file) = class.attribute("filename") else { return };
        for line in elements(class, "line") {
            self.note_line(file, line.attribute("number"), line.attribute("hits"));
        }
    }

    fn read_lcov(&mut self, text: &str) {
        let mut file = None;
        for line in text.lines() {
            match (line.trim().split_once(':'), file) {
                (Some(("SF", path)), _) => file = Some(path),
                (Some(("DA", fields)), Some(file)) => {
                    let mut fields = fields.split(',');
                    self.note_line(file, fields.next(), fields.next());
                }
                _ => {}
            }
        }
    }

    fn note_line(&mut self, file: &str, number: Option<&str>, hits: Option<&str>) {
        if let (Some(Ok(number)), Some(Ok(hits))) = (number.map(str::parse), hits.map(str::parse::<f64>)) {
            let lines = self.coverage.entry(file.trim_start_matches("./").to_owned()).or_default();
            *lines.entry(number).or_default() |= hits > 0.0;
        }
    }

    /// A report's paths may start above the workspace, or in a folder of it. The closest match counts.
    pub fn coverage_of(&self, path: &str) -> Option<&BTreeMap<u32, bool>> {
        let ends_with = |long: &str, short: &str| format!("/{long}").ends_with(&format!("/{short}"));
        let matching = self.coverage.iter().filter(|(file, _)| ends_with(file, path) || ends_with(path, file));
        matching.min_by_key(|(file, _)| file.len().abs_diff(path.len())).map(|(_, lines)| lines)
    }
}

fn elements<'a, 'text>(top: Node<'a, 'text>, tag: &'static str) -> impl Iterator<Item = Node<'a, 'text>> {
    top.descendants().filter(move |node| node.has_tag_name(tag))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_report_is_known_by_its_content() {
        let mut reports = Reports::default();
        reports.read(
            r#"<?xml version="1.0"?><testsuites><testsuite><testcase classname="a" name="one"/>
            <testcase name="two"><error/></testcase><testcase name="two"/><testcase name="three"><skipped/></testcase>
            </testsuite></testsuites>"#,
        );
        reports.read(
            r#"<!DOCTYPE coverage SYSTEM "coverage-04.dtd"><coverage><class filename="sum.py"><lines>
            <line number="1" hits="2"/><line number="3" hits="0"/></lines></class></coverage>"#,
        );
        reports.read("TN:\r\nSF:/workspace/src/lib.rs\r\nDA:7,0\r\nDA:8,1,checksum\r\nend_of_record\r\n");
        reports.read("<project><testcase name=\"other\"/></project>");

        let results: Vec<_> = reports.tests.iter().map(|(key, case)| format!("{key}: {:?}", case.result)).collect();
        assert_eq!(results, ["a one: Passed", "three: Skipped", "two: Failed", "two (2): Passed"]);
        assert_eq!(reports.coverage_of("app/sum.py"), Some(&[(1, true), (3, false)].into()));
        assert_eq!(reports.coverage_of("src/lib.rs"), Some(&[(7, false), (8, true)].into()));
        assert_eq!(reports.coverage_of("checksum.py"), None);
    }

    #[test]
    fn further_reports_take_nothing_away() {
        let with = |lines: &str| {
            let mut reports = Reports::default();
            reports.read(r#"<testsuite><testcase name="one"/></testsuite>"#);
            reports.read(&format!("SF:a.rs\n{lines}"));
            reports
        };
        let mut reports = with("DA:1,1\nDA:2,0");
        reports.extend(with("DA:1,0\nDA:2,1"));
        assert_eq!(reports.tests.len(), 2);
        assert_eq!(reports.coverage_of("a.rs"), Some(&[(1, true), (2, true)].into()));
    }
}
