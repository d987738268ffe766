//! An editor's own agent works on a task. Its progress is kept in the task's runs of the SOP `checkpoint`.

use baton_proto::api::Api;
use baton_proto::json;
use baton_proto::v1::{
    CommentOnTaskRequest, CreateRunRequest, CriterionStanding, NodeStatus, Run, RunStatus, TaskType, UpdateTaskRequest,
};
use baton_proto::word::Word;
use baton_sop::BACKLOG;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{files, runs, short_line, when};
use crate::checkout::Source;
use crate::window::Window;
use crate::{Refusal, Result, Server};

pub(super) const SOP: &str = "checkpoint";
const RUNS_SEARCHED: usize = 20;
const HOW_TO_GO_ON: &str = "Work through the open criteria in your own checkout. After each, commit and call \
    `checkpoint`. When all are met, your user has the branch reviewed and merged. A maintainer then closes the task, with \
    `baton task move KEY Done --override --reason TEXT`.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Which {
    /// Its key, such as WEB-12.
    task: String,
    /// Take it though another person has begun it. Ask your user first.
    #[serde(default)]
    take_over: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Report {
    /// The task's key.
    task: String,
    /// What is done and what comes next, for someone who remembers nothing of today.
    note: String,
    /// The numbers of all the criteria that are met now, the earlier ones too. Leave it out if they are as they were.
    met: Option<Vec<i32>>,
    #[serde(flatten)]
    source: Source,
}

/// Those of the SOP.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Inputs {
    note: String,
    /// Their texts, since a number may come to mean another.
    met: Vec<String>,
}

pub(super) struct Checkpoint {
    run: Run,
    inputs: Inputs,
}

#[tool_router(router = progress_tools, vis = "pub(crate)")]
impl Server {
    /// Takes a task from the backlog to work on it here, or picks it up again. Your user becomes its owner. Returns its
    /// criteria as a checklist, and where the last checkpoint left it.
    #[tool(annotations(destructive_hint = false, idempotent_hint = true))]
    async fn take_task(&self, Parameters(Which { task, take_over }): Parameters<Which>) -> Result<String> {
        let api = self.api()?;
        let (task, user) =
            (api.task(&task).await?.task.unwrap_or_default(), api.caller().await?.user.unwrap_or_default());
        if task.column != BACKLOG {
            let remedy = format!("your user can put it back with `baton task move {} Backlog`", task.key);
            return Err(Refusal(format!(
                "{} is in {}, and only the backlog's are free: {remedy}",
                task.key, task.column
            )));
        }
        let last = Checkpoint::last_of(&api, &task.key).await?;
        if task.owner != user.name && last.is_some_and(|last| last.run.started_by == task.owner) && !take_over {
            return Err(Refusal(format!("{} has begun {}: `take_over` takes it from them", task.owner, task.key)));
        }
        let request = UpdateTaskRequest { task: task.key.clone(), owner: Some(user.name), ..Default::default() };
        api.tasks().update_task(request).await?;
        let text = format!("{HOW_TO_GO_ON}\n\n{}", self.task_text(&task.key).await?);
        Ok(Window::only_first(&text, "`get_task` has it all"))
    }

