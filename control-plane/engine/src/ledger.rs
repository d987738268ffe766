//! What a run and the runs below it have used of its budget.

use std::time::Duration;

use baton_sop::Budget;
use serde::{Deserialize, Serialize};

use crate::{Spend, Timestamp};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub budget: Budget,
    pub spend: Spend,
    /// How many runs were started below this one.
    pub child_runs: u32,
    /// One clock for all attempts: it goes while any of them runs.
    time: Duration,
    running: u32,
    since: Timestamp,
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

    pub fn time_used(&self, now: Timestamp) -> Duration {
        let lately = if self.running > 0 { now.0 - self.since.0 } else { 0 };
        self.time + Duration::from_millis(lately.try_into().unwrap_or(0))
    }

    pub fn time_left(&self, now: Timestamp) -> Option<Duration> {
        self.budget.time.map(|time| time.saturating_sub(self.time_used(now)))
    }

    /// Why no attempt may begin, if none may. Only an agent spends money and tokens.
    pub fn shortage(&self, run: &str, is_agent: bool, now: Timestamp) -> Option<String> {
        let time = self.budget.time.filter(|&time| self.time_used(now) >= time);
        let time = time.map(|time| used_up(run, "time", &humantime::format_duration(time).to_string()));
        time.or_else(|| self.shortage_for_model(run).filter(|_| is_agent))
    }

    pub fn shortage_for_model(&self, run: &str) -> Option<String> {
        let usd =
            self.budget.usd.filter(|&usd| self.spend.usd() >= usd).map(|usd| used_up(run, "usd", &usd.to_string()));
        let tokens = self.budget.tokens.filter(|&tokens| self.spend.tokens >= tokens);
        usd.or(tokens.map(|tokens| used_up(run, "tokens", &tokens.to_string())))
    }

    /// Counts a new run that is this many levels below, or says which cap forbids it.
    pub fn admit_run(&mut self, run: &str, levels_below: u32) -> Result<(), String> {
        let refusal = |key: &str, cap: u32| {
            format!(
                "another run would pass the cap `{key}: {cap}`: raise it in `budget`, or with `baton resume {run} --budget {key}=…` and `baton retry {run}`"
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

fn used_up(run: &str, key: &str, cap: &str) -> String {
    format!("the budget `{key}: {cap}` is used up: raise it with `baton resume {run} --budget {key}=…`")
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
        assert_eq!(ledger.shortage("r1", false, Timestamp(65_999)), None);
        assert!(ledger.shortage("r1", false, Timestamp(66_000)).unwrap().contains("`time: 10s` is used up"));
    }

    #[test]
    fn depth_and_runs_count_the_run_itself() {
        let mut ledger = Ledger::new(Budget { depth: Some(3), runs: Some(3), ..Budget::default() });
        assert!(ledger.admit_run("r1", 3).unwrap_err().contains("`depth: 3`"));
        assert_eq!([ledger.admit_run("r1", 1), ledger.admit_run("r1", 2)], [Ok(()), Ok(())]);
        assert!(ledger.admit_run("r1", 1).unwrap_err().contains("`runs: 3`"));
    }
}
