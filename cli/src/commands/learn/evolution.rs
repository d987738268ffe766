//! The steps of `evolve`.

use std::path::Path;

use baton_proto::reason::Reason;
use baton_proto::v1::{
    self, BeginEvolutionRequest, ConcludeEvolutionRequest, GetExperimentRequest, GetPlaybookRequest,
};
use baton_proto::v1::{LessonScope, ListPlaybooksRequest, ReportRolesRequest, RoleScore, ScopeKind, StudyWorkRequest};
use baton_proto::v1::{
    ListComparisonsRequest, ListExperimentsRequest, ListLessonsRequest, Preference, ProposeChangeRequest,
};
use baton_sop::{ChangeSet, SkillText};
use serde::Deserialize;
use serde_json::json;

use super::{dossier, trials_of};
use crate::client::{Client, persistently};
use crate::files;
use crate::step::verdict::{Decision, Verdict};
use crate::step::{json_variable, variable, write_outputs};
use crate::view::Word;

const EARLIER_CHANGES: u32 = 10;

/// A judge's outputs. One that failed has none.
#[derive(Deserialize)]
struct Judgement {
    #[serde(default)]
    better: String,
}

pub async fn study(client: &Client, project: String) -> anyhow::Result<()> {
    let role = variable("ROLE");
    anyhow::ensure!(!role.is_empty(), "name the role: `--input role=NAME`");
    let request = BeginEvolutionRequest { project: project.clone(), role: role.clone() };
    let begun = persistently(async || client.golden().begin_evolution(request.clone()).await).await?;
    let version = begun.experiment.unwrap_or_default().arms.first().map_or(0, |arm| arm.version);

    let request = GetPlaybookRequest { project: project.clone(), role: role.clone(), version };
    for (path, content) in client.playbooks().get_playbook(request).await?.into_inner().files {
        dossier::write(&format!("playbook/{path}"), content)?;
    }
    let scope = Some(LessonScope { kind: ScopeKind::Role.into(), name: role.clone() });
    dossier::write_lessons(client, ListLessonsRequest { project: project.clone(), scope, ..Default::default() })
        .await?;
    let report =
        client.performances().report_roles(ReportRolesRequest { project: project.clone(), since: None }).await?;
    let own = report.into_inner().roles.into_iter().find(|score| score.role == role);
    dossier::write("scores.md", scores_of(own.unwrap_or_default()))?;
    dossier::write("earlier-changes.md", earlier_changes(client, &project, &role).await?)?;
    dossier::write_runs(client, StudyWorkRequest { project, role: role.clone(), ..Default::default() }).await?;
    write_outputs(&json!({ "role": role }))
}

fn scores_of(role: RoleScore) -> String {
    let (score, targets) = (role.score.unwrap_or_default(), role.targets.unwrap_or_default());
    let mut text = "# Scores\n\n".to_owned();
    text += &format!(
        "- Passed the first time: {}. The target is {}.\n",
        score.first_pass.unwrap_or_default(),
        targets.first_pass
    );
    text +=
        &format!("- Send-backs for each piece: {:.2}. The target is {}.\n", score.send_back_rate, targets.send_backs);
    text += &format!("- Escapes: {}. The target is {}.\n", score.escapes.unwrap_or_default(), targets.escapes);
    for v1::BlindSpot { model, category, share, .. } in role.blind_spots {
        text += &format!("- Findings of `{category}`, on {model}: {}.\n", share.unwrap_or_default());
    }
    text
}

