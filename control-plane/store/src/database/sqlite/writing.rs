//! SQLite's one writer, and group commit.
//!
//! A transaction that ends leaves its changes uncommitted, and puts a committer in the queue for the connection.
//! Those that were waiting already come first and add theirs, each in a savepoint. Then one sync serves them all.

use std::sync::Arc;

use rusqlite::{Connection, ffi};
use tokio::sync::{Mutex, OwnedMutexGuard, SetOnce};
use tokio::task::spawn_blocking;
use tokio_util::task::TaskTracker;

use super::run;
use crate::{Error, Result};

/// How a group's commit has ended, once it has.
type Fate = Arc<SetOnce<std::result::Result<(), Arc<rusqlite::Error>>>>;

/// Its queue is first come, first served, which SQLite's own busy handler is not.
pub(super) struct Pen(Arc<Mutex<Page>>);

struct Page {
    connection: Connection,
    /// Set while changes wait for their commit.
    group: Option<Fate>,
    committers: TaskTracker,
}

/// A write transaction. Dropping it takes its changes back.
pub(crate) struct Writing {
    page: OwnedMutexGuard<Page>,
    changes_before: u64,
    is_kept: bool,
}

impl Pen {
    pub fn new(connection: Connection) -> Self {
        Self(Arc::new(Mutex::new(Page { connection, group: None, committers: TaskTracker::new() })))
    }

    pub async fn take(&self, joins_group: bool) -> Result<Writing> {
        let mut page = self.0.clone().lock_owned().await;
        if page.group.is_some() && !joins_group {
            page = commit_now(page).await?;
        }
        run(&page.connection, if page.group.is_some() { "SAVEPOINT member" } else { "BEGIN IMMEDIATE" })?;
        Ok(Writing { changes_before: page.connection.total_changes(), page, is_kept: false })
    }

    pub async fn put_away(&self) {
        drop(commit_now(self.0.clone().lock_owned().await).await);
    }
}

async fn commit_now(mut page: OwnedMutexGuard<Page>) -> Result<OwnedMutexGuard<Page>> {
    if page.group.is_none() {
        return Ok(page);
    }
    let commit = move || {
        page.commit();
        page
    };
    spawn_blocking(commit).await.map_err(|_| Error::NoAnswer)
}

impl Page {
    fn commit(&mut self) {
        let committed = run(&self.connection, "COMMIT");
        self.end_group(committed);
    }

    fn end_group(&mut self, outcome: rusqlite::Result<()>) {
        if !self.connection.is_autocommit() {
            // If even this fails, the next transaction cannot begin, and says why.
            let _ = run(&self.connection, "ROLLBACK");
        }
        if let Some(fate) = self.group.take() {
            // Only this sets it.
            let _ = fate.set(outcome.map_err(Arc::new));
        }
    }
}

impl Writing {
    /// After some errors, such as a full disk, SQLite has rolled back by itself.
    pub fn connection(&self) -> Result<&Connection> {
        Some(&self.page.connection).filter(|connection| !connection.is_autocommit()).ok_or(rolled_back().into())
    }

    /// Returns once its changes, and all that it has read, are on the disk.
    pub async fn commit(mut self) -> Result<()> {
        if self.connection()?.total_changes() == self.changes_before {
            return self.abandon().await;
        }
        if self.page.group.is_some() {
            run(&self.page.connection, "RELEASE member")?;
        } else {
            let page = OwnedMutexGuard::mutex(&self.page).clone();
            // It takes no thread until its turn, or those ahead of it could be left without one.
            self.page.committers.spawn(async move { drop(commit_now(page.lock_owned().await).await) });
            self.page.group = Some(Fate::default());
        }
        self.is_kept = true;
        self.abandon().await
    }

    /// Returns once all that it has read is on the disk.
    pub async fn abandon(self) -> Result<()> {
        let Some(fate) = self.page.group.clone() else { return Ok(()) };
        drop(self);
        Ok(fate.wait().await.clone()?)
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        if self.is_kept {
            return;
        }
        let connection = &self.page.connection;
        let take_back = || run(connection, "ROLLBACK TO member").and_then(|()| run(connection, "RELEASE member"));
        if self.page.group.is_none() || take_back().is_err() {
            self.page.end_group(Err(rolled_back()));
        }
    }
}

fn rolled_back() -> rusqlite::Error {
    let words = "the transaction was rolled back after an error".to_owned();
    rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_IOERR), Some(words))
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    fn pen() -> Pen {
        let connection = Connection::open_in_memory().unwrap();
        let schema = "PRAGMA foreign_keys = ON; CREATE TABLE allowed (number INTEGER PRIMARY KEY);
            INSERT INTO allowed VALUES (1), (2), (3);
            CREATE TABLE kept (number REFERENCES allowed DEFERRABLE INITIALLY DEFERRED)";
        connection.execute_batch(schema).unwrap();
        Pen::new(connection)
    }

    /// They all wait before the first ends, so they are one group. Returns whether each succeeded, and what is kept.
    async fn in_one_group(pen: &Pen, writes: &[(i64, bool)]) -> (Vec<bool>, Option<String>) {
        let write = async |&(number, commits): &(i64, bool)| {
            let writing = pen.take(true).await.unwrap();
            tokio::task::yield_now().await;
            writing.connection().unwrap().execute("INSERT INTO kept VALUES (?)", [number]).unwrap();
            if commits { writing.commit().await } else { writing.abandon().await }.is_ok()
        };
        let outcomes = join_all(writes.iter().map(write)).await;
        let sql = "SELECT group_concat(number) FROM kept";
        (outcomes, pen.take(false).await.unwrap().connection().unwrap().query_row(sql, [], |row| row.get(0)).unwrap())
    }

    #[tokio::test]
    async fn a_member_that_gives_up_takes_back_only_its_own() {
        let (outcomes, kept) = in_one_group(&pen(), &[(1, true), (2, false), (3, true)]).await;
        assert_eq!((outcomes, kept.as_deref()), (vec![true; 3], Some("1,3")));
    }

    #[test]
    fn more_writers_than_threads_all_get_their_turn() {
        let runtime = tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).build().unwrap();
        let pen = pen();
        let write = async |number: i64| {
            let writing = pen.take(false).await.unwrap();
            tokio::task::yield_now().await;
            writing.connection().unwrap().execute("INSERT INTO kept VALUES (?)", [number]).unwrap();
            writing.commit().await.is_ok()
        };
        assert_eq!(runtime.block_on(join_all([1, 2, 3].map(write))), [true; 3]);
    }

    #[tokio::test]
    async fn a_commit_that_fails_does_so_for_all_who_wrote_or_read() {
        let pen = pen();
        assert_eq!(in_one_group(&pen, &[(1, true), (2, false), (9, true)]).await, (vec![false; 3], None));
        assert_eq!(in_one_group(&pen, &[(3, true)]).await, (vec![true], Some("3".to_owned())));
    }
}
