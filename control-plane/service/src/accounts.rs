//! Model accounts: storing them, lending them to attempts, and metering their use.

use baton_engine::Event;
use baton_engine::lease::{Lease, Phase};
use baton_sop::names;
use baton_store::Reader;
use baton_store::accounts::Account;
use url::Url;

use crate::access::{Action, project_or_default};
use crate::work::Turn;
use crate::{Caller, ControlPlane, Error, ModelRequest, Provider, Result, attempts, budgets};

const MAX_CREDENTIAL_BYTES: usize = 8 << 10;

pub struct NewAccount {
    pub name: String,
    pub provider: Provider,
    /// Empty for the provider's own.
    pub base_url: String,
    pub subscription: bool,
    pub credential: String,
}

/// What a gateway needs to make requests with an account.
pub struct ModelAccess {
    pub provider: Provider,
    pub base_url: String,
    pub credential: String,
    pub subscription: bool,
}

impl ControlPlane {
    /// Returns whether an account of that name was replaced.
    pub async fn put_account(&self, caller: &Caller, project: &str, new: NewAccount) -> Result<bool> {
        let project = project_or_default(project);
        self.authorize(caller, Action::UseProject(project))?;
        if !names::is_name(&new.name) {
            return Err(Error::Invalid(format!("`{}` cannot be an account's name: {}", new.name, names::NAME_RULE)));
        }
        let credential = checked_credential(&new.credential)?;
        let account = Account {
            project: project.to_owned(),
            provider: new.provider,
            base_url: checked_base_url(&new.base_url, new.provider)?,
            subscription: new.subscription,
            owner: caller.name().to_owned(),
            sealed_credential: self.vault.seal(&place_of(project, &new.name), credential)?,
            name: new.name,
        };
        let mut work = self.begin().await?;
        work.take_turn(Turn::Settings(project)).await?;
        let replaced = work.db.put_account(&account, work.now).await?;
        work.commit().await?;
        Ok(replaced)
    }

    pub(crate) fn unseal(&self, account: &Account) -> Result<ModelAccess> {
        let Account { project, name, provider, base_url, subscription, sealed_credential, .. } = account;
        let Some(credential) = self.vault.open(&place_of(project, name), sealed_credential) else {
            let message =
                format!("the account `{name}` was stored under another key: add it again with `baton account add`");
            return Err(Error::NoAccount(message));
        };
        Ok(ModelAccess { provider: *provider, base_url: base_url.clone(), credential, subscription: *subscription })
    }

    /// A gateway asks before each model request, so an attempt that was stopped, or is out of budget, spends nothing more.
    pub async fn request_permit(&self, caller: &Caller, lease: &Lease) -> Result<()> {
        self.authorize(caller, Action::Execute)?;
        let mut db = self.store.read().await?;
        let attempt = attempts::held(&mut db, caller, lease).await?;
        let run =
            db.run(&attempt.run).await?.filter(|_| attempt.hold.phase == Phase::Running).ok_or(Error::StaleLease)?;
        let pinned = self.pins.of(&mut db, &run).await?;
        budgets::shortage_for_model(&mut db, &run.id, &pinned.spec)
            .await?
            .map_or(Ok(()), |shortage| Err(Error::OutOfBudget(shortage)))
    }

    pub async fn record_usage(&self, caller: &Caller, lease: &Lease, mut request: ModelRequest) -> Result<()> {
        request.model.retain(|character| !character.is_control());
        self.authorize(caller, Action::Execute)?;
        let mut work = self.begin().await?;
        let (mut run, mut attempt) = work.lock_lease(caller, lease).await?;
        let (Some(payer), Some(ticket)) = (&attempt.account, attempt.ticket()) else {
            return Err(Error::Invalid("this attempt has no model account".into()));
        };
        let spend = self.prices.spend(&request.model, request.tokens, payer.subscription);
        if work.db.insert_model_request(&attempt, &request, spend.nano_usd, work.now).await? {
            attempt.spend = attempt.spend + spend;
            work.db.update_attempt(&attempt).await?;
            work.charge(&run, |ledger| ledger.spend = ledger.spend + spend).await?;
            work.apply(&mut run, caller.principal(), Event::Spent { node: ticket.node, spend }).await?;
        }
        work.commit().await
    }
}

/// The account that an agent of `user`'s run would use.
pub(crate) async fn choose(db: &mut Reader, project: &str, name: Option<&str>, user: &str) -> Result<Account> {
    let missing = || match name {
        Some(name) => Error::NotFound(format!(
            "the project `{project}` has no account `{name}`: add it with `baton account add {name} --provider anthropic`"
        )),
        None => {
            Error::NoAccount(format!("the project `{project}` has no model account: add one with `baton account add`"))
        }
    };
    db.usable_account(project, name, user).await?.ok_or_else(missing)
}

fn place_of(project: &str, name: &str) -> String {
    format!("account/{project}/{name}")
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

fn checked_base_url(given: &str, provider: Provider) -> Result<String> {
    if given.is_empty() {
        return Ok(match provider {
            Provider::Anthropic => "https://api.anthropic.com".to_owned(),
        });
    }
    match Url::parse(given) {
        Ok(url) if matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.password().is_none() => {
            // Requests bring their own `/v1`.
            Ok(url.as_str().trim_end_matches('/').trim_end_matches("/v1").to_owned())
        }
        _ => Err(Error::Invalid("write the base URL like https://api.anthropic.com, with no password or query".into())),
    }
}
