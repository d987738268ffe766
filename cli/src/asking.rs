//! Nodes that wait for a person, and the ways to reply to them.

use baton_proto::v1::{AnswerNodeRequest, DecideNodeRequest, Decision, Node, NodeStatus, Opinion, Question, Run};
use tonic::Status;

use crate::client::Client;
use crate::print;

/// A reply names the question's number, so it counts only for the one that the person was shown.
#[derive(Clone)]
pub struct Asking {
    pub run: String,
    pub node: String,
    pub question: Question,
}

impl Asking {
    pub fn all_in(run: &Run, nodes: &[Node]) -> Vec<Self> {
        let asking =
            |node: &Node| Some(Self { question: node.question.clone()?, run: run.id.clone(), node: node.id.clone() });
        nodes.iter().filter_map(asking).collect()
    }

    /// Returns whether the node waits for others' approvals.
    pub async fn decide(&self, client: &Client, decision: Decision, reason: String) -> Result<bool, Status> {
        let request = DecideNodeRequest {
            run: self.run.clone(),
            node: self.node.clone(),
            opinion: Some(opinion(decision, reason)),
            send_back_to: String::new(),
            question: self.question.number,
        };
        Ok(client.runs().decide_node(request).await?.into_inner().awaits_others)
    }

    pub async fn answer(&self, client: &Client, text: String) -> Result<(), Status> {
        let (run, node) = (self.run.clone(), self.node.clone());
        client.runs().answer_node(AnswerNodeRequest { run, node, text, question: self.question.number }).await.map(drop)
    }

    /// A plea for help names its node itself.
    pub fn sentence(&self) -> String {
        let (node, text) = (format!("`{}`", self.node), &self.question.text);
        if text.starts_with(&node) { text.clone() } else { format!("{node} asks: {text}") }
    }

    pub fn how_to_reply(&self) -> String {
        let (run, node) = (&self.run, print::node_for_shell(&self.node));
        if self.question.wants_answer() {
            return format!("  Answer:  baton answer {run} {node} \"…\"");
        }
        [
            format!("  See the change:  baton diff {run} {node}"),
            format!("  Approve:         baton approve {run} {node}"),
            format!("  Reject:          baton reject {run} {node} --reason \"…\""),
            format!("  Try again:       baton retry {run} [NODE] --reason \"…\""),
        ]
        .join("\n")
    }
}

pub fn opinion(decision: Decision, reason: String) -> Opinion {
    Opinion { decision: decision.into(), reason, ..Opinion::default() }
}

/// A run, and after it those below it that it waits for. Any of them may have a question.
pub async fn with_awaited_runs(client: &Client, top: &str) -> Result<Vec<(Run, Vec<Node>)>, Status> {
    let (mut unread, mut runs) = (vec![top.to_owned()], Vec::new());
    while let Some(id) = unread.pop() {
        let (run, nodes) = client.run(&id).await?;
        let callers = nodes.iter().filter(|node| node.status() == NodeStatus::Waiting && node.question.is_none());
        unread.extend(callers.filter_map(|node| node.child_runs.last().cloned()));
        runs.push((run, nodes));
    }
    Ok(runs)
}
