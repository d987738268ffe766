//! Who is signed in. A session is a login like any other, and its token is kept in a cookie.

use axum::Form;
use axum::extract::{FromRequestParts, Query};
use axum::http::StatusCode;
use axum::http::header::ORIGIN;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use baton_proto::api::Api;
use baton_proto::v1::{ListProjectsRequest, User, UserRole};
use baton_sop::names::DEFAULT_PROJECT;
use serde::Deserialize;

use crate::Services;
use crate::cookies::Kept;
use crate::pages::sign_in;
use crate::problem::{Problem, Result};

pub(crate) struct Session {
    pub api: Api,
    pub user: User,
    /// The one whose lists are shown.
    pub project: String,
    pub projects: Vec<String>,
    pub token_id: String,
    /// Of the page that a form came from; empty for any other request.
    pub origin: String,
}

#[derive(Deserialize)]
pub(crate) struct Choice {
    project: String,
}

impl FromRequestParts<Services> for Session {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, services: &Services) -> Result<Self, Response> {
        match Self::of(request, services).await {
            Ok(session) => Ok(session),
            Err(problem) if problem.status == StatusCode::UNAUTHORIZED && request.method.is_safe() => {
                Err((problem.status, sign_in::page(services, request).await).into_response())
            }
            Err(problem) if problem.status == StatusCode::UNAUTHORIZED => {
                Err(Problem::new(problem.status, "you are signed out: sign in from another tab, and try again")
                    .into_response())
            }
            Err(problem) => Err(problem.into_response()),
        }
    }
}

impl Session {
    async fn of(request: &Parts, services: &Services) -> Result<Self> {
        let api = Api::within(&services.0, &request.extensions, Kept::Token.read(request).as_deref());
        let caller = api.caller().await?;
        let projects = all_pages!(api.projects(), list_projects, ListProjectsRequest::default(), projects);
        let projects: Vec<_> = projects.into_iter().map(|project| project.name).collect();
        let wishes = Kept::Project.read(request).into_iter().chain([DEFAULT_PROJECT.to_owned()]);
        let usual = wishes.filter(|name| projects.contains(name)).chain(projects.first().cloned()).next();
        let project = Query::<Choice>::try_from_uri(&request.uri).ok().map(|named| named.0.project).or(usual);
        Ok(Self {
            api,
            user: caller.user.unwrap_or_default(),
            project: project.unwrap_or_else(|| DEFAULT_PROJECT.to_owned()),
            projects,
            token_id: caller.token.unwrap_or_default().id,
            origin: request.headers.get(ORIGIN).and_then(|origin| origin.to_str().ok()).unwrap_or_default().to_owned(),
        })
    }

    /// For a page about something that belongs to a project.
    pub fn in_project(self, project: &str) -> Self {
        Self { project: project.to_owned(), ..self }
    }

    /// It only decides which buttons are shown. The services decide what they do.
    pub fn is(&self, role: UserRole) -> bool {
        self.user.admin || self.user.roles.get(&self.project).is_some_and(|own| *own >= role.into())
    }

    /// A link that stays in this project, whichever another tab chooses.
    pub fn link(&self, path: &str) -> String {
        format!("{path}{}project={}", if path.contains('?') { '&' } else { '?' }, self.project)
    }
}

pub(crate) async fn choose_project(session: Session, request: Parts, Form(choice): Form<Choice>) -> Result<Response> {
    match session.projects.contains(&choice.project) {
        true => Ok(([Kept::Project.set(&request, choice.project)], Redirect::to("/board")).into_response()),
        false => Err(Problem::new(StatusCode::NOT_FOUND, "you have no such project")),
    }
}
