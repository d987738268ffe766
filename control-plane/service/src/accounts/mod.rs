//! Model accounts: storing them, and lending them to attempts.

mod check;
mod holds;
mod pacing;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use baton_engine::{Account, Provider};
use baton_sop::names;
use baton_store::Reader;
use baton_store::accounts::Account as Row;
use url::Url;

pub(crate) use self::check::check_choices;
pub(crate) use self::holds::check_open;
use crate::access::{Action, Right, project_or_default};
use crate::audit::Act;
use crate::signals::Topic;
use crate::vault::Sealed;
use crate::work::Turn;
use crate::{Caller, ControlPlane, Error, Page, PageRequest, Put, Result, ids};

const MAX_CREDENTIAL_BYTES: usize = 8 << 10;
/// The scheduler reads them all.
const MAX_ACCOUNTS: usize = 200;

pub struct NewAccount {
    pub name: String,
    pub provider: Provider,
    /// Empty for the provider's own.
    pub base_url: String,
    pub subscription: bool,
    pub pool: Option<String>,
    pub max_running: Option<NonZeroU32>,
    pub model: Option<String>,
    pub credential: String,
}

pub struct AccountView {
    pub account: Account,
    pub base_url: String,
    pub model: Option<String>,
    pub running: u32,
}

/// What a gateway needs to make requests with an account.
pub struct ModelAccess {
    pub provider: Provider,
    pub base_url: String,
    pub credential: String,
    pub subscription: bool,
}

impl ControlPlane {
    pub async fn put_account(&self, caller: &Caller, project: &str, new: NewAccount) -> Result<Put<AccountView>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::KeepOwnSubscription))?;
        // An address of one's own choice would be a way round the project's `network`.
        if !new.subscription || !["", own_address(&new)].contains(&new.base_url.as_str()) {
            let right = Right::Maintain("add an account other than a subscription at its provider's own address");
            caller.authorize(Action::In(project, right))?;
        }
        let mut base_url = checked_base_url(&new)?;
        let NewAccount { name, provider, subscription, pool, max_running, model, credential, base_url: given_url } =
            new;
        if let Some(name) = pool.iter().chain([&name]).find(|name| !names::is_name(name)) {
            return Err(Error::Invalid(format!("`{name:.80}` cannot name an account or a pool: {}", names::NAME_RULE)));
        }
        let sealed_credential =
            self.vault.seal(&Sealed::Account.place(project, &name), checked_credential(&credential)?)?;
        let (owner, max_running) = (caller.name().to_owned(), max_running.map(NonZeroU32::get));
        let (hold, pace, night) = Default::default();
        let mut terms = Account { name, provider, subscription, owner, pool, max_running, hold, pace, night };

        let mut work = self.begin().await?;
        work.take_turn(Turn::Settings(project)).await?;
        let accounts = work.db.accounts(project).await?.into_iter();
        let (replaced, others): (Vec<_>, Vec<_>) = accounts.partition(|row| row.terms.name == terms.name);
        if let Some(earlier) = replaced.first() {
            authorize_change(caller, project, &earlier.terms)?;
            pacing::inherit_pace(&mut terms, &earlier.terms)?;
            // An address that is sent back as it was stored needs no completing.
            if earlier.terms.provider == provider && earlier.base_url == given_url {
                base_url = given_url;
            }
        }
        check_among(&terms, &others.into_iter().map(|row| row.terms).collect::<Vec<_>>())?;
        work.ensure_project(caller, project).await?;
        let kind = if subscription { "a subscription" } else { "a key" };
        work.record(caller, project, Act::AccountSet, &terms.name, kind).await?;
        let row =
            Row { project: project.to_owned(), terms, base_url, model, sealed_credential, revision: ids::short()? };
        work.db.put_account(&row).await?;
        work.raise(Topic::Queue);
        let name = &row.terms.name;
        let view = views(&mut work.db, project).await?.into_iter().find(|view| view.account.name == *name);
        work.commit().await?;
        Ok(Put { value: view.ok_or_else(|| no_account(project, name))?, was_replaced: !replaced.is_empty() })
    }

    pub async fn accounts(&self, caller: &Caller, project: &str, page: PageRequest) -> Result<Page<AccountView>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadSettings))?;
        let mut views = views(&mut self.store.read().await?, project).await?;
        views.drain(..views.iter().position(|view| view.account.name == page.token).map_or(0, |last| last + 1));
        Ok(page.cut(views, |view| view.account.name.clone()))
    }

    pub async fn remove_account(&self, caller: &Caller, project: &str, name: &str) -> Result<()> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::KeepOwnSubscription))?;
        let mut work = self.begin().await?;
        let account = work.db.lock_account(project, name).await?.ok_or_else(|| no_account(project, name))?;
        authorize_change(caller, project, &account.terms)?;
        work.db.delete_account(project, name).await?;
        work.record(caller, project, Act::AccountRemoved, name, "").await?;
        work.raise(Topic::Queue);
        work.commit().await
    }

    /// Those that have been removed are left out.
    pub(crate) async fn access_to(
        &self,
        db: &mut Reader,
        project: &str,
        names: &BTreeSet<String>,
    ) -> Result<BTreeMap<String, ModelAccess>> {
        let named = db.accounts(project).await?.into_iter().filter(|account| names.contains(&account.terms.name));
        named.map(|account| Ok((account.terms.name.clone(), self.unseal(&account)?))).collect()
    }

    pub(crate) fn unseal(&self, Row { project, terms, base_url, sealed_credential, .. }: &Row) -> Result<ModelAccess> {
        let Account { name, provider, subscription, .. } = terms;
        let Some(credential) = self.vault.open(&Sealed::Account.place(project, name), sealed_credential) else {
            let message =
                format!("the account `{name}` was stored under another key: add it again with `baton account add`");
            return Err(Error::NoAccount(message));
        };
        Ok(ModelAccess { provider: *provider, base_url: base_url.clone(), credential, subscription: *subscription })
    }
}

