//! Writing SOPs, roles and skills.

pub mod catalog;
pub mod editor;
mod inspector;
pub mod start;
pub mod versions;

use baton_proto::v1::{
    ApplyDefinitionsRequest, DefinitionFile, DefinitionKind, DefinitionName, NewDefinition, ResolveDefinitionRequest,
    ResolveDefinitionResponse, UserRole,
};
use maud::{Markup, html};
use serde::Deserialize;

use crate::layout::{Area, Page};
use crate::problem::Result;
use crate::session::Session;
use crate::view::{paths, tab_link};

#[derive(Clone, Copy, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Sort {
    Sop,
    Role,
    Skill,
    Project,
}

/// A definition, as an address names it.
#[derive(Clone, Deserialize)]
pub struct Named {
    kind: Sort,
    name: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Tab {
    Text,
    Versions,
    Run,
    /// The text of a new one, which has no other.
    Unpublished,
}

impl From<Sort> for DefinitionKind {
    fn from(sort: Sort) -> Self {
        match sort {
            Sort::Sop => Self::Sop,
            Sort::Role => Self::Role,
            Sort::Skill => Self::Skill,
            Sort::Project => Self::Project,
        }
    }
}

impl Named {
    fn path(&self) -> String {
        format!("/designer/{}/{}", self.kind, paths::segment(&self.name))
    }

    fn definition(&self) -> Option<DefinitionName> {
        Some(DefinitionName { kind: DefinitionKind::from(self.kind).into(), name: self.name.clone() })
    }

    async fn resolve(&self, session: &Session) -> Result<ResolveDefinitionResponse> {
        let request = ResolveDefinitionRequest { project: session.project.clone(), definition: self.definition() };
        Ok(session.api.definitions().resolve_definition(request).await?.into_inner())
    }

    /// It fails if someone has published since the version `base`.
    async fn publish(&self, session: &Session, content: Vec<u8>, base: u32) -> Result<()> {
        let file = Some(DefinitionFile { path: self.name.clone(), content: content.into() });
        let definitions = vec![NewDefinition { definition: self.definition(), file, replaces_version: Some(base) }];
        let request = ApplyDefinitionsRequest { project: session.project.clone(), definitions, ..Default::default() };
        Ok(session.api.definitions().apply_definitions(request).await.map(drop)?)
    }

    /// `beside` follows its name.
    fn show(&self, session: &Session, tab: Tab, beside: Markup, body: Markup) -> Markup {
        let may_run = self.kind == Sort::Sop && session.is(UserRole::Member);
        let tabs = [(Tab::Text, "Text", ""), (Tab::Versions, "Versions", "/versions"), (Tab::Run, "Run", "/run")];
        let content = html! {
            header { h1 { a href=(session.link("/designer")) { "Designer" } " / " (self.name) } (beside) }
            nav.tabs aria-label="Views" hidden[tab == Tab::Unpublished] {
                @for (other, name, path) in tabs.into_iter().filter(|(it, ..)| *it != Tab::Run || may_run) {
                    (tab_link(name, &session.link(&(self.path() + path)), other == tab))
                }
            }
            (body)
        };
        session.show(Page { area: Area::Designer, title: &self.name, changes: None, content })
    }
}

/// However an editor saved it.
fn text_of(content: &[u8]) -> String {
    baton_sop::decode_text("", content).unwrap_or_else(|_| String::from_utf8_lossy(content).into_owned())
}
