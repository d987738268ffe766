//! Plays a run through the real engine, with made-up answers in place of runners, people and child runs.

use std::collections::{BTreeMap, HashMap, VecDeque};

use baton_engine::{
    Ballot, Check, CheckState, Checkout, Decision, Delivered, Effect, Entry, Event, Exit, ForgeReply, ForgeRequest,
    Home, Job, Memory, News, NodeKey, NodeState, NodeStatus, Opinion, Principal, Procedure, Rejection, Report,
    Returned, Run, Sighting, Ticket, Timestamp, Workspace,
};
use baton_sop::names::DEFAULT_PROJECT;
use baton_sop::{Declared, InputError, NodeKind, Object, ValueType, Voter, WaitFor};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

/// People may send work back without end.
const MAX_SEND_BACKS_BY_PEOPLE: usize = 20;
const AS_GIVEN: &str = "as given";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Outcome {
    Pass,
    Reject,
    Fail,
}

/// What is given for a `for_each` node holds for each of its instances.
#[derive(Default)]
pub struct Script {
    pub inputs: Object,
    pub outcomes: BTreeMap<NodeKey, VecDeque<Outcome>>,
    pub outputs: BTreeMap<NodeKey, Object>,
}

#[derive(Serialize)]
pub struct Course {
    pub steps: Vec<Step>,
    pub status: String,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Step {
    pub node: String,
    pub what: String,
    pub reason: String,
}

struct Player<'a> {
    run: Run<'a>,
    script: Script,
    memory: Memory,
    events: VecDeque<Event>,
    steps: Vec<Step>,
    /// The status, ticket and reason that each node had last.
    seen: HashMap<NodeKey, (NodeStatus, u32, String)>,
    merges: HashMap<Vec<Workspace>, Workspace>,
    /// Tells one made-up tree from another.
    trees: usize,
    rejections_by_people: usize,
}

pub fn play(procedure: &Procedure, script: Script) -> Result<Course, InputError> {
    let inputs = procedure.sop.resolve_inputs(&with_placeholders(&script.inputs, &procedure.sop.inputs))?;
    let base = files(0);
    let homes = &[(".".to_owned(), Home { branch: Some("main".to_owned()), ..Home::default() })].into();
    let run = Run { homes, ..Run::alone("dry-run", DEFAULT_PROJECT, procedure, &inputs, &base) };
    let (memory, events) = (Memory::new(&run), [Event::Started].into());
    let (steps, seen, merges) = Default::default();
    let mut player = Player { run, script, memory, events, steps, seen, merges, trees: 0, rejections_by_people: 0 };
    while let Some(event) = player.events.pop_front() {
        player.apply(event);
    }
    Ok(Course {
        steps: player.steps,
        status: player.memory.state.status.to_string(),
        reason: player.memory.state.reason,
    })
}

