//! Runs as `--json` prints them.

use std::collections::BTreeMap;
use std::time::Duration;

pub use baton_proto::word::Word;
use baton_proto::{json, v1};
use baton_sop::Object;
use prost_types::Timestamp;
use serde::Serialize;
use serde_json::Value;

#[derive(Serialize)]
pub struct RunSummary {
    id: String,
    project: String,
    sop: String,
    status: String,
    reason: String,
    priority: String,
    started_by: String,
    /// The run that called it, or null.
    caller: Option<String>,
    create_time: Option<String>,
    end_time: Option<String>,
    usd: f64,
    tokens: u64,
    unpriced_tokens: u64,
}

#[derive(Serialize)]
pub struct Run {
    #[serde(flatten)]
    summary: RunSummary,
    /// Whether it may use protected secrets.
    applied: bool,
    trace_id: String,
    triggers: Vec<String>,
    /// The key of the task that it counts toward, or null.
    task: Option<String>,
    base: Vec<Checkout>,
    inputs: Object,
    outputs: Object,
    deliveries: Vec<Delivery>,
    nodes: Vec<Node>,
}

#[derive(Serialize)]
struct Checkout {
    path: String,
    commit: String,
    tree: String,
}

#[derive(Serialize)]
pub struct Delivery {
    branch: String,
    commit: String,
}

#[derive(Serialize)]
struct Node {
    id: String,
    kind: String,
    status: String,
    reason: String,
    /// What it asks a person, or null.
    question: Option<Question>,
    /// A list for a `for_each` node.
    outputs: Value,
    child_runs: Vec<String>,
    attempts: Vec<Attempt>,
    verdicts: Vec<Verdict>,
}

#[derive(Serialize)]
pub struct Question {
    number: u32,
    text: String,
    kind: String,
}

#[derive(Serialize)]
struct Attempt {
    number: u32,
    runner: String,
    /// An agent's; else null.
    runtime: Option<String>,
    runtime_version: Option<String>,
    /// Null too if the runtime signs in by itself.
    account: Option<String>,
    /// Null while it runs.
    outcome: Option<String>,
    reason: String,
    start_time: Option<String>,
    end_time: Option<String>,
    usd: f64,
    tokens: u64,
    artifacts: Vec<Artifact>,
    /// Null while it runs, and if it had no sandbox.
    peak_memory_bytes: Option<u64>,
    cpu_seconds: Option<f64>,
    refused_hosts: Vec<RefusedHost>,
    warnings: Vec<String>,
    /// An agent's, once it has ended.
    prompt: Vec<PromptPart>,
}

#[derive(Serialize)]
pub struct PromptPart {
    title: String,
    tokens: u32,
    cut_tokens: u32,
    sources: Vec<String>,
}

#[derive(Serialize)]
struct RefusedHost {
    host: String,
    remedy: String,
}

#[derive(Serialize)]
pub struct Artifact {
    name: String,
    digest: String,
    size: u64,
    folder: bool,
}

