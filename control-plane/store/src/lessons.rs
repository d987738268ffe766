//! Lessons, and the index of their words.

use std::collections::BTreeMap;

use baton_engine::learning::{Posting, Terms};
use baton_engine::{Principal, Timestamp};
use serde::{Deserialize, Serialize};

use crate::database::{Json, Parameter, int};
use crate::{Reader, Result, Writer};

/// In place of a project.
pub const TEAM: &str = "";
/// The term that every pinned lesson has, and no text.
pub const PINNED: &str = "*";
const TERMS_PER_QUERY: usize = 16;

#[derive(Debug, Clone, PartialEq)]
pub struct Lesson {
    /// The database gives it.
    pub serial: u64,
    pub project: String,
    pub id: String,
    pub kind: LessonKind,
    pub text: String,
    pub reason: String,
    pub scope: LessonScope,
    /// Its own, and then those of the near-duplicates that were merged into it.
    pub origins: Vec<LessonOrigin>,
    pub state: LessonState,
    pub marks: LessonMarks,
    /// When it was last added, edited, approved or found helpful.
    pub touch_time: Timestamp,
}

from_row!(Lesson { serial, project, id, kind, text = "body", reason, state, touch_time } json { scope, origins, marks });

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum LessonKind {
    #[default]
    Lesson,
    Decision,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LessonScope {
    Team,
    Project,
    /// A registered name, or a first commit.
    Repository(String),
    Role(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum LessonState {
    /// It waits for a person's approval.
    Proposed,
    Active,
    /// Its role's playbook leaves it out, and another version may have it.
    Retired,
    Revoked,
}

stored_as_word!(LessonKind);
stored_as_word!(LessonState);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LessonOrigin {
    pub source: LessonSource,
    pub by: Principal,
    /// The family of runs that it was learnt from.
    pub run: Option<String>,
    /// The outside text that its author may have read.
    pub outside_text: Option<String>,
    /// As it was put there.
    pub wording: String,
    pub time: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LessonSource {
    Person,
    Agent,
    Reflection,
    Evolution,
}

/// What people have made of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LessonMarks {
    pub is_pinned: bool,
    pub is_locked: bool,
    /// Whether a maintainer has written, approved or pinned these words.
    pub is_vouched: bool,
    /// Whether each found it helpful.
    pub ratings: BTreeMap<String, bool>,
    /// Who has revoked it, and why.
    pub revocation: Option<String>,
}

/// A posting, with what decides whether its lesson applies.
pub struct Hit {
    pub posting: Posting,
    pub scope: LessonScope,
    pub state: LessonState,
}

from_row!(Posting { term, lesson, length });
from_row!(Hit { state } json { scope } nested { posting });

impl Reader {
    pub async fn lesson(&mut self, id: &str) -> Result<Option<Lesson>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM lessons WHERE id = $1", id))
    }

    /// The project's and the team's, newest first.
    pub async fn lessons_before(&mut self, project: &str, serial: u64, limit: usize) -> Result<Vec<Lesson>> {
        let sql = "SELECT * FROM lessons WHERE project IN ($1, '') AND serial < $2 ORDER BY serial DESC LIMIT $3";
        Ok(rows!(self, fetch_all, sql, project, int(serial), int(limit)))
    }

    /// The project's and the team's that are active or proposed.
    pub async fn count_lessons(&mut self, project: &str) -> Result<u64> {
        let sql = "SELECT COUNT(*) FROM lessons WHERE project IN ($1, '') AND state IN ('active', 'proposed')";
        Ok(rows!(self, fetch_one, sql, project))
    }

    pub async fn count_lessons_added_in(&mut self, family: &str) -> Result<u64> {
        Ok(rows!(self, fetch_one, "SELECT COUNT(*) FROM lessons WHERE added_in = $1", family))
    }

    /// In the project's lessons and the team's.
    pub async fn hits(&mut self, project: &str, terms: &[&str]) -> Result<Vec<Hit>> {
        let sql = "SELECT term, lesson, length, scope, state FROM lesson_terms JOIN lessons ON id = lesson
            WHERE lesson_terms.project IN ($1, '')
                AND term IN ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)";
        let mut hits = Vec::new();
        for some in terms.chunks(TERMS_PER_QUERY) {
            let padded = (0..TERMS_PER_QUERY).map(|place| some.get(place).copied());
            let parameters: Vec<_> = [Some(project)].into_iter().chain(padded).map(Parameter::Text).collect();
            hits.extend(self.fetch_all(sql, &parameters).await?);
        }
        Ok(hits)
    }
}

impl Writer {
    /// `added_in` counts only for a new one. Hold the turn at its project's memory.
    pub async fn put_lesson(&mut self, lesson: &Lesson, added_in: Option<&str>) -> Result<()> {
        let sql =
            "INSERT INTO lessons (project, id, kind, body, reason, scope, origins, added_in, state, marks, touch_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
            ON CONFLICT (id) DO UPDATE SET kind = $3, body = $4, reason = $5, origins = $7, state = $9, marks = $10,
                touch_time = $11";
        let Lesson { project, id, text, reason, touch_time, .. } = lesson;
        let (kind, state) = (lesson.kind, lesson.state);
        let (scope, origins, marks) = (Json(&lesson.scope), Json(&lesson.origins), Json(&lesson.marks));
        execute!(self, sql, project, id, kind, text, reason, scope, origins, added_in, state, marks, touch_time);
        execute!(self, "DELETE FROM lesson_terms WHERE lesson = $1", id);
        let terms = Terms::of(&format!("{text} {reason}"));
        let keywords = terms.keywords();
        for term in keywords.iter().chain(lesson.marks.is_pinned.then_some(&PINNED)) {
            let sql = "INSERT INTO lesson_terms (project, term, lesson, length) VALUES ($1, $2, $3, $4)";
            execute!(self, sql, project, term, id, int(keywords.len()));
        }
        Ok(())
    }
}
