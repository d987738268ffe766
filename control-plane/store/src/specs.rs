//! What runs are started with.

use std::collections::{BTreeMap, BTreeSet};

use baton_engine::learning::FrozenTask;
use baton_engine::{
    Act, Artifact, Checkout, Home, Homes, Inheritance, Object, ProcessJob, Resumption, Tag, Ticket, Workspace,
};
use baton_sop::{Network, Permission, TaskFacts, UserRole};
use serde::{Deserialize, Serialize};

use crate::attempts::Attempt;
use crate::playbooks::PlaybookContent;

/// What a run was started with. It never changes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunSpec {
    pub sop_path: String,
    /// The SOPs that it and the runs below it may call.
    pub callable: Vec<PinnedSop>,
    pub called_by: Option<CalledBy>,
    /// Digests by name.
    pub roles: BTreeMap<String, String>,
    pub skills: BTreeMap<String, String>,
    /// Those of the catalog that its roles name. Only a role that names one gets it.
    pub built_in_skills: BTreeMap<String, String>,
    /// The digest of the project's file.
    pub project_file: Option<String>,
    pub inputs: Object,
    pub base: Workspace,
    pub extras: SourceExtras,
    pub origin: Option<Origin>,
    pub homes: Homes,
    /// As in [`Base`].
    pub roots: BTreeMap<String, String>,
    pub author: Author,
    /// Its starter gives each approval that they could give, as soon as it is asked for.
    pub approve_in_advance: bool,
    /// That of the call which started it. Nothing in the run acts with a higher one.
    pub starter_role: UserRole,
    /// A file of the starter's own that is not as it was applied. `None` if the run has applied definitions only.
    pub unapplied: Option<String>,
    /// The most that its nodes may reach.
    pub network: Option<Network>,
    /// If a sandbox started it: the runs whose budgets bound that sandbox, outermost first.
    pub sponsors: Vec<String>,
    /// If a sandbox started it: that one's. None of its nodes has any other.
    pub permissions: Option<BTreeSet<Permission>>,
    /// The triggers that have led to it, in order.
    pub triggers: Vec<String>,
    /// The root of its trace.
    pub traceparent: String,
    /// The task that it works on.
    pub task: Option<TaskFacts>,
    /// That task's runs which have delivered before it, oldest first.
    pub earlier_runs: Vec<String>,
    /// The key of the task that its cost counts toward.
    pub counts_for: Option<String>,
    /// Set if it only merges the work of that task's blockers.
    pub merge: Option<BlockersWork>,
    /// What its first nodes start from, in place of the base.
    pub resumes: Option<Resumption>,
    /// Set if it is a turn of a chat, or was called by one.
    pub turn: Option<TurnOf>,
    /// Set if a chat's agent has led to it: the user who is asked before it acts outside.
    pub consenter: Option<String>,
    /// Set if it is one try at a golden task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial: Option<Box<Trial>>,
    /// If it is a rehearsal's: the jobs of its instances, but for their input.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<ProcessJob>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub task: FrozenTask,
    /// The family that the task was frozen from. What that has taught is kept from the agent.
    pub source: String,
    /// As [`RunSpec::repositories`] gave them there.
    pub repositories: Vec<String>,
    pub playbook: PlaybookContent,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnOf {
    pub chat: String,
    /// Whether the runs that it leads to ask its speaker before they act outside.
    pub asks_first: bool,
    pub attachments: Vec<Artifact>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BlockersWork {
    pub tasks: BTreeSet<String>,
    pub workspaces: Vec<Workspace>,
}

/// The repositories that a run starts from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Base {
    pub workspace: Workspace,
    pub extras: SourceExtras,
    pub origin: Option<Origin>,
    pub homes: Homes,
    /// The first commit of each, by path. Two people's clones of one repository have the same.
    pub roots: BTreeMap<String, String>,
}

impl Base {
    pub fn fetches(&self, remote: &str) -> bool {
        self.homes.values().any(|home| home.fetched.is_some() && home.remote.as_deref() == Some(remote))
    }
}

/// In whose name a run starts, and within which bounds. The fields are as in [`RunSpec`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Starter {
    pub name: String,
    pub role: UserRole,
    pub sponsors: Vec<String>,
    pub permissions: Option<BTreeSet<Permission>>,
    pub triggers: Vec<String>,
    pub consenter: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PinnedSop {
    pub name: Option<String>,
    pub path: String,
    pub digest: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CalledBy {
    /// That of the calling node.
    pub ticket: Ticket,
    /// The runs above, outermost first.
    pub lineage: Vec<String>,
    pub first_base: Workspace,
    pub inheritance: Inheritance,
}

impl RunSpec {
    pub fn to_start_another_from(&self) -> Base {
        let Self { base: workspace, extras, origin, homes, roots, .. } = self.clone();
        Base { workspace, extras, origin, homes, roots }
    }

    /// What a lesson's scope may call its repositories: their first commits, which all clones share, and their names.
    pub fn repositories(&self) -> Vec<String> {
        if let Some(trial) = &self.trial {
            return trial.repositories.clone();
        }
        let names = self.homes.values().filter_map(|home| home.remote.as_ref());
        names.chain(self.roots.values()).filter(|name| !name.is_empty()).cloned().collect()
    }

    /// The chat that this very run is a turn of.
    pub fn chat(&self) -> Option<&str> {
        self.turn.as_ref().filter(|_| self.called_by.is_none()).map(|turn| turn.chat.as_str())
    }

    /// The outermost run first, and this one last.
    pub fn lineage(&self, id: &str) -> Vec<String> {
        self.called_by.iter().flat_map(|called_by| called_by.lineage.clone()).chain([id.to_owned()]).collect()
    }

    /// The runs whose budgets bind it, in the same order.
    pub fn payers(&self, id: &str) -> Vec<String> {
        [self.sponsors.clone(), self.lineage(id)].concat()
    }

    /// The repositories that an attempt can push to on its runner's own disk.
    pub fn origin_on(&self, attempt: &Attempt) -> Option<&Origin> {
        self.origin.as_ref().filter(|origin| attempt.hold.runner.as_ref() == Some(&origin.runner))
    }

    /// The registered repository that a delivery goes to. A plain branch goes back to the clone that it came from.
    pub fn remote_for(&self, act: &Act, path: &str) -> Option<&Home> {
        let home = self.homes.get(path).filter(|home| home.remote.is_some());
        home.filter(|home| *act != Act::Push || home.fetched.is_some())
    }

    pub fn homes_need_origin(&self, act: &Act) -> bool {
        self.base.0.iter().any(|checkout| self.remote_for(act, &checkout.path).is_none())
    }

    /// The base of the outermost run. Only that is in the user's repository, so deliveries build on it.
    pub fn first_base(&self) -> &Workspace {
        self.called_by.as_ref().map_or(&self.base, |called_by| &called_by.first_base)
    }
}

/// What a checkout needs beyond its commit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceExtras {
    pub submodules: Vec<Checkout>,
    pub lfs: Lfs,
    pub tags: Vec<Tag>,
    pub fork_point: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lfs {
    #[default]
    Unused,
    Fetch,
    Skip,
}

/// A run's repositories on one runner's disk.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub runner: String,
    /// Of its only one, or of the first.
    pub path: String,
    /// With several: the path of each, by its folder in the workspace.
    pub paths: BTreeMap<String, String>,
}

impl Origin {
    pub fn path_of(&self, checkout: &Checkout) -> &str {
        self.paths.get(&checkout.path).unwrap_or(&self.path)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Author {
    pub name: String,
    pub email: String,
}
