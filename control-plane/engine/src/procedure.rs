//! An SOP with the roles that it may use, and what each node reads of the others.

use std::collections::{BTreeMap, BTreeSet};

use baton_sop::{After, Node, NodeIndex, NodeKind, NodeReads, Project, Role, RunFacts, Sop, Template, WaitFor, names};

use crate::{Home, Homes, NodeKey};

/// How many ancestors, beyond a node's needs, get a ref in its checkout. The bound keeps a node
/// in a long chain as cheap as one in a short chain.
const NEAREST_ANCESTORS: usize = 64;

/// The definitions that a run pinned when it started.
#[derive(Debug)]
pub struct Procedure {
    pub sop: Sop,
    pub roles: BTreeMap<String, Role>,
    pub project: Project,
    has_artifacts: bool,
}

impl Procedure {
    pub fn new(sop: Sop, roles: BTreeMap<String, Role>, project: Project) -> Self {
        let has_artifacts = sop.nodes.values().any(declares_artifacts);
        Self { sop, roles, project, has_artifacts }
    }

    pub fn node(&self, key: NodeKey) -> &Node {
        self.sop.node(key.index())
    }

    /// `id`, or `id[3]` for an instance.
    pub fn name(&self, key: NodeKey) -> String {
        let id = &self.node(key).id;
        key.position().map_or_else(|| id.clone(), |position| format!("{id}[{position}]"))
    }

    /// An instance of that name need not exist.
    pub fn key_of(&self, name: &str) -> Option<NodeKey> {
        let (id, position) = names::split_instance(name);
        let key = NodeKey::from(self.sop.index_of(id)?);
        match position {
            Some(position) => self.is_fan(key).then(|| key.instance(position)),
            None => Some(key),
        }
    }

    /// Whether it is a `for_each` node itself, whose instances do the work.
    pub fn is_fan(&self, key: NodeKey) -> bool {
        key.position().is_none() && self.node(key).flow.for_each.is_some()
    }

    pub fn is_approval(&self, key: NodeKey) -> bool {
        matches!(self.node(key).kind, NodeKind::Approval { .. })
    }

    pub(crate) fn facts_of_run<'a>(&'a self, id: &'a str, homes: &Homes, by_maintainer: bool) -> RunFacts<'a> {
        let forge = !homes.is_empty() && homes.values().all(|home| home.has_forge);
        RunFacts {
            id,
            sop: &self.sop.name,
            forge,
            pull_request: homes.values().find_map(Home::pull_request),
            by_maintainer,
        }
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = NodeKey> + Clone + use<> {
        (0..self.sop.nodes.len()).map(NodeKey::from)
    }

    pub(crate) fn needs(&self, key: NodeKey) -> impl Iterator<Item = NodeKey> + Clone {
        self.sop.graph.needs(key.index()).iter().map(|&need| need.into())
    }

    pub(crate) fn dependents(&self, key: NodeKey) -> impl Iterator<Item = NodeKey> + Clone {
        self.sop.graph.dependents(key.index()).iter().map(|&dependent| dependent.into())
    }

    /// Nearest first.
    pub(crate) fn ancestors(&self, key: NodeKey) -> impl Iterator<Item = NodeKey> {
        self.sop.graph.ancestors(key.index()).map(NodeKey::from)
    }

    /// Whether a failure that reaches this node fails the run. Any other passes it on, or has a `join` that bears it.
    pub(crate) fn ends_a_branch(&self, key: NodeKey) -> bool {
        key.position().is_none() && self.dependents(key).all(|next| self.node(next).flow.after != After::Success)
    }

    pub(crate) fn signal_of(&self, key: NodeKey) -> Option<&Template> {
        match &self.node(key).kind {
            NodeKind::Wait(WaitFor::Signal(name)) => Some(name),
            _ => None,
        }
    }

    pub(crate) fn ancestors_with_artifacts(&self, key: NodeKey) -> Vec<NodeKey> {
        if !self.has_artifacts {
            return Vec::new();
        }
        self.ancestors(key).filter(|&ancestor| declares_artifacts(self.node(ancestor))).collect()
    }

    /// The ancestors whose commits and artifacts a node's sandbox shows.
    pub(crate) fn visible_ancestors(&self, key: NodeKey) -> BTreeSet<NodeKey> {
        let nearest = match self.node(key).kind {
            NodeKind::Run { .. } | NodeKind::Agent { .. } => self.needs(key).count() + NEAREST_ANCESTORS,
            NodeKind::Call(_) => 0,
            _ => return BTreeSet::new(),
        };
        self.ancestors(key).take(nearest).chain(self.ancestors_with_artifacts(key)).collect()
    }

    /// The nodes that these templates read. `visible` are those that they may.
    pub(crate) fn read_by<'a>(
        &self,
        templates: impl IntoIterator<Item = &'a Template>,
        visible: impl Iterator<Item = NodeIndex>,
    ) -> BTreeSet<NodeKey> {
        let mut nodes = BTreeSet::new();
        for template in templates {
            match template.node_reads() {
                NodeReads::Named(ids) => nodes.extend(ids.into_iter().filter_map(|id| self.key_of(id))),
                NodeReads::Any => return visible.map(NodeKey::from).collect(),
            }
        }
        nodes
    }

    pub(crate) fn read_by_node(&self, key: NodeKey) -> BTreeSet<NodeKey> {
        self.read_by(self.node(key).templates(), self.sop.graph.ancestors(key.index()))
    }

    /// The nodes whose state goes into starting this one, or into ending it at once.
    pub(crate) fn needed_to_start(&self, key: NodeKey) -> BTreeSet<NodeKey> {
        let mut nodes = self.read_by_node(key);
        nodes.extend(self.needs(key).chain([key, key.node()]));
        nodes.extend(self.visible_ancestors(key));
        nodes
    }
}

pub(crate) fn declares_artifacts(node: &Node) -> bool {
    node.process().is_some_and(|process| !process.artifacts.is_empty())
}
