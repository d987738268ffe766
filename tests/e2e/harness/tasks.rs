//! Tasks, as `baton task` shows them.

use serde_json::Value;

use super::{World, until};

impl World {
    /// Returns its key.
    #[track_caller]
    pub fn add_task(&self, title: &str, options: &[&str]) -> String {
        self.baton(&[&["task", "add", title], options].concat()).ok().trim().to_owned()
    }

    #[track_caller]
    pub fn task(&self, key: &str) -> Value {
        self.json(&["task", "show", key])
    }

    /// The run that its card follows.
    #[track_caller]
    pub fn run_of(&self, key: &str) -> String {
        self.task(key)["run"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn until_column(&self, key: &str, column: &str) {
        until(&format!("{key} to be in {column}"), || {
            let task = self.task(key);
            assert!(
                task["block"]["cause"] != "failure",
                "{task:#}\n{}",
                self.baton(&["logs", &self.run_of(key)]).stdout
            );
            task["column"] == column
        });
    }

    /// Returns the block.
    #[track_caller]
    pub fn until_blocked(&self, key: &str, cause: &str) -> Value {
        until(&format!("{key} to be blocked for {cause}"), || self.task(key)["block"]["cause"] == cause);
        self.task(key)["block"].take()
    }

    /// Approves `accept` once it asks, and waits for the task to be done.
    #[track_caller]
    pub fn accept(&self, key: &str) {
        self.until_column(key, "Acceptance");
        self.baton(&["approve", &self.run_of(key), "accept"]).ok();
        self.until_column(key, "Done");
    }

    /// The columns that its card has come to, in order.
    #[track_caller]
    pub fn moves_of(&self, key: &str) -> Vec<String> {
        let history = self.task(key)["history"].take();
        history.as_array().unwrap().iter().filter_map(|entry| Some(entry["to"].as_str()?.to_owned())).collect()
    }
}
