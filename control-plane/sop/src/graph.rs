//! The order among an SOP's nodes.

use std::collections::{HashSet, VecDeque};

/// A node's position in its SOP's file.
pub type NodeIndex = usize;

#[derive(Debug)]
pub struct Graph {
    needs: Vec<Vec<NodeIndex>>,
    dependents: Vec<Vec<NodeIndex>>,
}

impl Graph {
    pub(crate) fn new(needs: Vec<Vec<NodeIndex>>) -> Self {
        let mut dependents = vec![Vec::new(); needs.len()];
        for (node, its_needs) in needs.iter().enumerate() {
            for &need in its_needs {
                dependents[need].push(node);
            }
        }
        Self { needs, dependents }
    }

    pub fn needs(&self, node: NodeIndex) -> &[NodeIndex] {
        &self.needs[node]
    }

    pub fn dependents(&self, node: NodeIndex) -> &[NodeIndex] {
        &self.dependents[node]
    }

    /// Nearest first. The walk is lazy, so taking a few costs little in a large graph.
    pub fn ancestors(&self, node: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        walk(&self.needs, node, |_| true)
    }

    /// Ancestors, without looking behind any for which `passes` is false.
    pub fn ancestors_through(
        &self,
        node: NodeIndex,
        passes: impl Fn(NodeIndex) -> bool,
    ) -> impl Iterator<Item = NodeIndex> {
        walk(&self.needs, node, passes)
    }

    /// Nearest first.
    pub fn descendants(&self, node: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        walk(&self.dependents, node, |_| true)
    }

    /// Nodes that each need the next, the last needing the first.
    pub(crate) fn cycle(&self) -> Option<Vec<NodeIndex>> {
        let mut unmet: Vec<usize> = self.needs.iter().map(Vec::len).collect();
        let mut ready: Vec<_> = (0..unmet.len()).filter(|&node| unmet[node] == 0).collect();
        while let Some(node) = ready.pop() {
            for &dependent in &self.dependents[node] {
                unmet[dependent] -= 1;
                if unmet[dependent] == 0 {
                    ready.push(dependent);
                }
            }
        }
        // Every node that is left needs another that is left, so following them comes round.
        let mut path = indexmap::IndexSet::new();
        let mut node = unmet.iter().position(|&count| count > 0)?;
        while path.insert(node) {
            node = *self.needs[node].iter().find(|&&need| unmet[need] > 0)?;
        }
        Some(path.into_iter().skip_while(|&visited| visited != node).collect())
    }
}

fn walk(
    edges: &[Vec<NodeIndex>],
    start: NodeIndex,
    passes: impl Fn(NodeIndex) -> bool,
) -> impl Iterator<Item = NodeIndex> {
    let mut queue: VecDeque<_> = edges[start].iter().copied().collect();
    let mut seen: HashSet<_> = queue.iter().copied().collect();
    std::iter::from_fn(move || {
        let node = queue.pop_front()?;
        if passes(node) {
            queue.extend(edges[node].iter().filter(|&&next| seen.insert(next)));
        }
        Some(node)
    })
}
