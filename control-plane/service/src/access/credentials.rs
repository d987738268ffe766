//! From a token or a certificate to its caller. Each call comes through here, so a revocation acts at once.

use baton_engine::Timestamp;
use baton_engine::lease::{Lease, Phase};
use baton_sop::UserRole;
use baton_store::Reader;
use baton_store::attempts::Attempt;
use baton_store::blobs::digest_of;

use super::{Right, narrowed};
use crate::signals::Topic;
use crate::{Caller, ControlPlane, Error, Result, Token, TokenKind, User};

pub(crate) const REMOVED: &str =
    "this runner was removed from the fleet: to bring it back, pass `--join` a new token from `baton fleet invite`";
const UNKNOWN: &str = "this control plane does not know the token: ask an admin for a `baton user invite`";
const REVOKED: &str = "the token was revoked: make another, or ask an admin for a `baton user invite`";
const EXPIRED: &str = "the token has expired: make another, or ask an admin for a `baton user invite`";
const ENDED: &str = "a node's token works only while its attempt runs";
const SANDBOX_PREFIX: &str = "node";

#[derive(Clone)]
pub enum Credential {
    /// A person's or a sandbox's.
    Token { secret: String },
    /// One that TLS has verified.
    Certificate { runner: String },
}

impl ControlPlane {
    pub async fn caller_of(&self, credential: &Credential) -> Result<Caller> {
        match credential {
            Credential::Token { secret } if secret.starts_with(&format!("{SANDBOX_PREFIX}-")) => {
                self.sandbox_of(secret).await
            }
            Credential::Token { secret } => self.person_of(secret).await,
            Credential::Certificate { runner } => {
                let name = self.store.read().await?.name_of_member(runner).await?;
                Ok(Caller::Runner { id: runner.clone(), name: name.ok_or(Error::Unauthenticated(REMOVED))? })
            }
        }
    }

    /// Returns once the credential no longer gives this caller's rights, with the error for a stream that it opened.
    pub async fn until_rights_change(&self, credential: &Credential, caller: &Caller) -> Error {
        let mut changes = self.signals.subscribe(Topic::Rights);
        loop {
            changes.changed().await;
            match self.caller_of(credential).await {
                Ok(present) if present != *caller => return Error::RightsChanged,
                Ok(_) | Err(Error::Store(_)) => {}
                Err(error) => return error,
            }
        }
    }

    async fn person_of(&self, secret: &str) -> Result<Caller> {
        let mut db = self.store.read().await?;
        let token = db.token_with_hash(&digest_of(secret.as_bytes())).await?;
        let token = token.filter(|token| token.kind != TokenKind::Invite).ok_or(Error::Unauthenticated(UNKNOWN))?;
        self.person_with(&mut db, token).await
    }

    pub(crate) async fn person_with(&self, db: &mut Reader, token: Token) -> Result<Caller> {
        check_token(&token, self.store.now())?;
        let mut user = db.user(&token.user).await?.ok_or(Error::Unauthenticated(UNKNOWN))?;
        if let Some(scope) = &token.scope {
            user = narrowed(user, &scope.project, scope.role);
        }
        Ok(Caller::Person { user, token })
    }

    /// In whose name outsiders add tasks, by the `what` that this user has set.
    pub(crate) async fn user_for_outsiders(&self, project: &str, name: &str, what: &str) -> Result<User> {
        let user = self.store.read().await?.user(name).await?.filter(|user| !user.removed);
        let user = user.map(|user| narrowed(user, project, UserRole::Member));
        let may_add = |user: &User| user.role_in(project).is_some_and(|role| Right::AddTasks.is_had_by(role));
        let refusal =
            || Error::Refused(format!("{name} may no longer add tasks: a maintainer must add the {what} again"));
        user.filter(may_add).ok_or_else(refusal)
    }

    /// It is stored nowhere, and is of no use once the lease is over.
    pub(crate) fn sandbox_secret(&self, Lease { attempt, fence }: &Lease) -> String {
        let name = format!("{SANDBOX_PREFIX}-{attempt}-{fence}");
        format!("{name}-{}", self.vault.derive(&name))
    }

    async fn sandbox_of(&self, secret: &str) -> Result<Caller> {
        let mut db = self.store.read().await?;
        let attempt = db.attempt(secret.split('-').nth(1).unwrap_or_default()).await?;
        // Digests are compared, so that the time taken says nothing of the secret.
        let is_its_own =
            |lease: &Lease| digest_of(self.sandbox_secret(lease).as_bytes()) == digest_of(secret.as_bytes());
        let attempt = attempt.filter(|attempt| attempt.hold.phase == Phase::Running && is_its_own(&attempt.lease()));
        self.node_of(&mut db, &attempt.ok_or(Error::Unauthenticated(ENDED))?).await
    }

    pub(crate) async fn node_of(&self, db: &mut Reader, attempt: &Attempt) -> Result<Caller> {
        let (Some(run), Some(ticket)) = (db.run(&attempt.run).await?, attempt.ticket()) else {
            return Err(Error::Unauthenticated(ENDED));
        };

        let pinned = self.pins.of(db, &run).await?;
        let starter = db.user(&run.started_by).await?.ok_or(Error::Unauthenticated(UNKNOWN))?;
        let process = pinned.procedure.node(ticket.node).process();
        let mut permissions = process.map(|process| process.permissions.clone()).unwrap_or_default();
        permissions.retain(|wanted| pinned.spec.permissions.as_ref().is_none_or(|most| most.contains(wanted)));
        let asks_first = pinned.spec.turn.as_ref().is_some_and(|turn| turn.asks_first);
        Ok(Caller::Sandbox {
            chat: pinned.spec.chat().map(str::to_owned),
            consenter: asks_first.then(|| run.started_by.clone()).or(pinned.spec.consenter.clone()),
            user: narrowed(starter, &run.project, pinned.spec.starter_role),
            run: run.id.clone(),
            node: format!("{}/{}", run.id, pinned.procedure.name(ticket.node)),
            attempt: Some(attempt.id.clone()),
            permissions,
            payers: pinned.spec.payers(&run.id),
            family: run.family,
            task: pinned.spec.counts_for.clone(),
            triggers: pinned.spec.triggers.clone(),
        })
    }
}

pub(crate) fn check_token(token: &Token, now: Timestamp) -> Result<()> {
    match (token.revoked, token.has_expired(now)) {
        (true, _) => Err(Error::Unauthenticated(REVOKED)),
        (_, true) => Err(Error::Unauthenticated(EXPIRED)),
        _ => Ok(()),
    }
}
