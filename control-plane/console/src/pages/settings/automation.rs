//! What ties a project to the world outside. The command line has more options for each.

use baton_proto::v1::trigger_terms::Occasion;
use baton_proto::v1::{
    Forge, ListNotifiersRequest, ListTriggersRequest, Medium, Notifier, Repository, Trigger, UserRole,
};
use maud::{Markup, html};

use super::adding;
use crate::pages::source;
use crate::problem::Result;
use crate::session::Session;
use crate::view::forms::{act, choice};
use crate::view::{empty, paths, table, time, words};

const MEDIA: [Medium; 8] = [
    Medium::Slack,
    Medium::Email,
    Medium::Webhook,
    Medium::Teams,
    Medium::Discord,
    Medium::Feishu,
    Medium::Dingtalk,
    Medium::Wecom,
];

fn named(name: &str, problem: &str) -> Markup {
    html! { td.reason { strong { (name) } @if !problem.is_empty() { p.blocked { (problem) } } } }
}

fn remove(action: &str, name: &str) -> Markup {
    act("Remove", action, name, Some(format!("Remove {name}?")))
}

pub async fn all_repositories(session: &Session) -> Result<Vec<Repository>> {
    Ok(session.api.repositories(&session.project).await?)
}

pub async fn all_triggers(session: &Session) -> Result<Vec<Trigger>> {
    let request = ListTriggersRequest { project: session.project.clone(), ..Default::default() };
    Ok(all_pages!(session.api.triggers(), list_triggers, request, triggers))
}

pub async fn all_notifiers(session: &Session) -> Result<Vec<Notifier>> {
    let request = ListNotifiersRequest { project: session.project.clone(), ..Default::default() };
    Ok(all_pages!(session.api.notifiers(), list_notifiers, request, notifiers))
}

pub async fn repositories(session: &Session) -> Result<Markup> {
    let repositories = all_repositories(session).await?;
    let may_change = session.is(UserRole::Maintainer);
    let row = |repository: &Repository| {
        html! {
            (named(&repository.name, &repository.problem))
            td { code { (repository.url) } }
            td { (repository.default_branch) @if repository.follow { span.muted { ", whose .baton/ is followed" } } }
            td { @if may_change { (remove("remove_repository", &repository.name)) } }
        }
    };
    let if_none = empty("No repository is registered. It takes one for pull requests, and for tasks from here.", "");
    let fields = html! {
        .pair {
            label { "Name" input name="name" required; }
            label {
                "Forge"
                select name="forge" {
                    option value="0" { "As the URL says, or none" }
                    @for forge in [Forge::Github, Forge::Gitlab, Forge::Gitea] { option value=(i32::from(forge)) { (words(forge)) } }
                }
            }
        }
        label { "URL" input name="url" placeholder="https://github.com/acme/web.git" required; }
        label { "Token" input type="password" name="token" autocomplete="off"; }
        p.muted { code { "baton repo add" } " also takes SSH keys, and can follow .baton/ there." }
    };
    Ok(html! {
        (table("Repositories", &["Name", "URL", "Default branch", "Action"], repositories.iter().map(row), if_none))
        @if may_change { (adding("Register a repository", "add_repository", fields)) }
    })
}

pub async fn triggers(session: &Session) -> Result<Markup> {
    let triggers = all_triggers(session).await?;
    let may_change = session.is(UserRole::Maintainer);
    let row = |trigger: &Trigger| {
        html! {
            (named(&trigger.name, &trigger.problem))
            td { (trigger.sop) }
            td {
                @if trigger.paused { span.badge data-is="paused" { "paused" } } @else { (time(trigger.next_time)) }
                @if let Some(Occasion::Cron(cron)) = trigger.terms.as_ref().and_then(|terms| terms.occasion.as_ref()) {
                    p.muted { code { (cron.expression) } " " (cron.zone) }
                }
            }
            td {
                @if !trigger.last_run.is_empty() { a.key href=(paths::run(&trigger.last_run)) { (trigger.last_run) } }
            }
            td {
                @if may_change && trigger.paused {
                    (act("Resume", "resume", &trigger.name, None))
                } @else if may_change {
                    (act("Fire", "fire", &trigger.name, None)) " " (act("Pause", "pause", &trigger.name, None))
                }
                @if may_change && trigger.managed_by.is_empty() { " " (remove("remove_trigger", &trigger.name)) }
            }
        }
    };
    let if_none =
        empty("Nothing starts by itself yet. Upkeep, such as the SOP test-health, is made for a schedule.", "");
    let fields = html! {
        .pair {
            label { "Name" input name="name" required; }
            label { "SOP" input name="sop" placeholder="test-health" required; }
        }
        .pair {
            label { "When, as for cron" input name="cron" placeholder="30 2 * * *" required; }
            label { "Time zone" input name="zone" value="UTC" required; }
        }
        (source::field(session).await?)
        p.muted { code { "baton trigger add" } " also takes inputs, and starts runs at pushes, webhooks and events." }
    };
    Ok(html! {
        (table("Triggers", &["Name", "SOP", "Next", "Last run", "Action"], triggers.iter().map(row), if_none))
        @if may_change { (adding("Add a schedule", "add_schedule", fields)) }
    })
}

pub async fn notifiers(session: &Session) -> Result<Markup> {
    let notifiers = all_notifiers(session).await?;
    let row = |notifier: &Notifier| {
        let events: Vec<_> = notifier.interest.iter().flat_map(|interest| interest.kinds()).map(words).collect();
        let is_own = notifier.person == session.user.name;
        html! {
            (named(&notifier.name, &notifier.problem))
            td { (words(notifier.medium())) p.muted { (notifier.place) } }
            td.reason {
                (events.join(", ")) @if !notifier.person.is_empty() { span.muted { ", for " (notifier.person) } }
            }
            td {
                @if session.is(if is_own { UserRole::Member } else { UserRole::Maintainer }) {
                    (act("Test", "test", &notifier.name, None)) " " (remove("remove_notifier", &notifier.name))
                }
            }
        }
    };
    let if_none = empty("Nobody is told when something waits. A notifier does that.", "");
    let fields = html! {
        .pair { label { "Name" input name="name" required; } (choice("By", "medium", &MEDIA, Medium::Slack)) }
        label { "The webhook's URL, or the email address" input name="address" required; }
        label {
            "It tells of all that waits for"
            select name="person" {
                option value=(session.user.name) { "Me" }
                @if session.is(UserRole::Maintainer) { option value="" { "Anyone in the project" } }
            }
        }
        p.muted { code { "baton notify add" } " also chooses the events." }
    };
    Ok(html! {
        (table("Notifiers", &["Name", "By", "Events", "Action"], notifiers.iter().map(row), if_none))
        @if session.is(UserRole::Member) { (adding("Add a notifier", "add_notifier", fields)) }
    })
}
