//! Verdicts, which runners and people give and clients read.

use baton_engine::{Criterion, Decision, Finding, Opinion, Severity, Verdict};
use baton_proto::v1;
use tonic::Status;

use super::{FromNumber, ToProto, invalid, non_zero};

same_variants!(Decision { Pass, Reject, Fail });
same_variants!(Severity { Info, Low, Medium, High, Critical });

pub(crate) fn opinion(message: v1::Opinion) -> Result<Opinion, Status> {
    let decision = Decision::from_number(message.decision)
        .ok_or_else(|| invalid("`decision` must be DECISION_PASS or DECISION_REJECT"))?;
    let criterion = |v1::CriterionVerdict { criterion, met, evidence }| Criterion { criterion, met, evidence };
    Ok(Opinion {
        decision,
        reason: message.reason,
        findings: message.findings.into_iter().map(finding).collect(),
        criteria: message.criteria.into_iter().map(criterion).collect(),
        evidence: message.evidence,
    })
}

fn finding(message: v1::Finding) -> Finding {
    let severity = Severity::from_number(message.severity).unwrap_or(Severity::Medium);
    let v1::Finding { title, category, file, line, detail, .. } = message;
    Finding { title, severity, category, file, line: non_zero(line), detail }
}

impl ToProto for Verdict {
    type Message = v1::Verdict;

    fn into_proto(self) -> v1::Verdict {
        let Opinion { decision, reason, findings, criteria, evidence } = self.opinion;
        let criterion = |Criterion { criterion, met, evidence }| v1::CriterionVerdict { criterion, met, evidence };
        let criteria = criteria.into_iter().map(criterion).collect();
        let opinion = v1::Opinion {
            decision: decision.into_proto(),
            reason,
            findings: findings.into_proto(),
            criteria,
            evidence,
        };
        v1::Verdict {
            principal: self.principal.to_string(),
            opinion: Some(opinion),
            workspace: Some(self.workspace.into_proto()),
            artifacts: self.artifacts,
            time: Some(self.time.into_proto()),
        }
    }
}

impl ToProto for Finding {
    type Message = v1::Finding;

    fn into_proto(self) -> v1::Finding {
        let Self { title, severity, category, file, line, detail } = self;
        v1::Finding { title, severity: severity.into_proto(), category, file, line: line.unwrap_or(0), detail }
    }
}
