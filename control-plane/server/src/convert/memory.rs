//! Lessons.

use baton_proto::v1::{self, ScopeKind};
use baton_service::{LessonKind, LessonOrigin, LessonQuery, LessonScope, LessonSource, LessonState};
use baton_service::{LessonView, NewLesson, Recall};

use super::{FromNumber, ToProto, non_empty};

same_variants!(LessonState { Proposed, Active, Retired, Revoked });
same_variants!(LessonKind { Lesson, Decision });
same_variants!(LessonSource { Person, Agent, Reflection, Evolution });

pub(crate) fn new_lesson(given: v1::NewLesson) -> NewLesson {
    NewLesson {
        kind: if given.kind() == v1::LessonKind::Decision { LessonKind::Decision } else { LessonKind::Lesson },
        text: given.text,
        reason: given.reason,
        scope: given.scope.and_then(scope),
        about_run: non_empty(given.about_run),
        is_by_agent: given.by_agent,
    }
}

pub(crate) fn lesson_query(request: &v1::ListLessonsRequest) -> LessonQuery {
    let (words, state) = (request.query.clone(), LessonState::from_number(request.state));
    LessonQuery { words, state, scope: request.scope.clone().and_then(scope) }
}

fn scope(given: v1::LessonScope) -> Option<LessonScope> {
    match given.kind() {
        ScopeKind::Unspecified => None,
        ScopeKind::Role => Some(LessonScope::Role(given.name)),
        ScopeKind::Repository => Some(LessonScope::Repository(given.name)),
        ScopeKind::Project => Some(LessonScope::Project),
        ScopeKind::Team => Some(LessonScope::Team),
    }
}

impl ToProto for LessonScope {
    type Message = v1::LessonScope;

    fn into_proto(self) -> v1::LessonScope {
        let (kind, name) = match self {
            Self::Role(name) => (ScopeKind::Role, name),
            Self::Repository(name) => (ScopeKind::Repository, name),
            Self::Project => (ScopeKind::Project, String::new()),
            Self::Team => (ScopeKind::Team, String::new()),
        };
        v1::LessonScope { kind: kind.into(), name }
    }
}

impl ToProto for LessonView {
    type Message = v1::Lesson;

    fn into_proto(self) -> v1::Lesson {
        let Self { lesson, standing, use_time } = self;
        v1::Lesson {
            id: lesson.id,
            kind: lesson.kind.into_proto(),
            text: lesson.text,
            reason: lesson.reason,
            scope: Some(lesson.scope.into_proto()),
            origins: lesson.origins.into_proto(),
            state: lesson.state.into_proto(),
            pinned: lesson.marks.is_pinned,
            locked: lesson.marks.is_locked,
            confidence: standing.confidence(),
            passes: Some(standing.passes.into_proto()),
            ratings: Some(standing.ratings.into_proto()),
            use_time: use_time.into_proto(),
            revocation: lesson.marks.revocation.unwrap_or_default(),
        }
    }
}

impl ToProto for LessonOrigin {
    type Message = v1::LessonOrigin;

    fn into_proto(self) -> v1::LessonOrigin {
        v1::LessonOrigin {
            source: self.source.into_proto(),
            principal: self.by.to_string(),
            run: self.run.unwrap_or_default(),
            outside_text: self.outside_text.unwrap_or_default(),
            wording: self.wording,
            create_time: Some(self.time.into_proto()),
        }
    }
}

impl ToProto for Recall {
    type Message = v1::Recall;

    fn into_proto(self) -> v1::Recall {
        v1::Recall { tasks: self.tasks.into_iter().collect(), pull_requests: self.pull_requests.into_iter().collect() }
    }
}
