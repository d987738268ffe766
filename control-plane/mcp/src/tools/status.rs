//! Where the project stands.

use std::cmp::Reverse;

use baton_proto::api::Api;
use baton_proto::reason::Reason;
use baton_proto::v1::{InboxItem, InboxKind, ListRunsRequest, Run, RunStatus, Task};
use baton_proto::word::Word;
use baton_sop::{BACKLOG, names};
use rmcp::{tool, tool_router};
use tonic::Status;

use super::{progress, runs, section, short_line, tasks};
use crate::{Audience, Result, Server};

const MOST_SHOWN: usize = 10;

struct Standing<'a> {
    user: String,
    waiting: Vec<InboxItem>,
    /// Those of the user that have a checkpoint, the latest first.
    begun: Vec<&'a Task>,
    started: Vec<&'a Task>,
    /// The most urgent first.
    backlog: Vec<&'a Task>,
    runs: Vec<Run>,
}

#[tool_router(router = status_tools, vis = "pub(crate)")]
impl Server {
    /// Where the project stands and what to do next: what waits for a person, the work that you left unfinished, the
    /// board and the latest runs. Call it first.
    #[tool(annotations(read_only_hint = true))]
    pub(crate) async fn status(&self) -> Result<String> {
        let api = self.api()?;
        let user = api.caller().await?.user.unwrap_or_default().name;
        let project = names::project_or_default(&self.project);
        let request = ListRunsRequest { project: project.to_owned(), ..Default::default() };
        let runs = api.runs().list_runs(request).await?.into_inner().runs;
        let open = unless_forbidden(api.open_tasks(project).await)?;
        let (mut backlog, started): (Vec<_>, Vec<_>) = open.iter().partition(|task| task.column == BACKLOG);
        backlog.sort_by_key(|task| Reverse(task.priority));
        let begun = with_a_checkpoint(&api, &user, &runs, &backlog).await?;
        let waiting = unless_forbidden(api.inbox(project).await)?;
        let standing = Standing { user, waiting, begun, started, backlog, runs };
        Ok(format!(
            "Project `{project}`, as {}.\n{}\nNext: {}",
            standing.user,
            standing.text(),
            standing.next(&self.audience)
        ))
    }
}

/// A node sees only what its `permissions` name.
fn unless_forbidden<T: Default>(answer: Result<T, Status>) -> Result<T> {
    match answer {
        Err(refusal) if Reason::of(&refusal) == Some(Reason::Forbidden) => Ok(T::default()),
        other => Ok(other?),
    }
}

async fn with_a_checkpoint<'a>(api: &Api, user: &str, runs: &[Run], backlog: &[&'a Task]) -> Result<Vec<&'a Task>> {
    let mut tasks = Vec::new();
    for run in runs.iter().filter(|run| run.sop == progress::SOP && run.started_by == user).take(MOST_SHOWN) {
        // A list leaves a run's task out.
        let key = api.run_without_nodes(&run.id).await?.task;
        let task = backlog.iter().find(|task| task.key == key && task.owner == user && !tasks.contains(*task));
        tasks.extend(task.copied());
    }
    Ok(tasks)
}

impl Standing<'_> {
    fn text(&self) -> String {
        let lines = |tasks: &[&Task]| tasks.iter().map(|task| tasks::line(task)).collect();
        let runs = self.runs.iter().filter(|run| run.sop != progress::SOP);
        let (ended, open): (Vec<_>, Vec<_>) = runs.partition(|run| run.status().has_ended());
        [
            counted(&format!("Waiting for {}", self.user), self.waiting.iter().map(waiting_line).collect()),
            counted("Left at a checkpoint", lines(&self.begun)),
            counted("Tasks under way", lines(&self.started)),
            counted("Backlog", lines(&self.backlog)),
            counted("Runs under way", open.into_iter().map(runs::line).collect()),
            section("The latest runs that have ended", ended.into_iter().take(MOST_SHOWN / 2).map(runs::line)),
        ]
        .concat()
    }

    fn next(&self, audience: &Audience) -> String {
        let has_failed = self.runs.first().filter(|run| run.status() == RunStatus::Failed);
        let is_editor = matches!(audience, Audience::Editor { .. });
        if let Some(item) = self.waiting.first() {
            let tools = if item.run.is_empty() { "`get_task` says" } else { "`get_run` and `read_diff` say" };
            format!("tell {} what waits for them. {tools} more.", self.user)
        } else if let Some(task) = self.begun.first().filter(|_| is_editor) {
            format!("go on with {}: `take_task` says where it was left.", task.key)
        } else if let Some(run) = has_failed {
            format!("the latest run has failed: `get_run` of {} says why.", run.id)
        } else if let Some(task) = self.backlog.first() {
            let ways = if is_editor { "`take_task` works on it here, and " } else { "" };
            format!(
                "{} is first in the backlog: {ways}`update_task` with `start` gives it to Baton's agents.",
                task.key
            )
        } else {
            "nothing needs anyone. `add_task` or `start_run` begins new work.".to_owned()
        }
    }
}

fn counted(heading: &str, lines: Vec<String>) -> String {
    match lines.len() {
        0..=MOST_SHOWN => section(heading, lines),
        count => section(&format!("{heading} ({MOST_SHOWN} of {count})"), lines.into_iter().take(MOST_SHOWN)),
    }
}

fn waiting_line(item: &InboxItem) -> String {
    let names = [("task", &item.task), ("run", &item.run), ("node", &item.node)];
    let mut places: Vec<_> =
        names.iter().filter(|it| !it.1.is_empty()).map(|(what, name)| format!("{what} {name}")).collect();
    places.extend((item.kind() != InboxKind::Problem).then(|| short_line(&item.title)));
    format!("{} ({}): {}", item.kind().word(), places.join(", "), short_line(&item.text))
}
