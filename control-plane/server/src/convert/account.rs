//! Accounts, their holds, and the runtimes that use them.

use baton_engine::placement::{ProviderUse, Runtime};
use baton_engine::{Account, Closure, Provider, Rebuff, Trouble};
use baton_proto::v1;
use baton_service::{AccountView, ModelAccess, NewAccount};
use tonic::Status;

use super::{FromProto, ToProto, duration, invalid, non_empty};

same_variants!(Provider { Anthropic, Openai, Google, OpenaiCompatible });
same_variants!(Trouble { Limit, Overload, BadKey, NoCredit });

fn provider(message: v1::Provider) -> Option<Provider> {
    match message {
        v1::Provider::Anthropic => Some(Provider::Anthropic),
        v1::Provider::Openai => Some(Provider::Openai),
        v1::Provider::Google => Some(Provider::Google),
        v1::Provider::OpenaiCompatible => Some(Provider::OpenaiCompatible),
        v1::Provider::Unspecified => None,
    }
}

pub(crate) fn new_account(account: v1::Account, credential: String) -> Result<NewAccount, Status> {
    Ok(NewAccount {
        provider: provider(account.provider()).ok_or_else(|| invalid("`account.provider` names no provider"))?,
        name: account.name,
        base_url: account.base_url,
        subscription: account.subscription,
        pool: non_empty(account.pool),
        max_running: account.max_running.try_into().ok(),
        model: non_empty(account.model),
        credential,
    })
}

pub(crate) fn rebuff(request: v1::HoldAccountRequest) -> Result<Rebuff, Status> {
    let trouble = match request.trouble() {
        v1::Trouble::Limit => Trouble::Limit,
        v1::Trouble::Overload => Trouble::Overload,
        v1::Trouble::BadKey => Trouble::BadKey,
        v1::Trouble::NoCredit => Trouble::NoCredit,
        v1::Trouble::Unspecified => return Err(invalid("`trouble` names no trouble")),
    };
    Ok(Rebuff { trouble, reset_in: duration(request.reset_in, "reset_in")?, words: request.words })
}

impl ToProto for AccountView {
    type Message = v1::Account;

    fn into_proto(self) -> v1::Account {
        let reason = self.account.closure_sentence().unwrap_or_default();
        let Account { name, provider, subscription, owner, pool, max_running, closure } = self.account;
        let hold = |Closure { trouble, words, since, until, .. }| v1::AccountHold {
            trouble: trouble.into_proto(),
            words,
            start_time: Some(since.into_proto()),
            reset_time: until.into_proto(),
            reason,
        };
        v1::Account {
            name,
            provider: provider.into_proto(),
            base_url: self.base_url,
            subscription,
            pool: pool.unwrap_or_default(),
            max_running: max_running.unwrap_or(0),
            model: self.model.unwrap_or_default(),
            owner,
            running: self.running,
            hold: closure.map(hold),
        }
    }
}

impl ToProto for ModelAccess {
    type Message = v1::ModelAccess;

    fn into_proto(self) -> v1::ModelAccess {
        let Self { provider, base_url, credential, subscription } = self;
        v1::ModelAccess { provider: provider.into_proto(), base_url, credential, subscription }
    }
}

impl FromProto for v1::Runtime {
    type Domain = Runtime;

    fn into_domain(self) -> Runtime {
        let way = |way: &v1::ProviderUse| {
            Some(ProviderUse {
                provider: provider(way.provider())?,
                automatic: way.automatic,
                subscription: way.subscription,
            })
        };
        let providers = self.providers.iter().filter_map(way).collect();
        Runtime { name: self.name, version: self.version, rank: self.rank, providers }
    }
}

impl ToProto for Runtime {
    type Message = v1::Runtime;

    fn into_proto(self) -> v1::Runtime {
        let way = |ProviderUse { provider, automatic, subscription }| v1::ProviderUse {
            provider: provider.into_proto(),
            automatic,
            subscription,
        };
        let providers = self.providers.into_iter().map(way).collect();
        v1::Runtime { name: self.name, version: self.version, rank: self.rank, providers }
    }
}
