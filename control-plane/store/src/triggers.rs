//! Triggers, and the times that they have fired.

use baton_engine::trigger::{FiringKind, Terms};
use baton_engine::{Object, Timestamp};
use serde::{Deserialize, Serialize};

use crate::database::{Json, int};
use crate::tasks::Recipe;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq)]
pub struct Trigger {
    pub project: String,
    pub name: String,
    pub terms: Terms,
    pub recipe: Recipe,
    /// The run that holds the commits which were uploaded for it.
    pub keeper: Option<String>,
    /// Empty unless it has a webhook.
    pub sealed_secret: Vec<u8>,
    /// `None` for one that a person has added.
    pub managed_by: Option<Manager>,
    pub is_paused: bool,
    pub due_time: Option<Timestamp>,
    /// Since when it has waited for a fetch that tells whether there was a push.
    pub look_time: Option<Timestamp>,
    pub progress: Progress,
    pub set_by: String,
    pub set_time: Timestamp,
}

from_row! {
    Trigger { project, name, keeper, sealed_secret, managed_by, is_paused, due_time, look_time, set_by, set_time }
    json { terms, recipe, progress }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub last_run: Option<String>,
    /// The branch's, when it was seen last.
    pub last_commit: Option<String>,
    /// Its hourly limit counts no run from before this.
    pub resume_time: Option<Timestamp>,
    /// Why it could not start its last run, or has paused itself.
    pub problem: Option<String>,
    /// Why it could not look for pushes.
    pub push_problem: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Firing {
    pub serial: u64,
    pub occurrence: String,
    /// What its run gets as the input `event`.
    pub event: Object,
    /// The triggers that have led to it.
    pub triggers: Vec<String>,
    pub state: FiringState,
    pub run: Option<String>,
    /// Why it has started no run.
    pub reason: String,
    pub create_time: Timestamp,
    pub end_time: Option<Timestamp>,
}

from_row!(Firing { serial, occurrence, state, run, reason, create_time, end_time } json { event, triggers });

impl Firing {
    pub fn kind(&self) -> Option<FiringKind> {
        FiringKind::of(&self.event)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum FiringState {
    #[default]
    Pending,
    Started,
    Skipped,
    Failed,
}

stored_as_word!(FiringState);

/// The key of the project file that a trigger stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Manager {
    Release,
}

stored_as_word!(Manager);

impl Reader {
    pub async fn trigger(&mut self, project: &str, name: &str) -> Result<Option<Trigger>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM triggers WHERE project = $1 AND name = $2", project, name))
    }

    /// By name.
    pub async fn triggers(&mut self, project: &str) -> Result<Vec<Trigger>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM triggers WHERE project = $1 ORDER BY name", project))
    }

    /// Of every project.
    pub async fn all_triggers(&mut self) -> Result<Vec<Trigger>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM triggers"))
    }

    /// The project and the name of each that has something to do, or waits for something.
    pub async fn busy_triggers(&mut self, now: Timestamp) -> Result<Vec<(String, String)>> {
        let sql = "SELECT project, name FROM triggers WHERE NOT is_paused AND (due_time <= $1 OR look_time IS NOT NULL
            OR EXISTS (SELECT 1 FROM firings
                WHERE firings.project = triggers.project AND firings.trigger_name = triggers.name
                    AND state = 'pending'))";
        Ok(rows!(self, fetch_all, sql, now))
    }

    pub async fn next_trigger_time(&mut self) -> Result<Option<Timestamp>> {
        Ok(rows!(self, fetch_one, "SELECT MIN(due_time) FROM triggers WHERE NOT is_paused AND look_time IS NULL"))
    }

    pub async fn oldest_pending_firing(&mut self, Trigger { project, name, .. }: &Trigger) -> Result<Option<Firing>> {
        let sql = "SELECT * FROM firings WHERE project = $1 AND trigger_name = $2 AND state = 'pending'
            ORDER BY serial LIMIT 1";
        Ok(rows!(self, fetch_optional, sql, project, name))
    }

    pub async fn count_pending_firings(&mut self, Trigger { project, name, .. }: &Trigger) -> Result<u64> {
        let sql = "SELECT COUNT(*) FROM firings WHERE project = $1 AND trigger_name = $2 AND state = 'pending'";
        Ok(rows!(self, fetch_one, sql, project, name))
    }

    pub async fn count_starts(&mut self, Trigger { project, name, .. }: &Trigger, since: Timestamp) -> Result<u64> {
        let sql = "SELECT COUNT(*) FROM firings WHERE end_time > $3 AND project = $1 AND trigger_name = $2
            AND state = 'started'";
        Ok(rows!(self, fetch_one, sql, project, name, since))
    }

    /// Newest first.
    pub async fn firings_before(&mut self, trigger: &Trigger, serial: u64, limit: usize) -> Result<Vec<Firing>> {
        let sql = "SELECT * FROM firings WHERE project = $1 AND trigger_name = $2 AND serial < $3
            ORDER BY serial DESC LIMIT $4";
        Ok(rows!(self, fetch_all, sql, &trigger.project, &trigger.name, int(serial), int(limit)))
    }
}

