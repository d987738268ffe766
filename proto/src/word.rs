//! The words for the API's enums.

use crate::v1;

/// An enum of the API that has a word of its own for each value: `RUN_STATUS_QUEUED` is "queued".
pub trait Word {
    fn word(self) -> String;
}

macro_rules! words {
    ($($name:ident: $prefix:literal),*) => {$(
        impl Word for v1::$name {
            fn word(self) -> String {
                self.as_str_name().trim_start_matches($prefix).to_lowercase()
            }
        }
    )*};
}

words!(RunStatus: "RUN_STATUS_", NodeStatus: "NODE_STATUS_", NodeKind: "NODE_KIND_", Outcome: "OUTCOME_", Decision: "DECISION_");
words!(Severity: "SEVERITY_", DefinitionKind: "DEFINITION_KIND_", Priority: "PRIORITY_");
words!(TaskType: "TASK_TYPE_", BlockCause: "BLOCK_CAUSE_", LinkKind: "LINK_KIND_", InboxKind: "INBOX_KIND_");
words!(EventKind: "EVENT_KIND_", Medium: "MEDIUM_", NoticeState: "NOTICE_STATE_", DeploymentState: "DEPLOYMENT_STATE_");
words!(Overlap: "OVERLAP_", CatchUp: "CATCH_UP_", FiringState: "FIRING_STATE_", FiringCause: "FIRING_CAUSE_");
words!(QuestionKind: "QUESTION_KIND_", ToolKind: "TOOL_KIND_");
words!(TurnState: "TURN_STATE_", Forge: "FORGE_", PullRequestState: "PULL_REQUEST_STATE_");
words!(LessonKind: "LESSON_KIND_", LessonState: "LESSON_STATE_", LessonSource: "LESSON_SOURCE_", ScopeKind: "SCOPE_KIND_");
words!(Aspect: "ASPECT_", Appraisal: "APPRAISAL_", Ruling: "RULING_", EffectClass: "EFFECT_CLASS_");
words!(Provider: "PROVIDER_", Trouble: "TROUBLE_", UserRole: "USER_ROLE_", TokenKind: "TOKEN_KIND_");

impl v1::RunStatus {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

/// As "role developer". A commit is cut short.
impl Word for &v1::LessonScope {
    fn word(self) -> String {
        let is_commit = self.kind() == v1::ScopeKind::Repository && self.name.len() == 40;
        let name = if is_commit { format!("{:.10}", self.name) } else { self.name.clone() };
        format!("{} {name}", self.kind().word()).trim_end().to_owned()
    }
}

/// As "75% (3 of 4)".
impl std::fmt::Display for v1::Share {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self { total: 0, .. } => f.write_str("-"),
            Self { count, total } => {
                write!(f, "{:.0}% ({count} of {total})", 100.0 * f64::from(count) / f64::from(total))
            }
        }
    }
}

impl v1::TurnState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}