async fn views(db: &mut Reader, project: &str) -> Result<Vec<AccountView>> {
    let mut loads = db.loads().await?;
    loads.retain(|load| load.demand.owner.project == project);
    let view = |Row { terms: account, base_url, model, .. }| {
        let is_on_it = |name: &Option<String>| name.as_ref() == Some(&account.name);
        let own = loads.iter().filter(|load| load.pick.as_ref().is_some_and(|pick| is_on_it(&pick.account)));
        AccountView { running: own.map(|load| load.attempts).sum(), account, base_url, model }
    };
    Ok(db.accounts(project).await?.into_iter().map(view).collect())
}

pub(crate) fn no_account(project: &str, name: &str) -> Error {
    Error::NotFound(format!("the project `{project}` has no account `{name}`: see `baton account list`"))
}

fn authorize_change(caller: &Caller, project: &str, account: &Account) -> Result<()> {
    match account.subscription && account.owner == caller.name() {
        true => Ok(()),
        false => caller.authorize(Action::In(project, Right::Maintain("change an account that is not their own"))),
    }
}

fn check_among(new: &Account, others: &[Account]) -> Result<()> {
    let is_both = |name: &String| {
        let all = || others.iter().chain([new]);
        all().any(|account| account.name == *name) && all().any(|account| account.pool.as_ref() == Some(name))
    };
    match new.pool.iter().chain([&new.name]).find(|name| is_both(name)) {
        Some(name) => Err(Error::Refused(format!("`{name}` would name both an account and a pool: choose another"))),
        None if others.len() >= MAX_ACCOUNTS => {
            Err(Error::Refused(format!("a project may have {MAX_ACCOUNTS} accounts")))
        }
        None => Ok(()),
    }
}

fn checked_credential(given: &str) -> Result<&str> {
    let credential = given.trim_start_matches('\u{feff}').trim();
    if credential.is_empty() {
        return Err(Error::Invalid("the key is empty".into()));
    }
    if credential.len() > MAX_CREDENTIAL_BYTES || !credential.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::Invalid("a key is one word of ASCII: give the key alone, with nothing around it".into()));
    }
    Ok(credential)
}

/// Empty for a provider that has none.
fn own_address(new: &NewAccount) -> &'static str {
    match new.provider {
        Provider::Anthropic => "https://api.anthropic.com",
        Provider::Openai if new.subscription => "https://chatgpt.com/backend-api/codex",
        Provider::Openai => "https://api.openai.com",
        Provider::Google => "https://generativelanguage.googleapis.com",
        Provider::OpenaiCompatible => "",
    }
}

/// As each provider's SDK takes it: with the version for OpenAI's protocols, and without for the others.
fn checked_base_url(new: &NewAccount) -> Result<String> {
    let given = if new.base_url.is_empty() { own_address(new) } else { &new.base_url };
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https") && [url.query(), url.fragment(), url.password()] == [None; 3]
    };
    let Some(url) = Url::parse(given).ok().filter(is_plain) else {
        let remedy = "give `--base-url` like https://models.example.com/v1, with no password or query";
        return Err(Error::Invalid(format!("the account needs its server's address: {remedy}")));
    };
    let base = url.as_str().trim_end_matches('/');
    Ok(match new.provider {
        Provider::Anthropic => base.trim_end_matches("/v1").to_owned(),
        Provider::Google => base.trim_end_matches("/v1beta").to_owned(),
        Provider::Openai | Provider::OpenaiCompatible if url.path() == "/" => format!("{base}/v1"),
        Provider::Openai | Provider::OpenaiCompatible => base.trim_end_matches("/chat/completions").to_owned(),
    })
}
