//! Registered repositories, pull requests and trackers. Gitea is real, and the other services are mocks.

mod crashes;
mod following;
mod found_in_target;
pub mod gitea;
mod proxy;
mod pull_requests;
mod registering;
mod trackers;

use serde_json::Value;

use crate::harness::{World, until_some};
use crate::services::forge::{Dialect, MockForge};
use crate::services::mock::TOKEN;

/// Each round adds a line, and the feedback that it had.
const LOOP: &str = "
name: loop
inputs: { goal: { default: Add a line } }
nodes:
  make: { run: 'echo round >> rounds.txt; cat $BATON_FEEDBACK >> feedback.txt' }
  test: { needs: make, workspace: read, run: test -s rounds.txt }
  open: { needs: test, deliver: pull_request, message: '{{ inputs.goal }}' }
  ci: { needs: open, wait: { checks: pull_request, until: approved, grace: 1s }, on_reject: { to: make } }
  ship: { needs: ci, deliver: merge }
";

/// It asks its services every second.
fn polling_world() -> World {
    let mut world = World::new();
    world.set("BATON_POLL_INTERVAL", "1s");
    world
}

impl World {
    /// As `web`. Returns what `repo add` prints.
    #[track_caller]
    pub fn register(&self, url: &str, forge: &str, token: &str, options: &[&str]) -> Value {
        let add = ["repo", "add", "web", url, "--forge", forge, "--json"];
        serde_json::from_str(&self.baton_with_stdin(&[&add, options].concat(), token).ok()).unwrap()
    }

    /// Registers a new mock, on which `rita` may write, and applies [`LOOP`].
    fn with_mock(&self, dialect: Dialect) -> (MockForge, Value) {
        let forge = MockForge::new(dialect);
        forge.add_member("rita", true);
        let kind = if matches!(dialect, Dialect::GitHub) { "github" } else { "gitlab" };
        let registered = self.register(&forge.git_url(), kind, TOKEN, &[]);
        self.write(".baton/sops/loop.yaml", LOOP);
        self.baton(&["apply"]).ok();
        (forge, registered)
    }

    /// Returns their keys.
    #[track_caller]
    fn until_tasks(&self, count: usize) -> Vec<String> {
        let listed =
            || Some(self.json(&["task", "list", "--all"])).filter(|tasks| tasks.as_array().unwrap().len() >= count);
        let tasks = until_some(&format!("{count} tasks"), listed);
        tasks.as_array().unwrap().iter().map(|task| task["key"].as_str().unwrap().to_owned()).collect()
    }
}

/// The address and the secret in what `repo add` or `tracker add` has printed.
fn webhook_in(printed: &Value) -> (&str, &str) {
    (printed["webhook"]["url"].as_str().unwrap(), printed["webhook"]["secret"].as_str().unwrap())
}
