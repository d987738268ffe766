//! Adding a lesson, or merging it into the one that says the same.

use baton_engine::learning::Terms;
use baton_engine::{Bulletin, BulletinKind, Principal};
use baton_sop::one_line;
use baton_store::lessons::{LessonMarks, TEAM};

use super::{LessonView, outside_text_of, search};
use crate::access::{Action, Right, project_or_default};
use crate::audit::Act;
use crate::bulletins::{Concern, headline};
use crate::integrations::remote_named;
use crate::playbooks::check_role_name;
use crate::work::{Turn, Work};
use crate::{Caller, ControlPlane, Error, Lesson, LessonKind, LessonOrigin, LessonScope, LessonSource, LessonState};
use crate::{Result, ids};

pub(super) const TEAMS_LESSONS: Action<'_> = Action::Administer("add or change a lesson of the whole team");
const MAX_TEXT_CHARS: usize = 1000;
const MAX_LESSONS: u64 = 5000;
const MAX_LESSONS_OF_A_RUN: u64 = 10;
const MAX_ORIGINS: usize = 20;
const DUPLICATES_CONSIDERED: usize = 20;
const COMMIT_CHARS: usize = 40;

#[derive(Default)]
pub struct NewLesson {
    pub kind: LessonKind,
    pub text: String,
    pub reason: String,
    /// An empty name is that of the run which it is learnt from. `None` is that run's repository, or else the project.
    pub scope: Option<LessonScope>,
    /// The run that it is learnt from, if that is not the caller's own.
    pub about_run: Option<String>,
    /// Whether a person's assistant has written it.
    pub is_by_agent: bool,
}

impl ControlPlane {
    /// Also returns whether there was such a lesson already.
    pub async fn add_lesson(&self, caller: &Caller, project: &str, new: NewLesson) -> Result<(LessonView, bool)> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::AddLessons))?;
        let home = match new.scope {
            Some(LessonScope::Team) => caller.authorize(TEAMS_LESSONS).map(|()| TEAM)?,
            _ => project,
        };
        let mut work = self.begin().await?;
        work.take_turn(Turn::Memory(home)).await?;
        work.ensure_project(caller, project).await?;
        let mut lesson = Lesson { project: home.to_owned(), ..work.draft_lesson(caller, project, new).await? };
        let twin = work.twin_of(&lesson).await?;
        let was_merged = twin.is_some();
        match twin {
            Some(twin) => lesson = merged(twin, lesson),
            None => work.admit_lesson(caller, &lesson).await?,
        }
        work.db.put_lesson(&lesson, caller.family()).await?;
        let view = LessonView::of(&mut work.db, lesson, work.now).await?;
        work.commit().await.map(|()| (view, was_merged))
    }
}

