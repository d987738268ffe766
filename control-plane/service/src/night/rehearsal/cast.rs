//! Plans a queue's probes. Nodes with the same surroundings share one on each runner.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use baton_engine::placement::{Candidate, Demand, Fleet, Obstacle, Priority, Way};
use baton_engine::rehearsal::{Aspect, Foresight, Probe};
use baton_engine::{Job, ProcessJob, Program, Revision};
use baton_sop::{Choice, Network, Node, NodeKind, UserRole};
use baton_store::specs::Base;

use super::findings::Concern;
use super::queue::Entry;
use crate::runs::owner;

const MAX_PARTS: usize = 1000;

pub(super) struct Cast {
    fleet: Fleet,
    scenes: Vec<Scene>,
    /// The registered repositories that have one.
    pub forges: Concerns,
}

/// The probes of one run. It has the base of the first entry that needs it.
pub(super) struct Scene {
    pub terms: Terms,
    pub base: Base,
    pub parts: Vec<Part>,
}

/// What entries must agree on to share a run.
#[derive(PartialEq)]
pub(super) struct Terms {
    /// Each with what is fetched of it.
    pub repositories: Vec<(String, Option<Revision>)>,
    pub network: Option<Network>,
    pub unapplied: Option<String>,
    pub role: UserRole,
}

pub(super) struct Part {
    pub job: ProcessJob,
    /// Set if it is the script of this node, for any runner.
    pub opener: Option<String>,
    pub runner: Arc<Candidate>,
    /// Whether a node runs its set-up on the very files of the base.
    pub sets_up_on_base: bool,
    pub concerns: Vec<String>,
}

/// The names of the queue's entries, by what concerns them.
type Concerns = BTreeMap<String, BTreeSet<String>>;

impl Part {
    fn new(job: ProcessJob, runner: &Arc<Candidate>) -> Self {
        Self { job, opener: None, runner: runner.clone(), sets_up_on_base: false, concerns: Vec::new() }
    }

    /// An agent's runtimes and accounts have one of their own, so that it shares its set-up's with other nodes.
    fn all_for(job: &ProcessJob, Way { runner, runtimes, accounts }: Way) -> Vec<Self> {
        let plain = Probe { runner: runner.id.clone(), ..Probe::default() };
        let of_agent = Probe { runtimes, accounts, ..plain.clone() };
        let part = |job, probe| Self::new(ProcessJob { program: Program::Probe(probe), ..job }, &runner);
        let without_setup = ProcessJob { setup: None, env: BTreeMap::new(), ..job.clone() };
        match &job.setup {
            Some(_) if of_agent != plain => vec![part(job.clone(), plain), part(without_setup, of_agent)],
            _ => vec![part(job.clone(), of_agent)],
        }
    }

    fn accounts(&self) -> Vec<String> {
        match &self.job.program {
            Program::Probe(probe) => probe.accounts.iter().cloned().collect(),
            _ => Vec::new(),
        }
    }
}

impl Cast {
    pub fn on(fleet: Fleet) -> Self {
        Self { fleet, scenes: Vec::new(), forges: Concerns::new() }
    }

    pub fn into_scenes(self) -> impl Iterator<Item = Scene> {
        self.scenes.into_iter().filter(|scene| !scene.parts.is_empty())
    }

    pub fn add_openers(&mut self, entry: &Entry, foresight: Foresight<'_>, concern: &mut Concern<'_>) {
        for (node, job) in foresight.openers() {
            if let Some(way) = self.ways_for((entry, foresight.project), &job, Vec::new(), concern).first() {
                self.add(entry, Part { opener: Some(node.id.clone()), ..Part::new(job, &way.runner) }, concern);
            }
        }
    }

    pub fn add_probes(&mut self, entry: &Entry, foresight: Foresight<'_>, concern: &mut Concern<'_>) {
        for node in entry.selection.possible_nodes(foresight.project) {
            if let Some(name) = foresight.unknown_to_setup(node) {
                let text = format!(
                    "that of `{}` was not tried, since `{name}` has no value yet: `baton exec` can try it",
                    node.id
                );
                concern.add(Aspect::Setup.doubt(text));
            }
            for job in foresight.probes_of(node) {
                let ways = choices_for(entry, node)
                    .into_iter()
                    .map(|choices| self.ways_for((entry, foresight.project), &job, choices, concern));
                let parts: Vec<_> = ways.flatten().flat_map(|way| Part::all_for(&job, way)).collect();
                for part in parts {
                    self.add(entry, Part { sets_up_on_base: foresight.starts_on_base(node), ..part }, concern);
                }
            }
        }
    }

