//! A chat's turns, and how its delivery stands.

use baton_proto::v1::{Chat, InboxItem, InboxKind, LogCursor, NodeStatus, Turn, TurnState, UserRole};
use maud::{Markup, html};

use super::button;
use crate::pages::{artifact, conversation};
use crate::problem::Result;
use crate::session::Session;
use crate::view::{badge, markdown, outside_link, paths, sentence, time};

const TURNS_PER_PAGE: u32 = 30;

/// `from` is 0 for its last turns.
pub async fn of(session: &Session, chat: &Chat, turns: &[Turn], from: u32) -> Result<Markup> {
    let earlier =
        turns.first().filter(|first| first.number > 1).map(|it| it.number.saturating_sub(TURNS_PER_PAGE).max(1));
    Ok(html! {
        @if let Some(first) = earlier { p { a.button href={ "?from=" (first) } { "Earlier turns" } } }
        @for turn in turns {
            @if !turn.message.is_empty() { (message(turn, &chat.project)) }
            .reply id={ "reply-" (turn.number) } {
                @match turn.state() {
                    TurnState::Queued => p.muted { (badge(turn.state())) " It waits for the reply before it." },
                    TurnState::Running => (under_way(session, turn).await?),
                    _ => (ended(turn, session.is(UserRole::Member))),
                }
            }
        }
        @if from > 0 { p { a.button href="?" { "The latest turns" } } }
        @if !chat.task.is_empty() { (delivery(session, chat).await?) }
    })
}

fn message(turn: &Turn, project: &str) -> Markup {
    html! {
        .message {
            p { strong { (turn.speaker) } " " span.muted { (time(turn.create_time)) } }
            p.said { (turn.message) }
            @for file in &turn.attachments { p { (artifact::link(project, file)) } }
        }
    }
}

async fn under_way(session: &Session, turn: &Turn) -> Result<Markup> {
    let (_, nodes) = session.api.run(&turn.run).await?;
    let lead = nodes.first().filter(|lead| !lead.attempts.is_empty());
    let cursor = lead.map(|lead| LogCursor { run: turn.run.clone(), node: lead.id.clone(), ..Default::default() });
    let is_held_up = |status| matches!(status, NodeStatus::Queued | NodeStatus::Waiting | NodeStatus::Parked);
    Ok(html! {
        @if let Some(steps) = conversation::steps(&session.api, cursor).await? { (steps) }
        @for node in &nodes {
            @if let Some(child) = node.child_runs.last() {
                p { (badge(node.status())) " " a href=(paths::run(child)) { "A role's part" } }
            } @else if is_held_up(node.status()) && !node.reason.is_empty() {
                p.blocked { (sentence(&node.reason)) }
            }
        }
        .facts.muted {
            (badge(turn.state()))
            a href=(paths::run(&turn.run)) { "Run" }
            @if session.is(UserRole::Member) { (button("Stop", "stop", html! {})) }
        }
    })
}

fn ended(turn: &Turn, may_fork: bool) -> Markup {
    html! {
        (markdown(&turn.reply))
        @if !turn.problem.is_empty() { p.banner { (sentence(&turn.problem)) } }
        .facts.muted {
            @if turn.state() != TurnState::Answered { (badge(turn.state())) }
            @if !turn.run.is_empty() { a href=(paths::node(&turn.run, "reply")) { "Steps" } }
            @if may_fork {
                form.inline method="post" {
                    input type="hidden" name="turn" value=(turn.number);
                    button name="action" value="fork" { "Fork from here" }
                }
            }
        }
    }
}

async fn delivery(session: &Session, chat: &Chat) -> Result<Markup> {
    let found = session.api.task(&chat.task).await?;
    let (task, mut asked) = (found.task.unwrap_or_default(), session.api.inbox(&chat.project).await?);
    asked.retain(|item| item.task == task.key && item.kind() == InboxKind::Approval);
    let deliveries =
        if task.run.is_empty() { Vec::new() } else { session.api.run_without_nodes(&task.run).await?.deliveries };
    Ok(html! {
        section.panel.ask[!asked.is_empty()] #delivery {
            h2 { a.key href=(paths::task(&task.key)) { (task.key) } " " (task.title) " " span.badge { (task.column) } }
            @for item in &asked { (consent(item)) }
            @if let Some(block) = task.block.filter(|_| asked.is_empty()) { p.blocked { (sentence(&block.reason)) } }
            @for pull in &found.pull_requests {
                p { (outside_link(&pull.url, &format!("Pull request {}#{}", pull.repository, pull.number))) " " (badge(pull.state())) }
            }
            @if let Some(delivery) = deliveries.last() {
                p.muted {
                    "On the branch " code { (delivery.branch) } "."
                    @if !delivery.published { " To get it: " code { "baton pull " (task.key) } }
                }
            }
        }
    })
}

fn consent(item: &InboxItem) -> Markup {
    let question = html! {
        input type="hidden" name="run" value=(item.run);
        input type="hidden" name="node" value=(item.node);
        input type="hidden" name="question" value=(item.question);
    };
    html! {
        (markdown(&item.text))
        .buttons {
            (button("Allow", "allow", question.clone())) (button("Refuse", "refuse", question))
            a.button href=(paths::decision(&item.run, &item.node)) { "See what would go out" }
        }
    }
}
