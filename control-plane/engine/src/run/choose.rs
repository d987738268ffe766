//! A node's `if` and `from`: whether it runs, and from which snapshot.

use baton_sop::{After, Origin, names};
use serde_json::Value;

use super::step::{Step, Stepped};
use crate::{NodeKey, NodeStatus, Standing, Wait};

enum Start {
    Needs,
    Base,
    Node(NodeKey),
}

impl Step<'_> {
    pub fn choose(&mut self, key: NodeKey) -> Stepped {
        self.node_mut(key)?.wait = None;
        let is_wanted = match self.condition(key)? {
            Ok(holds) => holds,
            Err(problem) => return self.fail(key, problem),
        };
        // Even a skipped instance hands on the snapshot that it names, or a chain of them would break.
        let start = match self.start_of(key)? {
            Ok(start) => start,
            Err(problem) if is_wanted => return self.fail(key, problem),
            Err(_) => Start::Needs,
        };
        let was_sent_back = self.rework_of(key)?.is_some_and(|rework| rework.start.is_some());
        let can_go_on = match start {
            Start::Node(origin) if origin.node() == key.node() || !was_sent_back => self.take_from(key, origin)?,
            Start::Base if !was_sent_back => {
                self.round_mut(key)?.given.get_or_insert_default().workspaces = vec![self.run.base.clone()];
                true
            }
            _ => true,
        };
        if !can_go_on {
            return Ok(());
        }
        if is_wanted { self.gather_input(key) } else { self.skip_for_condition(key) }
    }

    pub fn condition(&self, key: NodeKey) -> Stepped<Result<bool, String>> {
        let Some(condition) = &self.spec(key).flow.condition else { return Ok(Ok(true)) };
        Ok(condition.holds(&self.scope_of(key)?).map_err(|error| error.to_string()))
    }

    pub fn skip_for_condition(&mut self, key: NodeKey) -> Stepped {
        let condition = self.spec(key).flow.condition.as_ref().map(|condition| condition.text()).unwrap_or_default();
        self.settle(key, NodeStatus::Skipped, Standing::Omitted, format!("`{condition:.200}` is false"))
    }

    /// Returns false if the node has to wait for that snapshot, or has ended for want of it.
    fn take_from(&mut self, key: NodeKey, origin: NodeKey) -> Stepped<bool> {
        let is_sibling = origin.node() == key.node();
        if is_sibling && !self.round(origin)?.followers.contains(&key) {
            self.round_mut(origin)?.followers.push(key);
        }
        let status = self.node(origin)?.status;
        match self.round(origin)?.settled.clone() {
            None if is_sibling => {
                self.issue_ticket(key, Wait::Sibling)?;
                self.set_status(key, NodeStatus::Pending, format!("it starts from `{}`", self.name(origin)))?;
            }
            Some(settled) if settled.standing == Standing::Broken && self.spec(key).flow.after == After::Success => {
                self.settle(key, NodeStatus::Skipped, Standing::Broken, self.blame(origin)?)?;
            }
            Some(settled) if status != NodeStatus::Cancelled => {
                self.round_mut(key)?.given.get_or_insert_default().workspaces = settled.handover.workspaces;
                return Ok(true);
            }
            _ => self.fail(key, format!("its `from` names `{}`, whose status is {status}", self.name(origin)))?,
        }
        Ok(false)
    }

    fn start_of(&self, key: NodeKey) -> Stepped<Result<Start, String>> {
        let name = match &self.spec(key).flow.from {
            None => return Ok(Ok(Start::Needs)),
            Some(Origin::Named(name)) => name.clone(),
            Some(Origin::Computed(expression)) => match expression.evaluate(&self.scope_of(key)?) {
                Ok(Value::Null) => return Ok(Ok(Start::Needs)),
                Ok(Value::String(name)) => name,
                Ok(other) => {
                    return Ok(Err(format!(
                        "its `from` must give a name such as `try[0]`, and gave {:.80}",
                        other.to_string()
                    )));
                }
                Err(error) => return Ok(Err(error.to_string())),
            },
        };
        self.start_named(key, name.trim())
    }

    fn start_named(&self, key: NodeKey, name: &str) -> Stepped<Result<Start, String>> {
        let refused = |why: String| Ok(Err(format!("its `from` names `{name:.80}`, {why}")));
        let Some(origin) = self.procedure.key_of(name) else {
            if name == Origin::BASE {
                return Ok(Ok(Start::Base));
            }
            let known = self.procedure.sop.nodes.keys().map(String::as_str).chain([Origin::BASE]);
            return refused(format!("which is no node: {}", names::suggest(name, known)));
        };
        let is_earlier_sibling = origin.node() == key.node() && origin.position().is_some() && origin < key;
        if !is_earlier_sibling && !self.procedure.sop.graph.comes_before(origin.index(), key.index()) {
            return refused("which does not come before it".to_owned());
        }
        let count = self.node(origin.node())?.instance_count().unwrap_or(0);
        if origin.position().is_some_and(|position| position >= count) {
            return refused(format!("and that node has {count} instances"));
        }
        Ok(Ok(Start::Node(origin)))
    }
}
