//! What triggers hear of from elsewhere: webhooks, hints of pushes, and Baton's own events.

use baton_engine::Bulletin;
use baton_engine::trigger::{FiringKind, Occasion};
use baton_integrations::{Error as Setback, alerts, signing};
use http::HeaderMap;
use serde_json::{Value, json};

use super::check_is_not_paused;
use crate::signals::Topic;
use crate::work::{Turn, Work};
use crate::{ControlPlane, Error, Firing, FiringState, Remote, Result, Trigger, ids};

/// It becomes an input.
const MAX_BODY_BYTES: usize = 256 << 10;

impl ControlPlane {
    /// Returns false for an unknown name or a wrong signature.
    pub(crate) async fn take_trigger_webhook(
        &self,
        project: &str,
        name: &str,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<bool> {
        let trigger = self.store.read().await?.trigger(project, name).await?;
        let Some((secret, trigger)) = trigger.and_then(|it| Some((self.secret_of_trigger(&it)?, it))) else {
            return Ok(false);
        };
        let takes_alerts = matches!(trigger.terms.occasion, Occasion::Alerts { .. });
        let id = match signing::verify(&secret, headers, body, self.store.now().0 / 1000) {
            Ok(id) => id,
            Err(_) if takes_alerts && signing::has_bearer(&secret, headers) => String::new(),
            Err(Setback::Denied(_)) => return Ok(false),
            Err(setback) => return Err(setback.into()),
        };
        if takes_alerts {
            check_is_not_paused(&trigger)?;
            return self.take_alerts(&trigger, alerts::read(body)?).await.map(|()| true);
        }
        if body.len() > MAX_BODY_BYTES {
            return Err(Error::Invalid(format!("a trigger's webhook may have {} KiB", MAX_BODY_BYTES >> 10)));
        }
        let body = serde_json::from_slice(body).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(body)));
        let mut work = self.begin().await?;
        let firing =
            work.firing(format!("webhook/{id}"), FiringKind::Webhook, object(json!({ "id": id, "body": body })));
        work.fire_or_refuse(&trigger, firing).await?;
        work.commit().await.map(|()| true)
    }
}

impl Work<'_> {
    pub(crate) async fn fire_for_bulletin(&mut self, project: &str, bulletin: &Bulletin) -> Result<()> {
        let Bulletin { kind, title, text, sop, task, run, role, node, triggers, .. } = bulletin;
        for trigger in self.db.triggers(project).await?.iter().filter(|trigger| !trigger.is_paused) {
            if matches!(&trigger.terms.occasion, Occasion::Events(interest) if interest.covers(bulletin)) {
                let node = node.as_ref().map(|node| &node.id);
                let facts = json!({
                    "title": title, "text": text, "sop": sop, "task": task, "run": run, "node": node, "role": role,
                });
                let firing = self.firing(ids::long()?, FiringKind::Bulletin(*kind), object(facts));
                self.fire(trigger, Firing { triggers: triggers.clone(), ..firing }).await?;
            }
        }
        // A firing may have waited for this run to end.
        if run.is_some() && !triggers.is_empty() {
            self.raise(Topic::Triggers);
        }
        Ok(())
    }

    /// Returns whether the incident is to start. A storm of alerts must not pause the trigger, or some would be lost.
    pub(crate) async fn fire_for_incident(&mut self, trigger: &Trigger, task: &str) -> Result<bool> {
        let limit = trigger.terms.hourly_limit;
        let (state, reason) = if trigger.terms.occasion != (Occasion::Alerts { starts_tasks: true }) {
            (FiringState::Skipped, format!("{task} is in the backlog"))
        } else if self.has_run_away(trigger).await? {
            (FiringState::Skipped, format!("{task} is in the backlog, since {limit} were started within an hour"))
        } else {
            (FiringState::Started, format!("{task} was started"))
        };
        let firing =
            self.ended(self.firing(format!("task/{task}"), FiringKind::Alert, Default::default()), state, reason);
        self.db.insert_firing(trigger, &firing).await?;
        Ok(state == FiringState::Started)
    }

    /// Has those that wait for a push there look now.
    pub(crate) async fn hint_at_push(&mut self, remote: &Remote) -> Result<()> {
        self.take_turn(Turn::Triggers(&remote.project)).await?;
        for mut trigger in self.db.triggers(&remote.project).await? {
            if trigger.terms.occasion == Occasion::Push && trigger.recipe.base.fetches(&remote.name) {
                trigger.due_time = Some(self.now);
                self.db.update_trigger(&trigger).await?;
                self.raise(Topic::Triggers);
            }
        }
        Ok(())
    }
}

pub(super) fn object(facts: Value) -> baton_engine::Object {
    serde_json::from_value(facts).unwrap_or_default()
}
