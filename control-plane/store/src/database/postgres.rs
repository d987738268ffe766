//! PostgreSQL: for several control planes. It is across a network, so nothing waits for it without a limit.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use baton_engine::Timestamp;
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::postgres::types::Oid;
use sqlx::postgres::{PgArgumentBuffer, PgArguments, PgConnectOptions, PgListener, PgPoolOptions, PgTypeInfo};
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Connection, Encode, PgConnection, PgPool, SqlSafeStr, Transaction, Type};
use tokio::time::timeout;

use super::{FromRow, Parameter, Row};
use crate::{Error, Result};

const CONNECTIONS: u32 = 16;
const QUERY_PATIENCE: Duration = Duration::from_secs(30);
const CONNECT_PATIENCE: Duration = Duration::from_secs(5);
/// A connection that has been idle for longer is tried before it is used.
const TRUSTED_IDLE_TIME: Duration = Duration::from_secs(1);
/// PostgreSQL's number for its type `json`.
const JSON: Oid = Oid(114);
const CHANNEL: &str = "baton";
/// Text sorts by its bytes, as in SQLite, whatever the database's locale.
const SPELLINGS: &[(&str, &str)] = &[
    (" TEXT", " TEXT COLLATE \"C\""),
    ("{JSON}", "JSON"),
    ("{BYTES}", "BYTEA"),
    ("{SERIAL}", "BIGINT GENERATED ALWAYS AS IDENTITY"),
];

pub(super) struct Postgres {
    pool: PgPool,
    /// The database's time at one moment.
    clock: Mutex<(Instant, Timestamp)>,
}

/// Hears what control planes announce, this one too.
pub struct Listener(PgListener);

impl Postgres {
    pub async fn open(url: &str, stall: Duration) -> Result<Self> {
        // Notices would say at every start that the table of migrations exists.
        let options =
            url.parse::<PgConnectOptions>().map_err(|_| Error::UnknownDatabase)?.application_name("baton").options([
                ("idle_in_transaction_session_timeout", stall.as_millis().to_string().as_str()),
                ("client_min_messages", "warning"),
            ]);
        // Not through the pool, which would hide why it cannot connect.
        let mut first = in_time(PgConnection::connect_with(&options)).await?;
        migrator().run(&mut first).await?;
        first.close().await?;

        // Or a stopped control plane's waiting transactions would each get the lock in turn, and stall with it.
        let options = options.options([("lock_timeout", (stall * 2).as_millis().to_string())]);
        let pool = pool(CONNECTIONS).connect_lazy_with(options);
        let postgres = Self { pool, clock: Mutex::new((Instant::now(), Timestamp::default())) };
        postgres.set_clock().await?;
        Ok(postgres)
    }

    pub async fn read(&self) -> Result<Transaction<'static, sqlx::Postgres>> {
        in_time(self.pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")).await
    }

    pub async fn write(&self) -> Result<Transaction<'static, sqlx::Postgres>> {
        in_time(self.pool.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED")).await
    }

    pub fn now(&self) -> Timestamp {
        let (moment, time) = *self.clock.lock().unwrap_or_else(PoisonError::into_inner);
        time + moment.elapsed()
    }

    pub async fn set_clock(&self) -> Result<()> {
        let sql = "SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)";
        let time = Timestamp(in_time(sqlx::query_scalar(sql).fetch_one(&self.pool)).await?);
        *self.clock.lock().unwrap_or_else(PoisonError::into_inner) = (Instant::now(), time);
        Ok(())
    }

    /// In no transaction of the caller's: those that notify commit one at a time, across the whole database.
    pub async fn announce(&self, text: &str) -> Result<()> {
        in_time(sqlx::query("SELECT pg_notify($1, $2)").bind(CHANNEL).bind(text).execute(&self.pool)).await.map(drop)
    }

    pub async fn listen(&self) -> Result<Listener> {
        let own_pool = pool(1).connect_lazy_with((*self.pool.connect_options()).clone());
        let mut listener = in_time(PgListener::connect_with(&own_pool)).await?;
        listener.eager_reconnect(false);
        in_time(listener.listen(CHANNEL)).await?;
        Ok(Listener(listener))
    }

    pub async fn close(&self) {
        // The connections end with the process anyway.
        let _ = timeout(TRUSTED_IDLE_TIME, self.pool.close()).await;
    }
}

impl Listener {
    /// After an error some announcements may have been missed, and the listener is of no more use.
    pub async fn next(&mut self) -> Result<String> {
        loop {
            match timeout(QUERY_PATIENCE, self.0.try_recv()).await {
                Ok(heard) => return Ok(heard?.ok_or(Error::NoAnswer)?.payload().to_owned()),
                // Silence may be a connection that is half open.
                Err(_) => in_time(sqlx::query("SELECT 1").execute(&mut self.0)).await.map(drop)?,
            }
        }
    }
}

pub(super) async fn execute(
    connection: &mut PgConnection,
    sql: &'static str,
    parameters: &[Parameter<'_>],
) -> Result<u64> {
    Ok(in_time(query(sql, parameters).execute(connection)).await?.rows_affected())
}

pub(super) async fn fetch<T: FromRow>(
    connection: &mut PgConnection,
    sql: &'static str,
    parameters: &[Parameter<'_>],
) -> Result<Vec<T>> {
    let rows = in_time(query(sql, parameters).fetch_all(connection)).await?;
    rows.iter().map(|row| T::from_row(&Row::Postgres(row))).collect()
}

fn query(sql: &'static str, parameters: &[Parameter<'_>]) -> Query<'static, sqlx::Postgres, PgArguments> {
    parameters.iter().fold(sqlx::query(sql), |query, parameter| match parameter {
        Parameter::Int(number) => query.bind(number),
        Parameter::Bool(flag) => query.bind(flag),
        Parameter::Text(text) => query.bind(text),
        Parameter::Bytes(bytes) => query.bind(bytes),
        Parameter::Json(json) => query.bind(json.as_deref().map(JsonText)),
    })
}

/// sqlx's own JSON becomes JSONB, which refuses `\u0000`.
struct JsonText<'a>(&'a str);

impl Type<sqlx::Postgres> for JsonText<'_> {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(JSON)
    }
}

impl Encode<'_, sqlx::Postgres> for JsonText<'_> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> std::result::Result<IsNull, BoxDynError> {
        <&str as Encode<sqlx::Postgres>>::encode(self.0, buffer)
    }
}

fn migrator() -> Migrator {
    let migration = |(version, (name, sql)): (i64, (&'static str, String))| {
        Migration::new(version, name.into(), MigrationType::Simple, AssertSqlSafe(sql).into_sql_str(), false)
    };
    Migrator::with_migrations((1..).zip(super::migrations(SPELLINGS)).map(migration).collect())
}

pub(super) async fn in_time<T>(query: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    Ok(timeout(QUERY_PATIENCE, query).await.map_err(|_| Error::NoAnswer)??)
}

/// sqlx would wait for ever on a half-open connection that comes back to the pool, and so lose its place.
fn pool(size: u32) -> PgPoolOptions {
    PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(CONNECT_PATIENCE)
        .test_before_acquire(false)
        .before_acquire(|connection, state| {
            Box::pin(async move { if state.idle_for < TRUSTED_IDLE_TIME { Ok(true) } else { ping(connection).await } })
        })
        .after_release(|connection, _| Box::pin(ping(connection)))
}

async fn ping(connection: &mut PgConnection) -> sqlx::Result<bool> {
    let answer = timeout(CONNECT_PATIENCE, connection.ping()).await;
    answer.map_err(std::io::Error::from)?.map(|()| true)
}
