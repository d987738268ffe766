//! Rehearsals, digests and stops.

use baton_engine::placement::Stop;
use baton_engine::rehearsal::{Aspect, Flaw, ProbeResult};
use baton_proto::v1;
use baton_service::{AspectReport, Digest, DigestEntry, Rehearsal, Shortcoming, WorstCase};

use super::{FromNumber, FromProto, ToProto};

same_variants! {
    Aspect {
        Queue, Sandbox, Checkout, Setup, Secrets, Accounts, Runtimes, Network, Disk, Approvers, Delivery, Spend
    }
}

impl ToProto for Flaw {
    type Message = v1::Flaw;

    fn into_proto(self) -> v1::Flaw {
        v1::Flaw { aspect: self.aspect.into_proto(), text: self.text, certain: !self.is_doubt }
    }
}

impl ToProto for ProbeResult {
    type Message = v1::ProbeResult;

    fn into_proto(self) -> v1::ProbeResult {
        v1::ProbeResult { flaws: self.flaws.into_proto(), disk_bytes: self.disk_bytes }
    }
}

impl FromProto for v1::ProbeResult {
    type Domain = ProbeResult;

    fn into_domain(self) -> ProbeResult {
        // A newer runner may know more aspects.
        let flaw = |v1::Flaw { aspect, text, certain }| Flaw {
            aspect: Aspect::from_number(aspect).unwrap_or(Aspect::Sandbox),
            is_doubt: !certain,
            text,
        };
        ProbeResult { flaws: self.flaws.into_iter().map(flaw).collect(), disk_bytes: self.disk_bytes }
    }
}

impl ToProto for Rehearsal {
    type Message = v1::RehearseResponse;

    fn into_proto(self) -> v1::RehearseResponse {
        let WorstCase { usd, tokens, project } = self.worst_case;
        v1::RehearseResponse {
            queue: self.queue,
            until_time: Some(self.until.into_proto()),
            aspects: self.aspects.into_proto(),
            worst_case: Some(v1::WorstCase { usd, tokens, project_usd: project.usd, project_tokens: project.tokens }),
            runs: self.runs,
        }
    }
}

impl ToProto for AspectReport {
    type Message = v1::AspectReport;

    fn into_proto(self) -> v1::AspectReport {
        let shortcoming = |Shortcoming { flaw, concerns, runners }| v1::Shortcoming {
            flaw: Some(flaw.into_proto()),
            concerns,
            runners: runners.into_iter().collect(),
        };
        v1::AspectReport {
            aspect: self.aspect.into_proto(),
            checked: self.checked.into_iter().collect(),
            shortcomings: self.shortcomings.into_iter().map(shortcoming).collect(),
        }
    }
}

impl ToProto for Digest {
    type Message = v1::GetDigestResponse;

    fn into_proto(self) -> v1::GetDigestResponse {
        v1::GetDigestResponse {
            since: Some(self.since.into_proto()),
            shipped: self.shipped.into_proto(),
            waiting: self.waiting.into_proto(),
            failed: self.failed.into_proto(),
            under_way: self.under_way,
            holds: self.holds,
            usd: self.spend.usd(),
            tokens: self.spend.tokens,
            unpriced_tokens: self.spend.unpriced_tokens,
        }
    }
}

impl ToProto for DigestEntry {
    type Message = v1::DigestEntry;

    fn into_proto(self) -> v1::DigestEntry {
        let Self { task, run, title, owner, detail, spend } = self;
        v1::DigestEntry {
            task: task.unwrap_or_default(),
            run: run.unwrap_or_default(),
            title,
            owner,
            detail,
            usd: spend.usd(),
        }
    }
}

impl ToProto for Stop {
    type Message = v1::Stop;

    fn into_proto(self) -> v1::Stop {
        v1::Stop {
            sentence: self.to_string(),
            project: self.project.unwrap_or_default(),
            created_by: self.created_by,
            reason: self.reason,
            create_time: Some(self.create_time.into_proto()),
        }
    }
}
