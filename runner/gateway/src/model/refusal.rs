//! Tells from a provider's status, headers and error body whether it refuses the account, and until when.
//!
//! Compatible servers borrow from all three providers, so one set of rules is for all.

use std::time::{Duration, UNIX_EPOCH};

use baton_proto::v1::Trouble;
use http::{HeaderMap, StatusCode};
use serde_json::Value;

use super::windows::time_until;

/// A throttle passes sooner than this.
const LONGEST_THROTTLE: Duration = Duration::from_secs(60);
const OVERLOADS: [u16; 5] = [429, 502, 503, 504, 529];
/// An error's `type` or `code`, or the `reason` of one of Google's details.
const CODES: [(&str, Trouble); 10] = [
    ("usage_limit_reached", Trouble::Limit),
    ("QUOTA_EXHAUSTED", Trouble::Limit),
    ("insufficient_quota", Trouble::NoCredit),
    ("billing_error", Trouble::NoCredit),
    ("billing_hard_limit_reached", Trouble::NoCredit),
    ("usage_not_included", Trouble::NoCredit),
    ("BILLING_DISABLED", Trouble::NoCredit),
    ("invalid_api_key", Trouble::BadKey),
    ("account_deactivated", Trouble::BadKey),
    ("API_KEY_INVALID", Trouble::BadKey),
];
/// Anthropic gives these the code of any bad request, so only the start of the message tells.
const OPENINGS: [(&str, Trouble); 3] = [
    ("OAuth token has been revoked", Trouble::BadKey),
    ("Your credit balance is too low", Trouble::NoCredit),
    ("You have reached your specified", Trouble::Limit),
];

/// OpenAI's 429 for a request that no wait would make fit.
const TOO_LARGE: &str = "Request too large";
/// In a stream, where there is no status to tell.
const OVERLOAD_CODES: [&str; 4] =
    ["overloaded_error", "rate_limit_error", "rate_limit_exceeded", "server_is_overloaded"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub trouble: Trouble,
    pub reset_in: Option<Duration>,
    pub words: String,
}

struct Reply<'a> {
    status: StatusCode,
    headers: &'a HeaderMap,
    error: &'a Value,
}

impl Refusal {
    /// `None` if it is the request that is refused.
    pub(super) fn of(status: StatusCode, headers: &HeaderMap, body: &str) -> Option<Self> {
        let body: Value = serde_json::from_str(body).unwrap_or_default();
        // Google puts a stream's error in a list.
        Reply { status, headers, error: &body.get(0).unwrap_or(&body)["error"] }.refusal()
    }

    pub(super) fn in_stream(error: &Value) -> Option<Self> {
        let is_overload = OVERLOAD_CODES.iter().any(|code| error["type"] == *code || error["code"] == *code);
        let status = if is_overload { StatusCode::TOO_MANY_REQUESTS } else { StatusCode::OK };
        Reply { status, headers: &HeaderMap::new(), error }.refusal()
    }

    pub(super) fn unreachable(error: &(dyn std::error::Error + 'static)) -> Self {
        let root_cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Self { trouble: Trouble::Overload, reset_in: None, words: format!("it cannot be reached: {root_cause}") }
    }
}

impl Reply<'_> {
    fn refusal(&self) -> Option<Refusal> {
        let is_throttled = self.status == StatusCode::TOO_MANY_REQUESTS;
        let (trouble, reset_in) = match (self.named_trouble(), self.status.as_u16()) {
            (Some(trouble), _) => (trouble, self.reset().or(self.retry_delay())),
            (None, 401) => (Trouble::BadKey, None),
            (None, 402) => (Trouble::NoCredit, None),
            (None, 429) if self.error["message"].as_str().is_some_and(|words| words.starts_with(TOO_LARGE)) => {
                return None;
            }
            // With paid overage, this header also comes on replies that are about something else.
            (None, 429) if self.header("anthropic-ratelimit-unified-status") == Some("rejected") => {
                (Trouble::Limit, self.reset().or(self.retry_delay()))
            }
            // Its delay is that of the quota for a minute, and says nothing of the day's.
            (None, 429) if self.breaks_daily_quota() => {
                (Trouble::Limit, self.retry_delay().filter(|&delay| delay > LONGEST_THROTTLE))
            }
            (None, status) if OVERLOADS.contains(&status) => match self.retry_delay() {
                Some(delay) if is_throttled && delay > LONGEST_THROTTLE => (Trouble::Limit, Some(delay)),
                delay => (Trouble::Overload, delay),
            },
            (None, _) => return None,
        };
        let words =
            self.error["message"].as_str().or(self.error.as_str()).map_or(self.status.to_string(), str::to_owned);
        Some(Refusal { trouble, reset_in, words })
    }