impl Player<'_> {
    fn apply(&mut self, event: Event) {
        let entry = Entry { event, principal: Principal::User("you".into()), time: Timestamp::default() };
        // An event is stale where a new round has overtaken it.
        let Ok(transition) = self.memory.apply(&self.run, &entry) else { return };
        let mut changed: Vec<_> = transition.nodes.iter().collect();
        // A `for_each` node ends after its instances.
        changed.sort_by_key(|(key, _)| (key.node(), key.position().is_none()));
        for (&node, state) in changed {
            let now = (state.status, state.ticket, state.reason.clone());
            if self.seen.insert(node, now.clone()) != Some(now) {
                self.note(node, state);
            }
        }
        for effect in transition.effects {
            self.answer(effect);
        }
    }

    fn note(&mut self, node: NodeKey, state: &NodeState) {
        let what = match state.status {
            _ if state.asks_for_help() => "waits for a person".to_owned(),
            NodeStatus::Waiting => return self.answer_waiting(Ticket { node, number: state.ticket }),
            NodeStatus::Pending if !state.reason.is_empty() => "pending".to_owned(),
            status if status.has_ended() => status.to_string(),
            _ => return,
        };
        self.steps.push(Step { node: self.run.procedure.name(node), what, reason: state.reason.clone() });
    }

    fn answer_waiting(&mut self, ticket: Ticket) {
        let node = ticket.node;
        let event = match (self.next_outcome(node), &self.run.procedure.node(node).kind) {
            (Outcome::Pass, NodeKind::Wait(WaitFor::Signal(_))) => Event::Signalled {
                name: self.memory.nodes[&node].signal().unwrap_or_default().to_owned(),
                request: None,
            },
            (outcome @ (Outcome::Pass | Outcome::Reject), NodeKind::Wait(WaitFor::Checks(_))) => {
                Event::ForgeReplied { ticket, reply: ForgeReply::Sighted(vec![outcome.sighting()]) }
            }
            (Outcome::Fail, _) | (_, NodeKind::Wait(_)) => Event::TimeCame { ticket },
            (Outcome::Reject, _) if self.rejections_by_people >= MAX_SEND_BACKS_BY_PEOPLE => return,
            (outcome, _) => {
                self.rejections_by_people += usize::from(outcome == Outcome::Reject);
                let (voter, opinion) = (Voter { name: "a person".into(), ..Voter::default() }, outcome.opinion());
                Event::Decided(Ballot {
                    node,
                    question: Some(ticket.number),
                    voter,
                    opinion,
                    to: None,
                    lapsed: Vec::new(),
                })
            }
        };
        self.events.push_back(event);
    }

    fn answer(&mut self, effect: Effect) {
        match effect {
            Effect::Dispatch { ticket, job, .. } => {
                let report = self.report(ticket.node, job);
                self.events.extend([Event::JobAccepted { ticket, pick: None }, Event::JobEnded { ticket, report }]);
            }
            // Only a back-off is queued. What waits has had its answer.
            Effect::Wake { ticket, .. } if self.memory.nodes[&ticket.node].status == NodeStatus::Queued => {
                self.events.push_back(Event::TimeCame { ticket });
            }
            Effect::Lock { ticket, .. } => self.events.push_back(Event::LockGranted { ticket }),
            Effect::AskForge { ticket, request } if !matches!(request, ForgeRequest::Watch { .. }) => {
                let reply = ForgeReply::Done { url: String::new(), commit: None };
                self.events.push_back(Event::ForgeReplied { ticket, reply });
            }
            Effect::Call { ticket, child } => {
                let news = match self.next_outcome(ticket.node) {
                    Outcome::Pass => {
                        let handover = child.inheritance.handing_on(self.new_files());
                        News::Succeeded(Returned { outputs: self.outputs_of(ticket.node), handover })
                    }
                    Outcome::Reject => News::rejected(Rejection::bare(AS_GIVEN, child.base)),
                    Outcome::Fail => News::failed(AS_GIVEN),
                };
                self.events.push_back(Event::ChildMoved { ticket, run: String::new(), sequence: 1, news });
            }
            _ => {}
        }
    }

    fn report(&mut self, node: NodeKey, job: Job) -> Report {
        if let Job::Merge { parents } = job {
            return Report::Merged { workspace: self.merged(&parents), conflicts: Vec::new() };
        }
        match (self.next_outcome(node), job) {
            (Outcome::Fail, _) => Report::Failed { reason: AS_GIVEN.to_owned(), artifacts: Vec::new() },
            (outcome, Job::Deliver(job)) => {
                let conflicts = (outcome == Outcome::Reject).then(|| "some file".to_owned()).into_iter().collect();
                let (commit, conflicting_branch) =
                    (Some("commit".to_owned()), job.targets.into_values().next().unwrap_or(job.branch));
                Report::Delivered(Delivered { commit, conflicts, conflicting_branch, ..Delivered::default() })
            }
            (outcome, _) => {
                let (workspace, outputs) = (Some(self.new_files()), self.outputs_of(node));
                let opinion = Some(outcome.opinion());
                Report::Exited(Exit { workspace, outputs, opinion, has_executed: true, ..Exit::default() }.into())
            }
        }
    }

    fn next_outcome(&mut self, node: NodeKey) -> Outcome {
        let of_its_node = self.script.outcomes.get(&node.node()).cloned().unwrap_or_default();
        let outcomes = self.script.outcomes.entry(node).or_insert(of_its_node);
        let next = if outcomes.len() > 1 { outcomes.pop_front() } else { outcomes.front().copied() };
        next.unwrap_or(Outcome::Pass)
    }

    fn outputs_of(&self, node: NodeKey) -> Object {
        let given = [node, node.node()].iter().find_map(|key| self.script.outputs.get(key)).cloned();
        with_placeholders(&given.unwrap_or_default(), &self.run.procedure.node(node).outputs)
    }

    fn new_files(&mut self) -> Workspace {
        self.trees += 1;
        files(self.trees)
    }

    /// The same parents give the same tree, as they do in git.
    fn merged(&mut self, parents: &[Workspace]) -> Workspace {
        let new = self.new_files();
        self.merges.entry(parents.to_vec()).or_insert(new).clone()
    }
}

impl Outcome {
    fn sighting(self) -> Sighting {
        let red = Check { name: AS_GIVEN.to_owned(), state: CheckState::Failed, details: String::new() };
        Sighting {
            url: "its pull request".to_owned(),
            is_merged: self == Self::Pass,
            checks: vec![red],
            ..Sighting::default()
        }
    }

    fn opinion(self) -> Opinion {
        match self {
            Self::Pass => Opinion::bare(Decision::Pass, ""),
            Self::Reject | Self::Fail => Opinion::bare(Decision::Reject, AS_GIVEN),
        }
    }
}

fn files(number: usize) -> Workspace {
    let name = number.to_string();
    Workspace(vec![Checkout { path: ".".into(), commit: name.clone(), tree: name, ..Checkout::default() }])
}

/// Gives an empty value to each that is required and was not given.
fn with_placeholders(given: &Object, declared: &IndexMap<String, Declared>) -> Object {
    let mut values = given.clone();
    for (name, declared) in declared.iter().filter(|(_, declared)| declared.default.is_none()) {
        values.entry(name).or_insert(match declared.kind {
            ValueType::String => json!(""),
            ValueType::Number => json!(0),
            ValueType::Boolean => json!(false),
            ValueType::List => json!([]),
            ValueType::Object => json!({}),
        });
    }
    values
}