impl Writer {
    pub async fn put_trigger(&mut self, trigger: &Trigger) -> Result<()> {
        let sql = "INSERT INTO triggers (project, name, terms, recipe, keeper, sealed_secret, managed_by, is_paused,
                due_time, look_time, progress, set_by, set_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, NULL, $10, $11, $12)
            ON CONFLICT (project, name) DO UPDATE SET terms = $3, recipe = $4, keeper = $5, sealed_secret = $6,
                managed_by = $7, is_paused = $8, due_time = $9, look_time = NULL, progress = $10, set_by = $11,
                set_time = $12";
        let Trigger { project, name, keeper, sealed_secret: secret, managed_by, is_paused, set_by, .. } = trigger;
        let (terms, recipe, progress) = (Json(&trigger.terms), Json(&trigger.recipe), Json(&trigger.progress));
        let (due, time) = (trigger.due_time, trigger.set_time);
        #[rustfmt::skip]
        execute!(
            self, sql, project, name, terms, recipe, keeper, secret, managed_by, is_paused, due, progress, set_by, time
        );
        Ok(())
    }

    /// Returns false if the trigger has been set anew, or removed, since it was read.
    pub async fn update_trigger(&mut self, trigger: &Trigger) -> Result<bool> {
        let sql = "UPDATE triggers SET is_paused = $4, due_time = $5, look_time = $6, progress = $7
            WHERE project = $1 AND name = $2 AND set_time = $3";
        let Trigger { project, name, is_paused, progress, set_time, .. } = trigger;
        let [due, look] = [trigger.due_time, trigger.look_time];
        Ok(execute!(self, sql, project, name, set_time, is_paused, due, look, Json(progress)) == 1)
    }

    /// With its firings.
    pub async fn delete_trigger(&mut self, Trigger { project, name, keeper, .. }: &Trigger) -> Result<()> {
        execute!(self, "DELETE FROM firings WHERE project = $1 AND trigger_name = $2", project, name);
        execute!(self, "DELETE FROM triggers WHERE project = $1 AND name = $2", project, name);
        match keeper {
            Some(keeper) => self.release_keeper(keeper).await,
            None => Ok(()),
        }
    }

    /// Does nothing if the trigger has fired for that occurrence before.
    pub async fn insert_firing(&mut self, Trigger { project, name, .. }: &Trigger, firing: &Firing) -> Result<()> {
        let sql = "INSERT INTO firings (project, trigger_name, occurrence, event, triggers, state, reason,
                create_time, end_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING";
        let Firing { occurrence, event, triggers, reason, create_time, .. } = firing;
        let (state, end) = (firing.state, firing.end_time);
        execute!(self, sql, project, name, occurrence, Json(event), Json(triggers), state, reason, create_time, end);
        Ok(())
    }

    pub async fn update_firing(&mut self, firing: &Firing) -> Result<()> {
        let sql = "UPDATE firings SET state = $2, run = $3, reason = $4, end_time = $5 WHERE serial = $1";
        execute!(self, sql, int(firing.serial), firing.state, &firing.run, &firing.reason, firing.end_time);
        Ok(())
    }

    pub async fn delete_firings(&mut self, ended_before: Timestamp) -> Result<()> {
        execute!(self, "DELETE FROM firings WHERE end_time < $1", ended_before);
        Ok(())
    }
}