    /// Runs the project's tests and linter on your latest commit, in a sandbox on a runner, and records your progress on
    /// the task, so that you or anyone can pick it up another day. Commit first. It waits up to 50 seconds for the result.
    #[tool(annotations(destructive_hint = false))]
    async fn checkpoint(&self, Parameters(Report { task, note, met, source }): Parameters<Report>) -> Result<String> {
        let api = self.api()?;
        let task = api.task(&task).await?.task.unwrap_or_default();
        let met = match met {
            Some(numbers) => {
                numbers.into_iter().map(|number| criterion(&task.criteria, number)).collect::<Result<_>>()?
            }
            None => Checkpoint::last_of(&api, &task.key).await?.map(|last| last.inputs.met).unwrap_or_default(),
        };
        let inputs = serde_json::to_value(Inputs { note, met }).ok().and_then(|inputs| inputs.as_object().cloned());
        let upload = self.upload(source, SOP.to_owned(), TaskType::Unspecified).await?;
        if upload.request.sources.is_empty() {
            return Err("there is no checkout here: push your commit, and name its `repository` and `revision`".into());
        }
        let (caveat, inputs) = (self.caveat(&upload), inputs.map(json::to_struct));
        let request = CreateRunRequest { project: task.project, task: task.key.clone(), inputs, ..upload.request };
        let begun = Checkpoint::of(api.runs().create_run(request).await?.into_inner().run.unwrap_or_default());
        let text =
            format!("Checkpoint at {}, in run {}: {}", begun.commit(), begun.run.id, short_line(&begun.inputs.note));
        api.tasks()
            .comment_on_task(CommentOnTaskRequest { task: task.key.clone(), text, ..Default::default() })
            .await?;

        runs::wait_a_while(&api, &begun.run.id).await?;
        let (run, nodes) = api.run(&begun.run.id).await?;
        let mut result = format!("Recorded.{caveat}\n{}\n", Checkpoint::of(run).text());
        if let Some(failed) = nodes.iter().find(|node| node.status() == NodeStatus::Failed) {
            let log = files::log_of(&api, &begun.run.id, failed, 0, "").await.unwrap_or_else(|Refusal(why)| why);
            result += &format!("\n`{}` failed: {}\n{log}", failed.id, failed.reason);
        }
        Ok(result)
    }
}

fn criterion(criteria: &[String], number: i32) -> Result<String> {
    let found = criteria.iter().zip(1..).find(|(_, own)| *own == number).map(|(text, _)| text.clone());
    found.ok_or_else(|| Refusal(format!("the task has no criterion {number}: `get_task` numbers them")))
}

impl Checkpoint {
    fn of(run: Run) -> Self {
        let inputs = json::from_struct(run.inputs.clone().unwrap_or_default());
        Self { run, inputs: serde_json::from_value(inputs.into()).unwrap_or_default() }
    }

    async fn last_of(api: &Api, task: &str) -> Result<Option<Self>> {
        Self::last_among(api, &api.task(task).await?.runs).await
    }

    pub async fn last_among(api: &Api, runs: &[String]) -> Result<Option<Self>> {
        for id in runs.iter().rev().take(RUNS_SEARCHED) {
            if let Ok(run) = api.run_without_nodes(id).await
                && run.sop == SOP
            {
                return Ok(Some(Self::of(run)));
            }
        }
        Ok(None)
    }

    /// A review's verdict counts before an author's claim.
    pub fn checklist(last: Option<&Self>, criteria: &[CriterionStanding]) -> Vec<String> {
        let item = |(CriterionStanding { criterion, met, node, evidence }, number): (&CriterionStanding, u32)| {
            let claim = last.filter(|last| last.inputs.met.contains(criterion));
            let (mark, remark) = match (met, claim) {
                (Some(met), _) => (if *met { 'x' } else { ' ' }, format!(" (`{node}` says: {})", short_line(evidence))),
                (None, Some(last)) if last.run.status() == RunStatus::Succeeded => ('x', " (claimed)".to_owned()),
                (None, Some(_)) => (' ', " (claimed, but the checks have not passed)".to_owned()),
                (None, None) => (' ', String::new()),
            };
            format!("[{mark}] {number}. {criterion}{remark}")
        };
        criteria.iter().zip(1..).map(item).collect()
    }

    pub fn text(&self) -> String {
        let checks = match self.run.status() {
            RunStatus::Succeeded => "passed".to_owned(),
            status if status.has_ended() => status.word(),
            _ => "have not ended: `get_run` with `wait` tells how they do".to_owned(),
        };
        let (Run { id, started_by, create_time, .. }, note) = (&self.run, &self.inputs.note);
        let origin = format!("Commit {}, by {started_by}, {}", self.commit(), when(*create_time));
        format!("{origin}. Its checks, in run {id}, {checks}.\nNote: {note:.4000}")
    }

    fn commit(&self) -> String {
        let checkout = self.run.bases().first();
        format!("{:.12}", checkout.map_or("", |checkout| &checkout.commit))
    }
}
