//! `baton rehearse`.

use std::time::Duration;

use baton_proto::v1::{self, Aspect, AspectReport, RehearseRequest, RehearseResponse};
use console::style;
use serde::Serialize;

use crate::arguments::time;
use crate::client::{Client, new_request_id, persistently};
use crate::context::Context;
use crate::exit::Quiet;
use crate::print;
use crate::view::{Word, rfc3339};

const NAMES_SHOWN: usize = 6;

#[derive(clap::Args)]
pub struct Arguments {
    /// How long the probes may take together [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = time)]
    timeout: Option<Duration>,
}

#[derive(Serialize)]
struct Rehearsal {
    queue: Vec<String>,
    until_time: Option<String>,
    aspects: Vec<Checked>,
    worst_case: WorstCase,
    runs: Vec<String>,
}

#[derive(Serialize)]
struct Checked {
    aspect: String,
    checked: Vec<String>,
    problems: Vec<Finding>,
    /// With these, the work may get by.
    warnings: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    /// The cause, and the remedy.
    text: String,
    concerns: Vec<String>,
    runners: Vec<String>,
}

#[derive(Serialize)]
struct WorstCase {
    usd: f64,
    tokens: u64,
    project_usd: Option<f64>,
    project_tokens: Option<u64>,
}

pub async fn run(context: &Context, Arguments { timeout }: Arguments) -> anyhow::Result<()> {
    let timeout = timeout.and_then(|time| time.try_into().ok());
    let request = RehearseRequest { project: context.project()?, request_id: new_request_id(), timeout };
    let client = Client::connect(context)?;
    note!("Rehearsing on the runners. Set-up scripts run for real, so this takes as long as they do.");
    note!("Its probes are a run of `rehearsal`, which `baton status` lists.");
    let response = persistently(async || client.night().rehearse(request.clone()).await).await?;
    let (until, rehearsal) = (print::minute(response.until_time), Rehearsal::from(response));
    if context.json {
        print::json(&rehearsal)?;
    } else {
        rehearsal.show(&until)?;
    }
    if rehearsal.aspects.iter().all(|aspect| aspect.problems.is_empty()) { Ok(()) } else { Err(Quiet::FAILED.into()) }
}

impl Rehearsal {
    fn show(&self, until: &str) -> std::io::Result<()> {
        if self.queue.is_empty() {
            say!("Nothing is queued to run before {until}. A task counts once it has left the backlog.")?;
        } else {
            say!("What is queued to run before {until}: {}\n", listed(&self.queue))?;
        }
        self.aspects.iter().try_for_each(Checked::show)?;
        if !self.queue.is_empty() {
            say!("\n{}", self.worst_case.sentence())?;
        }
        if self.aspects.iter().any(|aspect| !aspect.problems.is_empty()) {
            self.runs.iter().for_each(|run| note!("What the probes printed: baton logs {run}"));
        }
        Ok(())
    }
}

impl Checked {
    fn show(&self) -> std::io::Result<()> {
        let mark = match (&self.problems[..], &self.warnings[..]) {
            ([], []) => style("✓").green(),
            ([], _) => style("!").yellow(),
            _ => style("✗").red(),
        };
        say!("{}", format!("{mark} {:10} {}", self.aspect, listed(&self.checked)).trim_end())?;
        self.problems.iter().try_for_each(|finding| finding.show("problem"))?;
        self.warnings.iter().try_for_each(|finding| finding.show("warning"))
    }
}

impl Finding {
    fn show(&self, kind: &str) -> std::io::Result<()> {
        let after = |word, names: &[String]| {
            if names.is_empty() { String::new() } else { format!(" {word} {}", listed(names)) }
        };
        say!("    {kind}{}{}", after("on", &self.runners), after("for", &self.concerns))?;
        say!("      {}", print::one_line(&self.text))
    }
}

impl WorstCase {
    fn sentence(&self) -> String {
        let own =
            format!("At worst it costs {} and {} tokens, by the runs' budgets.", print::usd(self.usd), self.tokens);
        let caps = [self.project_usd.map(print::usd), self.project_tokens.map(|tokens| format!("{tokens} tokens"))];
        match caps.into_iter().flatten().collect::<Vec<_>>() {
            _ if self.tokens == 0 => "It can spend nothing on models.".to_owned(),
            caps if caps.is_empty() => own,
            caps => format!("{own} The project's budget stops it at {}.", caps.join(" or ")),
        }
    }
}

fn listed(names: &[String]) -> String {
    let shown = print::one_line(&names[..names.len().min(NAMES_SHOWN)].join(", "));
    if names.len() > NAMES_SHOWN { format!("{shown} and {} more", names.len() - NAMES_SHOWN) } else { shown }
}

impl From<RehearseResponse> for Rehearsal {
    fn from(RehearseResponse { queue, until_time, aspects, worst_case, runs }: RehearseResponse) -> Self {
        let v1::WorstCase { usd, tokens, project_usd, project_tokens } = worst_case.unwrap_or_default();
        let worst_case = WorstCase { usd, tokens, project_usd, project_tokens };
        Self {
            queue,
            until_time: rfc3339(until_time),
            aspects: aspects.into_iter().map(Checked::from).collect(),
            worst_case,
            runs,
        }
    }
}

impl From<AspectReport> for Checked {
    fn from(AspectReport { aspect, checked, shortcomings }: AspectReport) -> Self {
        let (mut problems, mut warnings) = (Vec::new(), Vec::new());
        for v1::Shortcoming { flaw, concerns, runners } in shortcomings {
            let v1::Flaw { text, certain, .. } = flaw.unwrap_or_default();
            let findings = if certain { &mut problems } else { &mut warnings };
            findings.push(Finding { text, concerns, runners });
        }
        Self { aspect: Aspect::try_from(aspect).unwrap_or_default().word(), checked, problems, warnings }
    }
}
