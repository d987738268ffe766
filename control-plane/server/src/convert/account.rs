//! Accounts, their holds, and the runtimes that use them.

use baton_engine::placement::{ProviderUse, Runtime};
use baton_engine::{Account, AccountHold, Pace, Provider, Rebuff, Trouble, UsageWindow};
use baton_proto::v1;
use baton_service::{AccountView, ModelAccess, NewAccount};
use tonic::Status;

use super::{FromNumber, FromProto, ToProto, duration, invalid, non_empty};

same_variants!(Provider { Anthropic, Openai, Google, OpenaiCompatible });
same_variants!(Trouble { Limit, Overload, BadKey, NoCredit, Paced });
same_fields!(Pace { reserve, allowance });

pub(crate) fn new_account(account: v1::Account, credential: String) -> Result<NewAccount, Status> {
    Ok(NewAccount {
        provider: Provider::from_number(account.provider)
            .ok_or_else(|| invalid("`account.provider` names no provider"))?,
        name: account.name,
        base_url: account.base_url,
        subscription: account.subscription,
        pool: non_empty(account.pool),
        max_running: account
            .max_running
            .map(TryInto::try_into)
            .transpose()
            .map_err(|_| invalid("`account.max_running` must be at least 1: leave it out for any number"))?,
        model: non_empty(account.model),
        credential,
    })
}

pub(crate) fn rebuff(request: v1::HoldAccountRequest) -> Result<Rebuff, Status> {
    let trouble = Trouble::from_number(request.trouble).filter(|trouble| *trouble != Trouble::Paced);
    let trouble = trouble.ok_or_else(|| invalid("`trouble` names no refusal"))?;
    Ok(Rebuff { trouble, reset_in: duration(request.reset_in, "reset_in")?, words: request.words })
}

/// One that makes no sense must not cost the request its record.
pub(crate) fn usage_window(v1::UsageWindow { used, reset_in }: v1::UsageWindow) -> Option<UsageWindow> {
    Some(UsageWindow { used, reset_in: reset_in?.try_into().ok()? }).filter(|_| used.is_finite())
}

impl ToProto for AccountView {
    type Message = v1::Account;

    fn into_proto(self) -> v1::Account {
        let sentence = self.account.hold_sentence().unwrap_or_default();
        let Account { name, provider, subscription, owner, pool, max_running, hold: held, pace, .. } = self.account;
        let hold = |AccountHold { trouble, words, since, until, .. }| v1::AccountHold {
            trouble: trouble.into_proto(),
            words,
            start_time: Some(since.into_proto()),
            reset_time: until.into_proto(),
            sentence,
        };
        v1::Account {
            name,
            provider: provider.into_proto(),
            base_url: self.base_url,
            subscription,
            pool: pool.unwrap_or_default(),
            max_running,
            model: self.model.unwrap_or_default(),
            owner,
            running: self.running,
            hold: held.map(hold),
            pace: pace.into_proto(),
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
                provider: Provider::from_number(way.provider)?,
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
