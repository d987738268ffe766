//! Login words and access tokens.

use std::time::Duration;

use baton_sop::UserRole;
use baton_store::blobs::digest_of;

use super::{FIRST_ADMIN, present_user};
use crate::access::{Action, Right, check_token, project_or_default};
use crate::audit::{Act, INSTALLATION, as_detail};
use crate::words::printable;
use crate::work::Work;
use crate::{Caller, ControlPlane, Error, Page, PageRequest, Result, Token, TokenKind, TokenScope, User, ids};

const DAY: Duration = Duration::from_secs(24 * 3600);
const LONGEST_LIFETIME: Duration = DAY.saturating_mul(366);
const PROGRAM_LIFETIME: Duration = DAY.saturating_mul(90);
const MAX_TOKENS_PER_USER: usize = 200;
const MAX_LABEL_CHARS: usize = 100;

const UNKNOWN: &str = "this control plane did not issue the login word: ask an admin for a `baton user invite`";
const SPENT: &str = "the login word has been used or revoked, and works only once: ask an admin for another";
const EXPIRED: &str = "the login word has expired: ask an admin for another";

pub struct NewToken {
    /// Repeating a request with the same id gives the same secret. Empty for none.
    pub request_id: String,
    pub label: String,
    pub lifetime: Option<Duration>,
    pub scope: Option<TokenScope>,
}

/// A token at the one moment when its secret is known.
pub struct Issued {
    pub secret: String,
    pub token: Token,
    pub user: User,
}

pub(super) struct Draft<'a> {
    pub user: &'a str,
    pub kind: TokenKind,
    pub label: String,
    pub scope: Option<TokenScope>,
    pub lifetime: Option<Duration>,
}

impl ControlPlane {
    /// Returns a new token's secret. Only the process that hosts the control plane can ask for it.
    pub async fn create_admin_token(&self, host: &str) -> Result<String> {
        let mut work = self.begin_on_people().await?;
        work.db.put_user(&User { name: FIRST_ADMIN.into(), admin: true, ..User::default() }).await?;
        let label = format!("the control plane on {host}");
        let draft = Draft { user: FIRST_ADMIN, kind: TokenKind::Login, label, scope: None, lifetime: None };
        let (secret, token) = (ids::long()?, work.token_from(draft)?);
        work.db.insert_token(&digest_of(secret.as_bytes()), &token).await?;
        work.record_own(Act::TokenCreated, &format!("token {} for {}", token.id, token.label)).await?;
        work.commit().await.map(|()| secret)
    }

    /// The secret of a login word is the caller's only credential.
    pub async fn log_in(&self, word_secret: &str, request_id: &str, label: String) -> Result<Issued> {
        let secret = self.secret_for(&format!("login/{word_secret}"), request_id)?;
        let hash = digest_of(word_secret.as_bytes());
        // Before the turn, so that strangers hold nobody up.
        self.store.read().await?.token_with_hash(&hash).await?.ok_or(Error::Unauthenticated(UNKNOWN))?;

        let mut work = self.begin_on_people().await?;
        if let Some(issued) = work.issued_before(&secret).await? {
            return check_token(&issued.token, work.now).map(|()| issued);
        }
        let invite = work.db.token_with_hash(&hash).await?.filter(|token| token.kind == TokenKind::Invite);
        let invite = invite.ok_or(Error::Unauthenticated(UNKNOWN))?;
        if invite.revoked || invite.has_expired(work.now) {
            return Err(Error::Unauthenticated(if invite.revoked { SPENT } else { EXPIRED }));
        }
        work.db.revoke_token(&invite.id).await?;
        let issued = work.issue_login(secret, &invite.user, label, self.login_lifetime).await?;
        work.commit().await.map(|()| issued)
    }

    pub async fn create_token(&self, caller: &Caller, new: NewToken) -> Result<Issued> {
        caller.authorize(Action::MakeToken)?;
        let scope = new.scope.map(|scope| checked_scope(caller, scope)).transpose()?;
        let lifetime = Some(checked_lifetime(new.lifetime.unwrap_or(PROGRAM_LIFETIME))?);
        let secret = self.secret_for(&format!("token/{}/{}", caller.name(), as_detail(&scope)), &new.request_id)?;

        let mut work = self.begin_on_people().await?;
        if let Some(issued) = work.issued_before(&secret).await? {
            let is_dead = |_| Error::Refused("this request's token no longer works: use a new `request_id`".into());
            return check_token(&issued.token, work.now).map(|()| issued).map_err(is_dead);
        }
        if let Some(scope) = &scope {
            work.ensure_project(caller, &scope.project).await?;
        }
        let draft = Draft { user: caller.name(), kind: TokenKind::Program, label: new.label, scope, lifetime };
        let issued = work.issue(secret, draft).await?;
        work.record(caller, INSTALLATION, Act::TokenCreated, &issued.token.id, &issued.token.label).await?;
        work.commit().await.map(|()| issued)
    }

