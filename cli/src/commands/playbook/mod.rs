//! `baton playbook`.

mod export;
mod scores;

use std::num::NonZeroU32;

use baton_proto::v1::{self, GetPlaybookRequest, GetPlaybookResponse, ListPlaybooksRequest, ListUsesRequest};
use baton_proto::v1::{RestorePlaybookRequest, RevokePlaybookRequest};
use serde::Serialize;

use super::golden::results::{self, Experiment};
use super::memory::recall;
use super::run::Launch;
use crate::client::Client;
use crate::context::Context;
use crate::print;
use crate::view::{Share, Word, non_empty, rfc3339};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the roles, with their scores and the targets that they miss
    List(scores::Arguments),
    /// List how often each category of finding comes up, by role and model
    BlindSpots(scores::Arguments),
    /// List the versions of a role's playbook
    History { role: String },
    /// Show a version's author, reason, evidence, effect and diff
    Show {
        role: String,
        /// [default: the latest]
        version: Option<NonZeroU32>,
    },
    /// Have a role propose a change, and adopt that if the golden tasks show that it helps
    Evolve {
        role: String,
        #[command(flatten)]
        launch: Launch,
    },
    /// Put a version in force again
    Restore(Step),
    /// Take a version back, print the runs that used it, and flag their open tasks and pull requests
    Revoke(Step),
    /// List the attempts that have used a version
    Uses { role: String, version: u32 },
    /// Write a version's files to .baton/, or open a pull request that does
    Export(export::Arguments),
}

#[derive(clap::Args)]
pub struct Step {
    role: String,
    version: u32,
    /// For the record
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,
}

#[derive(Serialize)]
struct Playbook {
    role: String,
    version: u32,
    author: String,
    reason: Option<String>,
    evidence: Option<Experiment>,
    effect: Option<Effect>,
    revocation: Option<String>,
    create_time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
}

#[derive(Serialize)]
struct Effect {
    class: String,
    before: Share,
    after: Share,
    low: f64,
    high: f64,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let project = context.project()?;
    let uses_of = |role, version| ListUsesRequest { project: project.clone(), role, version, ..Default::default() };
    match command {
        Command::List(arguments) => scores::list(context, arguments).await,
        Command::BlindSpots(arguments) => scores::blind_spots(context, arguments).await,
        Command::History { role } => {
            history(context, ListPlaybooksRequest { project, role, ..Default::default() }).await
        }
        Command::Show { role, version } => show(context, get(context, role, version).await?),
        Command::Evolve { role, launch } => {
            match launch.start_by_name(context, "evolve", serde_json::json!({ "role": role })).await? {
                Some(run) => results::show(context, run).await,
                None => Ok(()),
            }
        }
        Command::Restore(Step { role, version, reason }) => {
            let request = RestorePlaybookRequest { project, role, version, reason };
            let restored = Client::connect(context)?.playbooks().restore_playbook(request).await?.into_inner();
            let in_force = restored.playbook.unwrap_or_default();
            note_in_force(&in_force);
            note!(
                "A checkout's own files win in its runs: `baton playbook export {}` writes these there.",
                in_force.role
            );
            if context.json { print::json(&Playbook::from(in_force)) } else { Ok(()) }
        }
        Command::Revoke(Step { role, version, reason }) => {
            let request = RevokePlaybookRequest { project: project.clone(), role: role.clone(), version, reason };
            let revoked = Client::connect(context)?.playbooks().revoke_playbook(request).await?.into_inner();
            recall::report(context, revoked.recall, uses_of(role, version)).await?;
            note_in_force(&revoked.playbook.unwrap_or_default());
            Ok(())
        }
        Command::Uses { role, version } => recall::list_uses(context, uses_of(role, version)).await,
        Command::Export(arguments) => export::run(context, arguments).await,
    }
}

pub async fn get(context: &Context, role: String, version: Option<NonZeroU32>) -> anyhow::Result<GetPlaybookResponse> {
    let request = GetPlaybookRequest { project: context.project()?, role, version: version.map_or(0, NonZeroU32::get) };
    Ok(Client::connect(context)?.playbooks().get_playbook(request).await?.into_inner())
}

fn note_in_force(v1::Playbook { role, version, .. }: &v1::Playbook) {
    note!("Version {version} of `{role}` is in force.");
}

async fn history(context: &Context, request: ListPlaybooksRequest) -> anyhow::Result<()> {
    let client = Client::connect(context)?;
    let versions = all_pages!(client.playbooks(), list_playbooks, request, playbooks);
    let row = |Playbook { version, author, reason, effect, revocation, create_time, .. }| {
        let standing: Vec<_> =
            effect.map(|it| it.class).into_iter().chain(revocation.map(|_| "revoked".into())).collect();
        let reason = format!("{:.100}", print::one_line(&reason.unwrap_or_default()));
        [version.to_string(), author, create_time.unwrap_or_default(), standing.join(", "), reason]
    };
    let header = ["VERSION", "BY", "MADE", "EFFECT", "REASON"];
    print::list(context.json, versions.into_iter().map(Playbook::from).collect(), "", header, row)
}

fn show(context: &Context, GetPlaybookResponse { playbook, diff, .. }: GetPlaybookResponse) -> anyhow::Result<()> {
    let playbook = playbook.unwrap_or_default();
    if context.json {
        return print::json(&Playbook { diff: Some(diff), ..playbook.into() });
    }
    Ok(say!("{}", print::harmless(format!("{}\n\n{diff}", report_on(&playbook)).trim_end()))?)
}

/// Who made it and why, and what came of it.
fn report_on(playbook: &v1::Playbook) -> String {
    let v1::Playbook { role, version, author, reason, evidence, effect, revocation, create_time } = playbook;
    let facts = [
        ("Reason", reason.clone()),
        (
            "Evidence",
            evidence
                .as_ref()
                .map(|it| format!("{} See `baton golden results {}`.", it.summary, it.run))
                .unwrap_or_default(),
        ),
        ("Effect", effect.as_ref().map(|effect| effect.summary.clone()).unwrap_or_default()),
        ("Revoked", revocation.clone()),
    ];
    let lines: String =
        facts.iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("\n{label}: {text}")).collect();
    format!("Version {version} of `{role}`, by {author} at {}{lines}", rfc3339(*create_time).unwrap_or_default())
}

impl From<v1::Playbook> for Playbook {
    fn from(playbook: v1::Playbook) -> Self {
        let effect = |effect: v1::Effect| Effect {
            class: effect.class().word(),
            before: effect.before.into(),
            after: effect.after.into(),
            low: effect.low,
            high: effect.high,
        };
        Self {
            role: playbook.role,
            version: playbook.version,
            author: playbook.author,
            reason: non_empty(playbook.reason),
            evidence: playbook.evidence.map(Experiment::from),
            effect: playbook.effect.map(effect),
            revocation: non_empty(playbook.revocation),
            create_time: rfc3339(playbook.create_time),
            diff: None,
        }
    }
}
