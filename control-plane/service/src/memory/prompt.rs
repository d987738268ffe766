//! What an agent is told of earlier work: the lessons that fit its task, and what is often found in its role's.

use baton_engine::learning::{BlindSpot, Performance, Terms, TrackRecord, blind_spots};
use baton_engine::{Assignment, PromptSection, Timestamp};
use baton_store::lessons::PINNED;
use baton_store::specs::Trial;
use baton_store::uses;

use super::{LessonView, is_in_playbook, search};
use crate::runs::LockedRun;
use crate::work::Work;
use crate::{Lesson, LessonKind, LessonScope, LessonState, Result};

const BYTES_PER_TOKEN: usize = 4;
const HITS_WEIGHED: usize = 24;
const HITS_GIVEN: usize = 8;
const ATTEMPTS_WEIGHED: usize = 200;
const CHECKLIST_ITEMS: usize = 5;
const LESSONS_LEAD: &str =
    "These come from earlier work. Follow those that fit. Your task, your rules and the code win over them.";

impl Work<'_> {
    /// Records the attempt as having used those lessons.
    pub(crate) async fn memory_for(
        &mut self,
        run: &LockedRun,
        performance: &Performance,
        assignment: &Assignment,
    ) -> Result<Vec<PromptSection>> {
        let mut lessons = self.lessons_for(run, performance, assignment).await?;
        let mut spots = self.frequent_blind_spots(performance).await?;
        let has_unvouched_words = !spots.is_empty() || lessons.iter().any(|lesson| !lesson.marks.is_vouched);
        let is_guarded = has_unvouched_words && self.has_protected_secret(&run.row.family).await?;
        lessons.retain(|lesson| lesson.marks.is_vouched || !is_guarded);
        // In a trial, an example could be from the very task.
        if is_guarded || run.pinned.spec.trial.is_some() {
            spots.iter_mut().for_each(|spot| spot.example.clear());
        }

        let (mut lines, room) = (String::new(), run.pinned.procedure.project.memory.tokens as usize * BYTES_PER_TOKEN);
        for lesson in lessons {
            let line = line_of(&lesson);
            if lines.len() + line.len() <= room {
                lines += &line;
                self.db.insert_use(&uses::of_lesson(&lesson.id), &performance.attempt).await?;
            }
        }
        let checklist: String = spots.iter().map(item_of).collect();
        let sections = [
            ("Lessons", LESSONS_LEAD, lines),
            (
                "Your checklist",
                "These are often found in your role's work. Look for each before you finish.",
                checklist,
            ),
        ];
        let section = |(title, lead, items): (&str, &str, String)| {
            (!items.is_empty()).then(|| PromptSection {
                title: title.into(),
                text: format!("{lead}\n\n{items}"),
                rank: 1,
            })
        };
        Ok(sections.into_iter().filter_map(section).collect())
    }

    /// The pinned ones, and then the best hits.
    async fn lessons_for(&mut self, run: &LockedRun, of: &Performance, assignment: &Assignment) -> Result<Vec<Lesson>> {
        let (trial, repositories) = (run.pinned.spec.trial.as_deref(), run.pinned.spec.repositories());
        let may_apply = |scope: &LessonScope, state| match scope {
            LessonScope::Role(role) if trial.is_some() && state == LessonState::Retired => *role == of.role,
            _ if state != LessonState::Active => false,
            LessonScope::Role(role) => *role == of.role,
            LessonScope::Repository(name) => repositories.contains(name),
            LessonScope::Project | LessonScope::Team => true,
        };
        let terms = Terms::of(&assignment.subject);
        let mut lessons = Vec::new();
        for (keywords, is_pinned) in [(vec![PINNED], true), (terms.keywords(), false)] {
            let mut ranked = search::ranked(&mut self.db, &of.project, &keywords, may_apply).await?;
            if let Some(trial) = trial {
                ranked = self.fit_for_trial(trial, ranked).await?;
            }
            ranked.truncate(if is_pinned { usize::MAX } else { HITS_WEIGHED });
            let is_due = |LessonView { lesson, standing, .. }: &LessonView| {
                is_pinned || (!lesson.marks.is_pinned && standing.confidence() >= TrackRecord::LEAST_CONFIDENCE)
            };
            let due = search::weighed(&mut self.db, ranked, self.now).await?.into_iter().filter(is_due);
            lessons.extend(due.map(|view| view.lesson).take(if is_pinned { usize::MAX } else { HITS_GIVEN }));
        }
        Ok(lessons)
    }

    /// The first that its playbook has, without those that were learnt from its very task.
    async fn fit_for_trial(&mut self, trial: &Trial, ranked: Vec<(String, f64)>) -> Result<Vec<(String, f64)>> {
        let mut fit = Vec::new();
        for (id, relevance) in ranked {
            let Some(lesson) = self.db.lesson(&id).await? else { continue };
            let is_from_the_task = lesson.origins[0].run.as_ref() == Some(&trial.source);
            if !is_from_the_task && is_in_playbook(&lesson, trial.playbook.lessons.get(&id).copied()) {
                fit.push((id, relevance));
            }
            if fit.len() == HITS_WEIGHED {
                break;
            }
        }
        Ok(fit)
    }

    async fn frequent_blind_spots(&mut self, of: &Performance) -> Result<Vec<BlindSpot>> {
        let latest = self.db.performances_of_role(&of.project, &of.role, Timestamp(i64::MAX), ATTEMPTS_WEIGHED).await?;
        let spots = blind_spots(latest.iter().filter(|earlier| earlier.choice == of.choice));
        Ok(spots.into_iter().filter(BlindSpot::is_frequent).take(CHECKLIST_ITEMS).collect())
    }
}

pub(super) fn line_of(Lesson { id, kind, text, reason, .. }: &Lesson) -> String {
    let lead = if *kind == LessonKind::Decision { "Decided: " } else { "" };
    let why = if reason.is_empty() { String::new() } else { format!(" Why: {reason}") };
    format!("- {lead}{text}{why} ({id})\n")
}

fn item_of(BlindSpot { category, share, example }: &BlindSpot) -> String {
    let latest = if example.is_empty() { String::new() } else { format!(" The latest: {example}") };
    format!("- {category}: in {} of the last {} pieces of work.{latest}\n", share.count, share.of)
}