impl Work<'_> {
    /// It is checked, and not stored.
    pub(crate) async fn draft_lesson(&mut self, caller: &Caller, project: &str, new: NewLesson) -> Result<Lesson> {
        let source = match (caller.run(), &new.about_run) {
            (Some(_), Some(_)) => LessonSource::Reflection,
            (None, _) if !new.is_by_agent => LessonSource::Person,
            _ => LessonSource::Agent,
        };
        let run = match &new.about_run {
            Some(id) => {
                let run = self.db.run(id).await?.filter(|run| run.project == project && !run.is_keeper());
                Some(run.ok_or_else(|| crate::runs::no_run(id))?.family)
            }
            None => caller.family().map(str::to_owned),
        };
        let mut outside_text = None;
        for family in caller.family().iter().copied().chain(run.as_deref()).filter(|_| source != LessonSource::Person) {
            outside_text = outside_text.or(outside_text_of(&mut self.db, family).await?);
        }
        let is_vouched = source == LessonSource::Person && caller.may(Action::In(project, Right::ApplyDefinitions));
        let text = one_line(&new.text);
        let lesson = Lesson {
            serial: 0,
            project: project.to_owned(),
            id: ids::short()?,
            kind: new.kind,
            reason: one_line(&new.reason),
            scope: self.settle_scope(caller, project, new.scope, run.as_deref()).await?,
            state: if outside_text.is_some() { LessonState::Proposed } else { LessonState::Active },
            origins: vec![LessonOrigin {
                source,
                by: caller.principal(),
                run,
                outside_text,
                wording: text.clone(),
                time: self.now,
            }],
            text,
            marks: LessonMarks { is_vouched, ..LessonMarks::default() },
            touch_time: self.now,
        };
        self.check_words(project, &lesson).await.map(|()| lesson)
    }

    pub(super) async fn check_words(
        &mut self,
        project: &str,
        Lesson { kind, text, reason, .. }: &Lesson,
    ) -> Result<()> {
        let problem = if Terms::of(text).keywords().is_empty() {
            "a lesson needs words that it can be found by: say what to do, and when".to_owned()
        } else if text.chars().count().max(reason.chars().count()) > MAX_TEXT_CHARS {
            format!("a lesson and its reason may each have {MAX_TEXT_CHARS} characters: split it, or make it a skill")
        } else if *kind == LessonKind::Decision && reason.is_empty() {
            "a decision needs its reason".to_owned()
        } else {
            return self.plane.refuse_secrets(&mut self.db, project, &format!("{text}\n{reason}")).await;
        };
        Err(Error::Invalid(problem))
    }

    async fn settle_scope(
        &mut self,
        caller: &Caller,
        project: &str,
        wish: Option<LessonScope>,
        family: Option<&str>,
    ) -> Result<LessonScope> {
        let repository = match family {
            Some(family) => self.db.run_spec(family).await?.repositories().into_iter().next(),
            None => None,
        };
        let usual = repository.map_or(LessonScope::Project, LessonScope::Repository);
        match wish.unwrap_or(usual.clone()) {
            LessonScope::Repository(name) if name.is_empty() && family.is_some() => Ok(usual),
            LessonScope::Repository(name) if is_commit(&name) => Ok(LessonScope::Repository(name)),
            LessonScope::Repository(name) => {
                Ok(LessonScope::Repository(remote_named(&mut self.db, project, &name).await?.name))
            }
            LessonScope::Role(name) if name.is_empty() => {
                let own = match caller.attempt() {
                    Some(attempt) => self.db.performance(attempt).await?,
                    None => None,
                };
                own.map(|own| LessonScope::Role(own.role))
                    .ok_or_else(|| Error::Invalid("name the lesson's role".into()))
            }
            LessonScope::Role(name) => {
                check_role_name(&mut self.db, project, &name).await.map(|()| LessonScope::Role(name))
            }
            wider => Ok(wider),
        }
    }

    /// The one of its scope that says the same. Only a person may bring back what was revoked, in any scope.
    pub(crate) async fn twin_of(&mut self, new: &Lesson) -> Result<Option<Lesson>> {
        let (terms, mut revoked) = (Terms::of(&new.text), None);
        let is_comparable = |scope: &LessonScope, state| match state {
            LessonState::Proposed | LessonState::Active => *scope == new.scope,
            LessonState::Retired => false,
            LessonState::Revoked => true,
        };
        let ranked = search::ranked(&mut self.db, &new.project, &terms.keywords(), is_comparable).await?;
        for (id, _) in ranked.into_iter().take(DUPLICATES_CONSIDERED) {
            match self.db.lesson(&id).await?.filter(|old| Terms::of(&old.text).says_the_same_as(&terms)) {
                Some(old) if old.state == LessonState::Revoked => revoked = Some(old.id),
                Some(old) => return Ok(Some(old)),
                None => {}
            }
        }
        match revoked.filter(|_| new.origins[0].source != LessonSource::Person) {
            Some(id) => Err(Error::Refused(format!("the lesson {id} said that, and a person has revoked it"))),
            None => Ok(None),
        }
    }

    async fn admit_lesson(&mut self, caller: &Caller, Lesson { project, id, text, state, .. }: &Lesson) -> Result<()> {
        if self.db.count_lessons(project).await? >= MAX_LESSONS {
            return Err(Error::Refused(format!("a project may have {MAX_LESSONS} lessons: revoke some")));
        }
        if let Some(family) = caller.family()
            && self.db.count_lessons_added_in(family).await? >= MAX_LESSONS_OF_A_RUN
        {
            return Err(Error::Refused(format!("a run may add {MAX_LESSONS_OF_A_RUN} lessons")));
        }
        if *state == LessonState::Proposed {
            let kind = BulletinKind::LessonProposed;
            let remedy = format!("`baton memory show {id}` shows it, and `baton memory approve {id}` shares it.");
            let bulletin = Bulletin::new(kind, format!("{}: {id}", headline(kind)), remedy);
            let triggers = caller.as_starter(project).triggers;
            self.announce(project, Bulletin { triggers, ..bulletin }, Concern::Maintainers).await?;
        }
        self.record(caller, project, Act::LessonAdded, id, text).await
    }
}

/// Words that wait for approval give way to the same from a trusted source. Any others stay as they are.
fn merged(mut old: Lesson, new: Lesson) -> Lesson {
    if (old.state, new.state, old.marks.is_locked) == (LessonState::Proposed, LessonState::Active, false) {
        (old.kind, old.text, old.reason, old.state) = (new.kind, new.text, new.reason, new.state);
        old.marks.is_vouched = new.marks.is_vouched;
    } else if old.reason.is_empty() && new.state == LessonState::Active && may_give_reason(&old, &new) {
        (old.kind, old.reason) = (new.kind, new.reason);
    }
    if new.state == LessonState::Active {
        old.touch_time = new.touch_time;
    }
    // A run that is tried again, or a request that is repeated, confirms nothing.
    let witness = |origin: &LessonOrigin| origin.run.clone().unwrap_or_else(|| origin.by.to_string());
    let is_new = old.origins.iter().all(|earlier| witness(earlier) != witness(&new.origins[0]));
    old.origins.extend(new.origins.into_iter().filter(|_| is_new));
    old.origins.truncate(MAX_ORIGINS);
    old
}

/// To repeat a lesson must not do what its author could not by editing it.
fn may_give_reason(old: &Lesson, new: &Lesson) -> bool {
    let is_anothers = matches!(old.origins[0].by, Principal::User(_)) && old.origins[0].by != new.origins[0].by;
    !old.marks.is_locked && (new.marks.is_vouched || !(old.marks.is_vouched || is_anothers))
}

fn is_commit(name: &str) -> bool {
    name.len() == COMMIT_CHARS && name.chars().all(|character| character.is_ascii_hexdigit())
}
