//! A run in memory. It loads nodes only when the engine asks, as the control plane does.

use std::collections::BTreeMap;

use baton_sop::{Project, Role, Sop};

use crate::*;

pub struct Bench {
    pub procedure: Procedure,
    pub state: RunState,
    pub nodes: Vec<NodeState>,
    /// Dispatched, and neither ended nor stopped.
    pub jobs: BTreeMap<Ticket, Job>,
    pub timers: Vec<(Ticket, Timestamp)>,
    pub stopped: Vec<Ticket>,
    pub verdicts: Vec<Verdict>,
    pub log: Vec<Entry>,
    /// How many nodes the last event needed.
    pub nodes_read: usize,
}

/// A workspace whose commit and tree both have this name.
pub fn files(name: &str) -> Workspace {
    Workspace(vec![Checkout { path: ".".into(), repository: "repo".into(), commit: name.into(), tree: name.into() }])
}

pub fn exited(code: i32, workspace: Option<Workspace>) -> Report {
    Report::Exited(Exit { code, workspace, log_tail: "the last lines".into(), ..Exit::default() })
}

pub fn delivered() -> Report {
    Report::Delivered(Delivered { commit: Some("pushed".into()), ..Delivered::default() })
}

impl Bench {
    /// `nodes` is the text below an SOP's `nodes:`.
    pub fn unstarted(nodes: &str) -> Self {
        let sop = Sop::load("test", format!("name: test\nnodes:\n{nodes}").as_bytes(), &["developer"]);
        let roles = [("developer".to_owned(), Role::default())].into();
        let procedure =
            Procedure::new(sop.unwrap_or_else(|report| panic!("{report}")).value, roles, Project::default());
        let mut bench = Self {
            procedure,
            state: RunState::default(),
            nodes: Vec::new(),
            jobs: BTreeMap::new(),
            timers: Vec::new(),
            stopped: Vec::new(),
            verdicts: Vec::new(),
            log: Vec::new(),
            nodes_read: 0,
        };
        bench.nodes = bench.with_run(|run| run.initial_nodes().collect());
        bench
    }

    pub fn start(nodes: &str) -> Self {
        let mut bench = Self::unstarted(nodes);
        bench.send(Event::Started).unwrap();
        bench
    }

    fn with_run<T>(&self, act: impl FnOnce(Run<'_>) -> T) -> T {
        act(Run { id: "r1", project: "web", procedure: &self.procedure, inputs: &Object::new(), base: &files("base") })
    }

    pub fn send(&mut self, event: Event) -> Result<Option<Ending>, Halt> {
        let time = Timestamp(self.log.len() as i64);
        self.apply(Entry { event, principal: Principal::User("admin".into()), time })
    }

    pub fn apply(&mut self, entry: Entry) -> Result<Option<Ending>, Halt> {
        let mut loaded = Nodes::new();
        let transition = loop {
            match self.with_run(|run| run.apply(&self.state, &loaded, &entry)) {
                Err(Halt::Unloaded(wanted)) => {
                    loaded.extend(wanted.into_iter().map(|node| (node, self.nodes[node].clone())))
                }
                applied => break applied?,
            }
        };
        if let Event::JobEnded { ticket, .. } = &entry.event {
            self.jobs.remove(ticket);
        }
        self.nodes_read = loaded.len();
        self.log.push(entry);
        self.state = transition.run;
        self.verdicts.extend(transition.verdicts);
        for (node, state) in transition.nodes {
            self.nodes[node] = state;
        }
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
        }
    }

    pub fn index(&self, id: &str) -> NodeIndex {
        self.procedure.sop.index_of(id).unwrap()
    }

    pub fn node(&self, id: &str) -> &NodeState {
        &self.nodes[self.index(id)]
    }

    pub fn status(&self, id: &str) -> NodeStatus {
        self.node(id).status
    }

    #[track_caller]
    pub fn ticket(&self, id: &str) -> Ticket {
        *self.jobs.keys().find(|ticket| ticket.node == self.index(id)).expect("the node has no job")
    }

    #[track_caller]
    pub fn job(&self, id: &str) -> &Job {
        &self.jobs[&self.ticket(id)]
    }

    #[track_caller]
    pub fn process(&self, id: &str) -> &ProcessJob {
        match self.job(id) {
            Job::Process(process) => process,
            other => panic!("{other:?} is no process"),
        }
    }

    #[track_caller]
    pub fn accept(&mut self, id: &str) -> Ticket {
        let ticket = self.ticket(id);
        if self.status(id) == NodeStatus::Queued {
            self.send(Event::JobAccepted { ticket }).unwrap();
        }
        ticket
    }

    #[track_caller]
    pub fn report(&mut self, id: &str, report: Report) -> Outcome {
        let ticket = self.accept(id);
        self.send(Event::JobEnded { ticket, report }).unwrap().unwrap().outcome
    }

    /// The node passes, and leaves these files.
    #[track_caller]
    pub fn write(&mut self, id: &str, name: &str) {
        assert_eq!(self.report(id, exited(0, Some(files(name)))), Outcome::Passed);
    }

    #[track_caller]
    pub fn exit(&mut self, id: &str, code: i32) -> Outcome {
        self.report(id, exited(code, None))
    }

    pub fn decide(&mut self, id: &str, decision: Decision) -> Result<(), Halt> {
        self.send(Event::Decided { node: self.index(id), question: None, decision, reason: "because".into() }).map(drop)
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
