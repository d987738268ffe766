//! A definition's text, with its mistakes, beside its graph. The draft lives in the browser alone.

use axum::Form;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use baton_proto::v1::{CheckDefinitionRequest, DefinitionVersion, Mistake, UserRole};
use baton_sop::{Outline, Role, Skill};
use maud::{Markup, html};
use serde::Deserialize;

use super::inspector::{self, Change};
use super::{Named, Sort, Tab, text_of};
use crate::problem::{Problem, Result};
use crate::session::Session;
use crate::view::forms::lines;
use crate::view::{empty, markdown, sentence, time};

const NEW_SOP: &str = "name: new
description: What it is for.

inputs:
  goal: { type: string }

nodes:
  implement:
    agent: developer
    prompt: \"{{ inputs.goal }}\"
";
const NEW_ROLE: &str = "---\ndescription: What it is for.\n---\nTell the agent who it is, and how it works.\n";
const NEW_SKILL: &str = "---\ndescription: When an agent should use it.\n---\nTell the agent what to do.\n";

#[derive(Deserialize)]
pub struct Origin {
    /// For a new one: another to copy, or empty.
    from: Option<String>,
}

#[derive(Deserialize)]
pub struct Draft {
    #[serde(deserialize_with = "lines")]
    text: String,
    /// The one that is chosen on the graph.
    node: String,
    /// Given to publish it: the version that it began as.
    base: Option<u32>,
    #[serde(flatten)]
    change: Change,
}

pub async fn page(session: Session, Path(named): Path<Named>, Query(origin): Query<Origin>) -> Result<Markup> {
    let (text, applied, tab) = match (named.resolve(&session).await, origin.from) {
        (Ok(found), _) => (text_of(&found.content), found.entry.and_then(|entry| entry.applied), Tab::Text),
        (Err(problem), Some(model)) if problem.status == StatusCode::NOT_FOUND => {
            (first_text(&session, &named, model).await?, None, Tab::Unpublished)
        }
        (Err(problem), _) => return Err(problem),
    };
    let beside = html! {
        span.muted {
            @match &applied {
                Some(DefinitionVersion { version, applied_by, apply_time, .. }) => {
                    "Version " (version) " by " (applied_by) ", " (time(*apply_time))
                },
                None if tab == Tab::Text => "Built in",
                None => "Not published",
            }
        }
        @if session.is(UserRole::Maintainer) {
            @let base = applied.map_or(0, |applied| applied.version);
            .buttons { button #publish .primary data-action="look" data-base=(base) { "Publish" } }
        } @else {
            span.muted { "You can try changes here. It takes a maintainer to publish them." }
        }
    };
    Ok(named.show(&session, tab, beside, desk(&session, &named, &text, "").await?))
}

async fn first_text(session: &Session, new: &Named, model: String) -> Result<String> {
    let text = match new.kind {
        _ if !model.is_empty() => text_of(&Named { kind: new.kind, name: model }.resolve(session).await?.content),
        Sort::Sop => NEW_SOP.to_owned(),
        Sort::Role => NEW_ROLE.to_owned(),
        Sort::Skill => NEW_SKILL.to_owned(),
        Sort::Project => format!("name: {}\n", session.project),
    };
    let own_name = baton_sop::Edit::Title { name: new.name.clone() };
    Ok(if new.kind == Sort::Sop { own_name.apply(&text).unwrap_or(text) } else { text })
}

pub async fn change(session: Session, Path(named): Path<Named>, Form(draft): Form<Draft>) -> Result<Response> {
    let Draft { text, node, base, change } = draft;
    let (text, node) = change.apply(text, node)?;
    let Some(base) = base else { return Ok(desk(&session, &named, &text, &node).await?.into_response()) };
    if mistakes_in(&session, &named, &text).await?.iter().any(|mistake| !mistake.warning) {
        return Err(Problem::new(
            StatusCode::BAD_REQUEST,
            "it has mistakes, which stand below the text: mend them first",
        ));
    }
    let published = named.resolve(&session).await.map(|found| found.content).unwrap_or_default();
    if text_of(&published) == text {
        return Err(Problem::new(StatusCode::BAD_REQUEST, "nothing has changed, so there is nothing to publish"));
    }
    let text = if published.contains(&b'\r') { text.replace('\n', "\r\n") } else { text };
    named.publish(&session, text.into_bytes(), base).await?;
    Ok(Redirect::to(&named.path()).into_response())
}

async fn mistakes_in(session: &Session, named: &Named, text: &str) -> Result<Vec<Mistake>> {
    let (project, content) = (session.project.clone(), text.to_owned().into());
    let request = CheckDefinitionRequest { project, definition: named.definition(), content };
    Ok(session.api.definitions().check_definition(request).await?.into_inner().mistakes)
}

async fn desk(session: &Session, named: &Named, text: &str, node: &str) -> Result<Markup> {
    let mistakes = mistakes_in(session, named, text).await?;
    let on_line = |line: usize| mistakes.iter().find(|mistake| mistake.line as usize == line);
    Ok(html! {
        .desk {
            div {
                @match (named.kind, Outline::of(text.as_bytes())) {
                    (Sort::Sop, Some(outline)) => (inspector::of(&outline, node, &mistakes)),
                    // The last graph stays while the text is no YAML.
                    (Sort::Sop, None) => {},
                    _ => #preview .panel data-region { (preview(named.kind, text)) },
                }
            }
            div {
                .editor {
                    #gutter data-region aria-hidden="true" {
                        @for line in 1..=text.split('\n').count() {
                            div data-is=[on_line(line).map(tone_of)] { (line) }
                        }
                    }
                    // A browser drops a first empty line. It would also put an old draft back, onto a newer version.
                    textarea #text aria-label="The text" autocomplete="off" spellcheck="false" autocapitalize="none"
                        wrap="off" { "\n" (text) }
                }
                #mistakes data-region role="status" {
                    @if mistakes.is_empty() { p.muted { "It has no mistakes." } }
                    ul.mistakes { @for mistake in &mistakes { (mistake_in_words(mistake)) } }
                }
            }
        }
    })
}

fn tone_of(mistake: &Mistake) -> &'static str {
    if mistake.warning { "warning" } else { "problem" }
}

fn mistake_in_words(mistake @ Mistake { line, column, message, remedy, .. }: &Mistake) -> Markup {
    html! {
        li data-is=(tone_of(mistake)) {
            @if *line == 0 {
                (sentence(message)) pre.muted { (remedy) }
            } @else {
                button data-row=(line) data-place=(column) { @if mistake.warning { "Warning, line " } @else { "Line " } (line) }
                " " (sentence(message)) " " span.muted { (sentence(remedy)) }
            }
        }
    }
}

fn preview(sort: Sort, text: &str) -> Markup {
    let parts = match sort {
        Sort::Role => Role::load("", text.as_bytes()).ok().map(|role| (role.value.description, role.value.prompt)),
        Sort::Skill => Skill::load("", text.as_bytes()).ok().map(|it| (it.value.description, it.value.instructions)),
        Sort::Sop | Sort::Project => return empty("This file has the project's defaults and variables.", ""),
    };
    match parts {
        Some((description, words)) => html! { p.muted { (description) } (markdown(&words)) },
        None => empty("Once the text has no mistakes, this shows what the agent reads.", ""),
    }
}
