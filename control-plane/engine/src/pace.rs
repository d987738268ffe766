//! Pacing: outside work hours an account stops short of its limit, so that people find some of it left.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Account, Rebuff, Timestamp, Trouble};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    /// The share of each usage window that is kept for work hours.
    pub reserve: Option<f64>,
    /// Tokens for one night. With a reserve, it binds only where the provider reports no window.
    pub allowance: Option<u64>,
}

/// A stretch of time for which a provider limits an account.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct UsageWindow {
    /// A share of it.
    pub used: f64,
    pub reset_in: Duration,
}

/// The latest time between work hours in which an account was used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Night {
    end: Timestamp,
    tokens: u64,
    /// A request that was cut short brings no windows, though its provider has some.
    has_seen_windows: bool,
    is_waived: bool,
}

impl Account {
    /// Counts a request that was made between work hours, and closes the account if it has had its share.
    pub fn keep_pace(&mut self, night: Range<Timestamp>, tokens: u64, windows: &[UsageWindow], now: Timestamp) {
        let Some(pace) = self.pace.filter(|_| night.contains(&now)) else { return };
        if self.night.end != night.end {
            self.night = Night { end: night.end, ..Night::default() };
        }
        self.night.tokens = self.night.tokens.saturating_add(tokens);
        self.night.has_seen_windows |= !windows.is_empty();
        if let Some(words) = pace.excess(self.night, windows, now).filter(|_| !self.night.is_waived) {
            self.close(Rebuff { trouble: Trouble::Paced, reset_in: Some(night.end.since(now)), words }, now);
        }
    }

    /// What is used of the night still counts.
    pub fn set_pace(&mut self, pace: Option<Pace>) {
        (self.pace, self.night.is_waived) = (pace, false);
        self.end_paced_hold();
    }

    pub fn end_paced_hold(&mut self) {
        self.hold.take_if(|hold| hold.trouble == Trouble::Paced);
    }

    /// For a person who opens it. Returns whether it was closed.
    pub fn resume(&mut self) -> bool {
        let hold = self.hold.take();
        self.night.is_waived |= hold.as_ref().is_some_and(|hold| hold.trouble == Trouble::Paced);
        hold.is_some()
    }
}

impl Pace {
    fn excess(self, night: Night, windows: &[UsageWindow], now: Timestamp) -> Option<String> {
        let Some(reserve) = self.reserve.filter(|_| night.has_seen_windows) else {
            let allowance = self.allowance.filter(|allowance| night.tokens >= *allowance)?;
            return Some(format!("its allowance of {allowance} tokens is used"));
        };
        // One that starts anew before the morning takes nothing from anyone.
        let lasting = windows.iter().filter(|window| now + window.reset_in > night.end);
        let percent = |share: f64| (share * 100.0).round();
        let used = lasting.map(|window| percent(window.used)).reduce(f64::max)?;
        (used + percent(reserve) >= 100.0).then(|| format!("{used}% of a usage window is used"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Provider;
    use crate::account::tests::{account, rebuff};

    const HOUR: Duration = Duration::from_secs(3600);

    fn hour(number: u32) -> Timestamp {
        Timestamp(0) + HOUR * number
    }

    fn paced(reserve: Option<f64>, allowance: Option<u64>) -> Account {
        Account { pace: Some(Pace { reserve, allowance }), ..account("a", Provider::Anthropic) }
    }

    /// After a request at that hour, in a night from 18 to 33 or from 42 to 57.
    fn held_until(account: &mut Account, at: u32, tokens: u64, windows: &[(f64, u32)]) -> Option<Timestamp> {
        let night = if at < 42 { hour(18)..hour(33) } else { hour(42)..hour(57) };
        let windows: Vec<_> =
            windows.iter().map(|&(used, hours)| UsageWindow { used, reset_in: HOUR * hours }).collect();
        account.keep_pace(night, tokens, &windows, hour(at));
        account.hold.as_ref()?.until
    }

    #[test]
    fn only_a_window_that_reaches_into_work_hours_keeps_its_reserve() {
        let mut account = paced(Some(0.3), Some(1));
        assert_eq!(held_until(&mut account, 20, 9, &[(0.99, 5), (0.69, 100)]), None);
        assert_eq!(held_until(&mut account, 21, 9, &[]), None);
        assert_eq!(held_until(&mut account, 30, 9, &[(0.7, 5), (0.1, 100)]), Some(hour(33)));
    }

    #[test]
    fn without_windows_the_allowance_binds_for_one_night_and_not_by_day() {
        let mut account = paced(Some(0.3), Some(100));
        assert_eq!(held_until(&mut account, 20, 99, &[]), None);
        assert_eq!(held_until(&mut account, 33, 500, &[]), None);
        assert_eq!(held_until(&mut account, 44, 99, &[]), None);
        assert_eq!(held_until(&mut account, 45, 1, &[]), Some(hour(57)));
    }

    #[test]
    fn a_release_waives_the_pace_for_that_night_and_only_if_it_was_the_cause() {
        let mut account = paced(None, Some(100));
        held_until(&mut account, 19, 1, &[]);
        account.close(rebuff(Trouble::Limit, Some(HOUR)), hour(19));
        account.resume();
        assert_eq!(held_until(&mut account, 20, 100, &[(0.0, 5)]), Some(hour(33)));
        account.resume();
        assert_eq!(held_until(&mut account, 21, 100, &[]), None);
        assert_eq!(held_until(&mut account, 44, 100, &[]), Some(hour(57)));
    }
}
