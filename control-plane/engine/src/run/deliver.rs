//! Deliveries: only what was approved goes out.

use super::finish::Judgement;
use super::listed;
use super::send_back::Rejection;
use super::step::{Step, Stepped};
use crate::{Delivered, NodeIndex, NodeStatus, Object, Purpose, Question, Snapshot, Wait, Workspace};

impl Step<'_> {
    /// Whether the nearest approvals have all passed these very files. If not, they are opened
    /// again on them, and the delivery waits.
    pub fn clear_delivery(&mut self, node: NodeIndex, input: &Workspace) -> Stepped<bool> {
        let approvals = self.run.procedure.nearest_approvals(node);
        self.require(approvals.iter().copied())?;
        let mut unconvinced = Vec::new();
        for approval in approvals {
            let state = self.node(approval)?;
            if state.status == NodeStatus::Failed {
                self.stop_waiting_for_approvals(node)?;
                self.skip(node, approval)?;
                return Ok(false);
            }
            if !state.approved.iter().any(|approved| approved.same_files(input)) {
                unconvinced.push(approval);
            }
        }
        let Some(&first) = unconvinced.first() else { return Ok(true) };
        self.issue_ticket(node, Wait::Approval)?;
        let reason = format!("its files are not those that `{}` approved", self.sop.id(first));
        self.set_status(node, NodeStatus::Pending, reason)?;
        for approval in unconvinced {
            self.reopen(approval, node, input)?;
        }
        Ok(false)
    }

    fn reopen(&mut self, approval: NodeIndex, delivery: NodeIndex, input: &Workspace) -> Stepped {
        // An approval asks one question at a time. This delivery looks again when that is answered.
        if let Some(deliveries) = self.deliveries_waiting_at(approval)? {
            if !deliveries.contains(&delivery) {
                deliveries.push(delivery);
            }
            return Ok(());
        }
        self.node_mut(approval)?.input = Some(input.clone());
        let note = format!("The files for `{}` differ from those that were approved.", self.sop.id(delivery));
        self.open_approval(approval, &note, Purpose::ApproveAgain { deliveries: vec![delivery] })
    }

    fn deliveries_waiting_at(&mut self, approval: NodeIndex) -> Stepped<Option<&mut Vec<NodeIndex>>> {
        Ok(match &mut self.node_mut(approval)?.wait {
            Some(Wait::Person(Question { purpose: Purpose::ApproveAgain { deliveries }, .. })) => Some(deliveries),
            _ => None,
        })
    }

    pub fn resume_deliveries(&mut self, deliveries: &[NodeIndex]) -> Stepped {
        self.require(deliveries.iter().copied())?;
        for &delivery in deliveries {
            if self.node(delivery)?.wait == Some(Wait::Approval) {
                self.attempt(delivery)?;
            }
        }
        Ok(())
    }

    /// Takes back the questions that were asked for this delivery alone.
    pub fn stop_waiting_for_approvals(&mut self, delivery: NodeIndex) -> Stepped {
        if self.node(delivery)?.wait != Some(Wait::Approval) {
            return Ok(());
        }
        for approval in self.run.procedure.nearest_approvals(delivery) {
            let Some(deliveries) = self.deliveries_waiting_at(approval)? else { continue };
            deliveries.retain(|&waiting| waiting != delivery);
            if deliveries.is_empty() {
                self.node_mut(approval)?.wait = None;
                self.set_status(approval, NodeStatus::Succeeded, "")?;
            }
        }
        Ok(())
    }

    pub fn judge_delivery(&self, node: NodeIndex, branch: String, delivered: &Delivered) -> Stepped<Judgement> {
        if !delivered.conflicts.is_empty() {
            let reason = format!("the work conflicts with the branch `{branch}` in {}", listed(&delivered.conflicts));
            return Ok(Judgement::Rejected(Rejection { reason, log_tail: String::new(), by_person: false }));
        }
        let remark = match delivered.commit {
            Some(_) => String::new(),
            None => "nothing changed, so nothing was published".to_owned(),
        };
        let outputs = [
            ("branch", branch),
            ("commit", delivered.commit.clone().unwrap_or_default()),
            ("previous", delivered.previous.clone().unwrap_or_default()),
            // Only a forge has a page for a branch.
            ("url", String::new()),
        ];
        let outputs: Object = outputs.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect();
        let result = Snapshot { workspace: self.input_of(node)?, outputs, ..Snapshot::default() };
        Ok(Judgement::Passed { result, remark })
    }

    /// Ends a delivery that was left to finish when its run was cancelled or its round sent back.
    pub fn end_outlived_delivery(&mut self, node: NodeIndex, judgement: Judgement) -> Stepped {
        if !self.out.run.cancelled {
            self.reset(node, "")?;
            self.out.run.finishing.retain(|&finishing| finishing != node);
            self.release_held();
            return Ok(());
        }
        match judgement {
            Judgement::Passed { result, remark } => {
                self.node_mut(node)?.result = Some(result);
                self.set_status(node, NodeStatus::Succeeded, remark)
            }
            _ => self.set_status(node, NodeStatus::Cancelled, "the run was cancelled"),
        }
    }
}