/// So that it does not propose again what has not helped. They say nothing of single tasks.
async fn earlier_changes(client: &Client, project: &str, role: &str) -> anyhow::Result<String> {
    let (project, role) = (project.to_owned(), role.to_owned());
    let request = ListPlaybooksRequest { project: project.clone(), role: role.clone(), ..Default::default() };
    let versions = client.playbooks().list_playbooks(request).await?.into_inner().playbooks;
    let revoked = versions.iter().filter(|version| !version.revocation.is_empty());
    let revocations: String = revoked.map(|it| format!("- revoked: {} ({})\n", it.reason, it.revocation)).collect();

    let request = ListExperimentsRequest { project, role, page_size: EARLIER_CHANGES, ..Default::default() };
    let earlier = client.golden().list_experiments(request).await?.into_inner().experiments;
    let ruled = earlier.iter().filter(|experiment| experiment.ruling() != v1::Ruling::Unspecified);
    let lines: String = ruled.map(|it| format!("- {}: {}\n", it.ruling().word(), it.reason)).collect();
    Ok(format!("# Earlier changes, and what came of them\n\n{lines}{revocations}"))
}

/// A set that is refused goes back to its author.
pub async fn propose(client: &Client, project: String) -> anyhow::Result<()> {
    let ChangeSet { reason, add_rules, remove_rules, skills, add_lessons, remove_lessons } =
        match json_variable("CHANGE") {
            Ok(set) => set,
            Err(error) => {
                let reason = format!("its outputs are no change set: {}", error.root_cause());
                return Verdict::new(Decision::Reject, &reason).give();
            }
        };
    let skill = |SkillText { name, description, instructions }| v1::SkillText { name, description, instructions };
    let skills = skills.into_iter().map(skill).collect();
    let change = Some(v1::ChangeSet { reason, add_rules, remove_rules, skills, add_lessons, remove_lessons });
    let request = ProposeChangeRequest { project, change };
    match persistently(async || client.golden().propose_change(request.clone()).await).await {
        Ok(proposed) => write_outputs(&json!({ "trials": trials_of(&proposed.experiment.unwrap_or_default()) })),
        Err(status) if matches!(Reason::of(&status), Some(Reason::InvalidRequest | Reason::Refused)) => {
            Verdict::new(Decision::Reject, status.message()).give()
        }
        Err(status) => Err(status.into()),
    }
}

pub async fn compare(client: &Client, project: String) -> anyhow::Result<()> {
    let request = ListComparisonsRequest { project };
    let comparisons = persistently(async || client.golden().list_comparisons(request.clone()).await).await?.comparisons;
    let folder = Path::new("/baton/out/pairs");
    std::fs::create_dir_all(folder)?;
    for (number, v1::Comparison { task, first, second }) in comparisons.iter().enumerate() {
        for (name, text) in [("task.md", task), ("A.diff", first), ("B.diff", second)] {
            files::write(&folder.join(number.to_string()).join(name), text.as_bytes())?;
        }
    }
    write_outputs(&json!({ "pairs": Vec::from_iter(0..comparisons.len()) }))
}

pub async fn conclude(client: &Client, project: String) -> anyhow::Result<()> {
    let preference = |judgement: Option<Judgement>| match judgement.map(|it| it.better.trim().to_lowercase()).as_deref()
    {
        Some("a") => Preference::First,
        Some("b") => Preference::Second,
        Some("neither") => Preference::Neither,
        _ => Preference::Unspecified,
    };
    let preferences = json_variable::<Vec<_>>("PREFERENCES")?.into_iter().map(preference).map(i32::from).collect();
    let request = ConcludeEvolutionRequest { project, preferences };
    let concluded = persistently(async || client.golden().conclude_evolution(request.clone()).await).await?;
    let experiment = concluded.experiment.unwrap_or_default();
    let diff =
        client.golden().get_experiment(GetExperimentRequest { run: experiment.run.clone() }).await?.into_inner().diff;
    // The run has not ended, and this is its last step.
    let summary = if experiment.arms.len() < 2 { "It proposed no change.".to_owned() } else { experiment.summary };
    note!("{summary}");
    let outside_text = concluded.outside_text;
    write_outputs(
        &json!({ "summary": summary, "version": experiment.adopted_as, "outside_text": outside_text, "diff": diff }),
    )
}