#[derive(Serialize)]
struct Verdict {
    by: String,
    decision: String,
    reason: String,
    findings: Vec<Finding>,
    criteria: Vec<Criterion>,
    evidence: Vec<String>,
    time: Option<String>,
    workspace: Vec<Checkout>,
    artifacts: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct Finding {
    title: String,
    severity: String,
    category: String,
    file: String,
    line: Option<u32>,
    detail: String,
}

#[derive(Serialize)]
struct Criterion {
    criterion: String,
    met: bool,
    evidence: String,
}

impl From<&v1::Run> for RunSummary {
    fn from(run: &v1::Run) -> Self {
        Self {
            id: run.id.clone(),
            project: run.project.clone(),
            sop: run.sop.clone(),
            status: run.status().word(),
            reason: run.reason.clone(),
            priority: run.priority().word(),
            started_by: run.started_by.clone(),
            caller: non_empty(run.caller.clone()),
            create_time: rfc3339(run.create_time),
            end_time: rfc3339(run.end_time),
            usd: run.usd,
            tokens: run.tokens,
            unpriced_tokens: run.unpriced_tokens,
        }
    }
}

impl Run {
    pub fn new(run: v1::Run, nodes: Vec<v1::Node>) -> Self {
        let counts: Vec<_> = nodes.iter().map(|node| node.instances).collect();
        let mut nodes: Vec<_> = nodes.into_iter().map(Node::from).collect();
        for (position, count) in counts.into_iter().enumerate() {
            let Some(count) = count else { continue };
            let instances = nodes[position + 1..].iter().take(count as usize);
            nodes[position].outputs = instances.map(|instance| instance.outputs.clone()).collect();
        }
        Self {
            summary: (&run).into(),
            applied: run.applied,
            task: non_empty(run.task.clone()),
            trace_id: run.trace_id,
            triggers: run.triggers,
            base: checkouts(run.base),
            inputs: json::from_struct(run.inputs.unwrap_or_default()),
            outputs: json::from_struct(run.outputs.unwrap_or_default()),
            deliveries: run.deliveries.iter().map(Delivery::from).collect(),
            nodes,
        }
    }
}

impl From<&v1::Delivery> for Delivery {
    fn from(delivery: &v1::Delivery) -> Self {
        Self { branch: delivery.branch.clone(), commit: delivery.commit.clone() }
    }
}

impl From<v1::Node> for Node {
    fn from(node: v1::Node) -> Self {
        Self {
            kind: node.kind().word(),
            status: node.status().word(),
            id: node.id,
            reason: node.reason,
            question: node.question.as_ref().map(Question::from),
            outputs: json::from_struct(node.outputs.unwrap_or_default()).into(),
            child_runs: node.child_runs,
            attempts: node.attempts.into_iter().map(Attempt::from).collect(),
            verdicts: node.verdicts.into_iter().map(Verdict::from).collect(),
        }
    }
}

impl From<&v1::Question> for Question {
    fn from(question: &v1::Question) -> Self {
        Self { number: question.number, text: question.text.clone(), kind: question.kind().word() }
    }
}

impl From<v1::Attempt> for Attempt {
    fn from(attempt: v1::Attempt) -> Self {
        let v1::Footprint { refused_hosts, warnings, prompt, .. } = attempt.footprint.clone().unwrap_or_default();
        Self {
            peak_memory_bytes: attempt.footprint.as_ref().map(|footprint| footprint.peak_memory_bytes),
            cpu_seconds: attempt.footprint.as_ref().map(|footprint| cpu_time(footprint).as_secs_f64()),
            refused_hosts: refused_hosts
                .into_iter()
                .map(|v1::RefusedHost { host, remedy }| RefusedHost { host, remedy })
                .collect(),
            warnings,
            prompt: prompt.into_iter().map(PromptPart::from).collect(),
            outcome: Some(attempt.outcome()).filter(|outcome| *outcome != v1::Outcome::Unspecified).map(Word::word),
            number: attempt.number,
            runner: attempt.runner,
            runtime: non_empty(attempt.runtime),
            runtime_version: non_empty(attempt.runtime_version),
            account: non_empty(attempt.account),
            reason: attempt.reason,
            start_time: rfc3339(attempt.start_time),
            end_time: rfc3339(attempt.end_time),
            usd: attempt.usd,
            tokens: attempt.tokens,
            artifacts: attempt.artifacts.into_iter().map(Artifact::from).collect(),
        }
    }
}

impl From<v1::PromptPart> for PromptPart {
    fn from(v1::PromptPart { title, tokens, cut_tokens, sources }: v1::PromptPart) -> Self {
        Self { title, tokens, cut_tokens, sources }
    }
}

impl From<v1::Artifact> for Artifact {
    fn from(v1::Artifact { name, digest, size, folder }: v1::Artifact) -> Self {
        Self { name, digest, size, folder }
    }
}

impl From<v1::Verdict> for Verdict {
    fn from(verdict: v1::Verdict) -> Self {
        let opinion = verdict.opinion.unwrap_or_default();
        let criterion = |v1::CriterionVerdict { criterion, met, evidence }| Criterion { criterion, met, evidence };
        Self {
            decision: opinion.decision().word(),
            by: verdict.principal,
            reason: opinion.reason,
            findings: opinion.findings.into_iter().map(Finding::from).collect(),
            criteria: opinion.criteria.into_iter().map(criterion).collect(),
            evidence: opinion.evidence,
            time: rfc3339(verdict.time),
            workspace: checkouts(verdict.workspace),
            artifacts: verdict.artifacts,
        }
    }
}

impl From<v1::Finding> for Finding {
    fn from(finding: v1::Finding) -> Self {
        let severity = finding.severity().word();
        let v1::Finding { title, category, file, line, detail, .. } = finding;
        Self { title, severity, category, file, line: Some(line).filter(|&line| line > 0), detail }
    }
}

fn checkouts(workspace: Option<v1::Workspace>) -> Vec<Checkout> {
    let checkout = |v1::Checkout { path, commit, tree, .. }| Checkout { path, commit, tree };
    workspace.unwrap_or_default().checkouts.into_iter().map(checkout).collect()
}

/// A rate with its sample size.
#[derive(Serialize)]
pub struct Share {
    count: u32,
    total: u32,
}

impl From<Option<v1::Share>> for Share {
    fn from(share: Option<v1::Share>) -> Self {
        let v1::Share { count, total } = share.unwrap_or_default();
        Self { count, total }
    }
}

pub fn cpu_time(footprint: &v1::Footprint) -> Duration {
    footprint.cpu_time.and_then(|time| time.try_into().ok()).unwrap_or_default()
}

pub fn non_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

pub fn rfc3339(time: Option<Timestamp>) -> Option<String> {
    time.map(|time| time.to_string())
}
