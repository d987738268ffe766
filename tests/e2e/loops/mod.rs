//! What runs with nobody asking: triggers, notifications, releases and upkeep.

pub mod alerts;
mod chats;
mod email;
pub mod notifications;
pub mod receiver;
mod releases;
mod rollbacks;
mod schedules;
mod site;
mod triggers;
mod upkeep;

use serde_json::Value;

use crate::harness::{World, tool, until_some};

const ASKS: &str = "nodes: { ask: { approval: Go on? } }";
const FAILS: &str = "nodes: { job: { run: 'false' } }";
const PASSES: &str = "nodes: { job: { wait: 1ms } }";
const TELLS_ITS_EVENT: &str = "
    inputs: { event: { type: object } }
    outputs: { event: '{{ inputs.event }}' }
    nodes: { job: { wait: 1ms } }
";
const MERGES: &str = "
name: merges
nodes:
  make: { run: echo more >> word }
  test: { needs: make, workspace: read, run: test -s word }
  ship: { needs: test, deliver: merge }
";

impl World {
    /// The service is pushed to `origin.git`, which is registered as `web`. [`MERGES`] is applied.
    fn with_origin() -> Self {
        let mut world = Self::new();
        world.set("BATON_POLL_INTERVAL", "1s");
        let repo = world.service();
        repo.git(&["tag", "v1.2.3"]);
        repo.git(&["clone", "--quiet", "--bare", ".", "../origin.git"]);
        world.baton(&["repo", "add", "web", world.path("origin.git").to_str().unwrap()]).ok();
        world.write(".baton/sops/merges.yaml", MERGES);
        world.baton(&["apply"]).ok();
        world
    }

    /// `keys` are those of its SOP. Returns what the command prints.
    #[track_caller]
    pub fn add_trigger(&self, name: &str, keys: &str, options: &[&str]) -> Value {
        let sop = self.write(&format!("{name}.yaml"), format!("name: {name}\n{}", textwrap::dedent(keys)));
        self.json(&[&["trigger", "add", name, &sop], options].concat())
    }

    /// Those in a state, oldest first.
    #[track_caller]
    fn firings(&self, trigger: &str, state: &str) -> Vec<Value> {
        let all = self.json(&["trigger", "log", trigger, "--limit", "200"]);
        all.as_array().unwrap().iter().rev().filter(|firing| firing["state"] == state).cloned().collect()
    }

    #[track_caller]
    fn until_firings(&self, trigger: &str, state: &str, count: usize) -> Vec<Value> {
        until_some(&format!("{count} of `{trigger}` to be {state}"), || {
            Some(self.firings(trigger, state)).filter(|firings| firings.len() >= count)
        })
    }

    /// The run that a trigger starts as its `number`th.
    #[track_caller]
    pub fn until_fired(&self, trigger: &str, number: usize) -> String {
        text(&self.until_firings(trigger, "started", number)[number - 1]["run"]).to_owned()
    }

    #[track_caller]
    fn count_of(&self, command: &[&str]) -> usize {
        self.json(command).as_array().unwrap().len()
    }

    /// Runs a script with the packages that `scripts/test` installs.
    #[track_caller]
    fn python(&self, script: &str, arguments: &[&str]) -> String {
        let mut python = self.program(tool("python/bin/python").to_str().unwrap());
        python.args(["-c", &textwrap::dedent(script)]).args(arguments);
        self.background(python).wait().ok()
    }
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}
