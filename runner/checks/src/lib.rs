//! Reads code, specs and changes. It runs in a sandbox or in a person's own checkout, and trusts the repository that far.

mod brief;
mod change;
mod changed_tests;
mod design;
mod drift;
mod finding;
pub mod git;
mod graph;
mod health;
mod inspection;
mod manifests;
mod receipt;
mod reports;
mod rules;
mod sarif;
mod score;
mod settings;
mod source;
pub mod spec;
mod suppression;
mod test_code;
mod trial;
mod wording;

pub use brief::brief;
pub use change::{Change, repositories_in};
pub use design::{Mood, design_tokens};
pub use drift::{Touched, drift};
pub use finding::{Finding, Place, Report, Severity, Suppressed};
pub use graph::{Graph, Impact};
pub use health::Ailment;
pub use inspection::{Inspection, Scope, Start};
pub use receipt::{Flag, Receipt, Trials};
pub use rules::{BuiltInPack, Guardrails, RULES_FOLDER, Rule};
pub use sarif::Sarif;
pub use score::{Measure, Scorecard};
use serde_saphyr::UserMessageFormatter;
pub use settings::{SETTINGS_FILE, Settings};
pub use source::paths::globs;
pub use source::{Skipped, Tree, own_folders};
pub use trial::Trial;
use wording::unknown;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no commit to compare with: name one with `--input since=HEAD~1`")]
    NoStart,
    #[error("the sandbox knows no commit `{0}`: it has no branches, so give `since` an id or a name such as HEAD~1")]
    NoCommit(String),
    #[error("there is no commit, branch or tag `{0}` here: fetch it, or name another")]
    NoRevision(String),
    /// A file that says how to check is itself wrong.
    #[error("{0}: {1}")]
    Invalid(Place, String),
    #[error("cannot read {0}: {1}")]
    Unreadable(String, std::io::Error),
    #[error("git failed: {0}")]
    Git(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    fn not_text(file: &str, problem: &str) -> Self {
        Self::Invalid(Place::new(file, 1), format!("{problem}: save it as text in UTF-8"))
    }

    fn in_yaml(file: &str, error: &serde_saphyr::Error) -> Self {
        let line = error.location().map_or(1, |location| location.line() as u32);
        Self::Invalid(Place::new(file, line), error.without_snippet().render_with_formatter(&UserMessageFormatter))
    }
}

/// For a pattern in this crate's own source.
fn pattern(text: &'static str) -> regex::Regex {
    regex::Regex::new(text).expect("the tests compile each pattern")
}
