//! A run in memory, with the effects that it has asked for.

use std::collections::BTreeMap;
use std::ops::Deref;

use baton_sop::{Known, Project, Role, Sop, TaskFacts, UserRole, Voter};
use serde_json::Value;

use crate::*;

pub struct Bench {
    pub procedure: Procedure,
    pub inheritance: Option<Inheritance>,
    pub task: Option<TaskFacts>,
    /// All that it has asked, oldest first.
    pub requests: Vec<(Ticket, ForgeRequest)>,
    memory: Memory,
    /// Dispatched, and neither ended nor stopped.
    pub jobs: BTreeMap<Ticket, Job>,
    pub timers: Vec<(Ticket, Timestamp)>,
    pub stopped: Vec<Ticket>,
    /// Held or waited for, oldest first.
    pub locks: Vec<(Ticket, String)>,
    pub children: BTreeMap<Ticket, ChildRun>,
    pub told_children: Vec<Event>,
    pub told_caller: Vec<News>,
    pub verdicts: Vec<Verdict>,
    pub log: Vec<Entry>,
}

impl Deref for Bench {
    type Target = Memory;

    fn deref(&self) -> &Memory {
        &self.memory
    }
}

/// A workspace whose commit and tree both have this name.
pub fn files(name: &str) -> Workspace {
    let (commit, tree) = (name.to_owned(), name.to_owned());
    Workspace(vec![Checkout { path: ".".into(), repository: "repo".into(), commit, tree, ..Checkout::default() }])
}

pub fn exited(code: i32, workspace: Option<Workspace>) -> Report {
    Report::Exited(Exit { code, workspace, log_tail: "the last lines".into(), ..Exit::default() }.into())
}

pub fn judged(decision: Decision) -> Report {
    Report::Exited(Exit { opinion: Some(Opinion::bare(decision, "because")), ..Exit::default() }.into())
}

pub fn delivered() -> Report {
    Report::Delivered(pushed("pushed"))
}

/// A branch that now holds these files.
pub fn pushed(name: &str) -> Delivered {
    let commits = [(".".to_owned(), name.to_owned())].into();
    Delivered { commit: Some(name.into()), commits, workspace: Some(files(name)), ..Delivered::default() }
}

pub fn conflicted(with_markers: &str) -> Report {
    let (conflicts, workspace) = (vec!["file".to_owned()], Some(files(with_markers)));
    Report::Delivered(Delivered { conflicts, conflicting_branch: "main".into(), workspace, ..Delivered::default() })
}

pub fn lost() -> Report {
    Report::Lost { reason: "gone".into() }
}

impl Bench {
    /// `nodes` is the text below an SOP's `nodes:`.
    pub fn unstarted(nodes: &str) -> Self {
        let project = Project::default();
        let sop = Sop::load(
            "test",
            format!("name: test\nnodes:\n{nodes}").as_bytes(),
            Known::without_sops(&["developer"], &project),
        );
        let roles = [("developer".to_owned(), Role::default())].into();
        let procedure = Procedure::new(sop.unwrap_or_else(|report| panic!("{report}")).value, roles, project);
        let (inputs, base) = (Object::new(), files("base"));
        let memory = Memory::new(&Run::alone("r1", "web", &procedure, &inputs, &base));
        let (jobs, timers, stopped, locks, children, told_children, told_caller, verdicts, log) = Default::default();
        Self {
            procedure,
            inheritance: None,
            task: None,
            requests: Vec::new(),
            memory,
            jobs,
            timers,
            stopped,
            locks,
            children,
            told_children,
            told_caller,
            verdicts,
            log,
        }
    }

    pub fn start(nodes: &str) -> Self {
        Self::start_with(nodes, None)
    }

    pub fn start_with(nodes: &str, inheritance: Option<Inheritance>) -> Self {
        let mut bench = Self { inheritance, ..Self::unstarted(nodes) };
        bench.send(Event::Started).unwrap();
        bench
    }

    pub fn send(&mut self, event: Event) -> Result<Option<Ending>, Halt> {
        let time = Timestamp(self.log.len() as i64);
        self.apply(Entry { event, principal: Principal::User("admin".into()), time })
    }

    pub fn apply(&mut self, entry: Entry) -> Result<Option<Ending>, Halt> {
        let (procedure, inheritance) = (&self.procedure, self.inheritance.as_ref());
        let id = if inheritance.is_some() { "r2" } else { "r1" };
        let (inputs, base) = (Object::new(), files("base"));
        let home = Home { identity: "web".into(), branch: Some("main".into()), ..Home::default() };
        let (homes, task) = (&[(".".to_owned(), home)].into(), self.task.as_ref());
        let run = Run { inheritance, task, homes, ..Run::alone(id, "web", procedure, &inputs, &base) };
        let transition = self.memory.apply(&run, &entry)?;
        match &entry.event {
            Event::JobEnded { ticket, .. } => drop(self.jobs.remove(ticket)),
            Event::ChildMoved { news: News::Working | News::Waiting | News::Paused, .. } => {}
            Event::ChildMoved { ticket, .. } => drop(self.children.remove(ticket)),
            _ => {}
        }
        self.log.push(entry);
        self.verdicts.extend(transition.verdicts);
        for effect in transition.effects {
            self.record(effect);
        }
        Ok(transition.ending)
    }

