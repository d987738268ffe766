//! Errands at outside services, and the channels that run them one at a time.

use baton_engine::{ForgeRequest, Ticket, Timestamp};
use serde::{Deserialize, Serialize};

use crate::database::Json;
use crate::{Reader, Result, Writer};

/// Each reads how things stand and brings them in line, so doing it twice does no harm. Only a notice cannot be read back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    Answer {
        family: String,
        run: String,
        ticket: Ticket,
        request: Box<ForgeRequest>,
    },
    /// For a merge or a close, whatever the runs are doing.
    WatchPullRequests {
        family: String,
    },
    /// One that counts as merged, though its forge has not merged it.
    ClosePullRequest {
        remote: String,
        number: u64,
        head: String,
    },
    PollTracker {
        name: String,
    },
    SyncIssue {
        task: String,
    },
    Follow {
        remote: String,
    },
    /// Send its oldest notice that is pending.
    Notify {
        notifier: String,
    },
    /// Flag the open tasks and pull requests of the attempts that used it.
    Recall {
        source: String,
        notice: String,
    },
    FlagPullRequest {
        remote: String,
        number: u64,
        source: String,
        notice: String,
    },
    /// Roll the role's adopted version back, if it proves worse.
    WatchPlaybook {
        role: String,
    },
    /// If work hours have begun since it was put in.
    SendDigest,
}

#[derive(Debug, Clone, PartialEq)]
pub struct QueuedErrand {
    pub project: String,
    pub subject: String,
    pub channel: String,
    pub errand: Errand,
    pub due_time: Timestamp,
    pub version: i64,
    /// In a row.
    pub failures: u32,
    /// Why it failed last; empty if it did not.
    pub problem: String,
    pub create_time: Timestamp,
}

from_row! {
    QueuedErrand { project, subject, channel, due_time, version, failures, problem, create_time }
    json { errand }
}

impl Errand {
    /// A project has one errand for each.
    pub fn subject(&self) -> String {
        match self {
            Self::Answer { run, ticket, .. } => format!("answer/{run}/{}/{}", ticket.node.0, ticket.number),
            Self::WatchPullRequests { family } => format!("pull-requests/{family}"),
            Self::ClosePullRequest { remote, number, .. } => format!("close/{remote}/{number}"),
            Self::PollTracker { name } => format!("tracker/{name}"),
            Self::SyncIssue { task } => format!("issue/{task}"),
            Self::Follow { remote } => format!("follow/{remote}"),
            Self::Notify { notifier } => format!("notifier/{notifier}"),
            Self::Recall { source, .. } => format!("recall/{source}"),
            Self::FlagPullRequest { remote, number, source, .. } => format!("flag/{remote}/{number}/{source}"),
            Self::WatchPlaybook { role } => format!("playbook/{role}"),
            Self::SendDigest => "digest".to_owned(),
        }
    }

    /// The lowest goes first. With many open pull requests, looking at them fills a channel, and every other merge
    /// into a branch waits for the one that is under way.
    fn rank(&self) -> u32 {
        match self {
            Self::Answer { request, .. } => match **request {
                ForgeRequest::Merge { .. } => 0,
                ForgeRequest::Propose { .. } | ForgeRequest::Review { .. } => 1,
                ForgeRequest::Watch { .. } => 2,
            },
            // Before the next delivery to its branch finds it open.
            Self::ClosePullRequest { .. } => 0,
            _ => 2,
        }
    }

    pub fn family(&self) -> Option<&str> {
        match self {
            Self::Answer { family, .. } | Self::WatchPullRequests { family } => Some(family),
            _ => None,
        }
    }
}

