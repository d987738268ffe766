//! An agent's tools for lessons. The control plane carries them out, and decides what is allowed.
//!
//! The comments on the arguments are what an agent reads of them.

use baton_proto::v1::use_tool_request::Tool as Call;
use baton_proto::v1::{Agent, LessonKind, LessonScope, NewLesson, ScopeKind};
use rmcp::model::Tool;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::task_tools::{Asked, read};
use crate::tools::schema_of;

const SEARCH_MEMORY: &str = "search_memory";
const REMEMBER: &str = "remember";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// A few words.
    query: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Memory {
    /// What to do and when, in a sentence or two. Nothing that the code or its documents say already, and no secret.
    text: String,
    /// Why. A decision needs it.
    #[serde(default)]
    reason: String,
    /// True for a choice that was made, and that later work is to keep to.
    #[serde(default)]
    is_decision: bool,
    /// Whom it is for.
    #[serde(default)]
    scope: Scope,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Scope {
    Role = ScopeKind::Role as isize,
    #[default]
    Repository = ScopeKind::Repository as isize,
    Project = ScopeKind::Project as isize,
}

pub fn memory_tools(agent: &Agent) -> Vec<Tool> {
    let search = "Finds what the team has learnt and decided. The best hits for your task are in your prompt already.";
    let remember = "Keeps a lesson or a decision for later agents. A run may add ten.";
    let tools =
        [Tool::new(SEARCH_MEMORY, search, schema_of::<Search>()), Tool::new(REMEMBER, remember, schema_of::<Memory>())];
    tools.into_iter().filter(|_| agent.may_remember).collect()
}

/// `None` unless `name` is one of [`memory_tools`].
pub(crate) fn asked_by(name: &str, arguments: &Value) -> Result<Option<Asked>, String> {
    let call = match name {
        SEARCH_MEMORY => Call::SearchMemory(read::<Search>(arguments)?.query),
        REMEMBER => {
            let Memory { text, reason, is_decision, scope } = read(arguments)?;
            let kind = if is_decision { LessonKind::Decision } else { LessonKind::Lesson };
            let scope = Some(LessonScope { kind: scope as i32, name: String::new() });
            Call::Remember(NewLesson { kind: kind.into(), text, reason, scope, ..NewLesson::default() })
        }
        _ => return Ok(None),
    };
    Ok(Some(Asked::Call(call)))
}
