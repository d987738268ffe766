//! Whether a run may have read text from outside the team, which could have talked its agents into a lesson.

use baton_engine::trigger::FiringKind;
use baton_sop::Network;
use baton_store::Reader;
use baton_store::specs::RunSpec;

use crate::runs::LockedRun;
use crate::work::Work;
use crate::{Result, Task};

impl Work<'_> {
    /// When a process is granted. What a script fetches, a later agent may read.
    pub(crate) async fn note_network(&mut self, run: &LockedRun, Network { open, hosts }: &Network) -> Result<()> {
        // What an agent under test reads goes no further than the judge, which can only object.
        let is_trusted = run.pinned.procedure.project.memory.trusts_network || run.pinned.spec.trial.is_some();
        if (*open || !hosts.is_empty()) && !is_trusted {
            self.db.note_outside_text(&run.row.project, &run.row.family, "the network").await?;
        }
        Ok(())
    }
}

/// What it was, in words that follow "it has read". That of the runs which led to it counts too.
pub(crate) async fn outside_text_of(db: &mut Reader, family: &str) -> Result<Option<String>> {
    let mut families = vec![family.to_owned()];
    for sponsor in db.run_spec(family).await?.sponsors {
        families.extend(db.run(&sponsor).await?.map(|run| run.family));
    }
    families.dedup();
    for family in families {
        if let Some(source) = read_by(db, &family).await? {
            return Ok(Some(source));
        }
    }
    Ok(None)
}

async fn read_by(db: &mut Reader, family: &str) -> Result<Option<String>> {
    let RunSpec { homes, inputs, .. } = db.run_spec(family).await?;
    let event = inputs.get("event").and_then(|event| event.as_object());
    let task_of_event = match event.and_then(|event| event.get("task")?.as_str()) {
        Some(key) => db.task(key).await?,
        None => None,
    };
    let issue_of = |task: Option<Task>| Some(format!("the issue or alert {}", task?.brief.issue?.name));
    let has_pull_request =
        homes.values().any(|home| home.pull_request().is_some()) || !db.pulls_of_family(family).await?.is_empty();
    let sources = [
        issue_of(db.task_of_run(family).await?),
        issue_of(task_of_event),
        has_pull_request.then(|| "a pull request".to_owned()),
        (event.and_then(FiringKind::of) == Some(FiringKind::Webhook)).then(|| "a webhook".to_owned()),
        db.outside_text_met_by(family).await?,
    ];
    Ok(sources.into_iter().flatten().next())
}
