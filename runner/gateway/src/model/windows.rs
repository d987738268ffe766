//! How much of a subscription's usage windows is used, as the headers of each reply tell it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use baton_proto::v1::UsageWindow;
use http::HeaderMap;

/// The header that says how much is used, its value when all is, and the one with the time of the reset.
const HEADERS: [(&str, f64, &str); 4] = [
    ("anthropic-ratelimit-unified-5h-utilization", 1.0, "anthropic-ratelimit-unified-5h-reset"),
    ("anthropic-ratelimit-unified-7d-utilization", 1.0, "anthropic-ratelimit-unified-7d-reset"),
    ("x-codex-primary-used-percent", 100.0, "x-codex-primary-reset-at"),
    ("x-codex-secondary-used-percent", 100.0, "x-codex-secondary-reset-at"),
];

pub(super) fn windows_in(headers: &HeaderMap) -> Vec<UsageWindow> {
    let text = |name| headers.get(name)?.to_str().ok();
    let window = |(used, whole, reset): (_, f64, _)| {
        let reset = UNIX_EPOCH.checked_add(Duration::from_secs(text(reset)?.parse().ok()?))?;
        let used = text(used)?.parse::<f64>().ok()? / whole;
        Some(UsageWindow { used, reset_in: time_until(reset, headers).try_into().ok() })
    };
    HEADERS.into_iter().filter_map(window).collect()
}

/// By the provider's own clock, if its reply tells it.
pub(super) fn time_until(time: SystemTime, headers: &HeaderMap) -> Duration {
    let now = headers.get("date").and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
    time.duration_since(now.unwrap_or_else(SystemTime::now)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_providers_windows_are_shares_and_one_without_a_reset_is_none() {
        let headers = [
            ("date", "Thu, 01 Jan 1970 00:01:00 GMT"),
            ("anthropic-ratelimit-unified-5h-utilization", "0.92"),
            ("anthropic-ratelimit-unified-5h-reset", "100"),
            ("anthropic-ratelimit-unified-7d-utilization", "0.4"),
            ("x-codex-secondary-used-percent", "12.5"),
            ("x-codex-secondary-reset-at", "70"),
        ];
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let windows = windows_in(&headers).into_iter().map(|window| (window.used, window.reset_in.unwrap().seconds));
        assert_eq!(windows.collect::<Vec<_>>(), [(0.92, 40), (0.125, 10)]);
    }
}
