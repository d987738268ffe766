//! The night's tasks, and the model that does them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;

use crate::cluster::HUB;
use crate::harness::{Model, Step};

/// A request that is cut off costs an estimate from its real size, which is that of forty scripted answers.
pub const ROOMY: Budget = Budget { sop: "roomy", usd: 1.0 };
/// For an agent that never ends to use up.
pub const TIGHT: Budget = Budget { sop: "tight", usd: 0.02 };
const SOP_KEYS: &str = r#"
inputs: { goal: { type: string } }
nodes:
  implement: { agent: developer, runtime: claude, account: shared, prompt: "{{ inputs.goal }}", retry: 2 }
  test:
    needs: implement
    workspace: read
    run: test ! -e broken
    on_reject: { to: implement, max: 1, then: ask }
  open: { needs: test, deliver: pull_request }
  accept: { needs: open, if: "'delicate' in inputs.goal", approval: Merge it?, column: Acceptance }
  ship: { needs: [open, accept], deliver: merge, on_reject: { to: implement, max: 2, then: ask } }
"#;
const REQUESTS_PER_LIMIT: u64 = 60;
const FIRST_LIMIT: u64 = 4;
const LIMIT_SECONDS: u64 = 10;
/// No title has these words, since a prompt shows the titles of other tasks' commits.
const GOAL: &str = "Do chore no. ";
const WRITTEN: &str = "it-is-written";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Plain,
    /// It rewrites a file that one other task rewrites too.
    Clashing,
    /// A person must approve it.
    Delicate,
    /// Its test never passes.
    Broken,
    /// Its agent never ends.
    Endless,
}

/// The night's SOP, by the budget that it has.
#[derive(Clone, Copy)]
pub struct Budget {
    pub sop: &'static str,
    pub usd: f64,
}

#[derive(Default)]
pub struct Counts {
    pub answers: AtomicU64,
    pub limits: AtomicU64,
}

impl Budget {
    pub fn of(number: usize) -> Self {
        if Kind::of(number) == Kind::Endless { TIGHT } else { ROOMY }
    }

    pub fn sop_text(self) -> String {
        format!("name: {}\nbudget: {{ usd: {} }}{SOP_KEYS}", self.sop, self.usd)
    }
}

impl Kind {
    pub fn of(number: usize) -> Self {
        match (number % 25, number % 5) {
            (3, _) => Self::Endless,
            (5, _) => Self::Broken,
            (7, _) => Self::Delicate,
            (_, 1) => Self::Clashing,
            _ => Self::Plain,
        }
    }
}

pub fn goal_of(number: usize) -> String {
    format!("{GOAL}{number} which is {}", if Kind::of(number) == Kind::Delicate { "delicate" } else { "simple" })
}

pub fn model() -> (Model, Arc<Counts>) {
    let (counts, mut requests) = (Arc::<Counts>::default(), 0);
    let seen = counts.clone();
    let model = Model::by_request(HUB, move |request| {
        requests += 1;
        let is_limited = requests % REQUESTS_PER_LIMIT == FIRST_LIMIT;
        let count = if is_limited { &seen.limits } else { &seen.answers };
        count.fetch_add(1, Ordering::Relaxed);
        if is_limited { Step::Limit(LIMIT_SECONDS) } else { next_step(request) }
    });
    (model, counts)
}

/// It goes by the last message alone, so it is right wherever an attempt was cut off.
fn next_step(request: &Value) -> Step {
    let messages = request["messages"].as_array().unwrap();
    let (first, last) = (request["messages"].to_string(), messages.iter().rfind(|message| message["role"] == "user"));
    let number: usize = first.split(GOAL).nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    let is_result = |part: &Value| part["type"] == "tool_result" && part.to_string().contains(WRITTEN);
    let has_written = last.unwrap()["content"].as_array().is_some_and(|parts| parts.iter().any(is_result));
    let more = match Kind::of(number) {
        Kind::Endless => return Step::shell(&format!("echo {}", messages.len())),
        _ if has_written => return Step::Say("Done."),
        Kind::Clashing => format!("echo {number} > shared-{}.txt;", number / 10),
        Kind::Broken => "date +%N > broken;".to_owned(),
        Kind::Plain | Kind::Delicate => String::new(),
    };
    Step::shell(&format!("mkdir -p chores; echo done > chores/{number}; {more} echo {WRITTEN}"))
}
