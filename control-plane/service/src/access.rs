//! Who is calling, and what they may do. Every call is checked here and nowhere else.

use baton_engine::Principal;
use baton_sop::names;
use baton_store::blobs::digest_of;

use crate::{ControlPlane, Error, Result, ids};

const ADMIN: &str = "admin";
const DEFAULT_PROJECT: &str = "default";
pub(crate) const REMOVED: &str =
    "this runner was removed from the fleet: to bring it back, pass `--join` a new token from `baton fleet invite`";

/// Someone whose token or certificate was recognised.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Caller {
    User { name: String },
    Runner { id: String, name: String },
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Action<'a> {
    ManageFleet,
    ReadPrices,
    /// Start, read and steer runs, and set accounts.
    UseProject(&'a str),
    /// Take attempts, and act under the leases that the caller holds.
    Execute,
}

impl Caller {
    pub fn name(&self) -> &str {
        match self {
            Self::User { name } | Self::Runner { name, .. } => name,
        }
    }

    pub(crate) fn runner_id(&self) -> Option<&str> {
        match self {
            Self::User { .. } => None,
            Self::Runner { id, .. } => Some(id),
        }
    }

    pub(crate) fn principal(&self) -> Principal {
        match self {
            Self::User { name } => Principal::User(name.clone()),
            Self::Runner { name, .. } => Principal::Runner(name.clone()),
        }
    }
}

impl ControlPlane {
    pub async fn user_of_token(&self, secret: &str) -> Result<Caller> {
        let name = self.store.read().await?.user_of_token(&digest_of(secret.as_bytes())).await?;
        name.map(|name| Caller::User { name })
            .ok_or(Error::Unauthenticated("this control plane does not know the token"))
    }

    /// `id` comes from a certificate that TLS has verified. Each call comes through here, so a removal acts at once.
    pub async fn runner_of_certificate(&self, id: &str) -> Result<Caller> {
        let name = self.store.read().await?.name_of_member(id).await?;
        Ok(Caller::Runner { id: id.to_owned(), name: name.ok_or(Error::Unauthenticated(REMOVED))? })
    }

    /// Returns a new token's secret. Only the process that hosts the control plane can ask for it.
    pub async fn create_admin_token(&self) -> Result<String> {
        let secret = ids::long()?;
        let mut work = self.begin().await?;
        work.db.insert_token(&digest_of(secret.as_bytes()), ADMIN, work.now).await?;
        work.commit().await?;
        Ok(secret)
    }

    pub(crate) fn authorize(&self, caller: &Caller, action: Action<'_>) -> Result<()> {
        match (caller, action) {
            (Caller::User { .. }, Action::UseProject(project)) => check_project_name(project),
            (Caller::User { .. }, Action::ManageFleet | Action::ReadPrices)
            | (Caller::Runner { .. }, Action::Execute) => Ok(()),
            (Caller::User { .. }, Action::Execute) => Err(Error::Forbidden("only a runner may make this call".into())),
            (Caller::Runner { .. }, _) => Err(Error::Forbidden("a runner may act only under one of its leases".into())),
        }
    }
}

pub(crate) fn check_project_name(project: &str) -> Result<()> {
    match names::is_name(project) {
        true => Ok(()),
        false => Err(Error::Invalid(format!("`{project}` cannot be a project's name: {}", names::NAME_RULE))),
    }
}

pub(crate) fn project_or_default(project: &str) -> &str {
    if project.is_empty() { DEFAULT_PROJECT } else { project }
}
