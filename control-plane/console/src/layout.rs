//! What stands around every page.

use maud::{DOCTYPE, Markup, html};

use crate::session::Session;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Area {
    Inbox,
    Board,
    Chats,
    Runs,
    Designer,
    Fleet,
    Learning,
    Insights,
    Settings,
}

const AREAS: [(Area, &str, &str); 9] = [
    (Area::Inbox, "Inbox", "/"),
    (Area::Board, "Board", "/board"),
    (Area::Chats, "Chats", "/chats"),
    (Area::Runs, "Runs", "/runs"),
    (Area::Designer, "Designer", "/designer"),
    (Area::Fleet, "Fleet", "/fleet"),
    (Area::Learning, "Learning", "/memory"),
    (Area::Insights, "Insights", "/insights"),
    (Area::Settings, "Settings", "/settings/members"),
];

pub(crate) struct Page<'a> {
    pub area: Area,
    pub title: &'a str,
    /// The stream at whose events the page's `data-region`s are fetched again.
    pub changes: Option<String>,
    pub content: Markup,
}

impl Session {
    pub fn show(&self, Page { area, title, changes, content }: Page<'_>) -> Markup {
        let body = html! {
            a.skip href="#content" { "Skip to the content" }
            header.side {
                a.brand href="/" { img src="/assets/icon.svg" alt="" width="20" height="20"; "Baton" }
                @if self.projects.len() > 1 { (self.project_chooser()) }
                nav aria-label="Areas" {
                    @for (other, name, path) in AREAS {
                        a href=(self.link(path)) aria-current=[(other == area).then_some("page")] { (name) }
                    }
                }
                form.who method="post" action="/sign-out" { span { (self.user.name) } button.quiet { "Sign out" } }
            }
            main #content data-project=(self.project) data-changes=[&changes] data-pulse[changes.is_none()] {
                p #offline .banner role="status" hidden {
                    "The connection is lost. This page may be out of date until it is back."
                }
                (content)
            }
        };
        document(title, body)
    }

    pub fn project_changes(&self) -> Option<String> {
        Some(format!("/changes?project={}", self.project))
    }

    fn project_chooser(&self) -> Markup {
        html! {
            form method="post" action="/project" {
                select name="project" aria-label="Project" data-submits {
                    @for name in &self.projects { option selected[*name == self.project] { (name) } }
                }
            }
        }
    }
}

pub(crate) fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Baton" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/console.css";
                link rel="stylesheet" href="/assets/work.css";
                link rel="stylesheet" href="/assets/designer.css";
                link rel="stylesheet" href="/assets/chat.css";
                script type="module" src="/assets/console.js" {}
            }
            body { (body) p #alert role="alert" popover {} }
        }
    }
}
