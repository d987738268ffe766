//! Lessons and decisions: what is added, found, given to agents, curated and recalled.

mod add;
mod curate;
mod outside;
mod prompt;
mod recall;
mod search;
mod secrets;

use baton_engine::Timestamp;
use baton_engine::learning::{Appraisal, TrackRecord};
use baton_engine::lease::{Lease, Phase};
use baton_store::lessons::TEAM;
use baton_store::{Reader, uses};

pub use self::add::NewLesson;
pub use self::curate::LessonChanges;
pub(crate) use self::outside::outside_text_of;
pub(crate) use self::recall::revocation_by;
pub use self::recall::{Recall, Recalled};
pub use self::search::LessonQuery;
use crate::access::{Action, Right, project_or_default};
use crate::{Caller, ControlPlane, Error, Lesson, LessonSource, LessonState, PageRequest, Result, attempts};

/// Older verdicts say little of the repository as it is now.
const USES_WEIGHED: usize = 50;
const HITS_FOR_AN_AGENT: u32 = 10;

pub struct LessonView {
    pub lesson: Lesson,
    pub standing: TrackRecord,
    pub use_time: Option<Timestamp>,
}

pub enum MemoryTool {
    Search(String),
    Remember(NewLesson),
}

impl ControlPlane {
    pub async fn lesson(&self, caller: &Caller, project: &str, id: &str) -> Result<LessonView> {
        let mut db = self.store.read().await?;
        let lesson = lesson_for(&mut db, caller, project, id, Right::ReadLessons).await?;
        LessonView::of(&mut db, lesson, self.store.now()).await
    }

    /// Returns the tool's answer. It has the rights of the attempt's node.
    pub async fn use_memory_tool(&self, runner: &Caller, lease: &Lease, tool: MemoryTool) -> Result<String> {
        runner.authorize(Action::Execute)?;
        let mut db = self.store.read().await?;
        let attempt = attempts::held(&mut db, runner, lease).await?;
        if attempt.hold.phase != Phase::Running {
            return Err(Error::StaleLease);
        }
        let (node, project) = (self.node_of(&mut db, &attempt).await?, &attempt.project);
        drop(db);
        match tool {
            MemoryTool::Search(words) => {
                let (query, size) = (LessonQuery { words, ..LessonQuery::default() }, HITS_FOR_AN_AGENT);
                let hits = self.lessons(&node, project, query, PageRequest { size, token: String::new() }).await?.items;
                let lines: String = hits.iter().map(|hit| prompt::line_of(&hit.lesson)).collect();
                Ok(if lines.is_empty() { "No lesson has those words.".to_owned() } else { lines })
            }
            MemoryTool::Remember(new) => {
                let (LessonView { lesson: Lesson { id, state, .. }, .. }, was_merged) =
                    self.add_lesson(&node, project, new).await?;
                Ok(match state {
                    LessonState::Proposed => format!("It is {id}, and is shared once a person has approved it."),
                    _ if was_merged => format!("The lesson {id} says that already."),
                    _ => format!("It is {id}, and is shared."),
                })
            }
        }
    }
}

impl LessonView {
    async fn of(db: &mut Reader, lesson: Lesson, now: Timestamp) -> Result<Self> {
        let latest = db.latest_uses(&uses::of_lesson(&lesson.id), USES_WEIGHED).await?;
        let use_time = latest.first().map(|last| last.create_time);
        let judged = latest.iter().filter(|it| it.is_scored && it.appraisal != Appraisal::Unjudged);
        let standing = TrackRecord {
            is_by_person: lesson.origins.iter().any(|origin| origin.source == LessonSource::Person),
            confirmations: lesson.origins.iter().skip(1).filter(|origin| origin.outside_text.is_none()).count() as u32,
            passes: judged.map(|it| it.appraisal == Appraisal::Passed).collect(),
            ratings: lesson.marks.ratings.values().copied().collect(),
            unused_for: now.since(lesson.touch_time.max(use_time.unwrap_or_default())),
        };
        Ok(Self { lesson, standing, use_time })
    }
}

/// The lesson, if the caller has this right in its project. For one of the team's, `project` is asked about.
async fn lesson_for(db: &mut Reader, caller: &Caller, project: &str, id: &str, right: Right) -> Result<Lesson> {
    let missing = || Error::NotFound(format!("there is no lesson `{id:.40}`: `baton memory list` shows them"));
    let lesson = db.lesson(id.trim()).await?.ok_or_else(missing)?;
    let project = if lesson.project == TEAM { project_or_default(project) } else { &lesson.project };
    caller.authorize(Action::In(project, right))?;
    match lesson.state == LessonState::Active || caller.run().is_none() {
        true => Ok(lesson),
        false => Err(missing()),
    }
}

/// Whether it is in force, if its role has a playbook with this word on it.
pub(crate) fn is_in_playbook(lesson: &Lesson, word: Option<bool>) -> bool {
    let is_playbooks_own = lesson.origins.first().is_some_and(|origin| origin.source == LessonSource::Evolution);
    match lesson.state {
        LessonState::Proposed | LessonState::Revoked => false,
        state if lesson.marks.is_locked || lesson.marks.is_pinned => state == LessonState::Active,
        _ => word.unwrap_or(!is_playbooks_own),
    }
}
