//! Secrets: stored sealed, and opened only for the lease that needs them.

use std::collections::BTreeMap;

use baton_engine::ProcessJob;
use baton_sop::names;
use baton_store::Reader;

use crate::access::{Action, project_or_default};
use crate::work::Turn;
use crate::{Caller, ControlPlane, Error, Page, PageRequest, Result, Secret};

/// Masking a shorter value would also blot out ordinary output, and so give the value away.
const MIN_CHARS: usize = 6;
const MAX_BYTES: usize = 32 << 10;
const SANDBOX_VARIABLES: [&str; 2] = ["PATH", "HOME"];

/// The secrets of one attempt.
#[derive(Default)]
pub struct SecretValues {
    pub variables: BTreeMap<String, String>,
    pub image_credentials: Option<String>,
}

impl ControlPlane {
    /// Returns whether a secret of that name was replaced.
    pub async fn set_secret(&self, caller: &Caller, project: &str, name: String, value: &str) -> Result<bool> {
        let project = project_or_default(project);
        self.authorize(caller, Action::UseProject(project))?;
        if !names::is_variable(&name) {
            return Err(Error::Invalid(format!("`{name}` cannot be a secret's name: {}", names::VARIABLE_RULE)));
        }
        if SANDBOX_VARIABLES.contains(&name.as_str()) {
            return Err(Error::Invalid(format!("every sandbox needs its own `{name}`: choose another name")));
        }
        check_value(value).map_err(Error::Invalid)?;
        let sealed = self.vault.seal(&place_of(project, &name), value)?;

        let mut work = self.begin().await?;
        work.take_turn(Turn::Settings(project)).await?;
        let replaced = work.db.delete_secret(project, &name).await?;
        let secret = Secret { name, set_by: caller.name().to_owned(), set_time: work.now };
        work.db.insert_secret(project, &secret, &sealed).await?;
        work.commit().await?;
        Ok(replaced)
    }

    pub async fn secrets(&self, caller: &Caller, project: &str, page: PageRequest) -> Result<Page<Secret>> {
        let project = project_or_default(project);
        self.authorize(caller, Action::UseProject(project))?;
        let secrets = self.store.read().await?.secrets_after(project, &page.token, page.limit() + 1).await?;
        Ok(page.cut(secrets, |secret| secret.name.clone()))
    }

    pub async fn remove_secret(&self, caller: &Caller, project: &str, name: &str) -> Result<()> {
        let project = project_or_default(project);
        self.authorize(caller, Action::UseProject(project))?;
        let mut work = self.begin().await?;
        if !work.db.delete_secret(project, name).await? {
            let message =
                format!("the project `{project}` has no secret `{name}`: `baton secret list` shows those that it has");
            return Err(Error::NotFound(message));
        }
        work.commit().await
    }

    pub(crate) async fn secrets_for(&self, db: &mut Reader, project: &str, job: &ProcessJob) -> Result<SecretValues> {
        let mut values = SecretValues::default();
        for name in &job.secrets {
            values.variables.insert(name.clone(), self.open_secret(db, project, name).await?);
        }
        if let Some(name) = job.sandbox.image.as_ref().and_then(|image| image.credentials.as_ref()) {
            values.image_credentials = Some(self.open_secret(db, project, name).await?);
        }
        Ok(values)
    }

    async fn open_secret(&self, db: &mut Reader, project: &str, name: &str) -> Result<String> {
        self.vault.open(&place_of(project, name), &sealed(db, project, name).await?).ok_or_else(|| {
            Error::Refused(format!(
                "the secret `{name}` was stored under another key: set it again with `baton secret set`"
            ))
        })
    }
}

pub(crate) async fn sealed(db: &mut Reader, project: &str, name: &str) -> Result<Vec<u8>> {
    let missing = || format!("the project `{project}` has no secret `{name}`: store it with `baton secret set {name}`");
    db.sealed_secret(project, name).await?.ok_or_else(|| Error::NotFound(missing()))
}

fn place_of(project: &str, name: &str) -> String {
    format!("secret/{project}/{name}")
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
