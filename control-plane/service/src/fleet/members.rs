//! Invites, joining, and the list of runners.

use std::time::Duration;

use baton_engine::Timestamp;
use baton_engine::placement::Profile;
use baton_sop::names;
use baton_store::blobs::digest_of;
use baton_store::fleet::Runner;

use crate::access::Action;
use crate::{Caller, ControlPlane, Error, Page, PageRequest, Result, ids};

const INVITE_LIFETIME: Duration = Duration::from_secs(24 * 3600);

const UNKNOWN_INVITE: &str = "this control plane did not issue the join token: get one with `baton fleet invite`";
const USED_INVITE: &str = "the join token has been used, and works only once: get another with `baton fleet invite`";
const EXPIRED_INVITE: &str = "the join token has expired: get another with `baton fleet invite`";

pub struct Invite {
    pub secret: String,
    pub expire_time: Timestamp,
}

pub struct RunnerView {
    pub id: String,
    pub name: String,
    pub profile: Profile,
    pub connected: bool,
    /// Slots that are taken.
    pub busy: u32,
}

impl ControlPlane {
    pub async fn create_invite(&self, caller: &Caller, request_id: &str) -> Result<Invite> {
        self.authorize(caller, Action::ManageFleet).await?;
        // Only the secret's hash is stored, so a repeated request has to derive it again.
        let secret = match request_id {
            "" => ids::long()?,
            request_id => self.vault.derive(&format!("invite/{}/{request_id}", caller.name())),
        };
        let hash = digest_of(secret.as_bytes());
        let mut work = self.begin().await?;
        let expires = work.db.invite(&hash).await?.map(|invite| Timestamp(invite.expire_time));
        let expire_time = expires.unwrap_or(work.now + INVITE_LIFETIME);
        work.db.insert_invite(&hash, caller.name(), expire_time).await?;
        work.commit().await?;
        Ok(Invite { secret, expire_time })
    }

    /// Uses up an invite, and returns the new runner's id. The secret is the caller's only credential.
    pub async fn join(&self, secret: &str, name: &str, public_key: &[u8]) -> Result<String> {
        let (hash, key_digest) = (digest_of(secret.as_bytes()), digest_of(public_key));
        let mut work = self.begin().await?;
        let invite = work.db.invite(&hash).await?.ok_or(Error::Unauthenticated(UNKNOWN_INVITE))?;
        if let Some(id) = invite.used_by {
            // The same key asks again when the first answer was lost.
            let is_repeat = work.db.runner(&id).await?.is_some_and(|runner| runner.key_digest == key_digest);
            return if is_repeat { Ok(id) } else { Err(Error::Unauthenticated(USED_INVITE)) };
        }
        if Timestamp(invite.expire_time) < work.now {
            return Err(Error::Unauthenticated(EXPIRED_INVITE));
        }
        if !names::is_name(name) {
            return Err(Error::Invalid(format!("`{name}` cannot be a runner's name: {}", names::NAME_RULE)));
        }
        let runner = Runner { id: ids::short()?, name: name.to_owned(), key_digest, profile: Profile::default() };
        if !work.db.insert_runner(&runner, work.now).await? {
            let message =
                format!("the fleet has a runner named `{name}`: choose another `--name`; the token still works");
            return Err(Error::Refused(message));
        }
        if !work.db.use_invite(&hash, &runner.id).await? {
            return Err(Error::Unauthenticated(USED_INVITE));
        }
        work.commit().await?;
        tracing::info!(name, "a runner joined");
        Ok(runner.id)
    }

    pub async fn runners(&self, caller: &Caller, page: PageRequest) -> Result<Page<RunnerView>> {
        self.authorize(caller, Action::ManageFleet).await?;
        let mut db = self.store.read().await?;
        let loads = db.loads().await?;
        let view_of = |Runner { id, name, profile, .. }| RunnerView {
            connected: self.sessions.is_connected(&id),
            busy: loads.get(&id).map_or(0, |load| load.sandboxes),
            id,
            name,
            profile,
        };
        let runners = db.runners_after(&page.token, page.limit() + 1).await?;
        Ok(page.cut(runners.into_iter().map(view_of).collect(), |runner| runner.name.clone()))
    }
}
