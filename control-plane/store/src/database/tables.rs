//! Whole tables, out of one database and into another of either kind. A row is a JSON array, with bytes in base64.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value;
use sqlx::AssertSqlSafe;

use super::{Parameter, Row};
use crate::{Error, Reader, Result, Writer};

/// Each comes after those that it refers to. `trash` and `backups` are left out, as they are about one blob store.
#[rustfmt::skip]
pub const TABLES: &[&str] = &[
    "installation", "users", "projects", "members", "tokens", "audit", "invites", "runners", "quotas",
    "scheduling_turns", "warmth", "accounts", "prices", "project_budgets", "daily_spend", "secrets", "definitions",
    "definition_versions", "repositories", "blobs", "bundles", "runs", "run_holds", "run_specs", "ledgers", "nodes",
    "events", "verdicts", "mailbox", "locks", "attempts", "jobs", "log_chunks", "model_requests", "budget_waits",
    "deliveries", "task_numbers", "tasks", "task_recipes", "task_holds", "task_links", "task_entries", "task_runs",
    "stints", "board_limits", "remotes", "fetches", "pull_requests", "trackers", "issues", "outbox", "channels",
    "triggers", "firings", "notifiers", "notices", "deployments", "passwords", "identities", "chats", "chat_turns",
    "attempt_inputs", "lessons", "lesson_terms", "performances", "uses", "outside_readers", "playbooks", "golden_tasks",
    "experiments", "trials", "stops",
];
/// Wherever the database numbers the rows.
const SERIAL: &str = "serial";

/// Names that the database itself has given, so they are safe in a statement.
pub struct Table {
    name: String,
    columns: Vec<(String, Kind)>,
}

#[derive(Clone, Copy)]
enum Kind {
    Int,
    Bool,
    Text,
    Json,
    Bytes,
}

impl Table {
    pub fn column_names(&self) -> Vec<String> {
        self.columns.iter().map(|(name, _)| name.clone()).collect()
    }

    fn unknown(&self) -> Error {
        Error::UnknownTable(self.name.clone())
    }
}

impl Reader {
    /// Its columns are sorted by name.
    pub async fn table(&mut self, name: &str) -> Result<Option<Table>> {
        let sql = match self.has_row_locks() {
            true => {
                "SELECT CAST(attname AS TEXT), format_type(atttypid, NULL) FROM pg_attribute
                WHERE attrelid = to_regclass(quote_ident($1)) AND attnum > 0 AND NOT attisdropped ORDER BY attname"
            }
            false => "SELECT name, lower(type) FROM pragma_table_info($1) ORDER BY name",
        };
        let found: Vec<(String, String)> = rows!(self, fetch_all, sql, name);
        let columns: Vec<_> = found.into_iter().map(|(name, kind)| (name, Kind::named(&kind))).collect();
        Ok((!columns.is_empty()).then(|| Table { name: name.to_owned(), columns }))
    }

    /// Writes a line for each row, and returns their number.
    pub async fn dump(&mut self, table: &Table, lines: &mut (impl Write + Send)) -> Result<u64> {
        let (sql, mut count) = (format!("SELECT {} FROM {}", table.column_names().join(", "), table.name), 0);
        self.each_row(sql, |row| {
            let cells = table.columns.iter().enumerate().map(|(position, (_, kind))| kind.read(row, position));
            count += 1;
            writeln!(lines, "{}", cells.collect::<Result<Value>>()?).map_err(Error::Archive)
        })
        .await?;
        Ok(count)
    }
}

impl Writer {
    /// Inserts lines that [`Reader::dump`] wrote.
    pub async fn load(&mut self, table: &Table, lines: &[String]) -> Result<()> {
        let (width, mut cells) = (table.columns.len(), Vec::new());
        for line in lines {
            let row: Vec<Value> = serde_json::from_str(line)?;
            cells.extend(Some(row).filter(|row| row.len() == width).ok_or_else(|| table.unknown())?);
        }
        let kinds = table.columns.iter().map(|(_, kind)| *kind).cycle();
        let bytes: Vec<_> = cells.iter().zip(kinds.clone()).map(|(cell, kind)| kind.bytes_of(cell)).collect();
        let parameters = cells.iter().zip(&bytes).zip(kinds).map(|((cell, bytes), kind)| kind.parameter(cell, bytes));

        let places: Vec<_> = (1..=cells.len()).map(|number| format!("${number}")).collect();
        let rows: Vec<_> = places.chunks(width).map(|row| format!("({})", row.join(", "))).collect();
        let sql =
            format!("INSERT INTO {} ({}) VALUES {}", table.name, table.column_names().join(", "), rows.join(", "));
        self.execute(AssertSqlSafe(sql), &parameters.collect::<Vec<_>>()).await.map(drop)
    }

    /// Call it after a table's last row.
    pub async fn finish_loading(&mut self, Table { name, columns }: &Table) -> Result<()> {
        if !self.has_row_locks() {
            return Ok(());
        }
        if columns.iter().any(|(column, _)| column == SERIAL) {
            let sql = format!("SELECT setval(pg_get_serial_sequence('{name}', '{SERIAL}'), MAX({SERIAL})) FROM {name}");
            self.run_script(&sql).await?;
        }
        // No migration could alter a table whose checks are still put off.
        self.run_script("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED").await
    }
}

impl Kind {
    /// SQLite calls JSON text.
    fn named(column_type: &str) -> Self {
        match column_type {
            "bigint" | "integer" => Self::Int,
            "boolean" => Self::Bool,
            "json" => Self::Json,
            "blob" | "bytea" => Self::Bytes,
            _ => Self::Text,
        }
    }

    fn read(self, row: &Row<'_>, position: usize) -> Result<Value> {
        Ok(match self {
            Self::Int => row.at::<Option<i64>>(position)?.into(),
            Self::Bool => row.at::<Option<bool>>(position)?.into(),
            Self::Text | Self::Json => row.at::<Option<String>>(position)?.into(),
            Self::Bytes => row.at::<Option<Vec<u8>>>(position)?.map(|bytes| BASE64.encode(bytes)).into(),
        })
    }

    fn bytes_of(self, cell: &Value) -> Option<Vec<u8>> {
        BASE64.decode(cell.as_str().filter(|_| matches!(self, Self::Bytes))?).ok()
    }

    fn parameter<'a>(self, cell: &'a Value, bytes: &'a Option<Vec<u8>>) -> Parameter<'a> {
        match self {
            Self::Int => Parameter::Int(cell.as_i64()),
            Self::Bool => Parameter::Bool(cell.as_bool()),
            Self::Text => Parameter::Text(cell.as_str()),
            Self::Json => Parameter::Json(cell.as_str().map(str::to_owned)),
            Self::Bytes => Parameter::Bytes(bytes.as_deref()),
        }
    }
}
