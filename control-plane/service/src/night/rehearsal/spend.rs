//! The most that a queue can cost.

use std::collections::BTreeSet;
use std::ops::Range;

use baton_engine::rehearsal::Aspect;
use baton_engine::{Ledger, Payment, Timestamp};
use baton_sop::{Budget, Caps};
use baton_store::Reader;

use super::findings::Findings;
use super::queue::Entry;
use crate::Result;

pub struct WorstCase {
    /// By the runs' own budgets.
    pub usd: f64,
    pub tokens: u64,
    /// What the project's budget allows.
    pub project: Caps,
}

#[derive(Default)]
pub(super) struct Stakes {
    usd: f64,
    tokens: u64,
    /// The runs whose budgets are counted. What an agent has started shares the budget of its run.
    payers: BTreeSet<String>,
}

impl Stakes {
    pub async fn add(&mut self, db: &mut Reader, Entry { selection, payer, times, .. }: &Entry) -> Result<()> {
        let ledger = match payer {
            _ if !selection.may_spend() => return Ok(()),
            Some(run) if !self.payers.insert(run.clone()) => return Ok(()),
            Some(run) => db.ledger(run).await?,
            None => Ledger::new(selection.procedure.sop.budget.or(Budget::DEFAULT)),
        };
        let left = ledger.spend.left_of(Caps { usd: ledger.budget.usd, tokens: ledger.budget.tokens });
        self.usd += left.usd.unwrap_or_default() * f64::from(*times);
        self.tokens = self.tokens.saturating_add(left.tokens.unwrap_or_default().saturating_mul((*times).into()));
        Ok(())
    }

    pub async fn worst_case(
        self,
        db: &mut Reader,
        project: &str,
        night: Range<Timestamp>,
        findings: &mut Findings,
    ) -> Result<WorstCase> {
        let (budget, now) = (db.project_budget(project).await?, night.start);
        let (ever, today) = (db.spend_since(project, Timestamp(0)).await?, db.spend_since(project, now).await?);
        let worst_case = WorstCase { usd: self.usd, tokens: self.tokens, project: budget.left(ever, today, night) };
        let flaw = match budget.shortage(Payment::Dollars, ever, today, now) {
            _ if worst_case.tokens == 0 => None,
            Some(shortage) if shortage.until.is_none() => Some(Aspect::Spend.problem(shortage.reason)),
            Some(shortage) => Some(Aspect::Spend.doubt(shortage.reason)),
            None => (worst_case.project == Caps::default()).then(|| {
                Aspect::Spend
                    .doubt("only the runs' own budgets bound the night: cap it with `baton budget --daily-usd N`")
            }),
        };
        flaw.into_iter().for_each(|flaw| findings.about([]).add(flaw));
        Ok(worst_case)
    }
}
