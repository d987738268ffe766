//! Agents' attempts, with what the verdicts on them have said.

use std::ops::RangeInclusive;

use baton_engine::learning::{Appraisal, Performance};
use baton_engine::{NodeKey, Timestamp};

use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

stored_as_word!(Appraisal);
from_row! {
    Performance {
        serial, project, attempt, run, family, node, node_name, number, task, role, playbook, choice, model, kind,
        is_scored, is_judge, files, appraisal, create_time
    }
    json { findings, spend }
}

impl Reader {
    pub async fn performance(&mut self, attempt: &str) -> Result<Option<Performance>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM performances WHERE attempt = $1", attempt))
    }

    /// The latest of each of these nodes.
    pub async fn latest_performances(&mut self, run: &str, nodes: RangeInclusive<NodeKey>) -> Result<Vec<Performance>> {
        let sql = "SELECT * FROM performances WHERE serial IN (
            SELECT MAX(serial) FROM performances WHERE run = $1 AND node BETWEEN $2 AND $3 GROUP BY node)";
        Ok(rows!(self, fetch_all, sql, run, nodes.start(), nodes.end()))
    }

    /// Of each node that has made or passed these files, the latest that did.
    pub async fn performances_with(&mut self, family: &str, files: &str) -> Result<Vec<Performance>> {
        let sql = "SELECT * FROM performances WHERE serial IN (
            SELECT MAX(serial) FROM performances WHERE family = $1 AND files = $2 GROUP BY run, node)";
        Ok(rows!(self, fetch_all, sql, family, files))
    }

    /// Newest first.
    pub async fn performances_in(&mut self, family: &str, limit: usize) -> Result<Vec<Performance>> {
        let sql = "SELECT * FROM performances WHERE family = $1 ORDER BY serial DESC LIMIT $2";
        Ok(rows!(self, fetch_all, sql, family, int(limit)))
    }

    /// Those that are scored, newest first.
    pub async fn performances_since(
        &mut self,
        project: &str,
        since: Timestamp,
        limit: usize,
    ) -> Result<Vec<Performance>> {
        let sql = "SELECT * FROM performances WHERE project = $1 AND is_scored AND create_time >= $2
            ORDER BY create_time DESC LIMIT $3";
        Ok(rows!(self, fetch_slowly, sql, project, since, int(limit)))
    }

    /// Those that are scored and began before that time, newest first.
    pub async fn performances_of_role(
        &mut self,
        project: &str,
        role: &str,
        before: Timestamp,
        limit: usize,
    ) -> Result<Vec<Performance>> {
        let sql = "SELECT * FROM performances WHERE project = $1 AND role = $2 AND is_scored AND create_time < $3
            ORDER BY serial DESC LIMIT $4";
        Ok(rows!(self, fetch_all, sql, project, role, before, int(limit)))
    }

    /// The one that wrote the most for an attempt.
    pub async fn main_model_of(&mut self, attempt: &str) -> Result<Option<String>> {
        let sql =
            "SELECT model FROM model_requests WHERE attempt = $1 GROUP BY model ORDER BY SUM(output) DESC LIMIT 1";
        Ok(rows!(self, fetch_optional, sql, attempt))
    }

    pub async fn outside_text_met_by(&mut self, family: &str) -> Result<Option<String>> {
        Ok(rows!(self, fetch_optional, "SELECT source FROM outside_readers WHERE family = $1", family))
    }
}

impl Writer {
    /// Does nothing if its attempt has one.
    pub async fn insert_performance(&mut self, performance: &Performance) -> Result<()> {
        let sql =
            "INSERT INTO performances (project, attempt, run, family, node, node_name, number, task, role, playbook,
                choice, model, kind, is_scored, is_judge, files, appraisal, findings, spend, create_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)
            ON CONFLICT (attempt) DO NOTHING";
        let Performance { project, attempt, run, family, node_name, task, role, choice, model, kind, .. } = performance;
        let Performance { node, number, playbook, is_scored, is_judge, files, create_time, .. } = performance;
        let appraisal = performance.appraisal;
        let (findings, spend) = (Json(&performance.findings), Json(performance.spend));
        #[rustfmt::skip]
        execute!(
            self, sql, project, attempt, run, family, node, node_name, int(*number), task, role, int(*playbook),
            choice, model, kind, is_scored, is_judge, files, appraisal, findings, spend, create_time
        );
        Ok(())
    }

    /// Hold the ledger of its family.
    pub async fn update_performance(&mut self, performance: &Performance) -> Result<()> {
        let sql = "UPDATE performances SET model = $2, files = $3, appraisal = $4, findings = $5, spend = $6
            WHERE attempt = $1";
        let Performance { attempt, model, files, appraisal, findings, spend, .. } = performance;
        execute!(self, sql, attempt, model, files, appraisal, Json(findings), Json(spend));
        Ok(())
    }

    /// The first source stands.
    pub async fn note_outside_text(&mut self, project: &str, family: &str, source: &str) -> Result<()> {
        let sql = "INSERT INTO outside_readers (project, family, source) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        execute!(self, sql, project, family, source);
        Ok(())
    }
}