impl Reader {
    /// The one that can be begun first, and when. Among those that can be begun now, the most urgent.
    pub async fn next_errand(&mut self, now: Timestamp) -> Result<Option<(String, String, Timestamp)>> {
        let sql = "SELECT project, subject, begin_time FROM (
                SELECT outbox.project, subject, rank, due_time, CASE
                    WHEN held_until > due_time AND held_until > closed_until THEN held_until
                    WHEN closed_until > due_time THEN closed_until ELSE due_time END AS begin_time
                FROM outbox LEFT JOIN channels ON channels.project = outbox.project AND name = channel
            ) AS errands ORDER BY CASE WHEN begin_time > $1 THEN begin_time ELSE $1 END, rank, due_time LIMIT 1";
        Ok(rows!(self, fetch_optional, sql, now))
    }

    pub async fn errand(&mut self, project: &str, subject: &str) -> Result<Option<QueuedErrand>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM outbox WHERE project = $1 AND subject = $2", project, subject))
    }

    /// Oldest first.
    pub async fn errands(&mut self, project: &str) -> Result<Vec<QueuedErrand>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM outbox WHERE project = $1 ORDER BY create_time, subject", project))
    }

    /// Of every project.
    pub async fn all_errands(&mut self) -> Result<Vec<QueuedErrand>> {
        Ok(rows!(self, fetch_slowly, "SELECT * FROM outbox"))
    }

    pub async fn channel_closed_until(&mut self, project: &str, name: &str) -> Result<Timestamp> {
        let sql = "SELECT closed_until FROM channels WHERE project = $1 AND name = $2";
        let until: Option<Timestamp> = rows!(self, fetch_optional, sql, project, name);
        Ok(until.unwrap_or_default())
    }
}

impl Writer {
    pub async fn put_errand(&mut self, project: &str, channel: &str, errand: &Errand, now: Timestamp) -> Result<()> {
        let sql =
            "INSERT INTO outbox (project, subject, channel, errand, due_time, version, failures, problem, create_time, rank)
            VALUES ($1, $2, $3, $4, $5, 0, 0, '', $5, $6)
            ON CONFLICT (project, subject) DO UPDATE SET channel = excluded.channel, due_time = excluded.due_time,
                create_time = excluded.create_time, version = outbox.version + 1";
        execute!(self, sql, project, errand.subject(), channel, Json(errand), now, errand.rank());
        Ok(())
    }

    /// One that is being run is run once more.
    pub async fn hasten_errand(&mut self, project: &str, subject: &str, now: Timestamp) -> Result<()> {
        let sql =
            "UPDATE outbox SET version = version + 1, due_time = CASE WHEN due_time < $3 THEN due_time ELSE $3 END
            WHERE project = $1 AND subject = $2";
        execute!(self, sql, project, subject, now);
        Ok(())
    }

    /// It stays due if it has been asked for again since it was read.
    pub async fn put_errand_off(&mut self, queued: &QueuedErrand, now: Timestamp) -> Result<()> {
        let sql = "UPDATE outbox SET failures = $4, problem = $5, due_time = CASE WHEN version = $3 THEN $6 ELSE $7 END
            WHERE project = $1 AND subject = $2";
        let QueuedErrand { project, subject, version, failures, problem, due_time, .. } = queued;
        execute!(self, sql, project, subject, version, i64::from(*failures), problem, due_time, now);
        Ok(())
    }

    /// The same holds.
    pub async fn finish_errand(&mut self, QueuedErrand { project, subject, version, .. }: &QueuedErrand) -> Result<()> {
        let sql = "DELETE FROM outbox WHERE project = $1 AND subject = $2 AND version = $3";
        execute!(self, sql, project, subject, version);
        Ok(())
    }

    /// Takes a channel that is free and open, or keeps one that the holder has. Returns false otherwise.
    pub async fn hold_channel(
        &mut self,
        QueuedErrand { project, channel, .. }: &QueuedErrand,
        holder: &str,
        (now, until): (Timestamp, Timestamp),
    ) -> Result<bool> {
        let sql = "INSERT INTO channels (project, name, holder, held_until, closed_until) VALUES ($1, $2, $3, $5, 0)
            ON CONFLICT (project, name) DO UPDATE SET holder = excluded.holder, held_until = excluded.held_until
            WHERE channels.holder = $3 OR (channels.held_until <= $4 AND channels.closed_until <= $4)";
        Ok(execute!(self, sql, project, channel, holder, now, until) == 1)
    }

    pub async fn free_channel(&mut self, holder: &str) -> Result<()> {
        execute!(self, "UPDATE channels SET holder = '', held_until = 0 WHERE holder = $1", holder);
        Ok(())
    }

    /// For a database that only one process uses, when that starts.
    pub async fn free_all_channels(&mut self) -> Result<()> {
        execute!(self, "UPDATE channels SET holder = '', held_until = 0");
        Ok(())
    }

    pub async fn close_channel(&mut self, project: &str, name: &str, until: Timestamp) -> Result<()> {
        let sql = "INSERT INTO channels (project, name, holder, held_until, closed_until) VALUES ($1, $2, '', 0, $3)
            ON CONFLICT (project, name) DO UPDATE SET closed_until = excluded.closed_until";
        execute!(self, sql, project, name, until);
        Ok(())
    }
}