    pub fn add_forges(&mut self, entry: &Entry, concern: &Concern<'_>) {
        let on_forges = entry.base.homes.values().filter(|home| home.has_forge);
        for remote in on_forges.filter_map(|home| home.remote.clone()) {
            self.forges.entry(remote).or_default().extend(concern.names.iter().cloned());
        }
    }

    /// That there is none is a problem.
    fn ways_for(
        &self,
        (entry, project): (&Entry, &str),
        job: &ProcessJob,
        choices: Vec<Choice>,
        concern: &mut Concern<'_>,
    ) -> Vec<Way> {
        let of_job =
            Demand::of(&Job::Process(job.clone().into()), owner(project, &entry.starter.name), Priority::Urgent, None);
        self.fleet.ways_for(&Demand { runner: None, choices, ..of_job }).unwrap_or_else(|obstacle| {
            concern.add(aspect_of(&obstacle).problem(obstacle));
            Vec::new()
        })
    }

    fn add(&mut self, entry: &Entry, new: Part, concern: &mut Concern<'_>) {
        let is_full = self.scenes.iter().map(|scene| scene.parts.len()).sum::<usize>() >= MAX_PARTS;
        let parts = &mut self.scene_for(entry).parts;
        match parts.iter_mut().find(|part| part.opener == new.opener && part.job == new.job) {
            Some(part) => {
                part.sets_up_on_base |= new.sets_up_on_base;
                part.concerns.extend_from_slice(&concern.names);
                part.concerns.dedup();
            }
            None if is_full => {
                let text =
                    format!("a rehearsal has {MAX_PARTS} probes at most: rehearse again when the queue is shorter");
                concern.add(Aspect::Sandbox.doubt(text));
            }
            None => parts.push(Part { concerns: concern.names.clone(), ..new }),
        }
    }

    fn scene_for(&mut self, Entry { selection, base, starter, network, .. }: &Entry) -> &mut Scene {
        let terms = Terms {
            repositories: base.homes.values().map(|home| (home.identity.clone(), home.fetched.clone())).collect(),
            network: network.clone(),
            unapplied: selection.unapplied.clone(),
            role: starter.role,
        };
        let position = self.scenes.iter().position(|scene| scene.terms == terms).unwrap_or(self.scenes.len());
        if position == self.scenes.len() {
            self.scenes.push(Scene { terms, base: base.clone(), parts: Vec::new() });
        }
        &mut self.scenes[position]
    }

    pub fn accounts(&self) -> Concerns {
        let mut concerns = Concerns::new();
        for part in self.scenes.iter().flat_map(|scene| &scene.parts) {
            for account in part.accounts() {
                concerns.entry(account).or_default().extend(part.concerns.iter().cloned());
            }
        }
        concerns
    }

    pub fn leave_out(&mut self, account: &str) {
        for part in self.scenes.iter_mut().flat_map(|scene| &mut scene.parts) {
            if let Program::Probe(probe) = &mut part.job.program {
                probe.accounts.remove(account);
            }
        }
    }
}

/// One list for each role that it may get. A script has one that is empty, as has an agent whose role is anyone's guess.
fn choices_for(entry: &Entry, node: &Node) -> Vec<Vec<Choice>> {
    let of_roles = match &node.kind {
        NodeKind::Agent { agent, .. } => entry.selection.possible_choices(agent),
        _ => Vec::new(),
    };
    if of_roles.is_empty() { vec![Vec::new()] } else { of_roles }
}

fn aspect_of(obstacle: &Obstacle) -> Aspect {
    match obstacle {
        Obstacle::Runtime(_) => Aspect::Runtimes,
        Obstacle::NoRuntimeFor(_) | Obstacle::Unpaired { .. } | Obstacle::NoAccount(_) => Aspect::Accounts,
        Obstacle::Disk { .. } | Obstacle::Inodes(_) => Aspect::Disk,
        _ => Aspect::Sandbox,
    }
}
