//! Runners, what they are told, and how they are shared.

use baton_engine::lease::Lease;
use baton_engine::placement::{Disk, Profile, Quota};
use baton_proto::v1;
use baton_proto::v1::attend_response::Message as ToRunner;
use baton_service::{Hello, Invite, Order, QuotaView, Runner, RunnerView};

use super::{FromProto, ToProto};

same_fields!(Lease { attempt, fence });
same_fields!(Disk { free_bytes, free_inodes, reserve_bytes, reserve_inodes });

impl FromProto for v1::Hello {
    type Domain = Hello;

    fn into_domain(self) -> Hello {
        let v1::Capabilities { runtimes, limits } = self.capabilities.unwrap_or_default();
        let v1::Resources { cpu_millis, memory_bytes } = self.resources.unwrap_or_default();
        let profile = Profile {
            labels: self.labels,
            slots: self.slots,
            cpu_millis,
            memory_bytes,
            runtimes: runtimes.into_domain(),
            limits: limits.into_iter().collect(),
        };
        Hello { profile, disk: self.disk.unwrap_or_default().into_domain(), leases: self.leases.into_domain() }
    }
}

impl ToProto for RunnerView {
    type Message = v1::Runner;

    fn into_proto(self) -> v1::Runner {
        let Runner { id, name, scope, profile, disk, presence, draining, seen_time, .. } = self.runner;
        let Profile { labels, slots, cpu_millis, memory_bytes, runtimes, limits } = profile;
        let capabilities = v1::Capabilities { runtimes: runtimes.into_proto(), limits: limits.into_iter().collect() };
        v1::Runner {
            id,
            name,
            connected: presence.connected,
            draining,
            labels,
            slots,
            busy: self.sandboxes,
            built_in_jobs: self.built_in_jobs,
            capabilities: Some(capabilities),
            projects: scope.projects.into_iter().collect(),
            resources: Some(v1::Resources { cpu_millis, memory_bytes }),
            disk: Some(disk.into_proto()),
            seen_time: Some(seen_time.into_proto()),
        }
    }
}

impl ToProto for Invite {
    type Message = v1::Invite;

    fn into_proto(self) -> v1::Invite {
        let Self { id, created_by, scope, reusable, uses, expire_time, .. } = self;
        let (projects, labels) = (scope.projects.into_iter().collect(), scope.labels);
        v1::Invite { id, created_by, reusable, uses, projects, labels, expire_time: Some(expire_time.into_proto()) }
    }
}

impl ToProto for QuotaView {
    type Message = v1::Quota;

    fn into_proto(self) -> v1::Quota {
        let Self { project, quota: Quota { weight, max_running, max_per_person }, running } = self;
        v1::Quota { project, weight, max_running, max_per_person, running }
    }
}

impl ToProto for Order {
    type Message = ToRunner;

    fn into_proto(self) -> ToRunner {
        match self {
            Self::Offer(lease) => ToRunner::Offer(lease.into_proto()),
            Self::Cancel(lease) => ToRunner::Cancel(lease.into_proto()),
            Self::Recall(lease) => ToRunner::Recall(lease.into_proto()),
        }
    }
}
