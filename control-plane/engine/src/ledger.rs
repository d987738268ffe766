//! What a run and the runs below it have used of its budget, and when a budget is used up.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use baton_sop::{Budget, Caps};
use serde::{Deserialize, Serialize};

use crate::{Spend, Timestamp};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub budget: Budget,
    /// Those that a person has set for its nodes, by id.
    pub node_caps: BTreeMap<String, Caps>,
    pub spend: Spend,
    /// How many runs were started below this one.
    pub child_runs: u32,
    /// One clock for all attempts: it goes while any of them runs.
    time: Duration,
    running: u32,
    since: Timestamp,
}

/// What an attempt's model requests count against.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Payment {
    /// It makes none through a gateway.
    Nothing,
    /// A subscription's.
    Tokens,
    /// And tokens.
    Dollars,
}

/// A cap that is used up, as `budget` writes it.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Reached {
    key: &'static str,
    cap: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct ProjectBudget {
    pub total: Caps,
    pub daily: Caps,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Shortage {
    pub reason: String,
    /// When the budget starts anew, if it does.
    pub until: Option<Timestamp>,
}

impl ProjectBudget {
    /// What may still be spent from now to that time.
    pub fn left(&self, ever: Spend, today: Spend, times: Range<Timestamp>) -> Caps {
        let midnights = std::iter::successors(Some(times.start.midnight()), |last| Some(last.midnight()));
        let new_days = midnights.take_while(|midnight| *midnight < times.end).count() as u64;
        let (total, of_today) = (ever.left_of(self.total), today.left_of(self.daily));
        let usd = of_today.usd.zip(self.daily.usd).map(|(left, cap)| left + cap * new_days as f64);
        let tokens = of_today.tokens.zip(self.daily.tokens);
        let tokens = tokens.map(|(left, cap)| left.saturating_add(cap.saturating_mul(new_days)));
        Caps {
            usd: total.usd.into_iter().chain(usd).reduce(f64::min),
            tokens: total.tokens.into_iter().chain(tokens).min(),
        }
    }

    pub fn shortage(&self, payment: Payment, ever: Spend, today: Spend, now: Timestamp) -> Option<Shortage> {
        if let Some(Reached { key, cap }) = payment.reached(self.total, ever) {
            let reason =
                format!("the project's budget `{key}: {cap}` is used up: raise it with `baton budget --{key} …`");
            return Some(Shortage { reason, until: None });
        }
        let Reached { key, cap } = payment.reached(self.daily, today)?;
        let remedy = format!("wait for midnight UTC, or raise it with `baton budget --daily-{key} …`");
        let reason = format!("the project's daily budget `{key}: {cap}` is used up: {remedy}");
        Some(Shortage { reason, until: Some(now.midnight()) })
    }
}

impl Ledger {
    pub fn new(budget: Budget) -> Self {
        Self { budget, ..Self::default() }
    }

    pub fn attempt_began(&mut self, now: Timestamp) {
        (self.time, self.since) = (self.time_used(now), now);
        self.running += 1;
    }

    pub fn attempt_ended(&mut self, now: Timestamp) {
        (self.time, self.since) = (self.time_used(now), now);
        self.running = self.running.saturating_sub(1);
    }

    fn time_used(&self, now: Timestamp) -> Duration {
        if self.running > 0 { self.time + now.since(self.since) } else { self.time }
    }

    pub fn time_left(&self, now: Timestamp) -> Option<Duration> {
        self.budget.time.map(|time| time.saturating_sub(self.time_used(now)))
    }

    /// Why no attempt may begin, if none may.
    pub fn shortage(&self, run: &str, payment: Payment, now: Timestamp) -> Option<String> {
        let time = self.budget.time.filter(|&time| self.time_used(now) >= time);
        let time = time.map(|time| Reached { key: "time", cap: humantime::format_duration(time).to_string() });
        time.map(|time| time.in_run(run)).or_else(|| self.shortage_for_model(run, payment))
    }

    pub fn shortage_for_model(&self, run: &str, payment: Payment) -> Option<String> {
        let caps = Caps { usd: self.budget.usd, tokens: self.budget.tokens };
        Some(payment.reached(caps, self.spend)?.in_run(run))
    }

    /// The same for a node of this run, whose SOP gives it these caps.
    pub fn shortage_of_node(
        &self,
        run: &str,
        node: &str,
        caps: Caps,
        spend: Spend,
        payment: Payment,
    ) -> Option<String> {
        let caps = self.node_caps.get(node).map_or(caps, |raised| raised.or(caps));
        let Reached { key, cap } = payment.reached(caps, spend)?;
        let remedy = format!("raise it with `baton resume {run} --budget {node}.{key}=…`");
        Some(format!("the node's budget `{key}: {cap}` is used up: {remedy}"))
    }

    /// Counts a new run that is this many levels below, or says which cap forbids it.
    pub fn admit_run(&mut self, run: &str, levels_below: u32) -> Result<(), String> {
        let refusal = |key: &str, cap: u32| {
            format!(
                "another run would pass the cap `{key}: {cap}`: raise it in `budget`, \
                 or with `baton resume {run} --budget {key}=…` and `baton retry {run}`"
            )
        };
        match (self.budget.depth, self.budget.runs) {
            (Some(depth), _) if levels_below >= depth => return Err(refusal("depth", depth)),
            (_, Some(runs)) if self.child_runs + 1 >= runs => return Err(refusal("runs", runs)),
            _ => self.child_runs += 1,
        }
        Ok(())
    }
}

impl Spend {
    pub fn left_of(self, caps: Caps) -> Caps {
        let usd = caps.usd.map(|cap| (cap - self.usd()).max(0.0));
        Caps { usd, tokens: caps.tokens.map(|cap| cap.saturating_sub(self.tokens)) }
    }
}

impl Payment {
    /// The cap that forbids another request, if one does.
    fn reached(self, caps: Caps, spend: Spend) -> Option<Reached> {
        let usd = caps.usd.filter(|&usd| self == Self::Dollars && spend.usd() >= usd);
        let tokens = caps.tokens.filter(|&tokens| self != Self::Nothing && spend.tokens >= tokens);
        let usd = usd.map(|usd| Reached { key: "usd", cap: usd.to_string() });
        usd.or(tokens.map(|tokens| Reached { key: "tokens", cap: tokens.to_string() }))
    }
}

impl Reached {
    fn in_run(self, run: &str) -> String {
        let Self { key, cap } = self;
        format!("the budget `{key}: {cap}` is used up: raise it with `baton resume {run} --budget {key}=…`")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_counts_only_while_an_attempt_runs() {
        let mut ledger = Ledger::new(Budget { time: Some(Duration::from_secs(10)), ..Budget::default() });
        ledger.attempt_began(Timestamp(1000));
        ledger.attempt_began(Timestamp(2000));
        ledger.attempt_ended(Timestamp(3000));
        ledger.attempt_ended(Timestamp(5000));
        assert_eq!(ledger.time_left(Timestamp(60_000)), Some(Duration::from_secs(6)));
        ledger.attempt_began(Timestamp(60_000));
        assert_eq!(ledger.shortage("r1", Payment::Nothing, Timestamp(65_999)), None);
        assert!(ledger.shortage("r1", Payment::Nothing, Timestamp(66_000)).unwrap().contains("`time: 10s` is used up"));
    }

    #[test]
    fn a_subscription_goes_on_when_the_dollars_are_gone() {
        let mut ledger = Ledger::new(Budget { usd: Some(1.0), tokens: Some(10), ..Budget::default() });
        let stopped = |ledger: &Ledger| {
            let payments = [Payment::Nothing, Payment::Tokens, Payment::Dollars];
            payments.map(|payment| ledger.shortage_for_model("r1", payment).is_some())
        };
        ledger.spend.nano_usd = 1_000_000_000;
        assert_eq!(stopped(&ledger), [false, false, true]);
        ledger.spend.tokens = 10;
        assert_eq!(stopped(&ledger), [false, true, true]);
    }

    #[test]
    fn a_night_has_what_is_left_of_today_and_all_of_each_later_day_within_the_total() {
        let usd = |cap| Caps { usd: Some(cap), tokens: None };
        let spent = Spend { nano_usd: 4_000_000_000, ..Spend::default() };
        let night = Timestamp(18 * 3_600_000)..Timestamp(33 * 3_600_000);
        let left = |total| ProjectBudget { total, daily: usd(10.0) }.left(spent, spent, night.clone());
        assert_eq!([left(Caps::default()), left(usd(12.0)), left(usd(3.0))], [usd(16.0), usd(8.0), usd(0.0)]);
    }

    #[test]
    fn depth_and_runs_count_the_run_itself() {
        let mut ledger = Ledger::new(Budget { depth: Some(3), runs: Some(3), ..Budget::default() });
        assert!(ledger.admit_run("r1", 3).unwrap_err().contains("`depth: 3`"));
        assert_eq!([ledger.admit_run("r1", 1), ledger.admit_run("r1", 2)], [Ok(()), Ok(())]);
        assert!(ledger.admit_run("r1", 1).unwrap_err().contains("`runs: 3`"));
    }
}
