//! `baton spec sync`.

use std::fs;

use anyhow::bail;
use baton_checks::spec::Spec;
use baton_checks::{Finding, Graph, Scope, Touched};
use baton_proto::v1::{CreateTaskRequest, TaskType};
use serde::Serialize;
use similar::TextDiff;

use crate::client::persistently;
use crate::commands::analysis::checkout::Checkout;
use crate::commands::upkeep;
use crate::context::Context;
use crate::draft::Options;
use crate::exit::usage;
use crate::print;

const ALL: &str = "all";
const MAX_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// The code is right: amend the spec for these ids, or for `all` others
    #[arg(long, value_name = "ID", value_delimiter = ',', num_args = 1..)]
    amend: Vec<String>,
    /// The spec is right: file a task for these ids, or for `all` others
    #[arg(long, value_name = "ID", value_delimiter = ',', num_args = 1..)]
    task: Vec<String>,
}

#[derive(Serialize)]
struct Drift {
    #[serde(flatten)]
    finding: Finding,
    /// The amendment, as a patch.
    patch: Option<String>,
    touches: Touched,
    amended: bool,
    task: Option<String>,
}

pub async fn run(context: &Context, checkout: &Checkout, Arguments { amend, task }: Arguments) -> anyhow::Result<()> {
    let inspection = checkout.inspection(&Scope::default())?;
    let (report, spec, graph) = (inspection.drift()?, Spec::of(&inspection.tree)?, Graph::of(&inspection.tree));
    check_ids(&amend, &task, &report.findings)?;
    let describe = |finding: &Finding| Drift {
        patch: Edit::for_finding(checkout, finding).map(|edit| edit.patch()),
        touches: Touched::by(finding, &spec, &graph),
        finding: finding.clone(),
        amended: false,
        task: None,
    };
    let chosen = |own: &[String], others: &[String]| -> Vec<_> {
        let is_chosen = |it: &&Finding| own.contains(&it.id) || (own.contains(&ALL.into()) && !others.contains(&it.id));
        report.findings.iter().filter(is_chosen).map(describe).collect()
    };
    if amend.is_empty() && task.is_empty() {
        show(context, &report.findings.iter().map(describe).collect::<Vec<_>>())?;
        report.notes().iter().for_each(|line| note!("{}", print::harmless(line)));
        if !report.findings.is_empty() {
            note!("Settle each with `baton spec sync --amend ID` or `--task ID`.");
        }
        return Ok(());
    }
    let (mut to_amend, mut to_file) = (chosen(&amend, &task), chosen(&task, &amend));
    file_tasks(context, &mut to_file).await?;
    // What adds to the spec comes first, since a spec that has been emptied is compared with nothing.
    to_amend.sort_by_key(|drift| drift.finding.spec.as_ref() == Some(&drift.finding.place));
    for drift in &mut to_amend {
        drift.amended = amend_spec(checkout, &drift.finding)?;
    }
    let left: Vec<_> = to_amend.iter().filter(|it| !it.amended).map(|it| it.finding.id.clone()).collect();
    show(context, &to_amend.into_iter().chain(to_file).collect::<Vec<_>>())?;
    let is_new = |finding: &&Finding| report.findings.iter().all(|earlier| earlier.id != finding.id);
    for finding in drifts_in(checkout)?.iter().filter(is_new) {
        note!("The amended spec brings a new drift: {}  {}", finding.id, print::harmless(&finding.to_string()));
    }
    if !left.is_empty() {
        bail!("no edit of the spec settles {}: amend it by hand, or use `--task`", left.join(", "));
    }
    Ok(())
}

fn drifts_in(checkout: &Checkout) -> anyhow::Result<Vec<Finding>> {
    Ok(checkout.inspection(&Scope::default())?.drift()?.findings)
}

