//! The team's lessons, for an editor's agent. One in a sandbox has these tools from its runner.

use baton_proto::v1::{
    AddLessonRequest, Lesson, LessonKind, LessonScope, LessonState, ListLessonsRequest, NewLesson, ScopeKind,
};
use baton_proto::word::Word;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;

use super::section;
use crate::{Result, Server};

const HITS: u32 = 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// A few words.
    query: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Memory {
    /// What to do and when, in a sentence or two. No secret.
    text: String,
    /// Why. A decision needs it.
    #[serde(default)]
    reason: String,
    /// True for a choice that was made, and that later work is to keep to.
    #[serde(default)]
    is_decision: bool,
    /// Set if it is for this role alone, and not for the whole project.
    #[serde(default)]
    role: String,
}

#[tool_router(router = memory_tools, vis = "pub(crate)")]
impl Server {
    /// Finds what the team has learnt and decided.
    #[tool(annotations(read_only_hint = true))]
    async fn search_memory(&self, Parameters(Search { query }): Parameters<Search>) -> Result<String> {
        let (project, state) = (self.project.clone(), LessonState::Active.into());
        let request = ListLessonsRequest { project, query, state, page_size: HITS, ..Default::default() };
        let hits = self.api()?.memory().list_lessons(request).await?.into_inner().lessons;
        let line = |Lesson { id, text, reason, scope, .. }| {
            let why = if reason.is_empty() { reason } else { format!(" Why: {reason}") };
            format!("{text}{why} ({id}, for the {})", scope.unwrap_or_default().word())
        };
        let found = section("Lessons", hits.into_iter().map(line));
        Ok(if found.is_empty() { "No lesson has those words.".to_owned() } else { found.trim_start().to_owned() })
    }

    /// Keeps a lesson or a decision, which the team's agents are then given where it fits.
    #[tool]
    async fn remember(
        &self,
        Parameters(Memory { text, reason, is_decision, role }): Parameters<Memory>,
    ) -> Result<String> {
        let kind = if is_decision { LessonKind::Decision } else { LessonKind::Lesson }.into();
        let scope = (!role.is_empty()).then(|| LessonScope { kind: ScopeKind::Role.into(), name: role });
        let lesson = Some(NewLesson { kind, text, reason, scope, by_agent: true, ..NewLesson::default() });
        let added = self
            .api()?
            .memory()
            .add_lesson(AddLessonRequest { project: self.project.clone(), lesson })
            .await?
            .into_inner();
        let id = added.lesson.unwrap_or_default().id;
        Ok(if added.merged { format!("The lesson {id} says that already.") } else { format!("It is {id}.") })
    }
}
