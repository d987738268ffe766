//! Chats and their turns.

use std::collections::BTreeSet;

use baton_engine::{Artifact, Resumption, Timestamp};
use baton_sop::UserRole;
use serde::{Deserialize, Serialize};

use crate::blobs::digest_of;
use crate::database::{Json, int};
use crate::tasks::Recipe;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Chat {
    pub id: String,
    pub project: String,
    pub title: String,
    pub owner: String,
    pub shared: bool,
    pub archived: bool,
    /// Either may be empty.
    pub runtime: String,
    pub model: String,
    /// The key of the one that its work is delivered as.
    pub task: Option<String>,
    pub recipe: Recipe,
    pub update_time: Timestamp,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Turn {
    pub number: u32,
    pub request_digest: String,
    pub speaker: String,
    pub message: String,
    pub terms: TurnTerms,
    pub state: TurnState,
    pub is_to_stop: bool,
    pub run: Option<String>,
    pub reply: String,
    pub problem: String,
    pub files: Option<Artifact>,
    /// Once it has ended.
    pub carryover: Carryover,
    pub create_time: Timestamp,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TurnTerms {
    /// That of the call which sent it.
    pub role: UserRole,
    pub asks_first: bool,
    pub attachments: Vec<Artifact>,
    /// Of their blobs.
    pub holder: Option<String>,
    /// How many turns in a row Baton has added, up to this one.
    pub unprompted: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum TurnState {
    #[default]
    Queued,
    Running,
    Answered,
    Stopped,
    Failed,
}

/// What one turn leaves to the next.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Carryover {
    pub resumption: Resumption,
    /// The latest run, which holds all of that.
    pub run: Option<String>,
    /// What the agent has yet to be told.
    pub unheard: String,
    pub attachments: Vec<Artifact>,
    /// Of their blobs.
    pub holders: BTreeSet<String>,
}

/// Which chats to list.
pub struct ChatQuery<'a> {
    pub project: &'a str,
    pub reader: &'a str,
    /// Empty for all that are archived, or else all that are not.
    pub text: &'a str,
    pub archived: bool,
}

from_row!(Chat { id, project, title, owner, shared, archived, runtime, model, task, update_time } json { recipe });
from_row! {
    Turn { number, request_digest, speaker, message, state, is_to_stop, run, reply, problem, create_time }
    json { terms, files, carryover }
}
stored_as_word!(TurnState);

impl TurnState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

impl Reader {
    pub async fn chat(&mut self, id: &str) -> Result<Option<Chat>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM chats WHERE id = $1", id))
    }

    pub async fn chat_of_request(&mut self, project: &str, request_id: &str) -> Result<Option<Chat>> {
        let sql = "SELECT * FROM chats WHERE project = $1 AND request_digest = $2";
        Ok(rows!(self, fetch_optional, sql, project, digest_of(request_id.as_bytes())))
    }

    /// The latest first, from the one after `last`.
    pub async fn chats_before(
        &mut self,
        query: &ChatQuery<'_>,
        last: Option<&Chat>,
        limit: usize,
    ) -> Result<Vec<Chat>> {
        let sql = "SELECT * FROM chats WHERE project = $1 AND (shared OR owner = $2) AND (update_time, id) < ($3, $4)
            AND CASE WHEN $5 = '%%' THEN archived = $6 ELSE lower(title) LIKE lower($5) ESCAPE '!' OR EXISTS (
                SELECT 1 FROM chat_turns WHERE chat = chats.id AND lower(message || ' ' || reply) LIKE lower($5) ESCAPE '!') END
            ORDER BY update_time DESC, id DESC LIMIT $7";
        let pattern = format!("%{}%", query.text.replace('!', "!!").replace('%', "!%").replace('_', "!_"));
        let (time, id) = last.map_or((i64::MAX, ""), |chat| (chat.update_time.0, &chat.id));
        Ok(rows!(self, fetch_all, sql, query.project, query.reader, time, id, &pattern, query.archived, int(limit)))
    }

    pub async fn chat_turns(&mut self, chat: &str, first: u32, limit: usize) -> Result<Vec<Turn>> {
        let sql = "SELECT * FROM chat_turns WHERE chat = $1 AND number >= $2 ORDER BY number LIMIT $3";
        Ok(rows!(self, fetch_all, sql, chat, int(first), int(limit)))
    }

    pub async fn chats_with_run(&mut self, run: &str) -> Result<Vec<Chat>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM chats WHERE id IN (SELECT chat FROM chat_turns WHERE run = $1)", run))
    }

    pub async fn count_chat_turns(&mut self, chat: &str) -> Result<u32> {
        Ok(rows!(self, fetch_one, "SELECT COUNT(*) FROM chat_turns WHERE chat = $1", chat))
    }

    pub async fn open_chat_turns(&mut self, chat: &str) -> Result<Vec<Turn>> {
        let sql = "SELECT * FROM chat_turns WHERE chat = $1 AND state IN ('queued', 'running') ORDER BY number";
        Ok(rows!(self, fetch_all, sql, chat))
    }

    pub async fn chat_turn_of_request(&mut self, chat: &str, digest: &str) -> Result<Option<u32>> {
        let sql = "SELECT number FROM chat_turns WHERE chat = $1 AND request_digest = $2";
        Ok(rows!(self, fetch_optional, sql, chat, digest))
    }

    /// Those whose first open turn can start, is to stop, or has a run that has ended.
    pub async fn due_chats(&mut self) -> Result<Vec<String>> {
        let sql = "SELECT chat FROM chat_turns AS turn LEFT JOIN runs ON runs.id = turn.run
            WHERE turn.state IN ('queued', 'running')
            AND (turn.state = 'queued' OR is_to_stop OR runs.status IN ('succeeded', 'failed', 'cancelled'))
            AND NOT EXISTS (SELECT 1 FROM chat_turns
                WHERE chat = turn.chat AND number < turn.number AND state IN ('queued', 'running'))";
        Ok(rows!(self, fetch_all, sql))
    }

    /// The runs of its turns that count toward no task yet.
    pub async fn uncounted_runs_of_chat(&mut self, chat: &str) -> Result<Vec<String>> {
        let sql = "SELECT run FROM chat_turns WHERE chat = $1 AND run IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM task_runs WHERE task_runs.run = chat_turns.run) ORDER BY number";
        Ok(rows!(self, fetch_all, sql, chat))
    }
}