fn check_ids(amend: &[String], task: &[String], findings: &[Finding]) -> anyhow::Result<()> {
    if let Some(id) = amend.iter().find(|id| task.contains(id)) {
        return Err(usage(format!("`{id}` is given to both `--amend` and `--task`: choose one")));
    }
    match amend.iter().chain(task).find(|id| *id != ALL && findings.iter().all(|finding| finding.id != **id)) {
        Some(id) => Err(usage(format!("there is no drift `{id}`: `baton spec sync` lists them"))),
        None => Ok(()),
    }
}

async fn file_tasks(context: &Context, drifts: &mut [Drift]) -> anyhow::Result<()> {
    if drifts.is_empty() {
        return Ok(());
    }
    let (client, run) = Options::default().for_task(context, None, TaskType::Bug).await?;
    for drift in drifts {
        let request = upkeep::request_for_drift(&drift.finding, &run.project);
        let request = CreateTaskRequest { run: Some(run.clone()), dedupe_dropped: false, ..request };
        let created = persistently(async || client.tasks().create_task(request.clone()).await).await?;
        drift.task = created.task.map(|task| task.key);
    }
    Ok(())
}

/// An earlier amendment may have moved its lines, or settled it too. An edit that does not settle it is undone.
fn amend_spec(checkout: &Checkout, wanted: &Finding) -> anyhow::Result<bool> {
    let present = || {
        let findings = drifts_in(checkout)?;
        anyhow::Ok(findings.into_iter().find(|finding| finding.id == wanted.id && finding.message == wanted.message))
    };
    let Some(finding) = present()? else { return Ok(true) };
    let Some(Edit { file, before, after }) = Edit::for_finding(checkout, &finding) else { return Ok(false) };
    fs::write(checkout.top.join(&file), after)?;
    let is_settled = present().is_ok_and(|finding| finding.is_none());
    if !is_settled {
        fs::write(checkout.top.join(&file), before)?;
    }
    Ok(is_settled)
}

struct Edit {
    file: String,
    before: String,
    after: String,
}

impl Edit {
    fn for_finding(checkout: &Checkout, finding: &Finding) -> Option<Self> {
        let amendment = finding.amendment.as_ref()?;
        let before = fs::read_to_string(checkout.top.join(&amendment.file)).ok()?;
        Some(Self { file: amendment.file.clone(), after: amendment.apply(&before)?, before })
    }

    fn patch(&self) -> String {
        let diff = TextDiff::from_lines(&self.before, &self.after);
        diff.unified_diff().context_radius(1).header(&self.file, &self.file).to_string()
    }
}

fn show(context: &Context, drifts: &[Drift]) -> anyhow::Result<()> {
    if context.json {
        return print::json(&drifts);
    }
    Ok(drifts.iter().try_for_each(|drift| say!("{}\n", print::harmless(&drift.lines().join("\n    "))))?)
}

impl Drift {
    fn lines(&self) -> Vec<String> {
        let Self { finding, patch, touches: Touched { lines: mentions, dependents }, amended, task } = self;
        let mut lines = vec![format!("{}  {finding}", finding.id)];
        match (task, patch) {
            (Some(key), _) => return [lines, vec![format!("Its task is {key}.")]].concat(),
            (None, None) => return [lines, vec!["No edit of the spec would settle it.".to_owned()]].concat(),
            (None, Some(patch)) => {
                lines.push(
                    if *amended { "The spec is amended:" } else { "Amending the spec would do this:" }.to_owned(),
                );
                lines.extend(patch.lines().skip(1).map(|line| format!("  {line}")));
            }
        }
        let mentions = mentions.iter().map(|(place, text)| format!("{place}: {text}"));
        lines.extend(listed("These lines of the spec speak of it too:", mentions.collect()));
        lines.extend(listed("This code depends on its file:", dependents.iter().cloned().collect()));
        lines
    }
}

fn listed(heading: &str, items: Vec<String>) -> Vec<String> {
    let mut lines = Vec::from_iter(items.first().map(|_| heading.to_owned()));
    lines.extend(items.iter().take(MAX_SHOWN).map(|item| format!("  {item}")));
    lines.extend((items.len() > MAX_SHOWN).then(|| format!("  and {} more", items.len() - MAX_SHOWN)));
    lines
}
