//! Who is calling, and what they may do. Every call is checked here and nowhere else.

use baton_engine::Principal;
use baton_sop::names;
use baton_store::blobs::digest_of;

use crate::{ControlPlane, Error, Result, ids};

const ADMIN: &str = "admin";
const DEFAULT_PROJECT: &str = "default";

/// Someone whose token or certificate was recognised.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Caller {
    User { name: String },
    Runner { id: String, name: String },
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Action<'a> {
    ManageFleet,
    /// Start, read and steer runs, and set accounts.
    UseProject(&'a str),
    /// Read and add blobs and bundles.
    UseStorage(&'a str),
    /// Take attempts, and report on those that the caller holds.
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

    /// `id` comes from a certificate that TLS has verified.
    pub async fn runner_of_certificate(&self, id: &str) -> Result<Caller> {
        let unknown = Error::Unauthenticated("this control plane does not know the runner: join it again");
        let runner = self.store.read().await?.runner(id).await?.ok_or(unknown)?;
        Ok(Caller::Runner { id: runner.id, name: runner.name })
    }

    /// Returns a new token's secret. Only the process that hosts the control plane can ask for it.
    pub async fn create_admin_token(&self) -> Result<String> {
        let secret = ids::long()?;
        let mut work = self.begin().await?;
        work.db.insert_token(&digest_of(secret.as_bytes()), ADMIN, work.now).await?;
        work.commit().await?;
        Ok(secret)
    }

    pub(crate) async fn authorize(&self, caller: &Caller, action: Action<'_>) -> Result<()> {
        match (caller, action) {
            (_, Action::UseProject(project) | Action::UseStorage(project)) if !names::is_name(project) => {
                Err(Error::Invalid(format!("`{project}` cannot be a project's name: {}", names::NAME_RULE)))
            }
            (Caller::User { .. }, Action::Execute) => Err(Error::Forbidden("only a runner may make this call")),
            (Caller::User { .. }, _) | (Caller::Runner { .. }, Action::Execute) => Ok(()),
            (Caller::Runner { id, .. }, Action::UseStorage(project)) => {
                let attempts = self.store.read().await?.attempts_on(id).await?;
                if attempts.iter().any(|attempt| attempt.project == project) {
                    return Ok(());
                }
                Err(Error::Forbidden("a runner may use a project's storage only while it holds one of its attempts"))
            }
            (Caller::Runner { .. }, _) => Err(Error::Forbidden("a runner may not make this call")),
        }
    }
}

pub(crate) fn project_or_default(project: &str) -> &str {
    if project.is_empty() { DEFAULT_PROJECT } else { project }
}
