//! Starting, reading and steering runs.

use std::time::Duration;

use baton_proto::api::Api;
use baton_proto::v1::watch_run_response::Update;
use baton_proto::v1::{
    CancelRunRequest, CreateRunRequest, ListRunsRequest, Node, PauseRunRequest, ResumeRunRequest, RetryRunRequest, Run,
    RunStatus, SignalRunRequest, TaskType, Verdict, WatchRunRequest,
};
use baton_proto::word::Word;
use baton_proto::{json, readable};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::JsonObject;
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{section, short_line, when};
use crate::checkout::Source;
use crate::window::Window;
use crate::{Result, Server};

const RUNS_PER_PAGE: u32 = 30;
/// Many clients give a call up after a minute.
const LONGEST_WAIT: Duration = Duration::from_secs(50);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Paging {
    /// From the end of an earlier result.
    #[serde(default)]
    page: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Which {
    /// Its id.
    run: String,
    /// First wait, up to 50 seconds, until it ends or needs a person.
    #[serde(default)]
    wait: bool,
    /// From the end of an earlier result.
    #[serde(default)]
    page: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewRun {
    /// Its name. `read_sop` lists them.
    sop: String,
    /// Values for the SOP's inputs, by name.
    #[serde(default)]
    inputs: JsonObject,
    #[serde(flatten)]
    source: Source,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Steering {
    /// Its id.
    run: String,
    action: Action,
    /// For `retry`: the node. Leave it out for all that have failed.
    #[serde(default)]
    node: String,
    /// For `retry`: feedback for the node. For `signal`: the signal's name.
    #[serde(default)]
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
#[serde(rename_all = "snake_case")]
enum Action {
    Pause,
    Resume,
    Cancel,
    Retry,
    Signal,
}

#[tool_router(router = run_tools, vis = "pub(crate)")]
impl Server {
    /// Lists the project's runs, a line each, the newest first.
    #[tool(annotations(read_only_hint = true))]
    async fn list_runs(&self, Parameters(Paging { page }): Parameters<Paging>) -> Result<String> {
        let project = self.project.clone();
        let request = ListRunsRequest { project, page_size: RUNS_PER_PAGE, page_token: page, ..Default::default() };
        let listed = self.api()?.runs().list_runs(request).await?.into_inner();
        let mut text: String = listed.runs.iter().map(|run| line(run) + "\n").collect();
        if !listed.next_page_token.is_empty() {
            text += &format!("[There is more: call again with page \"{}\".]", listed.next_page_token);
        }
        Window::on("", &text)
    }

    /// A run, node by node: each one's status and the reason for it, its question, verdict, outputs and artifacts.
    #[tool(annotations(read_only_hint = true))]
    async fn get_run(&self, Parameters(Which { run, wait, page }): Parameters<Which>) -> Result<String> {
        if wait {
            wait_a_while(&self.api()?, &run).await?;
        }
        Window::on(&page, &self.run_text(&run).await?)
    }

    /// Starts a run of an SOP on the team's runners, and returns its id at once.
    #[tool(annotations(destructive_hint = false))]
    async fn start_run(&self, Parameters(NewRun { sop, inputs, source }): Parameters<NewRun>) -> Result<String> {
        let api = self.api()?;
        let upload = self.upload(source, sop, TaskType::Unspecified).await?;
        let caveat = self.caveat(&upload);
        let request = CreateRunRequest { inputs: Some(json::to_struct(inputs)), ..upload.request };
        let run = api.runs().create_run(request).await?.into_inner().run.unwrap_or_default();
        Ok(format!("Started run {}.{caveat} `get_run` follows it.", run.id))
    }

    /// Pauses, resumes or cancels a run, runs its nodes again, or sends it a signal. It passes no approval.
    #[tool]
    async fn steer_run(
        &self,
        Parameters(Steering { run, action, node, text }): Parameters<Steering>,
    ) -> Result<String> {
        let mut runs = self.api()?.runs();
        let steered = match action {
            Action::Pause => runs.pause_run(PauseRunRequest { run }).await?.into_inner().run,
            Action::Resume => runs.resume_run(ResumeRunRequest { run, ..Default::default() }).await?.into_inner().run,
            Action::Cancel => runs.cancel_run(CancelRunRequest { run }).await?.into_inner().run,
            Action::Retry => runs.retry_run(RetryRunRequest { run, node, reason: text }).await?.into_inner().run,
            Action::Signal => {
                runs.signal_run(SignalRunRequest { run, name: text, ..Default::default() }).await?.into_inner().run
            }
        };
        Ok(format!("Done: {}", line(&steered.unwrap_or_default())))
    }

    pub(crate) async fn run_text(&self, id: &str) -> Result<String> {
        let (run, nodes) = self.api()?.run(id).await?;
        let values = |values: &Option<_>| values.clone().map(json::from_struct).unwrap_or_default();
        let relations = [("Why", &run.reason), ("Its task", &run.task), ("Called by run", &run.caller)];
        let facts = relations.iter().filter(|it| !it.1.is_empty()).map(|(what, text)| format!("{what}: {text}\n"));
        let parts = [
            format!("{}\n{}", line(&run), facts.collect::<String>()),
            section("Nodes", nodes.iter().map(node_text)),
            section(
                "Delivered",
                run.deliveries.iter().map(|it| format!("{:.12} to the branch {}", it.commit, it.branch)),
            ),
            section("Inputs", values(&run.inputs).iter().map(|(name, value)| format!("{name}: {value}"))),
            section("Outputs", values(&run.outputs).iter().map(|(name, value)| format!("{name}: {value}"))),
        ];
        Ok(parts.concat())
    }
}

pub(super) fn line(run: &Run) -> String {
    let Run { id, sop, started_by, create_time, usd, .. } = run;
    format!("{id} [{}] {sop} (by {started_by}, {}, {})", run.status().word(), when(*create_time), readable::usd(*usd))
}

fn node_text(node: &Node) -> String {
    let heading =
        format!("{} [{}] {}: {}", node.id, node.status().word(), node.kind().word(), short_line(&node.reason));
    let mut lines = vec![heading.trim_end_matches(": ").to_owned()];
    lines.extend(node.question.iter().map(|it| format!("Its question, number {}: {}", it.number, it.text)));
    lines.extend((node.attempts.len() > 1).then(|| format!("Attempts: {}", node.attempts.len())));
    lines.extend(node.child_runs.last().map(|child| format!("Has called run {child}")));
    lines.extend(node.verdicts.last().into_iter().flat_map(verdict_lines));
    let outputs = json::from_struct(node.outputs.clone().unwrap_or_default());
    lines.extend(outputs.iter().map(|(name, value)| format!("Output {name}: {value}")));
    let artifacts = node.attempts.last().into_iter().flat_map(|attempt| &attempt.artifacts);
    lines.extend(artifacts.map(|artifact| format!("Artifact {}, of {} bytes", artifact.name, artifact.size)));
    lines.join("\n")
}

fn verdict_lines(verdict: &Verdict) -> Vec<String> {
    let opinion = verdict.opinion.clone().unwrap_or_default();
    let mut lines =
        vec![format!("Verdict of {}: {}. {}", verdict.principal, opinion.decision().word(), opinion.reason)];
    for finding in &opinion.findings {
        let place = finding.place().map(|place| format!(" at {place}")).unwrap_or_default();
        lines.push(format!("Finding ({}){place}: {} {}", finding.severity().word(), finding.title, finding.detail));
    }
    lines
}

/// Until the run has ended, or cannot move by itself.
pub(super) async fn wait_a_while(api: &Api, id: &str) -> Result<()> {
    let is_moving = |status| matches!(status, RunStatus::Queued | RunStatus::Running);
    let run = api.run_without_nodes(id).await?;
    if !is_moving(run.status()) {
        return Ok(());
    }
    let request = WatchRunRequest { run: run.id, after_sequence: run.sequence };
    let mut updates = api.runs().watch_run(request).await?.into_inner();
    let standstill = async {
        while let Some(message) = updates.message().await? {
            if matches!(message.update, Some(Update::Event(event)) if !is_moving(event.status())) {
                break;
            }
        }
        Ok(())
    };
    tokio::time::timeout(LONGEST_WAIT, standstill).await.unwrap_or(Ok(()))
}
