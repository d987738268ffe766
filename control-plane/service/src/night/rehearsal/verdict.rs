//! Reads what the probes of a run have found.

use std::collections::BTreeMap;

use baton_engine::rehearsal::{Aspect, Flaw};
use baton_engine::{NodeKey, NodeState, Object, Outcome, Program};
use baton_store::attempts::Attempt;
use bytesize::ByteSize;

use super::cast::{Part, Scene};
use super::findings::{Concern, Findings};
use crate::{NodeAttempt, RefusedHost};

/// By the name of the queue's entry, and by node.
pub(super) type Outputs = BTreeMap<String, BTreeMap<String, Object>>;

/// A scene whose run has ended.
pub(super) struct Played {
    pub run: String,
    pub scene: Scene,
    /// Oldest first for each instance.
    pub attempts: Vec<NodeAttempt>,
    pub nodes: BTreeMap<NodeKey, NodeState>,
}

impl Played {
    /// Also takes down what its openers have output.
    pub fn judge(&self, findings: &mut Findings, outputs: &mut Outputs) {
        for (key, part) in NodeKey::FIRST.instances(self.scene.parts.len() as u32).zip(&self.scene.parts) {
            let latest = self.attempts.iter().rfind(|found| found.attempt.ticket().is_some_and(|it| it.node == key));
            let runner = latest.map_or(&part.runner.name, |found| &found.runner_name);
            let concern = &mut findings.about(part.concerns.clone()).on(runner);
            let ended = latest.and_then(|found| Some((&found.attempt, &found.attempt.result.as_ref()?.ending)));
            match (ended.map(|(attempt, ending)| (attempt, ending.outcome, &ending.reason)), &part.opener) {
                (Some((_, Outcome::Passed, _)), Some(node)) => {
                    let own =
                        self.nodes.get(&key).and_then(|state| state.round.result.clone()).unwrap_or_default().outputs;
                    for name in &part.concerns {
                        outputs.entry(name.clone()).or_default().insert(node.clone(), own.clone());
                    }
                }
                (Some((attempt, Outcome::Passed, _)), None) => {
                    self.scene.note_checked(part, concern);
                    part.judge(attempt, concern);
                }
                (Some((Attempt { last_line, .. }, Outcome::Failed | Outcome::Rejected, reason)), Some(node)) => {
                    let cause = format!("`{node}` fails, since {reason}. {last_line}");
                    let remedy = format!("mend its script or its inputs: see `baton logs {}`", self.run);
                    concern.add(Aspect::Queue.problem(format!("{} ({remedy})", cause.trim_end())));
                }
                (Some((_, Outcome::Failed, reason)), None) => {
                    let remedy = "mend the node's `sandbox`, or run `baton doctor` on the runner";
                    concern.add(Aspect::Sandbox.problem(format!("{reason}: {remedy}")));
                }
                _ if self.nodes.get(&key).is_some_and(|state| state.attempts == 0) => {
                    let remedy = "if the runner is busy, rehearse after `baton stop`, or raise `--timeout`";
                    concern.add(Aspect::Sandbox.problem(format!("its probe did not start in time: {remedy}")));
                }
                _ => concern.add(Aspect::Sandbox.problem(format!(
                    "its probe did not end in time, so nothing is known: see `baton status {}`, or raise `--timeout`",
                    self.run
                ))),
            }
        }
    }
}

impl Scene {
    fn note_checked(&self, Part { job, runner, .. }: &Part, concern: &mut Concern<'_>) {
        concern.checked(Aspect::Sandbox, &runner.name);
        concern.checked(Aspect::Disk, &runner.name);
        if job.setup.is_some() {
            concern.checked(Aspect::Setup, &runner.name);
        }
        for (path, home) in &self.base.homes {
            let clone = self.base.origin.as_ref().and_then(|origin| origin.paths.get(path));
            concern
                .checked(Aspect::Checkout, home.remote.as_ref().or(clone).map_or("an uploaded clone", String::as_str));
        }
        if let Program::Probe(probe) = &job.program {
            probe.runtimes.iter().for_each(|runtime| concern.checked(Aspect::Runtimes, runtime));
        }
        for rule in job.sandbox.network.hosts.iter().filter(|rule| !rule.subdomains) {
            concern
                .checked(Aspect::Network, rule.port.map_or(rule.host.clone(), |port| format!("{}:{port}", rule.host)));
        }
    }
}

impl Part {
    fn judge(&self, attempt: &Attempt, concern: &mut Concern<'_>) {
        let Some((footprint, result)) = attempt.footprint.as_ref().and_then(|it| Some((it, it.probe.as_ref()?))) else {
            return concern.add(Aspect::Sandbox.problem("the runner told nothing of its probe: upgrade it"));
        };
        // An earlier node may bring what the set-up needs.
        let is_certain = |flaw: &Flaw| !flaw.is_doubt && (flaw.aspect != Aspect::Setup || self.sets_up_on_base);
        for flaw in &result.flaws {
            concern.add(Flaw { is_doubt: !is_certain(flaw), ..flaw.clone() });
        }
        let has_failed = result.flaws.iter().any(|flaw| flaw.aspect == Aspect::Setup && is_certain(flaw));
        for RefusedHost { host, remedy } in &footprint.refused_hosts {
            let text = format!("the set-up was not allowed to reach {host}: {remedy}");
            concern.add(Flaw { is_doubt: !has_failed, ..Aspect::Network.problem(text) });
        }

        let (disk, slots) = (self.runner.disk, self.runner.profile.slots);
        let spare = disk.free_bytes.saturating_sub(disk.reserve_bytes);
        if result.disk_bytes.saturating_mul(slots.into()) > spare {
            let (each, spare) = (ByteSize(result.disk_bytes), ByteSize(spare));
            concern.add(Aspect::Disk.doubt(format!(
                "{slots} workspaces of {each} need more than the {spare} that it can spare: make room, or lower its `slots`"
            )));
        }
    }
}
