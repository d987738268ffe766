//! Warns of graphs that are valid, and that probably do not do what their author expects.

use std::collections::HashSet;

use super::node::Draft;
use crate::diagnostic::{Diagnostic, Problems};
use crate::{After, Graph, Join, Node, NodeIndex, NodeKind};

pub(super) struct Doubts<'a> {
    pub drafts: &'a [Draft],
    pub graph: &'a Graph,
    pub problems: &'a Problems,
}

impl Doubts<'_> {
    /// `order` has each node after its needs.
    pub fn check(&self, order: &[NodeIndex]) {
        // For each node, one at or before it that writes after an approval, and an `if` that can skip it.
        let mut late_writers = vec![None; self.drafts.len()];
        let mut conditions = vec![None; self.drafts.len()];
        let mut gated = HashSet::new();
        for &index in order {
            let Some(node) = &self.drafts[index].node else { continue };
            let needs = self.graph.needs(index);
            let late_writer = needs.iter().find_map(|&need| late_writers[need]);
            let inherited = needs.iter().map(|&need| conditions[need]).collect::<Option<Vec<_>>>();
            let condition = inherited.and_then(|conditions| self.single(conditions));

            let is_approval = matches!(node.kind, NodeKind::Approval { .. });
            if is_approval || needs.iter().any(|need| gated.contains(need)) {
                gated.insert(index);
            }
            if !is_approval {
                late_writers[index] = late_writer.or((node.may_write() && gated.contains(&index)).then_some(index));
            }
            conditions[index] = condition.or(node.flow.condition.as_ref().map(|_| index));

            self.check_join(index, node);
            if node.flow.join != Join::All
                && !is_approval
                && gated.contains(&index)
                && !needs.iter().all(|need| gated.contains(need))
            {
                let message = format!("with this `join`, `{}` may go on without the approval before it", node.id);
                let remedy = "put the approval after the join, or before all of its needs";
                self.problems.add(Diagnostic::warning(self.drafts[index].span, message, remedy));
            }
            if matches!(node.kind, NodeKind::Deliver(_)) {
                late_writer.inspect(|&writer| self.warn_of_late_writer(writer, node));
                condition.filter(|_| node.flow.condition.is_none()).inspect(|&cause| self.warn_of_skip(cause, node));
            }
        }
    }

    /// Branches with an `if` each are taken to cover all cases between them.
    fn single(&self, conditions: Vec<NodeIndex>) -> Option<NodeIndex> {
        conditions.first().copied().filter(|first| conditions.iter().all(|other| other == first))
    }

    fn check_join(&self, index: NodeIndex, node: &Node) {
        let (span, needs) = (self.drafts[index].span, self.graph.needs(index));
        let fans_out =
            |&need: &NodeIndex| self.drafts[need].node.as_ref().is_none_or(|need| need.flow.for_each.is_some());
        let (message, remedy) = match (node.flow.after, node.flow.join) {
            (After::Failure, _) if needs.is_empty() => {
                (format!("`{}` can never run: it has no need that could fail", node.id), "give it `needs`")
            }
            (After::Success, Join::AtLeast(count @ 2..))
                if count as usize > needs.len() && !needs.iter().any(fans_out) =>
            {
                (format!("`{}` has fewer needs than the {count} that its `join` asks for", node.id), "lower the `join`")
            }
            (After::Failure | After::Always, Join::AtLeast(_)) => {
                (format!("with this `after`, `{}` waits for all of its needs", node.id), "remove its `join`")
            }
            _ => return,
        };
        self.problems.add(Diagnostic::warning(span, message, remedy));
    }

    fn warn_of_late_writer(&self, writer: NodeIndex, delivery: &Node) {
        let Some(node) = &self.drafts[writer].node else { return };
        let message = format!(
            "`{}` may change files after their approval, which then opens again for `{}`",
            node.id, delivery.id
        );
        let remedy = "move it before the approval, or give it `workspace: read`";
        self.problems.add(Diagnostic::warning(self.drafts[writer].span, message, remedy));
    }

    fn warn_of_skip(&self, cause: NodeIndex, delivery: &Node) {
        let Some(node) = &self.drafts[cause].node else { return };
        let span = node.flow.condition.as_ref().map(|condition| condition.span).unwrap_or_default();
        let message = format!("if this is false, `{}` is skipped too, and the run succeeds without it", delivery.id);
        let remedy = format!(
            "let what follows `{}` also need a node that always runs, or give `{}` an `if`",
            node.id, delivery.id
        );
        self.problems.add(Diagnostic::warning(span, message, remedy));
    }
}
