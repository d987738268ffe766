//! Secrets: stored sealed, and opened only for the lease that needs them.

use std::collections::BTreeMap;

use baton_engine::ProcessJob;
use baton_sop::names;
use baton_store::Reader;
use baton_store::secrets::SealedSecret;
use baton_store::specs::RunSpec;

use crate::access::{Action, Right, project_or_default};
use crate::audit::Act;
use crate::vault::Sealed;
use crate::work::Turn;
use crate::{Caller, ControlPlane, Error, Page, PageRequest, Put, Result, Secret};

/// Masking a shorter value would also blot out ordinary output, and so give the value away.
const MIN_CHARS: usize = 6;
const MAX_BYTES: usize = 32 << 10;
const MANAGE_SECRETS: Right = Right::Maintain("set or remove secrets");
const SANDBOX_VARIABLES: [&str; 2] = ["PATH", "HOME"];

/// The secrets of one attempt.
#[derive(Default)]
pub struct SecretValues {
    pub variables: BTreeMap<String, String>,
    pub image_credentials: Option<String>,
    /// For a node with `permissions`.
    pub api_secret: Option<String>,
}

pub struct NewSecret {
    pub name: String,
    pub value: String,
    /// `None` leaves it as it was, so that changing a value lifts no protection.
    pub protected: Option<bool>,
}

impl ControlPlane {
    pub async fn set_secret(&self, caller: &Caller, project: &str, new: NewSecret) -> Result<Put<Secret>> {
        let NewSecret { name, value, protected } = new;
        let project = project_or_default(project);
        caller.authorize(Action::In(project, MANAGE_SECRETS))?;
        if !names::is_variable(&name) {
            return Err(Error::Invalid(format!("`{name:.80}` cannot be a secret's name: {}", names::VARIABLE_RULE)));
        }
        if SANDBOX_VARIABLES.contains(&name.as_str()) {
            return Err(Error::Invalid(format!("every sandbox needs its own `{name}`: choose another name")));
        }
        check_value(&value).map_err(Error::Invalid)?;
        let sealed_value = self.vault.seal(&Sealed::Secret.place(project, &name), &value)?;

        let mut work = self.begin().await?;
        work.take_turn(Turn::Settings(project)).await?;
        work.ensure_project(caller, project).await?;
        let was_protected = work.db.sealed_secret(project, &name).await?.map(|earlier| earlier.secret.protected);
        let protected = protected.or(was_protected).unwrap_or(false);
        work.record(caller, project, Act::SecretSet, &name, if protected { "protected" } else { "" }).await?;
        let secret = Secret { name, protected, set_by: caller.name().to_owned(), set_time: work.now };
        work.db.put_secret(&SealedSecret { project: project.to_owned(), secret: secret.clone(), sealed_value }).await?;
        work.commit().await?;
        Ok(Put { value: secret, was_replaced: was_protected.is_some() })
    }

    pub async fn secrets(&self, caller: &Caller, project: &str, page: PageRequest) -> Result<Page<Secret>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadSettings))?;
        let secrets = self.store.read().await?.secrets_after(project, &page.token, page.limit() + 1).await?;
        Ok(page.cut(secrets, |secret| secret.name.clone()))
    }

    pub async fn remove_secret(&self, caller: &Caller, project: &str, name: &str) -> Result<()> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, MANAGE_SECRETS))?;
        let mut work = self.begin().await?;
        if !work.db.delete_secret(project, name).await? {
            let message =
                format!("the project `{project}` has no secret `{name}`: `baton secret list` shows those that it has");
            return Err(Error::NotFound(message));
        }
        work.record(caller, project, Act::SecretRemoved, name, "").await?;
        work.commit().await
    }

    pub(crate) async fn secrets_for(
        &self,
        db: &mut Reader,
        project: &str,
        spec: &RunSpec,
        job: &ProcessJob,
    ) -> Result<SecretValues> {
        let mut values = SecretValues::default();
        for name in &job.secrets {
            values
                .variables
                .insert(name.clone(), self.open_secret(usable(db, project, name, spec.unapplied.as_deref()).await?)?);
        }
        if let Some(name) = job.sandbox.image.as_ref().and_then(|image| image.credentials.as_ref()) {
            values.image_credentials =
                Some(self.open_secret(usable(db, project, name, spec.unapplied.as_deref()).await?)?);
        }
        Ok(values)
    }

    pub(crate) fn open_secret(
        &self,
        SealedSecret { project, secret: Secret { name, .. }, sealed_value }: SealedSecret,
    ) -> Result<String> {
        self.vault.open(&Sealed::Secret.place(&project, &name), &sealed_value).ok_or_else(|| {
            Error::Refused(format!(
                "the secret `{name}` was stored under another key: set it again with `baton secret set`"
            ))
        })
    }
}

/// The secret, if a run may have it. `unapplied` is as in [`RunSpec`].
pub(crate) async fn usable(
    db: &mut Reader,
    project: &str,
    name: &str,
    unapplied: Option<&str>,
) -> Result<SealedSecret> {
    let missing = || format!("the project `{project}` has no secret `{name}`: store it with `baton secret set {name}`");
    let sealed = db.sealed_secret(project, name).await?.ok_or_else(|| Error::NotFound(missing()))?;
    match unapplied.filter(|_| sealed.secret.protected) {
        None => Ok(sealed),
        Some(file) => Err(Error::Forbidden(format!(
            "the secret `{name}` is protected, so only applied definitions may use it, and {file} is not as a \
             maintainer applied it: have it published with `baton apply`, or pass `--applied` to leave your files out"
        ))),
    }
}

fn check_value(value: &str) -> std::result::Result<(), String> {
    match value.trim().chars().count() {
        0 => Err("the value is empty: check what was piped in".to_owned()),
        1..MIN_CHARS => Err(format!(
            "a value of fewer than {MIN_CHARS} characters cannot be masked: use a longer one, or pass it in `env` if it is no secret"
        )),
        _ if value.len() > MAX_BYTES => Err(format!("a secret may be {} KiB long", MAX_BYTES >> 10)),
        _ if value.contains('\0') => Err("no variable can hold a NUL character: store the value as base64".to_owned()),
        _ => Ok(()),
    }
}
