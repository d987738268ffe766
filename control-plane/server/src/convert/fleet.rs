//! Runners, and what they are told.

use baton_engine::placement::Profile;
use baton_proto::v1;
use baton_proto::v1::attend_response::Message as ToRunner;
use baton_service::{Order, RunnerView};

use super::{FromProto, ToProto};

impl FromProto for v1::Hello {
    type Domain = Profile;

    fn into_domain(self) -> Profile {
        let v1::Capabilities { runtimes, limits } = self.capabilities.unwrap_or_default();
        Profile {
            labels: self.labels,
            slots: self.slots,
            runtimes: runtimes.into_iter().collect(),
            limits: limits.into_iter().collect(),
        }
    }
}

impl ToProto for RunnerView {
    type Message = v1::Runner;

    fn into_proto(self) -> v1::Runner {
        let Self { id, name, profile: Profile { labels, slots, runtimes, limits }, connected, busy } = self;
        let capabilities =
            v1::Capabilities { runtimes: runtimes.into_iter().collect(), limits: limits.into_iter().collect() };
        v1::Runner { id, name, connected, labels, slots, busy, capabilities: Some(capabilities) }
    }
}

impl ToProto for Order {
    type Message = ToRunner;

    fn into_proto(self) -> ToRunner {
        match self {
            Self::Offer(lease) => ToRunner::Offer(lease.into_proto()),
            Self::Cancel(lease) => ToRunner::Cancel(lease.into_proto()),
        }
    }
}
