//! What the forms of the settings do.

use axum::http::StatusCode;
use baton_proto::v1::trigger_terms::Occasion;
use baton_proto::v1::{
    CreateRunRequest, CreateTokenRequest, Cron, FireTriggerRequest, InviteUserRequest, ListUsersRequest,
    PauseTriggerRequest, PutNotifierRequest, PutRepositoryRequest, PutTriggerRequest, RemoveMemberRequest,
    RemoveNotifierRequest, RemoveRepositoryRequest, RemoveSecretRequest, RemoveTriggerRequest, ResumeTriggerRequest,
    RevokeTokenRequest, SetMemberRequest, SetPasswordRequest, SetSecretRequest, TestNotifierRequest, TriggerTerms,
    create_run_request,
};
use maud::{Markup, html};
use serde::Deserialize;

use super::automation::{all_notifiers, all_repositories, all_triggers};
use crate::pages::source;
use crate::problem::{Problem, Result};
use crate::session::Session;
use crate::view::forms::lines;

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Change {
    SetMember {
        name: String,
        role: Number,
    },
    Invite {
        name: String,
        role: Number,
    },
    RemoveMember {
        name: String,
    },
    InviteAgain {
        name: String,
    },
    InviteSelf,
    SetPassword {
        password: String,
    },
    CreateToken {
        name: String,
    },
    RevokeToken {
        name: String,
    },
    SetSecret {
        name: String,
        #[serde(deserialize_with = "lines")]
        value: String,
        protected: Option<String>,
    },
    RemoveSecret {
        name: String,
    },
    AddRepository(NewRepository),
    RemoveRepository {
        name: String,
    },
    AddSchedule(NewSchedule),
    Fire {
        name: String,
    },
    Pause {
        name: String,
    },
    Resume {
        name: String,
    },
    RemoveTrigger {
        name: String,
    },
    AddNotifier(NewNotifier),
    Test {
        name: String,
    },
    RemoveNotifier {
        name: String,
    },
}

/// That of an enum. Within a tagged form, every field is text.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Number(i32);

#[derive(Deserialize)]
pub struct NewRepository {
    name: String,
    url: String,
    forge: Number,
    token: String,
}

#[derive(Deserialize)]
pub struct NewSchedule {
    name: String,
    sop: String,
    cron: String,
    zone: String,
    repository: String,
}

#[derive(Deserialize)]
pub struct NewNotifier {
    name: String,
    medium: Number,
    address: String,
    /// Empty for the whole project.
    #[serde(default)]
    person: String,
}

