//! Times, sizes, labels and counts of cores, as settings write them.

use std::time::Duration;

use serde::{Deserialize, Deserializer, de};

const SHORTEST_TIME: Duration = Duration::from_secs(1);
const LONGEST_TIME: Duration = Duration::from_secs(3660 * 24 * 3600);

#[derive(Clone, Copy)]
pub struct Time(pub Duration);

/// How long something is kept.
#[derive(Clone, Copy)]
pub struct Age(pub Duration);

#[derive(Clone, Copy)]
pub struct Size(pub u64);

#[derive(Clone, Copy)]
pub struct Cores {
    pub millis: u64,
}

/// Not a fraction, which would not stay as it was written.
#[derive(Deserialize, strum::Display)]
#[serde(untagged, expecting = "write the label's value in quotes")]
pub enum Label {
    #[strum(to_string = "{0}")]
    Text(String),
    #[strum(to_string = "{0}")]
    Number(i64),
    #[strum(to_string = "{0}")]
    Flag(bool),
}

/// Refuses `6M`. An SOP takes it for minutes, but here it may as well be months, and say what retention removes.
pub fn parse_time(text: &str) -> Option<Duration> {
    let time = humantime::parse_duration(&text.to_lowercase()).ok()?;
    humantime::parse_duration(text).ok().is_none_or(|as_written| as_written == time).then_some(time)
}

fn parsed<'de, D: Deserializer<'de>, T>(from: D, rule: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, D::Error> {
    String::deserialize(from).ok().and_then(|text| parse(text.trim())).ok_or_else(|| de::Error::custom(rule))
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        parsed(from, r#"write a time from a second to ten years, like "60s" or "30d""#, |text| {
            parse_time(text).filter(|time| (SHORTEST_TIME..=LONGEST_TIME).contains(time)).map(Self)
        })
    }
}

impl<'de> Deserialize<'de> for Age {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        parsed(from, r#"write a time of a second or more, like "90d", or "forever""#, |text| {
            let forever = text.eq_ignore_ascii_case("forever").then_some(Duration::MAX);
            forever.or(parse_time(text)).filter(|time| *time >= SHORTEST_TIME).map(Self)
        })
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        parsed(from, r#"write a size with a unit, like "16GiB""#, |text| baton_sop::parse_size(text).map(Self))
    }
}

impl<'de> Deserialize<'de> for Cores {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let cores = f64::deserialize(from).ok().filter(|cores| cores.is_finite() && *cores >= 0.01);
        let cores = cores.ok_or_else(|| de::Error::custom("write a number of cores, like 8 or 1.5"))?;
        Ok(Self { millis: (cores * 1000.0).round() as u64 })
    }
}
