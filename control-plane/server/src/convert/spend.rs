//! Caps, prices and usage.

use baton_engine::Spend;
use baton_proto::v1;
use baton_service::{Grouping, Price, PriceView, Tokens, UsageGroup, UsageQuery};
use baton_sop::Caps;
use tonic::Status;

use super::{FromProto, ToProto, invalid, non_empty};

type TokenUsage = Tokens;

same_fields!(Caps { usd, tokens });
same_fields!(TokenUsage { input, output, cache_read, cache_write, cache_write_long });

pub(crate) fn usage_query(request: &v1::ReportUsageRequest) -> Result<UsageQuery, Status> {
    let grouping = match request.grouping() {
        v1::Grouping::Run => Grouping::Run,
        v1::Grouping::Role => Grouping::Role,
        v1::Grouping::Model => Grouping::Model,
        v1::Grouping::Account => Grouping::Account,
        v1::Grouping::Person => Grouping::Person,
        v1::Grouping::Day => Grouping::Day,
        v1::Grouping::Unspecified => return Err(invalid("`grouping` names nothing to sum by")),
    };
    let since = request.since.unwrap_or_default().into_domain();
    Ok(UsageQuery { grouping, since, family: non_empty(request.run.clone()) })
}

impl ToProto for Spend {
    type Message = v1::Spend;

    fn into_proto(self) -> v1::Spend {
        v1::Spend { usd: self.usd(), tokens: self.tokens }
    }
}

impl ToProto for UsageGroup {
    type Message = v1::UsageGroup;

    fn into_proto(self) -> v1::UsageGroup {
        let Self { name, requests, tokens, unpriced, nano_usd } = self;
        let usd = Spend { nano_usd, ..Spend::default() }.usd();
        v1::UsageGroup { name, requests, tokens: Some(tokens.into_proto()), usd, unpriced_tokens: unpriced }
    }
}

impl ToProto for PriceView {
    type Message = v1::Price;

    fn into_proto(self) -> v1::Price {
        let Self { model, price: Price { input, output, cache_read, cache_write, cache_write_long }, built_in } = self;
        v1::Price { model, input, output, cache_read, cache_write, cache_write_long, built_in }
    }
}

impl FromProto for v1::Price {
    /// With its model.
    type Domain = (String, Price);

    fn into_domain(self) -> (String, Price) {
        let Self { model, input, output, cache_read, cache_write, cache_write_long, .. } = self;
        (model, Price { input, output, cache_read, cache_write, cache_write_long })
    }
}
