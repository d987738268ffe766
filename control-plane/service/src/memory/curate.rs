//! What people do to a lesson.

use baton_engine::Principal;
use baton_sop::one_line;
use baton_store::lessons::TEAM;
use baton_store::uses;

use super::add::TEAMS_LESSONS;
use super::{LessonView, Recall, lesson_for, revocation_by};
use crate::access::{Action, Right, project_or_default};
use crate::audit::Act;
use crate::work::{Turn, Work};
use crate::{Caller, ControlPlane, Error, Lesson, LessonState, Result};

const PIN_OR_LOCK: Right = Right::Maintain("pin or lock a lesson");
const CHANGE_OTHERS: Right = Right::Maintain("edit or revoke a pinned lesson, or another person's");

/// `None` is no change.
#[derive(Default)]
pub struct LessonChanges {
    pub text: Option<String>,
    pub reason: Option<String>,
    pub is_pinned: Option<bool>,
    pub is_locked: Option<bool>,
    /// The caller's rating, in place of their earlier one.
    pub is_helpful: Option<bool>,
    pub approves: bool,
}

impl ControlPlane {
    pub async fn change_lesson(
        &self,
        caller: &Caller,
        project: &str,
        id: &str,
        changes: LessonChanges,
    ) -> Result<LessonView> {
        let (mut work, before) = self.lock_lesson(caller, project, id).await?;
        if before.state == LessonState::Revoked {
            return Err(Error::Refused("the lesson was revoked: `baton memory add` makes a new one".into()));
        }
        let (mut lesson, mut acts) = (before.clone(), Vec::new());
        let is_maintainer = authorize(caller, &before, PIN_OR_LOCK).is_ok();
        if changes.is_pinned.is_some() || changes.is_locked.is_some() {
            authorize(caller, &before, PIN_OR_LOCK)?;
        }
        if changes.text.is_some() || changes.reason.is_some() {
            authorize_change(caller, &before)?;
            lesson.text = changes.text.as_deref().map_or(lesson.text, one_line);
            lesson.reason = changes.reason.as_deref().map_or(lesson.reason, one_line);
            let project = if before.project == TEAM { project_or_default(project) } else { &before.project };
            work.check_words(project, &lesson).await?;
            (lesson.marks.is_vouched, lesson.touch_time) = (is_maintainer, work.now);
            acts.push(format!("edited, and was: {}", before.text));
        }
        if changes.approves {
            authorize(caller, &before, Right::CurateLessons)?;
            if before.state == LessonState::Proposed {
                lesson.state = LessonState::Active;
            }
            (lesson.marks.is_vouched, lesson.touch_time) = (lesson.marks.is_vouched || is_maintainer, work.now);
            acts.push("approved".to_owned());
        }
        if let Some(is_helpful) = changes.is_helpful {
            lesson.marks.ratings.insert(caller.name().to_owned(), is_helpful);
            lesson.touch_time = if is_helpful { work.now } else { lesson.touch_time };
        }
        if let Some(is_pinned) = changes.is_pinned {
            (lesson.marks.is_pinned, lesson.marks.is_vouched) = (is_pinned, lesson.marks.is_vouched || is_pinned);
            acts.push(if is_pinned { "pinned" } else { "unpinned" }.to_owned());
        }
        if let Some(is_locked) = changes.is_locked {
            lesson.marks.is_locked = is_locked;
            acts.push(if is_locked { "locked" } else { "unlocked" }.to_owned());
        }
        work.db.put_lesson(&lesson, None).await?;
        for act in acts {
            work.record(caller, &lesson.project, Act::LessonChanged, &lesson.id, &act).await?;
        }
        let view = LessonView::of(&mut work.db, lesson, work.now).await?;
        work.commit().await.map(|()| view)
    }

    /// To revoke it again only tells what is still open.
    pub async fn revoke_lesson(&self, caller: &Caller, project: &str, id: &str, reason: &str) -> Result<Recall> {
        let (mut work, mut lesson) = self.lock_lesson(caller, project, id).await?;
        authorize_change(caller, &lesson)?;
        let source = uses::of_lesson(&lesson.id);
        if lesson.state != LessonState::Revoked {
            lesson.state = LessonState::Revoked;
            lesson.marks.revocation = Some(revocation_by(caller.name(), reason));
            work.db.put_lesson(&lesson, None).await?;
            work.record(caller, &lesson.project, Act::LessonRevoked, &lesson.id, reason).await?;
            work.begin_recall(&source, &format!("the lesson {}", lesson.id), (caller.name(), reason)).await?;
        }
        let recall = Recall::of(&mut work.db, &[source]).await?;
        work.commit().await.map(|()| recall)
    }

    async fn lock_lesson(&self, caller: &Caller, project: &str, id: &str) -> Result<(Work<'_>, Lesson)> {
        let mut work = self.begin().await?;
        let home = lesson_for(&mut work.db, caller, project, id, Right::CurateLessons).await?.project;
        work.take_turn(Turn::Memory(&home)).await?;
        let lesson = lesson_for(&mut work.db, caller, project, id, Right::CurateLessons).await?;
        Ok((work, lesson))
    }
}

fn authorize(caller: &Caller, lesson: &Lesson, right: Right) -> Result<()> {
    caller.authorize(if lesson.project == TEAM { TEAMS_LESSONS } else { Action::In(&lesson.project, right) })
}

fn authorize_change(caller: &Caller, lesson: &Lesson) -> Result<()> {
    let is_anothers = matches!(&lesson.origins[0].by, Principal::User(author) if author != caller.name());
    authorize(
        caller,
        lesson,
        if is_anothers || lesson.marks.is_pinned { CHANGE_OTHERS } else { Right::CurateLessons },
    )?;
    match lesson.marks.is_locked {
        true => Err(Error::Refused(format!("the lesson is locked: first `baton memory unlock {}`", lesson.id))),
        false => Ok(()),
    }
}
