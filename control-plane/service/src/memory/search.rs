//! Finding lessons.

use baton_engine::Timestamp;
use baton_engine::learning::{Terms, relevance};
use baton_store::{Reader, uses};

use super::LessonView;
use crate::access::{Action, Right, project_or_default};
use crate::{Caller, ControlPlane, Error, LessonScope, LessonState, Page, PageRequest, Result};

/// A task's first words say what it is about.
const MAX_KEYWORDS: usize = 160;
const ROWS_PER_READ: usize = 500;

#[derive(Default)]
pub struct LessonQuery {
    /// With none, the newest come first.
    pub words: String,
    /// `None` for those that are active or proposed.
    pub state: Option<LessonState>,
    pub scope: Option<LessonScope>,
}

impl ControlPlane {
    /// A search has one page. A node finds only what is active, and counts as having used what it finds.
    pub async fn lessons(
        &self,
        caller: &Caller,
        project: &str,
        mut query: LessonQuery,
        page: PageRequest,
    ) -> Result<Page<LessonView>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadLessons))?;
        query.state = caller.run().map(|_| LessonState::Active).or(query.state);
        let (mut db, now) = (self.store.read().await?, self.store.now());
        let mut found = match query.words.trim() {
            "" => query.list(&mut db, project, &page, now).await?,
            _ => Page { items: query.search(&mut db, project, page.limit(), now).await?, next_token: String::new() },
        };
        drop(db);
        if let Some((attempt, family)) = caller.attempt().zip(caller.family()).filter(|_| !found.items.is_empty()) {
            let mut work = self.begin().await?;
            if work.has_protected_secret(family).await? {
                found.items.retain(|view| view.lesson.marks.is_vouched);
            }
            for view in &found.items {
                work.db.insert_use(&uses::of_lesson(&view.lesson.id), attempt).await?;
            }
            work.commit().await?;
        }
        Ok(found)
    }
}

impl LessonQuery {
    fn admits(&self, scope: &LessonScope, state: LessonState) -> bool {
        let is_usual = matches!(state, LessonState::Active | LessonState::Proposed);
        self.state.map_or(is_usual, |wanted| wanted == state)
            && self.scope.as_ref().is_none_or(|wanted| wanted == scope)
    }

    async fn list(
        &self,
        db: &mut Reader,
        project: &str,
        page: &PageRequest,
        now: Timestamp,
    ) -> Result<Page<LessonView>> {
        let (mut views, mut before) = (Vec::new(), page.number_before()?);
        while views.len() <= page.limit() {
            let lessons = db.lessons_before(project, before, ROWS_PER_READ).await?;
            let Some(oldest) = lessons.last() else { break };
            before = oldest.serial;
            let wanted = lessons.into_iter().filter(|lesson| self.admits(&lesson.scope, lesson.state));
            for lesson in wanted.take(page.limit() + 1 - views.len()).collect::<Vec<_>>() {
                views.push(LessonView::of(db, lesson, now).await?);
            }
        }
        Ok(page.cut(views, |last| last.lesson.serial.to_string()))
    }

    async fn search(&self, db: &mut Reader, project: &str, limit: usize, now: Timestamp) -> Result<Vec<LessonView>> {
        let terms = Terms::of(&self.words);
        if terms.keywords().is_empty() {
            return Err(Error::Invalid(format!("`{:.80}` is too common to search by: add other words", self.words)));
        }
        let mut ranked = ranked(db, project, &terms.keywords(), |scope, state| self.admits(scope, state)).await?;
        ranked.truncate(limit);
        weighed(db, ranked, now).await
    }
}

/// The ids of the lessons that have any of the keywords, with their relevance. The most relevant comes first.
pub(super) async fn ranked(
    db: &mut Reader,
    project: &str,
    keywords: &[&str],
    is_wanted: impl Fn(&LessonScope, LessonState) -> bool,
) -> Result<Vec<(String, f64)>> {
    let hits = db.hits(project, &keywords[..keywords.len().min(MAX_KEYWORDS)]).await?;
    let postings: Vec<_> =
        hits.into_iter().filter(|hit| is_wanted(&hit.scope, hit.state)).map(|it| it.posting).collect();
    let scores = relevance(&postings, db.count_lessons(project).await?);
    let mut ranked: Vec<_> = scores.into_iter().map(|(id, score)| (id.to_owned(), score)).collect();
    ranked.sort_by(|one, other| other.1.total_cmp(&one.1));
    Ok(ranked)
}

/// In the order of their relevance times their confidence.
pub(super) async fn weighed(db: &mut Reader, ranked: Vec<(String, f64)>, now: Timestamp) -> Result<Vec<LessonView>> {
    let mut views = Vec::new();
    for (id, relevance) in ranked {
        let Some(lesson) = db.lesson(&id).await? else { continue };
        let view = LessonView::of(db, lesson, now).await?;
        views.push((relevance * view.standing.confidence(), view));
    }
    views.sort_by(|one, other| other.0.total_cmp(&one.0));
    Ok(views.into_iter().map(|(_, view)| view).collect())
}
