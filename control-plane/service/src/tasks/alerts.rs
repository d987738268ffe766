//! An alert opens one incident for its fingerprint. While that is open, the alert's news goes into its thread.

use baton_engine::board::Stage;
use baton_engine::placement::Priority;
use baton_integrations::alerts::{Alert, Status};
use baton_sop::{BACKLOG, TaskType};
use baton_store::blobs::digest_of;
use baton_store::tasks::{AlertState, IssueLink};

use super::{NewTask, no_task, placed, text};
use crate::integrations::web_url;
use crate::work::{Turn, Work};
use crate::{Brief, Caller, ControlPlane, Error, Happening, Result, Task, Trigger};

/// An outage can bring thousands, and one transaction should stay short.
const ALERTS_PER_TRANSACTION: usize = 50;
const URGENT_SEVERITIES: [&str; 3] = ["critical", "fatal", "page"];
/// An alert that flaps must not fill its thread without end.
const MAX_CHANGES_NOTED: u32 = 10_000;

impl ControlPlane {
    pub(crate) async fn take_alerts(&self, trigger: &Trigger, alerts: Vec<Alert>) -> Result<()> {
        let user = self.user_for_outsiders(&trigger.project, &trigger.set_by, "trigger").await?;
        let caller = Caller::Outside { user, name: format!("an alert to {}", trigger.name) };
        for some in alerts.chunks(ALERTS_PER_TRANSACTION) {
            let mut work = self.begin().await?;
            work.take_turn(Turn::Board(&trigger.project)).await?;
            for alert in some {
                work.take_alert(&caller, trigger, alert).await?;
            }
            work.commit().await?;
        }
        Ok(())
    }
}

impl Work<'_> {
    async fn take_alert(&mut self, caller: &Caller, trigger: &Trigger, alert: &Alert) -> Result<()> {
        let dedupe = format!("alert/{}", digest_of(format!("{} {}", trigger.name, alert.fingerprint).as_bytes()));
        if let Some(task) = self.db.task_with(&trigger.project, &dedupe, false).await? {
            return self.note_alert(caller, &task, alert.status).await;
        }
        // A sender repeats an alert while it lasts, and that must not undo a person's closing of its incident.
        let request_id =
            if alert.started.is_empty() { String::new() } else { format!("{dedupe}/{:.100}", alert.started) };
        let is_urgent = URGENT_SEVERITIES.iter().any(|word| alert.severity.eq_ignore_ascii_case(word));
        let priority = if is_urgent { Priority::Urgent } else { Priority::High };
        let new = NewTask { request_id, dedupe, priority, brief: brief_of(trigger, alert), ..NewTask::default() };
        if alert.status == Status::Resolved || self.added_before(caller, &trigger.project, &new).await?.is_some() {
            return Ok(());
        }
        let mut recipe = trigger.recipe.clone();
        recipe.starter.triggers = vec![trigger.name.clone()];
        let holders = match &trigger.keeper {
            Some(keeper) => self.db.holds_of(keeper).await?,
            None => Vec::new(),
        };
        let task = match self.add_task(caller, &trigger.project, new, (&recipe, holders)).await {
            // The sender tries again, which is all that can save the alert.
            Err(error @ (Error::Refused(_) | Error::NotFound(_) | Error::InvalidInput(_))) => {
                return Err(Error::Busy(format!("the alert cannot become a task: {error}")));
            }
            added => added?,
        };
        if self.fire_for_incident(trigger, &task.key).await? {
            self.advance(&task, placed(&task, Stage::Ready, BACKLOG), &caller.principal(), "").await?;
        }
        Ok(())
    }

    /// Only if it says something new.
    async fn note_alert(&mut self, caller: &Caller, task: &Task, status: Status) -> Result<()> {
        let (last, is_resolved) = (task.brief.alert, status == Status::Resolved);
        if last.is_resolved == is_resolved || last.changes >= MAX_CHANGES_NOTED {
            return Ok(());
        }
        let mut task = self.db.lock_task(&task.key).await?.ok_or_else(|| no_task(&task.key))?;
        task.brief.alert = AlertState { is_resolved, changes: last.changes + 1 };
        self.db.update_brief(&task).await?;
        self.note(&task, &caller.principal(), Happening::Change(format!("said that it is {status}"))).await
    }
}

fn brief_of(trigger: &Trigger, alert: &Alert) -> Brief {
    let title =
        [&alert.title, &alert.fingerprint].map(|text| text::fitted_line(text)).into_iter().find(|it| !it.is_empty());
    let url = web_url(&alert.url).map(String::from).unwrap_or_default();
    Brief {
        r#type: TaskType::Incident,
        title: title.unwrap_or_else(|| "An alert".to_owned()),
        description: text::fitted_description(&alert.description),
        issue: Some(IssueLink { name: trigger.name.clone(), url, is_alert: true }),
        ..Brief::default()
    }
}
