//! What the scheduler remembers: quotas, whose turn it was, and what runners have warm.

use std::collections::BTreeMap;

use baton_engine::Timestamp;
use baton_engine::placement::{Owner, Quota};

use crate::attempts::Attempt;
use crate::database::int;
use crate::{Reader, Result, Writer};

impl Reader {
    /// By project. Those that have the default are left out.
    pub async fn quotas(&mut self) -> Result<BTreeMap<String, Quota>> {
        let sql = "SELECT project, weight, max_running, max_per_person FROM quotas";
        let rows: Vec<(String, i64, Option<i64>, Option<i64>)> = rows!(self, fetch_all, sql);
        let count = |number: i64| number.try_into().unwrap_or(u32::MAX);
        let quota = |(project, weight, running, per_person): (_, _, Option<_>, Option<_>)| {
            (
                project,
                Quota { weight: count(weight), max_running: running.map(count), max_per_person: per_person.map(count) },
            )
        };
        Ok(rows.into_iter().map(quota).collect())
    }

    pub async fn turns(&mut self) -> Result<BTreeMap<Owner, u64>> {
        let rows: Vec<(String, String, i64)> =
            rows!(self, fetch_all, "SELECT project, person, turn FROM scheduling_turns");
        Ok(rows.into_iter().map(|(project, person, turn)| (Owner { project, person }, turn.unsigned_abs())).collect())
    }

    /// The ids of the runners that have lately used what this key names.
    pub async fn warm_runners(&mut self, project: &str, key: &str) -> Result<Vec<String>> {
        Ok(rows!(self, fetch_all, "SELECT runner FROM warmth WHERE project = $1 AND name = $2", project, key))
    }
}

impl Writer {
    pub async fn put_quota(&mut self, project: &str, quota: Quota) -> Result<()> {
        execute!(self, "DELETE FROM quotas WHERE project = $1", project);
        if quota != Quota::default() {
            let sql = "INSERT INTO quotas (project, weight, max_running, max_per_person) VALUES ($1, $2, $3, $4)";
            execute!(self, sql, project, int(quota.weight), quota.max_running.map(int), quota.max_per_person.map(int));
        }
        Ok(())
    }

    pub async fn put_turn(&mut self, owner: &Owner, turn: u64) -> Result<()> {
        let sql = "INSERT INTO scheduling_turns (project, person, turn) VALUES ($1, $2, $3)
            ON CONFLICT (project, person) DO UPDATE SET turn = excluded.turn";
        execute!(self, sql, &owner.project, &owner.person, int(turn));
        Ok(())
    }

    /// Notes that the attempt's runner now has all that the attempt needs.
    pub async fn note_warmth(&mut self, attempt: &Attempt, now: Timestamp) -> Result<()> {
        let sql = "INSERT INTO warmth (project, name, runner, use_time) VALUES ($1, $2, $3, $4)
            ON CONFLICT (project, name, runner) DO UPDATE SET use_time = excluded.use_time";
        for key in attempt.warmth.keys() {
            execute!(self, sql, &attempt.project, key, &attempt.hold.runner, now);
        }
        Ok(())
    }

    pub async fn delete_warmth(&mut self, unused_since: Timestamp) -> Result<()> {
        execute!(self, "DELETE FROM warmth WHERE use_time < $1", unused_since);
        Ok(())
    }
}
