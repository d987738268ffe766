//! The bounds of what is written on a task.

use baton_engine::board::Stage;
use baton_sop::one_line;

use crate::{Brief, Error, Result, Task};

const MAX_TITLE_CHARS: usize = 200;
const MAX_DESCRIPTION_BYTES: usize = 64 << 10;
const MAX_CRITERIA: usize = 50;
const MAX_CRITERION_CHARS: usize = 500;
const MAX_REMARK_BYTES: usize = 16 << 10;

/// The title and each criterion become one line.
pub(super) fn checked(mut brief: Brief) -> Result<Brief> {
    let invalid = |message: String| Err(Error::Invalid(message));
    brief.title = one_line(&brief.title);
    if brief.title.is_empty() {
        return invalid("the title is empty: say in a line what is wanted".to_owned());
    }
    if brief.title.chars().count() > MAX_TITLE_CHARS {
        return invalid(format!("a title may have {MAX_TITLE_CHARS} characters: put the rest in the description"));
    }
    brief.description = brief.description.trim().replace('\0', "");
    if brief.description.len() > MAX_DESCRIPTION_BYTES {
        return invalid(format!("a description may have {} KiB: attach a longer text", MAX_DESCRIPTION_BYTES >> 10));
    }
    if brief.criteria.len() > MAX_CRITERIA {
        return invalid(format!("a task may have {MAX_CRITERIA} criteria: split it"));
    }
    for criterion in std::mem::take(&mut brief.criteria).iter().map(|text| one_line(text)) {
        if !(1..=MAX_CRITERION_CHARS).contains(&criterion.chars().count()) {
            return invalid(format!("a criterion has 1 to {MAX_CRITERION_CHARS} characters"));
        }
        if !brief.criteria.contains(&criterion) {
            brief.criteria.push(criterion);
        }
    }
    Ok(brief)
}

/// `what` is "a comment" or "a reason".
pub(super) fn checked_remark<'a>(what: &str, text: &'a str) -> Result<&'a str> {
    match text.len() > MAX_REMARK_BYTES {
        true => Err(Error::Invalid(format!("{what} may have {} KiB: attach a longer text", MAX_REMARK_BYTES >> 10))),
        false => Ok(text.trim()),
    }
}

/// Text from outside is cut, since nobody is there to be refused.
pub(super) fn fitted_line(text: &str) -> String {
    one_line(text).chars().take(MAX_TITLE_CHARS).collect()
}

pub(super) fn fitted_description(text: &str) -> String {
    fitted(text, MAX_DESCRIPTION_BYTES)
}

pub(super) fn fitted_remark(text: &str) -> String {
    fitted(text, MAX_REMARK_BYTES)
}

fn fitted(text: &str, most_bytes: usize) -> String {
    const CUT: &str = "\n\n(The rest was cut off.)";
    let text = text.trim().replace("\r\n", "\n").replace('\0', "");
    match text.len() > most_bytes {
        true => format!("{}{CUT}", &text[..text.floor_char_boundary(most_bytes - CUT.len())]),
        false => text,
    }
}

/// `what` completes "too late to …".
pub(super) fn check_unstarted(task: &Task, what: &str) -> Result<()> {
    if matches!(task.stage, Stage::Backlog | Stage::Ready | Stage::Dropped) {
        return Ok(());
    }
    let remedy = format!("`baton task move {} Backlog` gives its run up", task.key);
    Err(Error::Refused(format!("{} has started, so it is too late to {what}: {remedy}", task.key)))
}
