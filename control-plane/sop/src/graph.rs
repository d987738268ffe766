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
        walk(&self.needs, [node])
    }

    pub fn comes_before(&self, earlier: NodeIndex, later: NodeIndex) -> bool {
        self.ancestors(later).any(|ancestor| ancestor == earlier)
    }

    /// Of any of the nodes, nearest first.
    pub fn descendants(&self, nodes: impl IntoIterator<Item = NodeIndex>) -> impl Iterator<Item = NodeIndex> {
        walk(&self.dependents, nodes)
    }

    /// Each node after its needs. Those in or behind a cycle are left out.
    pub fn order(&self) -> Vec<NodeIndex> {
        let mut unmet: Vec<usize> = self.needs.iter().map(Vec::len).collect();
        let mut order: Vec<_> = (0..unmet.len()).filter(|&node| unmet[node] == 0).collect();
        let mut done = 0;
        while let Some(&node) = order.get(done) {
            done += 1;
            for &dependent in &self.dependents[node] {
                unmet[dependent] -= 1;
                if unmet[dependent] == 0 {
                    order.push(dependent);
                }
            }
        }
        order
    }

    /// Nodes that each need the next, the last needing the first.
    pub(crate) fn cycle(&self) -> Option<Vec<NodeIndex>> {
        let ordered: HashSet<_> = self.order().into_iter().collect();
        // Every node that is left needs another that is left, so following them comes round.
        let mut path = indexmap::IndexSet::new();
        let mut node = (0..self.needs.len()).find(|node| !ordered.contains(node))?;
        while path.insert(node) {
            node = *self.needs[node].iter().find(|need| !ordered.contains(need))?;
        }
        Some(path.into_iter().skip_while(|&visited| visited != node).collect())
    }
}

fn walk(edges: &[Vec<NodeIndex>], starts: impl IntoIterator<Item = NodeIndex>) -> impl Iterator<Item = NodeIndex> {
    let mut seen = HashSet::new();
    let nearest = starts.into_iter().flat_map(|start| &edges[start]).copied();
    let mut queue: VecDeque<_> = nearest.filter(|&node| seen.insert(node)).collect();
    std::iter::from_fn(move || {
        let node = queue.pop_front()?;
        queue.extend(edges[node].iter().filter(|&&next| seen.insert(next)));
        Some(node)
    })
}
