//! A person moves the run's card to another column.

use std::collections::{BTreeMap, BTreeSet};

use baton_sop::{DONE, NodeKind, is_same_column, names};

use super::Refusal;
use super::step::{Step, Stepped};
use crate::board::Card;
use crate::{NodeKey, NodeState, NodeStatus, RunStatus, Standing, Workspace};

impl Step<'_> {
    pub fn jump(&mut self, column: &str, reason: &str, overrides: bool) -> Stepped {
        let sop = &self.procedure.sop;
        let end = sop.columns.names.len();
        let to = if is_same_column(column, DONE) { Some(end) } else { sop.columns.position(column) };
        let to = to.ok_or_else(|| Refusal::NoColumn {
            column: column.to_owned(),
            suggestion: names::suggest(column, sop.columns.names.iter().map(String::as_str)),
        })?;
        let nodes = self.all_nodes()?;
        let from = match self.out.run.status {
            RunStatus::Succeeded => end,
            _ => Card::position(sop, nodes.iter().map(|(key, state)| (*key, state))).unwrap_or(end),
        };
        match to.cmp(&from) {
            std::cmp::Ordering::Less => self.jump_back(to, reason, &nodes),
            std::cmp::Ordering::Greater => self.jump_forward(to, reason, overrides, &nodes),
            _ if nodes.values().any(has_failed) => self.retry_nodes(None, reason),
            _ => Err(Refusal::InColumnAlready(column.to_owned()).into()),
        }
    }

    /// Sends the work, as it stands, back to the first nodes of the column that can change it.
    fn jump_back(&mut self, column: usize, reason: &str, nodes: &BTreeMap<NodeKey, NodeState>) -> Stepped {
        if reason.is_empty() {
            return Err(Refusal::UnexplainedMove.into());
        }
        let has_run =
            |key: &NodeKey| nodes[key].standing() != Some(Standing::Omitted) && nodes[key].round.given.is_some();
        let mut candidates: Vec<_> = self.nodes_in(column).filter(has_run).collect();
        candidates.retain(|&key| !matches!(self.spec(key).kind, NodeKind::Deliver(_)));
        if candidates.iter().any(|&key| self.spec(key).may_write()) {
            candidates.retain(|&key| self.spec(key).may_write());
        }
        let later = self.descendants_of(candidates.iter().copied());
        let targets: BTreeSet<_> = candidates.into_iter().filter(|key| !later.contains(key)).collect();
        if targets.is_empty() {
            return Err(Refusal::NothingInColumn(self.procedure.sop.columns.names[column].clone()).into());
        }
        let work = <[Workspace; 1]>::try_from(self.run.frontier(nodes)).ok();
        self.run_again(targets.clone(), reason)?;
        for &target in &targets {
            if let (Some(rework), Some([work])) = (&mut self.round_mut(target)?.rework, &work) {
                rework.start = Some(work.clone());
            }
        }
        self.out.sent_back.extend(targets);
        Ok(())
    }

    /// Passes all that lies before the column, but for deliveries, which still take place.
    fn jump_forward(
        &mut self,
        column: usize,
        reason: &str,
        overrides: bool,
        nodes: &BTreeMap<NodeKey, NodeState>,
    ) -> Stepped {
        let later = self.descendants_of(self.nodes_in(column));
        let is_behind = |key: &NodeKey| self.column_of(*key) < column && !later.contains(key);
        let is_open =
            |key: &NodeKey| nodes[key].is_current() || nodes[key].standing().is_none_or(|it| it == Standing::Broken);
        let order = self.procedure.sop.graph.order().into_iter().map(NodeKey::from);
        let mut passed: Vec<_> = order.filter(is_behind).filter(is_open).collect();
        passed.retain(|&key| !matches!(self.spec(key).kind, NodeKind::Deliver(_)));
        let only_waits = |key| matches!(self.spec(key).kind, NodeKind::Wait(_)) && self.spec(key).checks().is_none();
        let gate = passed.iter().find(|&&key| !only_waits(key));
        match (gate, overrides) {
            (Some(&gate), false) => return Err(self.refusal_at(gate).into()),
            (_, true) if reason.is_empty() => return Err(Refusal::UnexplainedMove.into()),
            _ if passed.is_empty() => return Err(Refusal::OnlyDeliveries.into()),
            _ => {}
        }

        if nodes.values().any(has_failed) {
            self.retry_nodes(None, "")?;
        }
        let remark = format!("{} moved the card past it: {reason}", self.entry.principal.name());
        self.out.run.landing = None;
        self.waive(&passed.into_iter().collect(), remark.trim_end_matches(": "))
    }

    fn refusal_at(&self, gate: NodeKey) -> Refusal {
        let node = self.name(gate);
        match self.procedure.is_approval(gate) || self.spec(gate).is_judge() {
            true => Refusal::NoVerdict(node),
            false => Refusal::Unfinished(node),
        }
    }

    fn column_of(&self, key: NodeKey) -> usize {
        self.procedure.sop.columns.position_of(key.index())
    }

    fn nodes_in(&self, column: usize) -> impl Iterator<Item = NodeKey> {
        self.procedure.keys().filter(move |&key| self.column_of(key) == column)
    }
}

fn has_failed(state: &NodeState) -> bool {
    state.status == NodeStatus::Failed && state.is_current()
}
