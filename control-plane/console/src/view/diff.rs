//! A run's change, file by file.

use std::time::Duration;

use baton_proto::api::Api;
use baton_proto::v1::DiffRunRequest;
use maud::{Markup, html};

use super::{empty, paths, visible};
use crate::problem::Result;

const MAX_PATCH_BYTES: usize = 16 << 20;
const MAX_LINES_SHOWN: usize = 20_000;
const MAX_BYTES_SHOWN: usize = 2 << 20;
const OPEN_UP_TO_LINES: usize = 500;
/// After it, the diff is still right, and may be longer than it need be.
const LONGEST_COMPARISON: Duration = Duration::from_millis(500);

#[derive(Debug, Default, PartialEq)]
struct File<'a> {
    path: String,
    /// The old and the new, each with the folder of its repository.
    names: &'a str,
    /// Why its lines are not shown.
    omission: Option<&'static str>,
    /// What git says of it beside its lines, such as a new mode.
    remarks: Vec<&'a str>,
    lines: Vec<Line<'a>>,
}

#[derive(Debug, PartialEq)]
struct Line<'a> {
    /// `+`, `-`, a space, `@` for the start of a hunk, or `\` for a remark.
    sign: char,
    /// In the new file. A line that was removed has that of the next.
    number: u32,
    text: &'a str,
}

/// With `takes_comments`, a line's number is a button that opens a comment on it.
pub async fn of_node(api: &Api, request: DiffRunRequest, takes_comments: bool) -> Result<Markup> {
    let diff = api.runs().diff_run(request).await?.into_inner();
    if diff.digest.is_empty() {
        return Ok(empty("No file has changed.", ""));
    }
    let excerpt = api.excerpt(&diff.project, &diff.digest, MAX_PATCH_BYTES).await?;
    Ok(html! {
        @if !excerpt.is_whole {
            p.banner { "The change is too large to read whole. Files are missing below, so download the patch." }
        }
        (of_patch(&String::from_utf8_lossy(&excerpt.bytes), takes_comments))
        p { a href=(paths::blob(&diff.project, &diff.digest, "change.patch")) download { "Download the patch" } }
    })
}

pub fn of_texts(name: &str, old: &str, new: &str) -> Markup {
    let changes = similar::TextDiff::configure().timeout(LONGEST_COMPARISON).diff_lines(old, new);
    match old == new {
        true => empty("The two are the same.", ""),
        false => of_patch(&format!("diff --git a/{name} b/{name}\n{}", changes.unified_diff()), false),
    }
}

pub fn of_patch(patch: &str, takes_comments: bool) -> Markup {
    let mut files = files_in(patch);
    leave_out_what_does_not_fit(&mut files);
    html! { @for file in files { (file.render(takes_comments)) } }
}