    fn record(&mut self, effect: Effect) {
        match effect {
            Effect::Dispatch { ticket, job, .. } => assert!(self.jobs.insert(ticket, job).is_none()),
            Effect::Wake { ticket, at } => self.timers.push((ticket, at)),
            Effect::Stop { ticket, .. } => {
                assert!(self.jobs.remove(&ticket).is_some());
                self.stopped.push(ticket);
            }
            Effect::Lock { ticket, name } => self.locks.push((ticket, name)),
            Effect::Unlock { ticket } => {
                drop(self.locks.remove(self.locks.iter().position(|(other, _)| *other == ticket).unwrap()))
            }
            Effect::Call { ticket, child } => assert!(self.children.insert(ticket, *child).is_none()),
            Effect::TellChild { event, .. } => self.told_children.push(event),
            Effect::TellCaller(news) => self.told_caller.push(news),
            Effect::AskForge { ticket, request } => self.requests.push((ticket, request)),
        }
    }

    pub fn key(&self, name: &str) -> NodeKey {
        self.procedure.key_of(name).unwrap()
    }

    pub fn node(&self, name: &str) -> &NodeState {
        &self.nodes[&self.key(name)]
    }

    pub fn status(&self, name: &str) -> NodeStatus {
        self.node(name).status
    }

    /// The nodes that have a job.
    pub fn busy(&self) -> Vec<String> {
        self.jobs.keys().map(|ticket| self.procedure.name(ticket.node)).collect()
    }

    /// Its latest.
    pub fn ticket(&self, name: &str) -> Ticket {
        Ticket { node: self.key(name), number: self.node(name).ticket }
    }

    #[track_caller]
    pub fn job(&self, name: &str) -> &Job {
        self.jobs.get(&self.ticket(name)).expect("the node has no job")
    }

    #[track_caller]
    pub fn process(&self, name: &str) -> &ProcessJob {
        match self.job(name) {
            Job::Process(process) => process,
            other => panic!("{other:?} is no process"),
        }
    }

    #[track_caller]
    pub fn accept(&mut self, name: &str) -> Ticket {
        let ticket = self.ticket(name);
        if matches!(self.status(name), NodeStatus::Queued | NodeStatus::Parked) {
            self.send(Event::JobAccepted { ticket, pick: None }).unwrap();
        }
        ticket
    }

    #[track_caller]
    pub fn report(&mut self, name: &str, report: Report) -> Outcome {
        let ticket = self.accept(name);
        self.send(Event::JobEnded { ticket, report }).unwrap().unwrap().outcome
    }

    /// The node passes, and leaves these files.
    #[track_caller]
    pub fn write(&mut self, name: &str, tree: &str) {
        assert_eq!(self.report(name, exited(0, Some(files(tree)))), Outcome::Passed);
    }

    #[track_caller]
    pub fn output(&mut self, name: &str, outputs: Value) -> Outcome {
        self.report(
            name,
            Report::Exited(Exit { outputs: serde_json::from_value(outputs).unwrap(), ..Exit::default() }.into()),
        )
    }

    #[track_caller]
    pub fn exit(&mut self, name: &str, code: i32) -> Outcome {
        self.report(name, exited(code, None))
    }

    pub fn answer(&self, name: &str, decision: Decision) -> Ballot {
        let voter = Voter { name: "admin".into(), role: UserRole::Admin, is_starter: true };
        Ballot {
            node: self.key(name),
            question: None,
            voter,
            opinion: Opinion::bare(decision, "because"),
            to: None,
            lapsed: Vec::new(),
        }
    }

    pub fn decide(&mut self, name: &str, decision: Decision) -> Result<(), Halt> {
        self.send(Event::Decided(self.answer(name, decision))).map(drop)
    }

    pub fn retry(&mut self, name: Option<&str>, reason: &str) -> Result<(), Halt> {
        self.send(Event::Retried { node: name.map(|name| self.key(name)), reason: reason.into() }).map(drop)
    }

    #[track_caller]
    pub fn hear(&mut self, name: &str, news: News) {
        let (ticket, sequence) = (self.ticket(name), self.log.len() as u64);
        self.send(Event::ChildMoved { ticket, run: "r2".into(), sequence, news }).unwrap();
    }

    pub fn reply(&mut self, name: &str, reply: ForgeReply) -> Result<(), Halt> {
        self.send(Event::ForgeReplied { ticket: self.ticket(name), reply }).map(drop)
    }

    #[track_caller]
    pub fn grant_lock(&mut self, name: &str) {
        self.send(Event::LockGranted { ticket: self.ticket(name) }).unwrap();
    }

    /// Fires the latest timer, and returns how many milliseconds it was set for.
    #[track_caller]
    pub fn wake(&mut self) -> i64 {
        let (ticket, at) = self.timers.pop().unwrap();
        let set_at = self.log.last().unwrap().time;
        self.send(Event::TimeCame { ticket }).unwrap();
        at.0 - set_at.0
    }
}
