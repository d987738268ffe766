//! Model accounts, and how long a provider's refusal closes one.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Night, Pace, Timestamp};

const MINUTE: Duration = Duration::from_secs(60);
/// The first wait and the longest, where the provider names no reset. Each failed canary doubles it.
const WAIT_AFTER_LIMIT: (Duration, Duration) = (MINUTE.saturating_mul(30), MINUTE.saturating_mul(5 * 60));
const WAIT_AFTER_OVERLOAD: (Duration, Duration) = (MINUTE, MINUTE.saturating_mul(30));
/// A provider that keeps naming a reset which has passed must not be asked without a pause.
const SHORTEST_WAIT: (Duration, Duration) = (Duration::from_secs(1), MINUTE);
const LONGEST_RESET: Duration = MINUTE.saturating_mul(32 * 24 * 60);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Provider {
    Anthropic,
    Openai,
    Google,
    OpenaiCompatible,
}

/// What the scheduler knows of one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    pub provider: Provider,
    pub subscription: bool,
    pub owner: String,
    pub pool: Option<String>,
    pub max_running: Option<u32>,
    pub hold: Option<AccountHold>,
    pub pace: Option<Pace>,
    pub night: Night,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    Limit,
    Overload,
    BadKey,
    NoCredit,
    /// What is left of it is kept for work hours.
    Paced,
}

/// A provider's refusal of a request.
#[derive(Debug, Clone, PartialEq)]
pub struct Rebuff {
    pub trouble: Trouble,
    pub reset_in: Option<Duration>,
    pub words: String,
}

/// It lasts past `until`: then one attempt goes first, and the first answer that it gets ends it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AccountHold {
    pub trouble: Trouble,
    pub words: String,
    pub since: Timestamp,
    /// `None` until a person acts.
    pub until: Option<Timestamp>,
    failed_canaries: u32,
}

impl Account {
    pub fn serves(&self, person: &str) -> bool {
        !self.subscription || self.owner == person
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.pool.as_deref() == Some(name)
    }

    /// Whether an attempt may make a request. `canary` is the reset that it was sent to try, if any.
    pub fn admits(&self, canary: Option<Timestamp>) -> bool {
        self.hold.as_ref().is_none_or(|hold| canary.is_some() && hold.until == canary)
    }

    /// Returns whether the trouble is news.
    pub fn close(&mut self, Rebuff { trouble, reset_in, words }: Rebuff, now: Timestamp) -> bool {
        let earlier = self.hold.as_ref().filter(|earlier| earlier.trouble == trouble);
        let (is_news, since) = (earlier.is_none(), earlier.map_or(now, |earlier| earlier.since));
        let failed_canaries = earlier.map_or(0, |earlier| earlier.failed_canaries + u32::from(!earlier.is_shut(now)));
        let doubled = |(first, longest): (Duration, Duration)| {
            first.saturating_mul(2_u32.saturating_pow(failed_canaries)).min(longest)
        };
        let wait = match (trouble, reset_in) {
            (Trouble::BadKey | Trouble::NoCredit, _) => None,
            (_, Some(reset_in)) => Some(reset_in.clamp(doubled(SHORTEST_WAIT), LONGEST_RESET)),
            (Trouble::Limit | Trouble::Paced, None) => Some(doubled(WAIT_AFTER_LIMIT)),
            (Trouble::Overload, None) => Some(doubled(WAIT_AFTER_OVERLOAD)),
        };
        let new = AccountHold { trouble, words, since, until: wait.map(|wait| now + wait), failed_canaries };
        // The requests that were in flight bring the same news again, and count only if they know of a longer wait.
        let is_known = self.hold.as_ref().filter(|old| old.is_shut(now)).is_some_and(|old| match (old.until, wait) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(until), Some(wait)) => now + wait <= until || (reset_in.is_none() && !is_news),
        });
        if !is_known {
            self.hold = Some(new);
        }
        is_news && !is_known
    }

    /// Why it takes no requests, and what ends that.
    pub fn hold_sentence(&self) -> Option<String> {
        let (AccountHold { trouble, words, until, .. }, name) = (self.hold.as_ref()?, &self.name);
        let until = until.unwrap_or_default();
        let words = if words.is_empty() { String::new() } else { format!(" ({})", words.trim_end_matches('.')) };
        Some(match trouble {
            Trouble::Limit => format!("the account `{name}` has reached its usage limit, and is held until {until}"),
            Trouble::Overload => {
                format!("the provider of the account `{name}` takes no requests{words}, so it is held until {until}")
            }
            Trouble::Paced => format!(
                "the account `{name}` keeps the rest for work hours{words}, and is held until {until}: \
                 `baton account resume {name}` lets it go on"
            ),
            Trouble::BadKey => {
                let remedy = format!("store another with `baton account set-key {name}`");
                format!("the key of the account `{name}` was refused{words}: {remedy}")
            }
            Trouble::NoCredit => {
                format!("the account `{name}` has no credit left{words}: add some, then `baton account resume {name}`")
            }
        })
    }
}

impl AccountHold {
    /// Whether not even a canary may begin.
    pub fn is_shut(&self, now: Timestamp) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn account(name: &str, provider: Provider) -> Account {
        let (name, owner) = (name.to_owned(), "admin".to_owned());
        let (subscription, pool, max_running, hold, pace, night) = Default::default();
        Account { name, provider, subscription, owner, pool, max_running, hold, pace, night }
    }

    pub fn rebuff(trouble: Trouble, reset_in: Option<Duration>) -> Rebuff {
        Rebuff { trouble, reset_in, words: String::new() }
    }

    fn until(account: &Account) -> Option<Timestamp> {
        account.hold.as_ref().unwrap().until
    }

    #[test]
    fn without_a_reset_the_wait_doubles_from_half_an_hour_to_five_hours() {
        let (mut account, mut now, mut minutes) = (account("a", Provider::Google), Timestamp(0), Vec::new());
        for _ in 0..6 {
            account.close(rebuff(Trouble::Limit, None), now);
            // Another request was in flight.
            account.close(rebuff(Trouble::Limit, None), now + Duration::from_secs(2));
            minutes.push((until(&account).unwrap().0 - now.0) / 60_000);
            now = until(&account).unwrap();
        }
        assert_eq!(minutes, [30, 60, 120, 240, 300, 300]);
    }

    #[test]
    fn a_bad_key_is_news_once_and_outlasts_any_reset() {
        let mut account = account("a", Provider::Openai);
        let troubles = [Trouble::Limit, Trouble::BadKey, Trouble::BadKey, Trouble::Limit];
        let news = troubles.map(|trouble| account.close(rebuff(trouble, Some(MINUTE)), Timestamp(0)));
        assert_eq!((news, until(&account)), ([true, true, false, false], None));
        assert!(!account.admits(None));
    }

    #[test]
    fn only_the_canary_of_the_present_reset_is_admitted() {
        let mut account = account("a", Provider::Anthropic);
        account.close(rebuff(Trouble::Limit, Some(MINUTE)), Timestamp(0));
        let canaries = [None, Some(Timestamp(5)), Some(Timestamp(60_000))];
        assert_eq!(canaries.map(|canary| account.admits(canary)), [false, false, true]);
    }
}
