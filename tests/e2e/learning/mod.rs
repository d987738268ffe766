//! Lessons, scores, golden tasks and evolution. What the scripted model does depends on what its prompt has.

mod evolution;
mod golden;
mod lessons;
mod playbooks;
mod scores;
pub mod workshop;

use serde_json::Value;

use crate::harness::{Model, World};

impl World {
    /// Returns its id.
    #[track_caller]
    pub fn add_lesson(&self, text: &str, options: &[&str]) -> String {
        self.baton(&[&["memory", "add", text], options].concat()).ok().trim().to_owned()
    }

    #[track_caller]
    fn lesson(&self, id: &str) -> Value {
        self.json(&["memory", "show", id])
    }
}

impl Model {
    fn last_request(&self) -> String {
        self.turns().pop().unwrap().body
    }
}
