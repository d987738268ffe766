//! Model requests, and what they cost.

use std::collections::BTreeMap;

use baton_engine::{Spend, Timestamp};
use serde::{Deserialize, Serialize};

use crate::attempts::{Attempt, Payer};
use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

/// By how they are priced.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub cache_write_long: u64,
}

from_row!(Tokens { input, output, cache_read, cache_write, cache_write_long });

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub cache_write_long: f64,
}

pub struct ModelRequest {
    /// Counts an attempt's requests from 1.
    pub number: u32,
    pub model: String,
    pub tokens: Tokens,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Grouping {
    Run,
    Role,
    Model,
    Account,
    Person,
    Day,
}

pub struct UsageQuery {
    pub grouping: Grouping,
    pub since: Timestamp,
    /// An outermost run.
    pub family: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct UsageGroup {
    pub name: String,
    pub requests: u64,
    pub tokens: Tokens,
    pub unpriced: u64,
    pub nano_usd: u64,
}

from_row!(UsageGroup { name, requests, unpriced, nano_usd } nested { tokens });

impl Reader {
    /// Those that were set, by model.
    pub async fn prices(&mut self) -> Result<BTreeMap<String, Price>> {
        let rows: Vec<(String, Json<Price>)> = rows!(self, fetch_all, "SELECT model, price FROM prices");
        Ok(rows.into_iter().map(|(model, Json(price))| (model, price)).collect())
    }

    pub async fn price(&mut self, model: &str) -> Result<Option<Price>> {
        let price: Option<Json<Price>> =
            rows!(self, fetch_optional, "SELECT price FROM prices WHERE model = $1", model);
        Ok(price.map(|Json(price)| price))
    }

    pub async fn spend_on_requests(&mut self, project: &str, since: Timestamp) -> Result<Spend> {
        let sql = "SELECT CAST(COALESCE(SUM(nano_usd), 0) AS BIGINT),
                CAST(COALESCE(SUM(input + output + cache_read + cache_write + cache_write_long), 0) AS BIGINT),
                CAST(COALESCE(SUM(unpriced), 0) AS BIGINT)
            FROM model_requests WHERE project = $1 AND create_time >= $2";
        let sums: Vec<(u64, u64, u64)> = rows!(self, fetch_slowly, sql, project, since);
        let (nano_usd, tokens, unpriced_tokens) = sums.first().copied().unwrap_or_default();
        Ok(Spend { nano_usd, tokens, unpriced_tokens })
    }

    /// The groups whose names come after `last`.
    pub async fn usage(
        &mut self,
        project: &str,
        query: &UsageQuery,
        last: &str,
        limit: usize,
    ) -> Result<Vec<UsageGroup>> {
        let sql = "SELECT name, COUNT(*) AS requests,
                CAST(SUM(input) AS BIGINT) AS input, CAST(SUM(output) AS BIGINT) AS output,
                CAST(SUM(cache_read) AS BIGINT) AS cache_read, CAST(SUM(cache_write) AS BIGINT) AS cache_write,
                CAST(SUM(cache_write_long) AS BIGINT) AS cache_write_long,
                CAST(SUM(unpriced) AS BIGINT) AS unpriced, CAST(SUM(nano_usd) AS BIGINT) AS nano_usd
            FROM (
                SELECT *, CASE $2 WHEN 'run' THEN family WHEN 'role' THEN role WHEN 'model' THEN model
                    WHEN 'account' THEN account WHEN 'person' THEN person ELSE day END AS name
                FROM model_requests WHERE project = $1 AND create_time >= $3 AND family = COALESCE($4, family)
            ) AS named
            WHERE name > $5 GROUP BY name ORDER BY name LIMIT $6";
        let grouping: &str = query.grouping.into();
        Ok(rows!(self, fetch_slowly, sql, project, grouping, query.since, &query.family, last, int(limit)))
    }
}

impl Writer {
    pub async fn put_price(&mut self, model: &str, price: Price) -> Result<()> {
        let sql = "INSERT INTO prices (model, price) VALUES ($1, $2) ON CONFLICT (model) DO UPDATE SET price = excluded.price";
        execute!(self, sql, model, Json(price));
        Ok(())
    }

    /// Returns whether there was one.
    pub async fn delete_price(&mut self, model: &str) -> Result<bool> {
        Ok(execute!(self, "DELETE FROM prices WHERE model = $1", model) == 1)
    }

    /// Returns false if the request was recorded before.
    pub async fn insert_model_request(
        &mut self,
        (attempt, payer): (&Attempt, &Payer),
        request: &ModelRequest,
        spend: Spend,
        now: Timestamp,
    ) -> Result<bool> {
        let sql = "INSERT INTO model_requests (project, attempt, request, family, role, model, account, person, day,
                input, output, cache_read, cache_write, cache_write_long, unpriced, nano_usd, create_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17) ON CONFLICT DO NOTHING";
        let (Attempt { project, id, family, .. }, Payer { account, role, person, .. }) = (attempt, payer);
        let ModelRequest { number, model, tokens } = request;
        let Tokens { input, output, cache_read, cache_write, cache_write_long } = *tokens;
        let [input, output, read, write, long] = [input, output, cache_read, cache_write, cache_write_long].map(int);
        let (number, day, unpriced, cost) = (int(*number), now.date(), int(spend.unpriced_tokens), int(spend.nano_usd));
        let added = execute!(
            self, sql, project, id, number, family, role, model, account, person, day, input, output, read, write,
            long, unpriced, cost, now
        );
        Ok(added == 1)
    }
}
