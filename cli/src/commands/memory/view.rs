//! Lessons, as they are printed.

use baton_proto::v1;
use serde::Serialize;

use crate::context::Context;
use crate::print;
use crate::view::{Share, Word, non_empty, rfc3339};

#[derive(Serialize)]
struct Lesson {
    id: String,
    kind: String,
    text: String,
    reason: Option<String>,
    scope: String,
    scope_name: Option<String>,
    state: String,
    pinned: bool,
    locked: bool,
    confidence: f64,
    passes: Share,
    ratings: Share,
    use_time: Option<String>,
    revocation: Option<String>,
    origins: Vec<Origin>,
}

#[derive(Serialize)]
struct Origin {
    source: String,
    by: String,
    run: Option<String>,
    outside_text: Option<String>,
    wording: String,
    time: Option<String>,
}

pub fn list(context: &Context, lessons: Vec<v1::Lesson>, if_none: &str) -> anyhow::Result<()> {
    if context.json {
        return print::json(&lessons.into_iter().map(Lesson::from).collect::<Vec<_>>());
    }
    let row = |lesson: v1::Lesson| {
        let (state, scope) = (standing(&lesson), lesson.scope.unwrap_or_default().word());
        [lesson.id, scope, state, format!("{:.2}", lesson.confidence), print::one_line(&lesson.text)]
    };
    Ok(print::table_or(if_none, ["ID", "FOR", "STATE", "CONFIDENCE", "TEXT"], lessons.into_iter().map(row))?)
}

pub fn show(context: &Context, lesson: v1::Lesson) -> anyhow::Result<()> {
    if context.json {
        return print::json(&Lesson::from(lesson));
    }
    let mut lines = vec![lesson.text.clone()];
    lines.extend((!lesson.reason.is_empty()).then(|| format!("Why: {}", lesson.reason)));
    let (scope, kind) = (lesson.scope.clone().unwrap_or_default(), lesson.kind().word());
    lines.push(format!("\n{}: a {kind} for the {}, {}", lesson.id, scope.word(), standing(&lesson)));
    lines.extend(non_empty(lesson.revocation).map(|revocation| format!("Revoked: {revocation}")));
    lines.push(format!("Confidence: {:.2}", lesson.confidence));
    lines.push(format!("Passed with it: {}", lesson.passes.unwrap_or_default()));
    lines.push(format!("Rated up: {}", lesson.ratings.unwrap_or_default()));
    lines.push(format!("Last used: {}", rfc3339(lesson.use_time).unwrap_or("never".to_owned())));
    for Origin { source, by, run, outside_text, wording, time } in lesson.origins.into_iter().map(Origin::from) {
        let run = run.map(|run| format!(", about the run {run}")).unwrap_or_default();
        lines.push(format!("Origin: {source} ({by}) at {}{run}", time.unwrap_or_default()));
        lines.extend(outside_text.map(|source| format!("  It may have read {source}.")));
        lines.extend((wording != lesson.text).then(|| format!("  As: {wording}")));
    }
    Ok(say!("{}", print::harmless(&lines.join("\n")))?)
}

/// As "active, pinned".
pub fn standing(lesson: &v1::Lesson) -> String {
    let marks = [(lesson.pinned, ", pinned"), (lesson.locked, ", locked")];
    marks.into_iter().filter(|(is_set, _)| *is_set).fold(lesson.state().word(), |words, (_, mark)| words + mark)
}

impl From<v1::Lesson> for Lesson {
    fn from(lesson: v1::Lesson) -> Self {
        let (kind, state, scope) = (lesson.kind().word(), lesson.state().word(), lesson.scope.unwrap_or_default());
        Self {
            id: lesson.id,
            kind,
            text: lesson.text,
            reason: non_empty(lesson.reason),
            scope: scope.kind().word(),
            scope_name: non_empty(scope.name),
            state,
            pinned: lesson.pinned,
            locked: lesson.locked,
            confidence: lesson.confidence,
            passes: lesson.passes.into(),
            ratings: lesson.ratings.into(),
            use_time: rfc3339(lesson.use_time),
            revocation: non_empty(lesson.revocation),
            origins: lesson.origins.into_iter().map(Origin::from).collect(),
        }
    }
}

impl From<v1::LessonOrigin> for Origin {
    fn from(origin: v1::LessonOrigin) -> Self {
        Self {
            source: origin.source().word(),
            by: origin.principal,
            run: non_empty(origin.run),
            outside_text: non_empty(origin.outside_text),
            wording: origin.wording,
            time: rfc3339(origin.create_time),
        }
    }
}