impl TryFrom<String> for Number {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

impl Change {
    /// Returns what the user has to be told, if the list does not show it.
    pub async fn make(self, session: &Session) -> Result<Option<Markup>> {
        let (api, project) = (&session.api, session.project.clone());
        match self {
            Self::InviteAgain { name } => {
                return invite(session, InviteUserRequest { name, project, ..Default::default() }).await;
            }
            Self::Invite { name, role } => {
                let users = all_pages!(api.users(), list_users, ListUsersRequest::default(), users);
                if users.iter().any(|user| user.name == name) {
                    return Err(taken("user", &name, "give them a role, or make a link in their row"));
                }
                return invite(session, InviteUserRequest { name, project, role: role.0, ..Default::default() }).await;
            }
            Self::InviteSelf => {
                return invite(session, InviteUserRequest { name: session.user.name.clone(), ..Default::default() })
                    .await;
            }
            Self::SetPassword { password } => {
                api.sign_in().set_password(SetPasswordRequest { password }).await?;
                return Ok(Some(html! { "You can sign in with your name and this password." }));
            }
            Self::CreateToken { name } => {
                let made = api.users().create_token(CreateTokenRequest { label: name, ..Default::default() }).await?;
                return Ok(Some(shown_once("This is the token.", &made.into_inner().access_token)));
            }
            Self::Test { name } => {
                api.notifiers().test_notifier(TestNotifierRequest { project, name }).await?;
                return Ok(Some(html! { "The message was taken." }));
            }
            Self::AddRepository(new) => return new.add(session).await,
            Self::AddNotifier(new) => return new.add(session).await,
            Self::AddSchedule(new) if all_triggers(session).await?.iter().any(|old| old.name == new.name) => {
                return Err(taken("trigger", &new.name, ANOTHER_NAME));
            }
            Self::AddSchedule(new) => api.triggers().put_trigger(new.request(project)).await.map(drop),
            Self::SetMember { name, role } => {
                api.projects().set_member(SetMemberRequest { project, user: name, role: role.0 }).await.map(drop)
            }
            Self::RemoveMember { name } => {
                api.projects().remove_member(RemoveMemberRequest { project, user: name }).await.map(drop)
            }
            Self::RevokeToken { name } => api.users().revoke_token(RevokeTokenRequest { token: name }).await.map(drop),
            Self::SetSecret { name, value, protected } => {
                let (name, protected) = (name.trim().to_owned(), protected.map(|_| true));
                api.secrets().set_secret(SetSecretRequest { project, name, value, protected }).await.map(drop)
            }
            Self::RemoveSecret { name } => {
                api.secrets().remove_secret(RemoveSecretRequest { project, name }).await.map(drop)
            }
            Self::RemoveRepository { name } => {
                api.integrations().remove_repository(RemoveRepositoryRequest { project, name }).await.map(drop)
            }
            Self::Fire { name } => {
                api.triggers().fire_trigger(FireTriggerRequest { project, name, ..Default::default() }).await.map(drop)
            }
            Self::Pause { name } => api.triggers().pause_trigger(PauseTriggerRequest { project, name }).await.map(drop),
            Self::Resume { name } => {
                api.triggers().resume_trigger(ResumeTriggerRequest { project, name }).await.map(drop)
            }
            Self::RemoveTrigger { name } => {
                api.triggers().remove_trigger(RemoveTriggerRequest { project, name }).await.map(drop)
            }
            Self::RemoveNotifier { name } => {
                api.notifiers().remove_notifier(RemoveNotifierRequest { project, name }).await.map(drop)
            }
        }?;
        Ok(None)
    }
}

const ANOTHER_NAME: &str = "choose another name, or remove that one first";

fn taken(what: &str, name: &str, remedy: &str) -> Problem {
    Problem::new(StatusCode::CONFLICT, format!("there is a {what} `{name}` already: {remedy}"))
}

async fn invite(session: &Session, request: InviteUserRequest) -> Result<Option<Markup>> {
    let word = session.api.users().invite_user(request).await?.into_inner().word;
    Ok(Some(html! {
        (shown_once("This logs a terminal in, once, within a week.", &format!("baton login {word}")))
        p { "Or else this link signs a browser in." }
        pre.plain { (session.origin) "/sign-in/" (word) }
    }))
}

fn shown_once(what: &str, secret: &str) -> Markup {
    html! { p { (what) " Copy it now, since it is not shown again." } pre.plain { (secret) } }
}

impl NewRepository {
    async fn add(self, session: &Session) -> Result<Option<Markup>> {
        let Self { name, url, forge: Number(forge), token } = self;
        let mut request =
            PutRepositoryRequest { project: session.project.clone(), name, url, forge, token, ..Default::default() };
        // To enter it again is how it gets a new token.
        if let Some(old) = all_repositories(session).await?.into_iter().find(|old| old.name == request.name) {
            if old.url != request.url {
                return Err(taken("repository", &old.name, ANOTHER_NAME));
            }
            request = PutRepositoryRequest {
                forge: old.forge,
                api: old.api,
                host_key: old.host_key,
                follow: old.follow,
                ..request
            };
        }
        let put = session.api.integrations().put_repository(request).await?.into_inner();
        let what = "To have Baton hear of changes at once, add a webhook there, with this address and secret.";
        Ok(put.webhook.map(|webhook| shown_once(what, &format!("{}\n{}", webhook.url, webhook.secret))))
    }
}

impl NewSchedule {
    fn request(self, project: String) -> PutTriggerRequest {
        let Self { name, sop, cron, zone, repository } = self;
        let (sop, sources) = (Some(create_run_request::Sop::SopName(sop)), source::chosen(repository, String::new()));
        let terms =
            TriggerTerms { occasion: Some(Occasion::Cron(Cron { expression: cron, zone })), ..Default::default() };
        PutTriggerRequest {
            project,
            name,
            terms: Some(terms),
            run: Some(CreateRunRequest { sop, sources, ..Default::default() }),
        }
    }
}

impl NewNotifier {
    async fn add(self, session: &Session) -> Result<Option<Markup>> {
        let Self { name, medium: Number(medium), address, person } = self;
        if all_notifiers(session).await?.iter().any(|old| old.name == name) {
            return Err(taken("notifier", &name, ANOTHER_NAME));
        }
        let project = session.project.clone();
        let request = PutNotifierRequest { project, name, medium, address, person, ..Default::default() };
        let secret = session.api.notifiers().put_notifier(request).await?.into_inner().secret;
        Ok((!secret.is_empty()).then(|| shown_once("Its requests are signed with this secret.", &secret)))
    }
}
