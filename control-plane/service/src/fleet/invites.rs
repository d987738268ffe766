//! Invites, and joining with one.

use std::collections::BTreeMap;
use std::time::Duration;

use baton_engine::placement::Scope;
use baton_store::blobs::digest_of;

use super::MANAGE_FLEET;
use crate::access::{REMOVED, check_project_name};
use crate::audit::{Act, INSTALLATION};
use crate::people::checked_lifetime;
use crate::signals::Topic;
use crate::words::check_name;
use crate::work::Work;
use crate::{Caller, ControlPlane, Error, Invite, Page, PageRequest, Result, Runner, ids};

const DEFAULT_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// Of a taken name, to leave room for what makes it unique.
const NAME_CHARS_KEPT: usize = 50;
const SUFFIX_CHARS: usize = 6;

const UNKNOWN: &str = "this control plane did not issue the join token: get one with `baton fleet invite`";
const USED: &str = "the join token has been used, and works only once: get another with `baton fleet invite`";
const EXPIRED: &str = "the join token has expired: get another with `baton fleet invite`";
const REVOKED: &str = "the join token was revoked: get another with `baton fleet invite`";

pub struct NewInvite {
    /// Repeating a request with the same id gives the same secret. Empty for none.
    pub request_id: String,
    pub reusable: bool,
    pub lifetime: Option<Duration>,
    pub scope: Scope,
}

impl ControlPlane {
    /// Also returns the invite's secret.
    pub async fn create_invite(&self, caller: &Caller, new: NewInvite) -> Result<(Invite, String)> {
        caller.authorize(MANAGE_FLEET)?;
        new.scope.projects.iter().try_for_each(|project| check_project_name(project))?;
        let lifetime = checked_lifetime(new.lifetime.unwrap_or(DEFAULT_LIFETIME))?;
        let secret = self.secret_for(&format!("invite/{}", caller.name()), &new.request_id)?;
        let mut work = self.begin().await?;
        let invite = Invite {
            id: ids::short()?,
            created_by: caller.name().to_owned(),
            scope: new.scope,
            reusable: new.reusable,
            expire_time: work.now + lifetime,
            ..Invite::default()
        };
        let stored = work.db.insert_invite(&digest_of(secret.as_bytes()), &invite).await?;
        if stored.id == invite.id {
            let uses = if invite.reusable { "for any number of runners" } else { "for one runner" };
            work.record(caller, INSTALLATION, Act::InviteCreated, &invite.id, uses).await?;
        }
        work.commit().await?;
        Ok((stored, secret))
    }

    pub async fn invites(&self, caller: &Caller, page: PageRequest) -> Result<Page<Invite>> {
        caller.authorize(MANAGE_FLEET)?;
        let invites =
            self.store.read().await?.open_invites_after(&page.token, self.store.now(), page.limit() + 1).await?;
        Ok(page.cut(invites, |invite| invite.id.clone()))
    }

    pub async fn revoke_invite(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.authorize(MANAGE_FLEET)?;
        let mut work = self.begin().await?;
        if !work.db.revoke_invite(id).await? {
            // Not repeated, since it may be the token itself.
            return Err(Error::NotFound("no invite has this id: `baton fleet invites` lists them".into()));
        }
        work.record(caller, INSTALLATION, Act::InviteRevoked, id, "").await?;
        work.commit().await
    }

    /// Lets a key in. The secret is the caller's only credential.
    pub async fn join(
        &self,
        secret: &str,
        name: &str,
        labels: BTreeMap<String, String>,
        public_key: &[u8],
    ) -> Result<Runner> {
        let mut work = self.begin().await?;
        let invite =
            work.db.lock_invite(&digest_of(secret.as_bytes())).await?.ok_or(Error::Unauthenticated(UNKNOWN))?;
        if invite.revoked || invite.expire_time < work.now {
            return Err(Error::Unauthenticated(if invite.revoked { REVOKED } else { EXPIRED }));
        }
        invite.scope.labels_for(labels).map_err(Error::Forbidden)?;

        let key_digest = digest_of(public_key);
        let known = work.db.runners_with_key(&key_digest).await?;
        // A key asks again when the first answer was lost, or because its service has restarted.
        if let Some(runner) = known.iter().find(|runner| runner.invite == invite.id) {
            return if runner.removed { Err(Error::Unauthenticated(REMOVED)) } else { Ok(runner.clone()) };
        }
        if invite.uses > 0 && !invite.reusable {
            return Err(Error::Unauthenticated(USED));
        }
        work.db.count_use(&invite.id).await?;
        let runner = match known.first().filter(|runner| !runner.removed) {
            Some(member) => work.change_terms(&member.id, invite).await?,
            None => work.admit(name, key_digest, invite).await?,
        };
        let joiner = Caller::Runner { id: runner.id.clone(), name: runner.name.clone() };
        work.record(&joiner, INSTALLATION, Act::RunnerJoined, &runner.name, &format!("invite {}", runner.invite))
            .await?;
        work.commit().await?;
        tracing::info!(runner = runner.name, "joined");
        Ok(runner)
    }
}

impl Work<'_> {
    async fn admit(&mut self, name: &str, key_digest: String, invite: Invite) -> Result<Runner> {
        check_name("a runner", name)?;
        let mut runner = Runner {
            id: ids::short()?,
            name: name.to_owned(),
            key_digest,
            invite: invite.id,
            scope: invite.scope,
            transient: invite.reusable,
            seen_time: self.now,
            ..Runner::default()
        };
        while !self.db.insert_runner(&runner).await? {
            if !invite.reusable {
                let remedy =
                    format!("choose another `--name`, or run `baton fleet remove {name}`; the token still works");
                return Err(Error::Refused(format!("the fleet has a runner named `{name}`: {remedy}")));
            }
            // Machines made from one image often have one host name.
            runner.name = format!("{name:.NAME_CHARS_KEPT$}-{:.SUFFIX_CHARS$}", ids::short()?);
        }
        Ok(runner)
    }

    async fn change_terms(&mut self, id: &str, invite: Invite) -> Result<Runner> {
        let mut runner = self.db.lock_runner(id).await?.ok_or(Error::Unauthenticated(REMOVED))?;
        (runner.invite, runner.scope, runner.transient) = (invite.id, invite.scope, invite.reusable);
        // Its next Hello is held against the new terms.
        runner.presence.connected = false;
        self.db.update_runner(&runner).await?;
        self.raise(Topic::Runner(runner.id.clone()));
        self.raise(Topic::Queue);
        Ok(runner)
    }
}
