//! The three ways in, and the way out.

use axum::Form;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::http::uri::PathAndQuery;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use baton_proto::api::Api;
use baton_proto::v1::{
    BeginProviderLoginRequest, GetSignInOptionsRequest, LoginRequest, LoginWithPasswordRequest,
    LoginWithProviderRequest, RevokeTokenRequest,
};
use maud::{Markup, html};
use serde::Deserialize;

use crate::Services;
use crate::cookies::Kept;
use crate::layout;
use crate::problem::{Problem, Result};
use crate::session::Session;
use crate::view::paths;

const LABEL: &str = "a browser";

#[derive(Deserialize)]
pub struct Credentials {
    name: String,
    password: String,
    #[serde(default)]
    next: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Departure {
    next: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Return {
    code: String,
    state: String,
    error: String,
}

/// It stands in for the page that was asked for, and leads there.
pub async fn page(services: &Services, request: &Parts) -> Markup {
    let options = stranger(services, request).sign_in().get_sign_in_options(GetSignInOptionsRequest {}).await;
    let options = options.map(tonic::Response::into_inner).unwrap_or_default();
    let next = request.uri.path_and_query().map_or("/", PathAndQuery::as_str);
    let content = html! {
        main.alone {
            h1 { "Sign in to Baton" }
            @if !options.provider.is_empty() {
                a #provider .button.primary href=(format!("{}?next={}", options.provider_link, paths::segment(next))) {
                    "Go on with " (options.provider)
                }
            }
            form method="post" action="/sign-in" {
                input type="hidden" name="next" value=(next);
                label { "Name" input name="name" autocomplete="username" autocapitalize="none" required; }
                label { "Password" input type="password" name="password" autocomplete="current-password" required; }
                button.primary[options.provider.is_empty()] { "Sign in" }
            }
            p.muted { "With no password, run this in a terminal. It opens a link that signs you in." }
            pre { "baton console" }
        }
    };
    layout::document("Sign in", content)
}

pub async fn by_link(State(services): State<Services>, Path(word): Path<String>, request: Parts) -> Result<Response> {
    let login = LoginRequest { word, label: LABEL.to_owned(), request_id: String::new() };
    let login = stranger(&services, &request).users().login(login).await.map_err(|refusal| {
        match baton_proto::reason::is_transient(&refusal) {
            true => refusal.into(),
            false => Problem::new(StatusCode::UNAUTHORIZED, "this link has been used, or has expired"),
        }
    })?;
    Ok(enter(&request, login.into_inner().access_token, "/"))
}

pub async fn by_password(
    State(services): State<Services>,
    request: Parts,
    Form(Credentials { name, password, next }): Form<Credentials>,
) -> Result<Response> {
    let login = LoginWithPasswordRequest { name, password, label: LABEL.to_owned() };
    let login = stranger(&services, &request).sign_in().login_with_password(login).await?;
    Ok(enter(&request, login.into_inner().access_token, &next))
}

pub async fn to_provider(
    State(services): State<Services>,
    Query(Departure { next }): Query<Departure>,
    request: Parts,
) -> Result<Response> {
    let begun = stranger(&services, &request).sign_in().begin_provider_login(BeginProviderLoginRequest {}).await?;
    let begun = begun.into_inner();
    let cookies = [Kept::Ticket.set(&request, begun.ticket), Kept::Destination.set(&request, next)];
    Ok((AppendHeaders(cookies), Redirect::to(&begun.url)).into_response())
}

pub async fn from_provider(
    State(services): State<Services>,
    Query(Return { code, state, error }): Query<Return>,
    request: Parts,
) -> Result<Response> {
    // Anyone can make a link with an error in it, so no sentence of theirs is shown.
    if let Some(word) = error.split(|it: char| !it.is_ascii_lowercase() && it != '_').find(|word| !word.is_empty()) {
        return Err(Problem::new(StatusCode::UNAUTHORIZED, format!("the provider did not sign you in: {word:.40}")));
    }
    let ticket = Kept::Ticket.read(&request).unwrap_or_default();
    let login = LoginWithProviderRequest { ticket, state, code, label: LABEL.to_owned() };
    let login = stranger(&services, &request).sign_in().login_with_provider(login).await?;
    let next = Kept::Destination.read(&request).unwrap_or_default();
    let spent = AppendHeaders([Kept::Ticket.set(&request, String::new())]);
    Ok((spent, enter(&request, login.into_inner().access_token, &next)).into_response())
}

pub async fn sign_out(session: Session, request: Parts) -> Result<Response> {
    session.api.users().revoke_token(RevokeTokenRequest { token: session.token_id }).await?;
    Ok(enter(&request, String::new(), "/"))
}

fn stranger(services: &Services, request: &Parts) -> Api {
    Api::within(&services.0, &request.extensions, None)
}

fn enter(request: &Parts, token: String, page: &str) -> Response {
    // A browser reads `//host` and `/\host` as another site.
    let is_own =
        page.starts_with('/') && !page[1..].starts_with(['/', '\\']) && page.bytes().all(|it| it.is_ascii_graphic());
    ([Kept::Token.set(request, token)], Redirect::to(if is_own { page } else { "/" })).into_response()
}
