//! What people send to attempts that run.

use baton_engine::TerminalSize;
use serde::{Deserialize, Serialize};

use crate::attempts::Attempt;
use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Keys(#[serde(with = "baton_engine::as_base64")] Vec<u8>),
    Size(TerminalSize),
    HangUp,
}

impl Reader {
    /// With their numbers.
    pub async fn inputs_after(&mut self, attempt: &str, number: u32, limit: usize) -> Result<Vec<(u32, Input)>> {
        let sql =
            "SELECT number, input FROM attempt_inputs WHERE attempt = $1 AND number > $2 ORDER BY number LIMIT $3";
        let rows: Vec<(u32, Json<Input>)> = rows!(self, fetch_all, sql, attempt, int(number), int(limit));
        Ok(rows.into_iter().map(|(number, Json(input))| (number, input)).collect())
    }
}

impl Writer {
    pub async fn insert_input(&mut self, attempt: &Attempt, number: u32, input: &Input) -> Result<()> {
        let sql = "INSERT INTO attempt_inputs (project, attempt, number, input) VALUES ($1, $2, $3, $4)
            ON CONFLICT DO NOTHING";
        execute!(self, sql, &attempt.project, &attempt.id, int(number), Json(input));
        Ok(())
    }

    pub async fn delete_inputs(&mut self, attempt: &str) -> Result<()> {
        execute!(self, "DELETE FROM attempt_inputs WHERE attempt = $1", attempt);
        Ok(())
    }
}
