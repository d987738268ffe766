//! Scores, blind spots, and what each model gives for its money.

use std::collections::BTreeMap;

use baton_engine::Timestamp;
use baton_engine::learning::{BlindSpot, ModelValue, Performance, Score, blind_spots, model_values};
use baton_sop::Targets;

use crate::access::{Action, Right, project_or_default};
use crate::{Caller, ControlPlane, Result, Shelf};

const ATTEMPTS_COUNTED: usize = 20_000;

pub struct RoleReport {
    pub roles: Vec<RoleScore>,
    pub models: Vec<ModelValue>,
}

pub struct RoleScore {
    pub role: String,
    pub score: Score,
    pub targets: Targets,
    pub evolves: bool,
    /// That of its playbook; 0 if it has none.
    pub version: u32,
    /// By model.
    pub blind_spots: BTreeMap<String, Vec<BlindSpot>>,
}

impl ControlPlane {
    /// Of the roles that have had work judged since then, or that have a playbook.
    pub async fn report_roles(&self, caller: &Caller, project: &str, since: Timestamp) -> Result<RoleReport> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadRuns))?;
        let mut db = self.store.read().await?;
        let all = db.performances_since(project, since, ATTEMPTS_COUNTED).await?;
        let files = Shelf::default().complete(&mut db, project).await?.setting()?.roles;
        let versions: BTreeMap<_, _> =
            db.latest_playbooks(project).await?.into_iter().map(|it| (it.role, it.version)).collect();

        let mut by_role = grouped(&all, |performance| &performance.role);
        for role in versions.keys() {
            by_role.entry(role.clone()).or_default();
        }
        let score_of = |(role, work): (String, Vec<&Performance>)| {
            let by_model = grouped(work.iter().copied(), |performance| &performance.model);
            RoleScore {
                score: Score::of(work),
                targets: files.get(&role).map(|file| file.targets).unwrap_or_default(),
                evolves: files.get(&role).is_some_and(|file| file.evolution.is_some()),
                version: versions.get(&role).copied().unwrap_or_default(),
                blind_spots: by_model.into_iter().map(|(model, work)| (model, blind_spots(work))).collect(),
                role,
            }
        };
        let roles =
            by_role.into_iter().map(score_of).filter(|role| role.score.pieces() > 0 || role.version > 0).collect();
        Ok(RoleReport { roles, models: model_values(&all) })
    }
}

fn grouped<'a>(
    performances: impl IntoIterator<Item = &'a Performance>,
    key_of: fn(&Performance) -> &String,
) -> BTreeMap<String, Vec<&'a Performance>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for performance in performances {
        groups.entry(key_of(performance).clone()).or_default().push(performance);
    }
    groups
}
