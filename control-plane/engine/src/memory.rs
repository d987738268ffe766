//! A run that lives in memory, for dry runs and tests. It loads nodes only when the engine asks, as
//! the control plane does.

use std::collections::BTreeMap;

use crate::{Entry, Halt, NodeKey, NodeState, Nodes, Run, RunState, Transition};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Memory {
    pub state: RunState,
    pub nodes: BTreeMap<NodeKey, NodeState>,
    /// How many nodes the last event needed, and how often it was applied for that.
    pub cost: (usize, usize),
}

impl Memory {
    pub fn new(run: &Run<'_>) -> Self {
        Self { nodes: run.initial_nodes().collect(), ..Self::default() }
    }

    pub fn apply(&mut self, run: &Run<'_>, entry: &Entry) -> Result<Transition, Halt> {
        let (mut loaded, mut tries) = (Nodes::new(), 1);
        let transition = loop {
            match run.apply(&self.state, &loaded, entry) {
                Err(Halt::Unloaded(wanted)) => loaded.extend(wanted.iter().map(|key| (*key, self.nodes[key].clone()))),
                applied => break applied?,
            }
            tries += 1;
        };
        self.cost = (loaded.len(), tries);
        self.state = transition.run.clone();
        self.nodes.extend(transition.nodes.clone());
        Ok(transition)
    }
}