    fn named_trouble(&self) -> Option<Trouble> {
        let codes = [&self.error["type"], &self.error["code"]]
            .into_iter()
            .chain(self.details().map(|detail| &detail["reason"]));
        let by_code = codes.filter_map(|code| CODES.iter().find(|(known, _)| code == known)).next();
        let message = self.error["message"].as_str().unwrap_or_default();
        by_code.or(OPENINGS.iter().find(|(opening, _)| message.starts_with(opening))).map(|(_, trouble)| *trouble)
    }

    fn breaks_daily_quota(&self) -> bool {
        let mut violations = self.details().filter_map(|detail| detail["violations"].as_array()).flatten();
        violations.any(|violation| violation["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")))
    }

    fn reset(&self) -> Option<Duration> {
        let in_header = self.header("anthropic-ratelimit-unified-reset").and_then(|time| time.parse().ok());
        let time = in_header.or(self.error["resets_at"].as_u64());
        let time = time.and_then(|seconds| UNIX_EPOCH.checked_add(Duration::from_secs(seconds)));
        self.error["resets_in_seconds"]
            .as_u64()
            .map(Duration::from_secs)
            .or(time.map(|time| time_until(time, self.headers)))
    }

    fn retry_delay(&self) -> Option<Duration> {
        let seconds = |text: &str| Duration::try_from_secs_f64(text.trim_end_matches('s').parse().ok()?).ok();
        let date = |text: &str| httpdate::parse_http_date(text).ok().map(|time| time_until(time, self.headers));
        let in_header = self.header("retry-after").and_then(|text| seconds(text).or_else(|| date(text)));
        in_header.or_else(|| self.details().find_map(|detail| seconds(detail["retryDelay"].as_str()?)))
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn details(&self) -> impl Iterator<Item = &Value> {
        self.error["details"].as_array().into_iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use baton_proto::v1::Trouble::{BadKey, Limit, NoCredit, Overload};

    use super::*;

    const REJECTED: (&str, &str) = ("anthropic-ratelimit-unified-status", "rejected");

    fn read(status: u16, headers: &[(&'static str, &str)], error: &str) -> Option<(Trouble, Option<u64>)> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let refusal = Refusal::of(status.try_into().unwrap(), &headers, &format!(r#"{{"error": {error}}}"#))?;
        Some((refusal.trouble, refusal.reset_in.map(|time| time.as_secs())))
    }

    #[test]
    fn an_exhausted_limit_is_one_however_near_its_reset_and_whatever_our_clock_says() {
        let headers =
            [REJECTED, ("anthropic-ratelimit-unified-reset", "62"), ("date", "Thu, 01 Jan 1970 00:01:00 GMT")];
        assert_eq!(read(429, &headers, "{}"), Some((Limit, Some(2))));
        assert_eq!(
            read(429, &[], r#"{"type": "usage_limit_reached", "resets_in_seconds": 3}"#),
            Some((Limit, Some(3)))
        );
        let exhausted = r#"{"details": [{"reason": "QUOTA_EXHAUSTED"}, {"retryDelay": "4.5s"}]}"#;
        assert_eq!(read(429, &[], exhausted), Some((Limit, Some(4))));
        let daily =
            r#"{"details": [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}, {"retryDelay": "30s"}]}"#;
        assert_eq!(read(429, &[], daily), Some((Limit, None)));
        assert_eq!(
            read(400, &[], r#"{"message": "You have reached your specified API usage limits."}"#),
            Some((Limit, None))
        );
    }

    #[test]
    fn a_throttle_is_a_limit_only_if_it_is_long() {
        assert_eq!(read(429, &[("retry-after", "2")], r#"{"type": "rate_limit_error"}"#), Some((Overload, Some(2))));
        assert_eq!(read(429, &[("retry-after", "7200")], "{}"), Some((Limit, Some(7200))));
        assert_eq!(read(529, &[], r#"{"type": "overloaded_error", "details": null}"#), Some((Overload, None)));
    }

    #[test]
    fn bad_keys_and_empty_balances_are_told_from_bad_requests() {
        assert_eq!(read(401, &[], "null"), Some((BadKey, None)));
        assert_eq!(read(400, &[], r#"{"details": [{"reason": "API_KEY_INVALID"}]}"#), Some((BadKey, None)));
        assert_eq!(read(429, &[], r#"{"code": "insufficient_quota"}"#), Some((NoCredit, None)));
        assert_eq!(
            read(400, &[], r#"{"message": "Your credit balance is too low to go on."}"#),
            Some((NoCredit, None))
        );
        assert_eq!(read(400, &[REJECTED], r#"{"message": "no tool `Your credit balance is too low`"}"#), None);
        assert_eq!(read(500, &[], "{}"), None);
    }
}
