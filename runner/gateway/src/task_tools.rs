//! An agent's tools for its task. The control plane carries them out, and decides what is allowed.
//!
//! The comments on the arguments are what an agent reads of them.

use std::pin::Pin;

use baton_proto::v1::use_tool_request::Tool as Call;
use baton_proto::v1::{self, AgentTask, LinkKind};
use rmcp::model::Tool;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::tools::schema_of;

const READ_TASK: &str = "read_task";
const COMMENT: &str = "comment";
const PROPOSE_TASK: &str = "propose_task";
const SET_CRITERIA: &str = "set_criteria";

/// What an agent wants of the control plane.
pub enum Asked {
    ReadTask,
    Call(Call),
}

/// The way to the control plane. Either text is for the agent.
pub type ToolLine = dyn Fn(Asked) -> Pin<Box<dyn Future<Output = Result<String, String>> + Send>> + Send + Sync;

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Comment {
    /// Markdown.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Criteria {
    /// All of them, each a sentence that a reviewer can check by running something.
    criteria: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Proposal {
    /// `part`: a piece of your own task, which starts by itself. `derived`: it follows from yours. `discovered`:
    /// something else that you came across. Those two wait in the backlog for a person.
    relation: Relation,
    /// One line.
    title: String,
    /// All that its implementer needs to know. They see nothing of your conversation.
    #[serde(default)]
    description: String,
    #[serde(default)]
    r#type: TaskType,
    /// Each a sentence that a reviewer can check by running something.
    #[serde(default)]
    criteria: Vec<String>,
    /// The keys of the tasks whose work it needs.
    #[serde(default)]
    blocked_by: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Relation {
    Part = LinkKind::Parent as isize,
    Derived = LinkKind::DerivedFrom as isize,
    Discovered = LinkKind::DiscoveredFrom as isize,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum TaskType {
    #[default]
    Feature = v1::TaskType::Feature as isize,
    Bug = v1::TaskType::Bug as isize,
    Analysis = v1::TaskType::Analysis as isize,
    Incident = v1::TaskType::Incident as isize,
}

pub fn task_tools(task: &AgentTask) -> Vec<Tool> {
    let read = "Shows your task as it is now: its text, criteria, links and thread.";
    let mut tools = vec![Tool::new(READ_TASK, read, schema_of::<Nothing>())];
    if task.may_comment {
        let about = "Adds to your task's thread, which people and later agents read. Nobody answers.";
        tools.push(Tool::new(COMMENT, about, schema_of::<Comment>()));
    }
    if task.may_plan {
        let about = "Adds a task that is linked to yours, and tells you its key. A run may add ten.";
        tools.push(Tool::new(PROPOSE_TASK, about, schema_of::<Proposal>()));
        let about = "Replaces your task's acceptance criteria. It is refused once work on the task has begun.";
        tools.push(Tool::new(SET_CRITERIA, about, schema_of::<Criteria>()));
    }
    tools
}

/// `None` unless `name` is one of [`task_tools`].
pub(crate) fn asked_by(name: &str, arguments: &Value) -> Result<Option<Asked>, String> {
    let call = match name {
        READ_TASK => return Ok(Some(Asked::ReadTask)),
        COMMENT => Call::Comment(read::<Comment>(arguments)?.text),
        SET_CRITERIA => Call::SetCriteria(v1::NewCriteria { criteria: read::<Criteria>(arguments)?.criteria }),
        PROPOSE_TASK => {
            let Proposal { relation, title, description, r#type, criteria, blocked_by } = read(arguments)?;
            let (relation, r#type) = (relation as i32, r#type as i32);
            Call::Propose(v1::TaskProposal { r#type, title, description, criteria, blocked_by, relation })
        }
        _ => return Ok(None),
    };
    Ok(Some(Asked::Call(call)))
}

pub(crate) fn read<T: DeserializeOwned>(arguments: &Value) -> Result<T, String> {
    T::deserialize(arguments).map_err(|error| error.to_string())
}