impl Writer {
    pub async fn insert_chat(&mut self, chat: &Chat, request_id: &str) -> Result<()> {
        let sql = "INSERT INTO chats
                (project, id, request_digest, title, owner, shared, archived, runtime, model, recipe, update_time)
            VALUES ($1, $2, $3, $4, $5, $6, FALSE, $7, $8, $9, $10)";
        let Chat { project, id, title, owner, shared, runtime, model, recipe, update_time, .. } = chat;
        let request = digest_of(request_id.as_bytes());
        execute!(self, sql, project, id, request, title, owner, *shared, runtime, model, Json(recipe), update_time);
        Ok(())
    }

    pub async fn update_chat(&mut self, chat: &Chat) -> Result<()> {
        let sql = "UPDATE chats SET title = $2, shared = $3, archived = $4, runtime = $5, model = $6, task = $7,
            update_time = $8 WHERE id = $1";
        let Chat { id, title, shared, archived, runtime, model, task, update_time, .. } = chat;
        execute!(self, sql, id, title, *shared, *archived, runtime, model, task, update_time);
        Ok(())
    }

    /// What was said stays as it is.
    pub async fn put_chat_turn(&mut self, chat: &Chat, turn: &Turn) -> Result<()> {
        let sql = "INSERT INTO chat_turns (project, chat, number, request_digest, speaker, message, terms, create_time,
                state, is_to_stop, run, reply, problem, files, carryover)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
            ON CONFLICT (chat, number) DO UPDATE SET state = $9, is_to_stop = $10, run = $11, reply = $12, problem = $13,
                files = $14, carryover = $15";
        let Turn { request_digest, speaker, message, is_to_stop, run, reply, problem, .. } = turn;
        let (number, time, state) = (int(turn.number), turn.create_time, turn.state);
        let (terms, files, carryover) = (Json(&turn.terms), turn.files.as_ref().map(Json), Json(&turn.carryover));
        execute!(
            self,
            sql,
            &chat.project,
            &chat.id,
            number,
            request_digest,
            speaker,
            message,
            terms,
            time,
            state,
            *is_to_stop,
            run,
            reply,
            problem,
            files,
            carryover
        );
        Ok(())
    }
}
