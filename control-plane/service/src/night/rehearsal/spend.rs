//! The most that a queue can cost.

use std::collections::BTreeSet;
use std::ops::Range;

use baton_engine::rehearsal::{Aspect, Flaw};
use baton_engine::{Ledger, Payment, Timestamp};
use baton_sop::{Budget, Caps};
use baton_store::Reader;

use super::findings::Findings;
use super::queue::Entry;
use crate::Result;
use crate::spend::payment_for;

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
    /// The names of those that its agents may use.
    pub accounts: Vec<String>,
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
        for payment in self.payments(db, project).await? {
            let flaw = match budget.shortage(payment, ever, today, now) {
                _ if worst_case.tokens == 0 => None,
                Some(shortage) if shortage.until.is_none() => Some(Aspect::Spend.problem(shortage.reason)),
                Some(shortage) => Some(Aspect::Spend.doubt(shortage.reason)),
                None => missing_cap(payment, worst_case.project),
            };
            flaw.into_iter().for_each(|flaw| findings.about([]).add(flaw));
        }
        Ok(worst_case)
    }

    /// Dollars, if no account is known yet.
    async fn payments(&self, db: &mut Reader, project: &str) -> Result<Vec<Payment>> {
        let mut payments = Vec::new();
        for name in &self.accounts {
            payments.extend(db.account(project, name).await?.map(|account| payment_for(account.terms.subscription)));
        }
        Ok(if payments.is_empty() { vec![Payment::Dollars] } else { payments })
    }
}

fn missing_cap(payment: Payment, caps: Caps) -> Option<Flaw> {
    let text = match (payment, caps) {
        (Payment::Dollars, Caps { usd: None, tokens: None }) => {
            "only the runs' own budgets bound the night: cap it with `baton budget --daily-usd N`"
        }
        (Payment::Tokens, Caps { tokens: None, .. }) => {
            "no cap in dollars binds a subscription: cap its tokens with `baton budget --daily-tokens N`"
        }
        _ => return None,
    };
    Some(Aspect::Spend.doubt(text))
}
