//! A cron expression in a named zone. The zones' rules are built in, so all control planes agree on them.

use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::names;

const MAX_EXPRESSION_BYTES: usize = 200;
const EXAMPLE: &str = "write minute, hour, day, month and weekday, like `30 2 * * MON-FRI`";
/// Each with its number of values, and what it takes.
const FIELDS: [(&str, u32, &str); 5] = [
    ("minute", 60, "0 to 59"),
    ("hour", 24, "0 to 23"),
    ("day", 31, "1 to 31"),
    ("month", 12, "1 to 12 or JAN to DEC"),
    ("weekday", 7, "0 to 7 or SUN to SAT"),
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cron {
    pub expression: String,
    pub zone: String,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{cause}: {remedy}")]
pub struct CronError {
    pub cause: String,
    pub remedy: String,
}

impl Cron {
    pub fn new(expression: &str, zone: &str) -> Result<Self, CronError> {
        let zone = zone_named(zone.trim())?.iana_name().unwrap_or("UTC").to_owned();
        let cron = Self { expression: expression.split_whitespace().collect::<Vec<_>>().join(" "), zone };
        check_fields(&cron.expression)?;
        if cron.times_after(0).next().is_none() {
            let cause = format!("`{}` names no day that exists", cron.expression);
            return Err(CronError { cause, remedy: EXAMPLE.to_owned() });
        }
        Ok(cron)
    }

    /// In milliseconds since 1970. A local time that is skipped comes at the end of the gap, and one that repeats comes once.
    pub fn times_after(&self, millis: i64) -> impl Iterator<Item = i64> + use<> {
        let start = Timestamp::from_second(millis.div_euclid(1000)).ok().zip(zone_named(&self.zone).ok());
        let times = parse(&self.expression)
            .zip(start)
            .map(|(pattern, (time, zone))| pattern.iter_after(time.to_zoned_datetime(zone)));
        times.into_iter().flatten().map(|time| time.timestamp().as_millisecond())
    }
}

/// With seconds allowed, one star too many would turn a nightly run into an hourly one.
fn parse(expression: &str) -> Option<croner::Cron> {
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
    parser.fixed_time_rule(FixedTimeRule::All).sloppy_ranges(true).build().parse(expression).ok()
}

fn check_fields(expression: &str) -> Result<(), CronError> {
    let mistake = |cause: String, remedy: String| Err(CronError { cause, remedy });
    let fields: Vec<_> = expression.split(' ').collect();
    let is_whole = fields.len() == FIELDS.len() || (expression.starts_with('@') && parse(expression).is_some());
    if expression.starts_with("@every") {
        return mistake("cron has no `@every`".into(), "use `--every`".into());
    } else if !is_whole || expression.len() > MAX_EXPRESSION_BYTES {
        return mistake(format!("`{expression:.80}` is no cron expression of five fields"), EXAMPLE.into());
    }
    for (place, (field, (name, count, values))) in fields.into_iter().zip(FIELDS).enumerate() {
        let mut alone = ["*"; FIELDS.len()];
        alone[place] = field;
        let mut steps = field.split(',').filter_map(|part| part.split_once('/')?.1.parse::<u32>().ok());
        if steps.any(|step| step > count) {
            return mistake(format!("the step in `{field}` is longer than a {name}'s round"), "use `--every`".into());
        } else if !field.starts_with('@') && parse(&alone.join(" ")).is_none() {
            return mistake(format!("`{field}` is no {name}"), format!("write {values}, with ranges that go upwards"));
        }
    }
    Ok(())
}

pub(crate) fn zone_named(name: &str) -> Result<TimeZone, CronError> {
    TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        let known: Vec<_> = jiff::tz::db().available().map(|zone| zone.to_string()).collect();
        let city = format!("/{}", name.replace(' ', "_").to_lowercase());
        let by_city = known.iter().find(|zone| zone.to_lowercase().ends_with(&city)).map(String::as_str);
        // The nearest to an abbreviation or an offset is hours away.
        let by_spelling = || names::nearest(name, known.iter().map(String::as_str)).filter(|_| name.contains('/'));
        let remedy = match by_city.or_else(by_spelling) {
            Some(zone) => format!("did you mean `{zone}`?"),
            None => "name one like `Europe/Berlin` or `UTC`".to_owned(),
        };
        CronError { cause: format!("there is no time zone `{name:.80}`"), remedy }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(expression: &str, from: &str, count: usize) -> Vec<String> {
        let (cron, from) = (Cron::new(expression, "america/new_york").unwrap(), from.parse::<Timestamp>().unwrap());
        let times = cron.times_after(from.as_millisecond()).take(count);
        times.map(|time| Timestamp::from_millisecond(time).unwrap().to_string()).collect()
    }

    #[test]
    fn a_skipped_time_comes_once_at_the_end_of_the_gap() {
        for expression in ["30 2 * * *", "15,45 2 * * *", "*/20 2 * * *"] {
            let times = next(expression, "2027-03-13T12:00:00Z", 2);
            assert!(times[0] == "2027-03-14T07:00:00Z" && times[1].starts_with("2027-03-15T06"), "{times:?}");
        }
    }

    #[test]
    fn a_repeated_time_comes_the_first_time_only() {
        assert_eq!(next("30 1 * * *", "2027-11-06T12:00:00Z", 2), ["2027-11-07T05:30:00Z", "2027-11-08T06:30:00Z"]);
        assert_eq!(next("30 1 * * *", "2027-11-07T06:10:00Z", 1), ["2027-11-08T06:30:00Z"]);
    }

    #[test]
    fn a_time_does_not_follow_itself() {
        assert_eq!(next("@hourly", "2027-01-01T00:00:00.5Z", 1), ["2027-01-01T01:00:00Z"]);
    }

    #[test]
    fn a_mistake_has_its_remedy() {
        let refusal = |expression, zone| Cron::new(expression, zone).unwrap_err().to_string();
        assert!(refusal("0 0 30 2 *", "UTC").contains("names no day"));
        assert!(refusal("2 30 * * *", "UTC").contains("`30` is no hour"));
        assert!(refusal("30 2 * * * *", "UTC").contains("five fields"));
        assert!(refusal("*/90 * * * *", "UTC").contains("`--every`"));
        assert!(!refusal("0 3 * * *", "PST").contains("did you mean"));
        assert!(refusal("0 3 * * *", "new york").contains("`America/New_York`"));
    }
}
