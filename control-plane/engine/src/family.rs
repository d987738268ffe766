//! What passes between a run and the runs that it calls.

use baton_sop::TaskFacts;
use serde::{Deserialize, Serialize};

use crate::{Ancestor, Gate, Handover, Object, Rejection, Workspace};

/// A child run to start.
#[derive(Debug, Clone, PartialEq)]
pub struct ChildRun {
    /// As the `call` names it.
    pub sop: String,
    pub inputs: Object,
    pub base: Workspace,
    pub inheritance: Inheritance,
    pub task: Option<TaskFacts>,
}

/// What a run keeps from its caller. A run without one has the default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Inheritance {
    pub(crate) gates: Vec<Gate>,
    /// Why the work was sent back to the `call`.
    pub(crate) feedback: String,
    /// Those that its callers hold until it has ended.
    pub(crate) locks: Vec<String>,
    /// The nodes before the `call` that have left artifacts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) ancestors: Vec<Ancestor>,
}

impl Inheritance {
    /// These files, behind the caller's approvals and no others.
    pub fn handing_on(&self, workspace: Workspace) -> Handover {
        Handover { workspaces: vec![workspace], gates: self.gates.clone() }
    }
}

/// What a run tells its caller.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    Working,
    Waiting,
    Paused,
    Succeeded(Returned),
    /// Both with its approvals, which bind what its caller may still deliver.
    Rejected {
        rejection: Box<Rejection>,
        handover: Handover,
    },
    Failed {
        reason: String,
        handover: Handover,
    },
}

impl News {
    /// Of a run without approvals.
    pub fn failed(reason: impl Into<String>) -> Self {
        Self::Failed { reason: reason.into(), handover: Handover::default() }
    }

    pub fn rejected(rejection: Rejection) -> Self {
        Self::Rejected { rejection: rejection.into(), handover: Handover::default() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Returned {
    pub outputs: Object,
    pub handover: Handover,
}
