//! Notifiers, and the notices that they have sent or are to send.

use baton_engine::{Bulletin, Interest, Timestamp};
use baton_integrations::notify::Medium;
use serde::{Deserialize, Serialize};

use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq)]
pub struct Notifier {
    pub project: String,
    pub name: String,
    pub terms: NotifierTerms,
    pub sealed_recipient: Vec<u8>,
    pub set_by: String,
    pub set_time: Timestamp,
}

from_row!(Notifier { project, name, sealed_recipient, set_by, set_time } json { terms });

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NotifierTerms {
    pub medium: Medium,
    /// What may be shown of its address.
    pub place: String,
    pub interest: Interest,
    /// Set if it is only for what concerns this user.
    pub person: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Notice {
    pub serial: u64,
    pub id: String,
    pub bulletin: Bulletin,
    pub state: NoticeState,
    /// Why it was not sent, or not yet.
    pub problem: String,
    pub create_time: Timestamp,
    pub end_time: Option<Timestamp>,
}

from_row!(Notice { serial, id, state, problem, create_time, end_time } json { bulletin });

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum NoticeState {
    Pending,
    Sent,
    /// It was out of date before it could be sent.
    Dropped,
    Failed,
}

stored_as_word!(NoticeState);

impl Reader {
    /// Whether the project has any trigger or notifier.
    pub async fn has_listeners(&mut self, project: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM triggers WHERE project = $1) OR EXISTS (SELECT 1 FROM notifiers WHERE project = $1)";
        Ok(rows!(self, fetch_one, sql, project))
    }

    pub async fn notifier(&mut self, project: &str, name: &str) -> Result<Option<Notifier>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM notifiers WHERE project = $1 AND name = $2", project, name))
    }

    /// By name.
    pub async fn notifiers(&mut self, project: &str) -> Result<Vec<Notifier>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM notifiers WHERE project = $1 ORDER BY name", project))
    }

    /// Of every project.
    pub async fn all_notifiers(&mut self) -> Result<Vec<Notifier>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM notifiers"))
    }

    pub async fn oldest_pending_notice(&mut self, notifier: &Notifier, must_be_urgent: bool) -> Result<Option<Notice>> {
        let sql = "SELECT * FROM notices WHERE project = $1 AND notifier = $2 AND state = 'pending'
            AND (is_urgent OR NOT $3) ORDER BY serial LIMIT 1";
        Ok(rows!(self, fetch_optional, sql, &notifier.project, &notifier.name, must_be_urgent))
    }

    /// Of those that were tried since it was set.
    pub async fn last_tried_notice(
        &mut self,
        Notifier { project, name, set_time, .. }: &Notifier,
    ) -> Result<Option<Notice>> {
        let sql = "SELECT * FROM notices WHERE project = $1 AND notifier = $2 AND state IN ('sent', 'failed')
            ORDER BY serial DESC LIMIT 1";
        let last: Option<Notice> = rows!(self, fetch_optional, sql, project, name);
        Ok(last.filter(|notice| notice.end_time > Some(*set_time)))
    }

    /// Newest first.
    pub async fn notices_before(&mut self, notifier: &Notifier, serial: u64, limit: usize) -> Result<Vec<Notice>> {
        let sql =
            "SELECT * FROM notices WHERE project = $1 AND notifier = $2 AND serial < $3 ORDER BY serial DESC LIMIT $4";
        Ok(rows!(self, fetch_all, sql, &notifier.project, &notifier.name, int(serial), int(limit)))
    }
}

impl Writer {
    pub async fn put_notifier(&mut self, notifier: &Notifier) -> Result<()> {
        let sql = "INSERT INTO notifiers (project, name, terms, sealed_recipient, set_by, set_time)
            VALUES ($1, $2, $3, $4, $5, $6)
            ON CONFLICT (project, name) DO UPDATE SET terms = $3, sealed_recipient = $4, set_by = $5, set_time = $6";
        let Notifier { project, name, terms, sealed_recipient, set_by, set_time } = notifier;
        execute!(self, sql, project, name, Json(terms), sealed_recipient, set_by, set_time);
        Ok(())
    }

    /// With its notices.
    pub async fn delete_notifier(&mut self, Notifier { project, name, .. }: &Notifier) -> Result<()> {
        execute!(self, "DELETE FROM notices WHERE project = $1 AND notifier = $2", project, name);
        execute!(self, "DELETE FROM notifiers WHERE project = $1 AND name = $2", project, name);
        Ok(())
    }

    pub async fn insert_notice(
        &mut self,
        notifier: &Notifier,
        id: &str,
        bulletin: &Bulletin,
        now: Timestamp,
    ) -> Result<()> {
        let sql = "INSERT INTO notices (id, project, notifier, bulletin, state, problem, create_time, is_urgent)
            VALUES ($1, $2, $3, $4, 'pending', '', $5, $6)";
        execute!(self, sql, id, &notifier.project, &notifier.name, Json(bulletin), now, bulletin.is_urgent());
        Ok(())
    }

    pub async fn update_notice(&mut self, notice: &Notice) -> Result<()> {
        let sql = "UPDATE notices SET state = $2, problem = $3, end_time = $4 WHERE serial = $1";
        execute!(self, sql, int(notice.serial), notice.state, &notice.problem, notice.end_time);
        Ok(())
    }

    pub async fn delete_notices(&mut self, ended_before: Timestamp) -> Result<()> {
        execute!(self, "DELETE FROM notices WHERE end_time < $1", ended_before);
        Ok(())
    }
}
