//! The form that adds a task, or changes one.

use baton_proto::v1::{Criteria, Priority, Task, TaskType, UpdateTaskRequest};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::view::forms::{choice, lines};

const TYPES: [TaskType; 4] = [TaskType::Feature, TaskType::Bug, TaskType::Analysis, TaskType::Incident];
const PRIORITIES: [Priority; 4] = [Priority::Low, Priority::Normal, Priority::High, Priority::Urgent];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    pub title: String,
    #[serde(deserialize_with = "lines")]
    pub description: String,
    pub r#type: i32,
    pub priority: i32,
    #[serde(deserialize_with = "lines")]
    criteria: String,
    /// What the form began with, as JSON.
    shown: String,
    pub repository: String,
    pub sop: String,
    pub start: bool,
}

impl Brief {
    /// Only what was changed in the form, so that it undoes nothing that others have changed since it was shown.
    pub fn changes_to(self, task: String) -> UpdateTaskRequest {
        let shown: Self = serde_json::from_str(&self.shown).unwrap_or_default();
        let text = |now: &str, before: &str| (now.trim() != before.trim()).then(|| now.to_owned());
        let choice = |now, before| if now == before { 0 } else { now };
        UpdateTaskRequest {
            task,
            title: text(&self.title, &shown.title),
            description: text(&self.description, &shown.description),
            criteria: text(&self.criteria, &shown.criteria).map(|_| Criteria { criteria: self.criteria() }),
            r#type: choice(self.r#type, shown.r#type),
            priority: choice(self.priority, shown.priority),
            ..UpdateTaskRequest::default()
        }
    }

    pub fn criteria(&self) -> Vec<String> {
        self.criteria.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
    }
}

pub fn fields(task: &Task) -> Markup {
    let priority = if task.key.is_empty() { Priority::Normal } else { task.priority() };
    let shown = Brief {
        title: task.title.clone(),
        description: task.description.clone(),
        criteria: task.criteria.join("\n"),
        r#type: task.r#type,
        priority: task.priority,
        ..Brief::default()
    };
    html! {
        input type="hidden" name="shown" value=(serde_json::to_string(&shown).unwrap_or_default());
        label { "Title" input name="title" value=(task.title) required; }
        label { "Description" textarea name="description" rows="5" { (task.description) } }
        label {
            "Acceptance criteria, one on each line" textarea name="criteria" rows="3" { (shown.criteria) }
        }
        .pair {
            (choice("Type", "type", &TYPES, task.r#type())) (choice("Priority", "priority", &PRIORITIES, priority))
        }
    }
}
