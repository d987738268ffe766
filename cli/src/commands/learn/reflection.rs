//! The steps of `reflect`.

use anyhow::Context as _;
use baton_proto::reason::Reason;
use baton_proto::v1::{
    AddLessonRequest, LessonKind, LessonScope, ListLessonsRequest, NewLesson, ScopeKind, StudyWorkRequest,
};
use serde::Deserialize;
use serde_json::json;

use super::dossier;
use crate::arguments::{ago, time};
use crate::client::{Client, persistently};
use crate::step::{json_variable, variable, write_outputs};
use crate::view::Word;

#[derive(Deserialize)]
struct Learnt {
    text: String,
    #[serde(default)]
    reason: String,
    run: String,
    #[serde(default)]
    role: Option<String>,
    #[serde(default)]
    is_decision: bool,
}

pub async fn gather(client: &Client, project: String) -> anyhow::Result<()> {
    let since = time(&variable("SINCE")).map_err(|remedy| anyhow::anyhow!("`since` is no time: {remedy}"))?;
    dossier::write_lessons(client, ListLessonsRequest { project: project.clone(), ..Default::default() }).await?;
    let request = StudyWorkRequest { project, run: variable("RUN"), since: ago(Some(since)), ..Default::default() };
    write_outputs(&json!({ "runs": dossier::write_runs(client, request).await? }))
}

/// One that is refused does not keep the others out.
pub async fn file(client: &Client, project: String) -> anyhow::Result<()> {
    let form = "each lesson is an object with `text` and `run`, and optionally `reason`, `role` and `is_decision`";
    let mut added = Vec::new();
    for Learnt { text, reason, run, role, is_decision } in json_variable::<Vec<_>>("LESSONS").context(form)? {
        anyhow::ensure!(!run.is_empty(), form);
        let kind = if is_decision { LessonKind::Decision } else { LessonKind::Lesson }.into();
        let scope = role.filter(|role| !role.is_empty()).map(|name| LessonScope { kind: ScopeKind::Role.into(), name });
        let lesson = NewLesson { kind, text, reason, scope, about_run: run, by_agent: true };
        let request = AddLessonRequest { project: project.clone(), lesson: Some(lesson) };
        match persistently(async || client.memory().add_lesson(request.clone()).await).await {
            Ok(response) => {
                let lesson = response.lesson.unwrap_or_default();
                note!("{} is {}: {}", lesson.id, lesson.state().word(), lesson.text);
                added.extend((!response.merged).then_some(lesson.id));
            }
            Err(status)
                if matches!(Reason::of(&status), Some(Reason::InvalidRequest | Reason::Refused | Reason::NotFound)) =>
            {
                note!("One is left out: {}", status.message());
            }
            Err(status) => return Err(status.into()),
        }
    }
    write_outputs(&json!({ "added": added }))
}