    /// `user` is empty for the caller.
    pub async fn tokens(&self, caller: &Caller, user: &str, page: PageRequest) -> Result<Page<Token>> {
        let user = if user.is_empty() { caller.name() } else { user };
        caller.authorize(if user == caller.name() { Action::LookAround } else { Action::OTHERS_TOKENS })?;
        if let Caller::Person { token: own @ Token { scope: Some(_), .. }, .. } = caller {
            return Ok(Page { items: vec![own.clone()], next_token: String::new() });
        }
        let mut db = self.store.read().await?;
        present_user(&mut db, user).await?;
        let tokens = db.tokens_after(user, &page.token, self.store.now(), page.limit() + 1).await?;
        Ok(page.cut(tokens, |token| token.id.clone()))
    }

    pub async fn revoke_token(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.authorize(Action::LookAround)?;
        let mut work = self.begin_on_people().await?;
        // The id is not repeated, since it may be the token itself.
        let missing = || Error::NotFound("no token has this id: `baton token list` shows them".into());
        let token = work.db.token(id).await?.ok_or_else(missing)?;
        caller.authorize(Action::RevokeToken(&token))?;
        work.db.revoke_token(id).await?;
        work.record(caller, INSTALLATION, Act::TokenRevoked, id, &format!("of {}", token.user)).await?;
        work.commit().await
    }

    /// Only a secret's hash is stored, so a repeated request has to derive it again.
    pub(crate) fn secret_for(&self, purpose: &str, request_id: &str) -> Result<String> {
        if request_id.is_empty() { ids::long() } else { Ok(self.vault.derive(&format!("{purpose}/{request_id}"))) }
    }
}

impl Work<'_> {
    pub(super) async fn issued_before(&mut self, secret: &str) -> Result<Option<Issued>> {
        let Some(token) = self.db.token_with_hash(&digest_of(secret.as_bytes())).await? else { return Ok(None) };
        Ok(Some(Issued { secret: secret.to_owned(), user: present_user(&mut self.db, &token.user).await?, token }))
    }

    pub(super) async fn issue_login(
        &mut self,
        secret: String,
        user: &str,
        label: String,
        lifetime: Duration,
    ) -> Result<Issued> {
        let draft = Draft { user, kind: TokenKind::Login, label, scope: None, lifetime: Some(lifetime) };
        let issued = self.issue(secret, draft).await?;
        let person = Caller::Person { user: issued.user.clone(), token: issued.token.clone() };
        self.record(&person, INSTALLATION, Act::UserLoggedIn, user, &issued.token.label).await?;
        Ok(issued)
    }

    pub(super) async fn issue(&mut self, secret: String, draft: Draft<'_>) -> Result<Issued> {
        let user = present_user(&mut self.db, draft.user).await?;
        if self.db.tokens_after(&user.name, "", self.now, MAX_TOKENS_PER_USER).await?.len() == MAX_TOKENS_PER_USER {
            let remedy = "revoke some with `baton token revoke`";
            return Err(Error::Refused(format!("a user may have {MAX_TOKENS_PER_USER} tokens: {remedy}")));
        }
        let token = self.token_from(draft)?;
        self.db.insert_token(&digest_of(secret.as_bytes()), &token).await?;
        Ok(Issued { secret, token, user })
    }

    fn token_from(&self, Draft { user, kind, label, scope, lifetime }: Draft<'_>) -> Result<Token> {
        Ok(Token {
            id: ids::short()?,
            user: user.to_owned(),
            kind,
            label: printable(&label, MAX_LABEL_CHARS),
            scope,
            revoked: false,
            create_time: self.now,
            expire_time: lifetime.map(|lifetime| self.now + lifetime),
        })
    }
}

pub(crate) fn checked_lifetime(lifetime: Duration) -> Result<Duration> {
    match lifetime.is_zero() || lifetime > LONGEST_LIFETIME {
        true => Err(Error::Invalid("an invite or a token lasts from a second to a year".into())),
        false => Ok(lifetime),
    }
}

fn checked_scope(caller: &Caller, TokenScope { project, role }: TokenScope) -> Result<TokenScope> {
    let project = project_or_default(&project).to_owned();
    caller.authorize(Action::In(&project, Right::ReadSettings))?;
    if role == UserRole::Admin {
        return Err(Error::Invalid(
            "an admin has every project: for a token with all of your rights, name no role".into(),
        ));
    }
    match caller.role_in(&project).filter(|own| *own < role) {
        Some(own) => {
            Err(Error::Refused(format!("a token has no higher role than its user, who is {}", own.with_article())))
        }
        None => Ok(TokenScope { project, role }),
    }
}
