//! An order to do no work, in one project or in all.

use std::fmt;

use crate::Timestamp;

#[derive(Debug, Clone, PartialEq)]
pub struct Stop {
    /// `None` for all.
    pub project: Option<String>,
    pub created_by: String,
    pub reason: String,
    pub create_time: Timestamp,
}

impl Stop {
    pub fn covers(&self, project: &str) -> bool {
        self.project.as_ref().is_none_or(|own| own == project)
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { project, created_by, reason, create_time } = self;
        let (what, flag) = match project {
            Some(project) => (format!("the project `{project}`"), format!("--project {project}")),
            None => ("all work".to_owned(), "--all".to_owned()),
        };
        let reason = if reason.is_empty() { String::new() } else { format!(" ({reason})") };
        write!(f, "{created_by} stopped {what} at {create_time}{reason}: `baton stop {flag} --undo` lets it go on")
    }
}
