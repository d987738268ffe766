//! What a check finds, and a report of it.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::source::{Skipped, Tree, paths};
use crate::spec::Amendment;
use crate::suppression::{Suppression, Suppressions};

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    pub file: String,
    /// From 1.
    pub line: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    Off,
    #[serde(alias = "hint")]
    Info,
    #[default]
    #[serde(alias = "warn")]
    Warning,
    Error,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Finding {
    /// It stays the same when lines move.
    pub id: String,
    pub rule: String,
    pub category: String,
    pub severity: Severity,
    pub message: String,
    pub remedy: String,
    #[serde(flatten)]
    pub place: Place,
    /// Where a formatter may have put its comment.
    #[serde(skip)]
    pub last_line: Option<u32>,
    /// The line of the spec that it disagrees with.
    pub spec: Option<Place>,
    /// The code or the name that it is about.
    pub subject: String,
    /// All that a rule has matched, without its spacing.
    #[serde(skip)]
    pub code: String,
    #[serde(skip)]
    pub amendment: Option<Amendment>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Suppressed {
    #[serde(flatten)]
    pub finding: Finding,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct NotChecked {
    pub kind: String,
    pub reason: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub suppressed: Vec<Suppressed>,
    pub skipped: Vec<Skipped>,
    pub not_checked: Vec<NotChecked>,
    /// By category: files for rules, and things that were compared for drift.
    pub checked: BTreeMap<String, usize>,
}

impl Place {
    pub fn new(file: &str, line: u32) -> Self {
        Self { file: file.to_owned(), line }
    }
}

impl Report {
    /// Puts the findings in order, gives them their ids, and sets aside those that a comment suppresses.
    pub fn settle(&mut self, tree: &Tree) {
        let mut findings = std::mem::take(&mut self.findings);
        findings.sort_by(|one, other| (&one.place, &one.rule).cmp(&(&other.place, &other.rule)));
        let (mut seen, mut suppressions) = (HashMap::new(), Suppressions::in_tree(tree));
        for mut finding in findings {
            let key = [&finding.rule, &finding.place.file, &finding.subject].map(String::as_str).join("\0");
            let repeat = *seen.entry(key.clone()).and_modify(|count| *count += 1).or_insert(0);
            let digest = ring::digest::digest(&ring::digest::SHA256, format!("{key}\0{repeat}").as_bytes());
            finding.id = hex::encode(&digest.as_ref()[..4]);
            match suppressions.of(&finding) {
                Suppression::Because(reason) => self.suppressed.push(Suppressed { finding, reason }),
                Suppression::Absent => self.findings.push(finding),
                Suppression::Flawed => {
                    finding.remedy += &format!(" To suppress it, write `baton-ignore {}: REASON`.", finding.rule);
                    self.findings.push(finding);
                }
            }
        }
    }

    /// Takes out what an earlier report had, even if it has moved to another line or file.
    pub fn without(mut self, earlier: &Self) -> Self {
        drop_known(&mut self.findings, &earlier.findings, |finding| finding);
        drop_known(&mut self.suppressed, &earlier.suppressed, |suppressed| &suppressed.finding);
        self
    }

    /// Adds the report on a repository that lies in `folder`.
    pub fn add(&mut self, mut other: Self, folder: &str) {
        let suppressed = other.suppressed.iter_mut().map(|it| &mut it.finding);
        let places =
            other.findings.iter_mut().chain(suppressed).flat_map(|it| it.spec.iter_mut().chain([&mut it.place]));
        for file in places.map(|place| &mut place.file).chain(other.skipped.iter_mut().map(|it| &mut it.file)) {
            // A linter may name a file outside the repository, or `.` for all of it.
            if !folder.is_empty() && !file.starts_with('/') {
                *file = paths::join(folder, file);
            }
        }
        self.findings.extend(other.findings);
        self.suppressed.extend(other.suppressed);
        self.skipped.extend(other.skipped);
        self.not_checked.extend(other.not_checked);
        for (category, count) in other.checked {
            *self.checked.entry(category).or_default() += count;
        }
    }

    /// All but the findings, a line each, and their count last.
    pub fn notes(&self) -> Vec<String> {
        let skipped = self.skipped.iter().map(Skipped::to_string);
        let not_checked =
            self.not_checked.iter().map(|NotChecked { kind, reason }| format!("Not checked: {kind}: {reason}."));
        skipped.chain(not_checked).chain([self.summary()]).collect()
    }

    pub fn summary(&self) -> String {
        let mut summary = match self.findings.len() {
            0 if self.checked.values().all(|count| *count == 0) => "There was nothing to check".to_owned(),
            0 => "No findings".to_owned(),
            1 => "1 finding".to_owned(),
            count => format!("{count} findings"),
        };
        if !self.suppressed.is_empty() {
            summary += &format!(", and {} suppressed", self.suppressed.len());
        }
        summary + "."
    }
}

fn drop_known<T>(items: &mut Vec<T>, earlier: &[T], finding_of: fn(&T) -> &Finding) {
    let key = |finding: &Finding| (finding.rule.clone(), finding.subject.clone());
    let mut known: HashMap<_, Vec<_>> = HashMap::new();
    for finding in earlier.iter().map(finding_of) {
        known.entry(key(finding)).or_default().push(finding);
    }
    // It is as it was, or it has moved to another file, or it was edited below its first line.
    let likenesses: [fn(&Finding, &Finding) -> bool; 3] = [
        |old, new| old.code == new.code && old.place.file == new.place.file,
        |old, new| old.code == new.code,
        |old, new| old.place.file == new.place.file,
    ];
    for is_alike in likenesses {
        items.retain(|item| {
            let Some(candidates) = known.get_mut(&key(finding_of(item))) else { return true };
            let index = candidates.iter().position(|old| is_alike(old, finding_of(item)));
            index.map(|index| candidates.swap_remove(index)).is_none()
        });
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}: {} [{}]", self.place, self.severity, self.message, self.rule)?;
        if let Some(spec) = self.spec.as_ref().filter(|spec| **spec != self.place) {
            write!(out, "\n    The spec: {spec}")?;
        }
        if !self.remedy.is_empty() {
            write!(out, "\n    {}", self.remedy.trim().replace('\n', "\n    "))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_within_a_repository_gets_its_folder() {
        let added = |file, folder| {
            let finding = Finding { place: Place::new(file, 1), ..Finding::default() };
            let mut report = Report::default();
            report.add(Report { findings: vec![finding], ..Report::default() }, folder);
            report.findings.remove(0).place.file
        };
        assert_eq!(added("src/x.c", "api"), "api/src/x.c");
        assert_eq!(added("/usr/include/x.h", "api"), "/usr/include/x.h");
        assert_eq!([added(".", ""), added(".", "api")], [".", "api"]);
    }
}