/// A large file must not crowd out those after it.
fn leave_out_what_does_not_fit(files: &mut [File<'_>]) {
    let mut room = (MAX_LINES_SHOWN, MAX_BYTES_SHOWN);
    for file in files {
        let bytes = file.lines.iter().map(|line| line.text.len()).sum();
        match room.0.checked_sub(file.lines.len()).zip(room.1.checked_sub(bytes)) {
            Some(left) => room = left,
            None => (file.lines, file.omission) = (Vec::new(), Some("There is no room to show this file's change.")),
        }
    }
}

fn files_in(patch: &str) -> Vec<File<'_>> {
    let (mut files, mut number) = (Vec::<File<'_>>::new(), 0);
    // A carriage return may be all that has changed.
    for line in patch.split('\n') {
        if let Some(names) = line.strip_prefix("diff --git ") {
            // The two are the same, unless a later line tells of a new name.
            let path = path_in(names.get(names.len() / 2 + 1..).unwrap_or(names));
            files.push(File { path, names, ..File::default() });
            continue;
        }
        let (Some(file), Some(sign)) = (files.last_mut(), line.chars().next()) else { continue };
        if let Some(ranges) = line.strip_prefix("@@ ") {
            let start = ranges.split(['+', '@']).nth(1).and_then(|range| range.split([',', ' ']).next());
            number = start.and_then(|start| start.parse().ok()).unwrap_or_default();
            file.lines.push(Line { sign, number, text: line });
        } else if file.lines.is_empty() {
            file.take_header(line);
        } else {
            file.lines.push(Line { sign, number, text: &line[sign.len_utf8()..] });
            number += u32::from(matches!(sign, '+' | ' '));
        }
    }
    files
}

fn path_in(name: &str) -> String {
    let name = unquoted(name.trim_end_matches('\t'));
    name.strip_prefix("b/").unwrap_or(&name).to_owned()
}

/// Git writes an unusual name as C would.
fn unquoted(name: &str) -> String {
    let Some(quoted) = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else { return name.to_owned() };
    let (mut rest, mut bytes) = (quoted.as_bytes(), Vec::new());
    loop {
        let (byte, length) = match rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', b'0'..=b'3', _, _, ..] => (rest[1..4].iter().fold(0, |sum, digit| sum << 3 | digit & 7), 4),
            [b'\\', byte @ (b'"' | b'\\'), ..] => (*byte, 2),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

impl<'a> File<'a> {
    fn take_header(&mut self, line: &'a str) {
        match line.split_once(' ') {
            Some(("+++", name)) if name != "/dev/null" => self.path = path_in(name),
            Some(("rename" | "copy", rest)) if rest.starts_with("to ") => {
                // This line has no folder.
                let before = self.names.strip_suffix(&rest[3..]).and_then(|before| before.rsplit_once(" b/"));
                self.path = format!("{}{}", before.unwrap_or_default().1, unquoted(&rest[3..]));
            }
            Some(("old" | "new" | "deleted" | "rename" | "copy", _)) => self.remarks.push(line),
            Some(("GIT" | "Binary", _)) => {
                self.omission =
                    Some("Git takes this file for binary, so it is not shown. It may hold code all the same.");
            }
            _ => {}
        }
    }

    fn render(&self, takes_comments: bool) -> Markup {
        let count = |sign| self.lines.iter().filter(|line| line.sign == sign).count();
        html! {
            details.file data-file=(self.path) open[self.lines.len() <= OPEN_UP_TO_LINES] {
                summary {
                    code { (visible(&self.path)) }
                    span.muted { (visible(&self.remarks.join(", "))) }
                    @if self.omission.is_none() { span.added { "+" (count('+')) } span.removed { "−" (count('-')) } }
                }
                @if let Some(omission) = self.omission { p.banner { (omission) } }
                @for Line { sign, number, text } in &self.lines {
                    .line data-sign=(sign) {
                        @match sign {
                            '@' | '\\' => span {},
                            _ if takes_comments => button type="button" data-line=(number) title="Comment on this line" {
                                @if *sign == '-' { "·" } @else { (number) }
                            },
                            '-' => span {},
                            _ => span { (number) },
                        }
                        code { (visible(text)) }
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_have_their_numbers_in_the_new_file_whatever_they_look_like() {
        let patch = "diff --git a/a b/c b/a b/c\nindex 1..2\n--- a/a b/c\n+++ b/a b/c\n@@ -7,2 +9,2 @@ fn+x\n\
            \x20x\n--- y\n+++ z\n\
            diff --git a/web/old b/web/newer\nrename from old\nrename to newer\n";
        let files = files_in(patch);
        assert_eq!(files.iter().map(|file| &file.path).collect::<Vec<_>>(), ["a b/c", "web/newer"]);
        let lines: Vec<_> = files[0].lines[1..].iter().map(|line| (line.sign, line.number, line.text)).collect();
        assert_eq!(lines, [(' ', 9, "x"), ('-', 10, "-- y"), ('+', 10, "++ z")]);
    }

    #[test]
    fn a_file_that_is_not_shown_says_so_and_hides_no_other() {
        let long = format!("diff --git a/long b/long\n@@ -0,0 +1 @@\n{}", "+\n".repeat(MAX_LINES_SHOWN));
        let binary = "diff --git a/a.js b/a.js\nGIT binary patch\nliteral 9\n";
        let last = r#"diff --git "a/\303\274" "b/\303\274""#;
        let patch = format!("{long}{binary}{last}\n@@ -1 +1 @@\n-a\n+a\r\n");
        let mut files = files_in(&patch);
        leave_out_what_does_not_fit(&mut files);
        assert_eq!(files.iter().map(|file| file.omission.is_some()).collect::<Vec<_>>(), [true, true, false]);
        assert_eq!((&*files[2].path, files[2].lines[2].text), ("ü", "a\r"));
    }
}
