//! The work that a reflection or an evolution learns from.

use baton_engine::Timestamp;
use baton_engine::learning::Performance;
use indexmap::IndexSet;

use crate::access::{Action, Right, project_or_default};
use crate::memory::outside_text_of;
use crate::{Caller, ControlPlane, Result};

const ATTEMPTS_CONSIDERED: usize = 500;
const RUNS_STUDIED: usize = 12;

pub enum StudyQuery {
    Run(String),
    Role(String),
    Since(Timestamp),
}

impl ControlPlane {
    /// The attempts of the latest runs, those with a send-back first. A node's run then counts as having read what they did.
    pub async fn study_work(&self, caller: &Caller, project: &str, query: StudyQuery) -> Result<Vec<Performance>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadRuns))?;
        let named = match &query {
            StudyQuery::Run(id) => self.readable_run(caller, id).await?.row.family,
            _ => String::new(),
        };
        let mut db = self.store.read().await?;
        let mut found = match &query {
            StudyQuery::Run(_) => db.performances_in(&named, ATTEMPTS_CONSIDERED).await?,
            StudyQuery::Role(role) => {
                db.performances_of_role(project, role, Timestamp(i64::MAX), ATTEMPTS_CONSIDERED).await?
            }
            StudyQuery::Since(time) => db.performances_since(project, *time, ATTEMPTS_CONSIDERED).await?,
        };
        found.retain(|performance| performance.is_scored && performance.project == project);
        // A change that was made to fit the suite would pass it for that alone.
        if let Some(family) = caller.family()
            && db.experiment(family).await?.is_some()
        {
            let suite = db.golden_tasks(project).await?;
            found.retain(|performance| suite.iter().all(|golden| golden.family != performance.family));
        }
        let sent_back = found.iter().filter(|performance| performance.appraisal.is_rejection());
        let mut families: IndexSet<_> = sent_back.chain(&found).map(|performance| performance.family.clone()).collect();
        families.truncate(RUNS_STUDIED);
        found.retain(|performance| families.contains(&performance.family));
        found.sort_by_key(|performance| (families.get_index_of(&performance.family), performance.serial));

        let mut outside_text = None;
        for family in &families {
            let source = outside_text_of(&mut db, family).await?;
            outside_text = outside_text.or(source.map(|source| format!("{source}, through the run {family}")));
        }
        drop(db);
        if let (Some(reader), Some(source)) = (caller.family(), outside_text) {
            let mut work = self.begin().await?;
            work.db.note_outside_text(project, reader, &source).await?;
            work.commit().await?;
        }
        Ok(found)
    }
}
