//! Runs of the golden suite, and their trials.

use std::collections::BTreeMap;

use baton_engine::Timestamp;
use baton_engine::learning::{Preferences, Ruling};
use serde::{Deserialize, Serialize};

use crate::database::{Json, int};
use crate::playbooks::PlaybookContent;
use crate::runs::Run;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq)]
pub struct Experiment {
    /// The database gives it.
    pub serial: u64,
    pub project: String,
    pub run: String,
    pub role: String,
    pub plan: Plan,
    /// Only an evolution has one.
    pub conclusion: Option<Conclusion>,
    pub create_time: Timestamp,
}

from_row!(Experiment { serial, project, run, role, create_time } json { plan, conclusion });

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The one that is measured. An evolution has that in force, and then the one that it proposes.
    pub arms: Vec<Arm>,
    /// The names of golden tasks.
    pub tasks: Vec<String>,
    /// For each task and arm.
    pub trials: u32,
    /// Digests by name: the applied skills that are not the role's own.
    pub foreign_skills: BTreeMap<String, String>,
    /// Empty for the role's own.
    pub runtime: String,
    pub model: String,
    pub proposal: Option<Proposal>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Arm {
    /// 0 for a candidate, or a built-in role.
    pub version: u32,
    pub content: PlaybookContent,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub reason: String,
    /// For each task: whether the judge sees the new result first.
    pub swaps: Vec<bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conclusion {
    pub ruling: Ruling,
    pub preferences: Preferences,
    /// The judge's; empty if none was asked.
    pub judge_model: String,
    /// The playbook's version that it became.
    pub adopted_as: Option<u32>,
}

/// Which task, arm and repetition a trial's number stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Slot {
    pub task: usize,
    pub arm: usize,
    pub repetition: usize,
}

pub struct TrialRun {
    pub number: u32,
    pub run: Run,
}

from_row!(TrialRun { number } nested { run });

impl Plan {
    pub fn trial_count(&self) -> u32 {
        (self.arms.len() * self.tasks.len()) as u32 * self.trials
    }

    /// The arms take turns, so that a bad hour at the provider hits both.
    pub fn slot_of(&self, number: u32) -> Option<Slot> {
        let (arms, tasks, place) = (self.arms.len(), self.tasks.len(), number as usize);
        let slot = || Slot { arm: place % arms, task: place / arms % tasks, repetition: place / arms / tasks };
        (number < self.trial_count()).then(slot)
    }
}

impl Reader {
    pub async fn experiment(&mut self, run: &str) -> Result<Option<Experiment>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM experiments WHERE run = $1", run))
    }

    /// Newest first. `role` is empty for any.
    pub async fn experiments_before(
        &mut self,
        project: &str,
        role: &str,
        serial: u64,
        limit: usize,
    ) -> Result<Vec<Experiment>> {
        let sql = "SELECT * FROM experiments WHERE project = $1 AND $2 IN ('', role) AND serial < $3
            ORDER BY serial DESC LIMIT $4";
        Ok(rows!(self, fetch_all, sql, project, role, int(serial), int(limit)))
    }

    pub async fn trials(&mut self, experiment: &str) -> Result<Vec<TrialRun>> {
        let sql = "SELECT number, runs.* FROM trials JOIN runs ON id = run WHERE experiment = $1 ORDER BY number";
        Ok(rows!(self, fetch_all, sql, experiment))
    }
}

impl Writer {
    /// Hold its run's lock.
    pub async fn put_experiment(&mut self, experiment: &Experiment) -> Result<()> {
        let sql = "INSERT INTO experiments (project, run, role, plan, conclusion, create_time) VALUES ($1, $2, $3, $4, $5, $6)
            ON CONFLICT (run) DO UPDATE SET role = $3, plan = $4, conclusion = $5";
        let Experiment { project, run, role, plan, conclusion, create_time, .. } = experiment;
        execute!(self, sql, project, run, role, Json(plan), conclusion.as_ref().map(Json), create_time);
        Ok(())
    }

    /// A retry's run takes the place of the earlier one.
    pub async fn put_trial(&mut self, run: &Run, number: u32) -> Result<()> {
        let sql = "INSERT INTO trials (project, experiment, number, run) VALUES ($1, $2, $3, $4)
            ON CONFLICT (experiment, number) DO UPDATE SET run = $4";
        execute!(self, sql, &run.project, &run.family, int(number), &run.id);
        Ok(())
    }

    pub async fn delete_trials(&mut self, experiment: &str) -> Result<()> {
        execute!(self, "DELETE FROM trials WHERE experiment = $1", experiment);
        Ok(())
    }
}
