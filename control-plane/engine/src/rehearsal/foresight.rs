//! What of a run can be tried before it starts.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use baton_sop::{Environment, Network, Node, NodeFacts, NodeKind, Outputs, Process, Scope, Template};

use super::Probe;
use crate::{Homes, NodeStatus, Object, Procedure, ProcessJob, Program, Workspace};

static NO_OUTPUTS: LazyLock<Object> = LazyLock::new(Object::new);

/// What is known of a run before it starts, if all goes well in it.
#[derive(Clone, Copy)]
pub struct Foresight<'a> {
    pub procedure: &'a Procedure,
    pub project: &'a str,
    pub inputs: &'a Object,
    pub homes: &'a Homes,
    pub is_by_maintainer: bool,
    /// Those of its openers that have run, by node.
    pub outputs: &'a BTreeMap<String, Object>,
}

impl Foresight<'_> {
    /// The scripts that come first and only work something out for later nodes. They can reach nothing and keep nothing.
    pub fn openers(&self) -> Vec<(&Node, ProcessJob)> {
        let nodes = self.procedure.sop.nodes.values().enumerate();
        let first = nodes.filter(|(index, _)| self.procedure.sop.graph.needs(*index).is_empty());
        first.filter_map(|(_, node)| Some((node, self.opener(node)?))).collect()
    }

    fn opener(&self, node: &Node) -> Option<ProcessJob> {
        let NodeKind::Run { script, process } = &node.kind else { return None };
        let only_tells = !node.outputs.is_empty() && !node.may_write() && node.flow.for_each.is_none();
        let is_shut_in = process.sandbox.network == Network::default() && process.permissions.is_empty();
        let job = self.with_setup(process);
        let can_run = is_harmless(node, process) && self.reaches(node) && job.env.len() == process.env.len();
        (only_tells && is_shut_in && can_run).then(|| ProcessJob { program: Program::Script(script.clone()), ..job })
    }

    /// Whether its own `if` is sure to hold.
    pub fn reaches(&self, node: &Node) -> bool {
        let holds =
            |condition: &Template| self.scope_for(condition).is_some_and(|scope| condition.holds(&scope) == Ok(true));
        node.flow.condition.as_ref().is_none_or(holds)
    }

    /// One for each environment that a node may run in, and none if it has no sandbox. They are for no runner yet.
    pub fn probes_of(&self, node: &Node) -> Vec<ProcessJob> {
        let Some(process) = node.process() else { return Vec::new() };
        match node.environment {
            Some(_) => self.procedure.project.environments_for(node).map(|place| probe_in(place, process)).collect(),
            None if self.may_set_up(node, process) && self.unknown_to_setup(node).is_none() => {
                vec![self.with_setup(process)]
            }
            None => vec![probe_of(process)],
        }
    }

    /// A variable that keeps its set-up from being tried.
    pub fn unknown_to_setup<'n>(&self, node: &'n Node) -> Option<&'n str> {
        let process = node.process().filter(|process| self.may_set_up(node, process))?;
        let setup = process.setup.as_ref()?;
        let mut variables = process.env.iter();
        variables
            .find(|(name, value)| setup.text.contains(*name) && self.value_of(value).is_none())
            .map(|(name, _)| &**name)
    }

    /// Whether no node can have changed the files before this one.
    pub fn starts_on_base(&self, node: &Node) -> bool {
        self.ancestors_of(node).is_some_and(|mut ancestors| ancestors.all(|before| !before.may_write()))
    }

    /// A set-up may act outside, so none is tried that someone has yet to approve.
    fn may_set_up(&self, node: &Node, process: &Process) -> bool {
        let is_unguarded =
            self.ancestors_of(node).is_some_and(|mut ancestors| ancestors.all(|it| it.panel().is_none()));
        process.setup.is_some() && is_harmless(node, process) && is_unguarded
    }

    /// `None` for a node of an SOP that this one calls.
    fn ancestors_of(&self, node: &Node) -> Option<impl Iterator<Item = &Node>> {
        let sop = &self.procedure.sop;
        let index = sop.index_of(&node.id).filter(|&index| std::ptr::eq(sop.node(index), node))?;
        Some(sop.graph.ancestors(index).map(|before| sop.node(before)))
    }

    /// Variables that have no value yet are left out.
    fn with_setup(&self, process: &Process) -> ProcessJob {
        let env = process.env.iter().filter_map(|(name, value)| Some((name.clone(), self.value_of(value)?))).collect();
        ProcessJob { setup: process.setup.clone(), env, ..probe_of(process) }
    }

    fn value_of(&self, template: &Template) -> Option<String> {
        template.render(&self.scope_for(template)?).ok()
    }

    /// `None` if the template reads what is not known yet.
    fn scope_for<'s>(&'s self, template: &'s Template) -> Option<Scope<'s>> {
        let mut nodes = BTreeMap::new();
        for path in template.paths() {
            match path[..] {
                ["run"] | ["run", "id", ..] => return None,
                ["inputs" | "project" | "run", ..] => {}
                ["nodes", id, field, ..] if field == "status" || self.outputs.contains_key(id) => {
                    let outputs = Outputs::One(self.outputs.get(id).unwrap_or(&NO_OUTPUTS));
                    nodes.insert(id, NodeFacts { status: NodeStatus::Succeeded.into(), reason: "", outputs });
                }
                _ => return None,
            }
        }
        let (Self { project, inputs, procedure, .. }, settings) = (*self, &self.procedure.project);
        let run = procedure.facts_of_run("", self.homes, self.is_by_maintainer);
        Some(Scope { inputs, run, project, settings, task: None, nodes, instance: None })
    }
}

fn is_harmless(node: &Node, process: &Process) -> bool {
    process.secrets.is_empty() && node.environment.is_none() && node.flow.repeatable
}

fn probe_of(process: &Process) -> ProcessJob {
    ProcessJob {
        sandbox: process.sandbox.clone(),
        runs_on: process.runs_on.clone(),
        ..ProcessJob::bare(Workspace::default(), Program::Probe(Probe::default()))
    }
}

fn probe_in(environment: &Environment, process: &Process) -> ProcessJob {
    let mut job = probe_of(process);
    job.move_into(environment);
    ProcessJob { env: BTreeMap::new(), secrets: Vec::new(), ..job }
}
