//! A project's work hours and quiet hours. Times are milliseconds since 1970.

use std::ops::Range;

use jiff::civil::{Date, Weekday};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::cron::zone_named;
use crate::diagnostic::{Diagnostic, Problems};
use crate::read::fields::items;
use crate::read::{Fields, scalars};
use crate::yaml::Value;

const DAY_NAMES: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MINUTES_PER_DAY: u16 = 24 * 60;
/// Before and after a time. Whatever comes once a week is among them on both sides.
const DAYS_CONSIDERED: i32 = 9;
/// Work hours that are closer together are one, so that lunch is no night.
const LONGEST_BREAK_MILLIS: i64 = 4 * 3600 * 1000;
/// A longer one that passes midnight was written by a clock of twelve hours.
const LONGEST_NIGHT_SHIFT_MINUTES: usize = 16 * 60;
const EXAMPLE: &str =
    "write days and then times, like `Mon-Fri 09:00-18:00`, and several as a list: `[22:00-07:00, Sat-Sun]`";

#[derive(Debug, Clone, Default)]
pub struct Hours {
    pub work: Option<Week>,
    pub quiet: Option<Week>,
}

/// Stretches of local time that come again each week.
#[derive(Debug, Clone)]
pub struct Week {
    zone: TimeZone,
    shifts: Vec<Shift>,
    /// Stretches that are no further apart are one.
    slack_millis: i64,
}

#[derive(Debug, Clone)]
struct Shift {
    /// Those on which it begins.
    days: Vec<Weekday>,
    /// From midnight. It may end on the next day.
    minutes: Range<u16>,
}

impl Hours {
    pub(crate) fn read(value: &Value, problems: &Problems) -> Option<Self> {
        let mut fields = Fields::of(value, "`hours`", problems)?;
        let zone = fields.required("zone", "Europe/Berlin", |value| {
            zone_named(scalars::text(value)?.trim())
                .map_err(|error| Diagnostic::error(value.span, error.cause, error.remedy))
        });
        let zone = zone.unwrap_or(TimeZone::UTC);
        let work = fields.optional("work", |value| Week::read(value, &zone, LONGEST_BREAK_MILLIS)?.for_work(value));
        let quiet = fields.optional("quiet", |value| Week::read(value, &zone, 0));
        fields.finish();
        Some(Self { work, quiet })
    }
}

impl Week {
    fn read(value: &Value, zone: &TimeZone, slack_millis: i64) -> Result<Self, Diagnostic> {
        let shifts: Vec<_> = items(value).iter().map(Shift::read).collect::<Result<_, _>>()?;
        let week = Self { zone: zone.clone(), shifts, slack_millis };
        match week.last_gap(0) {
            _ if week.shifts.is_empty() => Err(Diagnostic::error(value.span, "the list is empty", EXAMPLE)),
            None => Err(Diagnostic::error(value.span, "these hours never end", "leave some time of the week out")),
            Some(_) => Ok(week),
        }
    }

    /// Refuses what is seldom meant, and would leave the nights unpaced.
    fn for_work(self, value: &Value) -> Result<Self, Diagnostic> {
        let mistake = |cause, remedy| Err(Diagnostic::error(value.span, cause, remedy));
        let has_times = |item| scalars::text(item).is_ok_and(|text| text.contains(':'));
        if items(value).windows(2).any(|pair| !has_times(&pair[0]) && has_times(&pair[1])) {
            let remedy = "make them one entry, in quotes if it has a comma; or give the days `00:00-24:00`";
            return mistake("these days stand apart from the times after them, and would be worked whole", remedy);
        }
        let is_too_long =
            |shift: &Shift| shift.minutes.end > MINUTES_PER_DAY && shift.minutes.len() > LONGEST_NIGHT_SHIFT_MINUTES;
        if self.shifts.iter().any(is_too_long) {
            return mistake("these hours would last into the next day", "write five in the afternoon as `17:00`");
        }
        Ok(self)
    }

    /// When the stretch ends that this time is in, if it is in one.
    pub fn end_of(&self, time: i64) -> Option<i64> {
        self.stretches_around(time).into_iter().find(|stretch| stretch.contains(&time)).map(|stretch| stretch.end)
    }

    pub fn next_start(&self, time: i64) -> Option<i64> {
        self.stretches_around(time).into_iter().map(|stretch| stretch.start).find(|start| *start > time)
    }

    /// The latest time between two stretches that has begun by this time. It may not have ended.
    pub fn last_gap(&self, time: i64) -> Option<Range<i64>> {
        let stretches = self.stretches_around(time);
        stretches.windows(2).map(|pair| pair[0].end..pair[1].start).rfind(|gap| gap.start <= time)
    }

    /// In order.
    fn stretches_around(&self, time: i64) -> Vec<Range<i64>> {
        let today = self.zone.to_datetime(Timestamp::from_millisecond(time).unwrap_or_default()).date();
        let dates = (-DAYS_CONSIDERED..=DAYS_CONSIDERED).filter_map(|offset| today.checked_add(offset.days()).ok());
        let mut stretches: Vec<_> = dates.flat_map(|date| self.stretches_on(date)).collect();
        stretches.sort_by_key(|stretch| stretch.start);

        let mut joined: Vec<Range<i64>> = Vec::new();
        for stretch in stretches {
            match joined.last_mut().filter(|last| stretch.start <= last.end + self.slack_millis) {
                Some(last) => last.end = last.end.max(stretch.end),
                None => joined.push(stretch),
            }
        }
        joined
    }

    fn stretches_on(&self, date: Date) -> impl Iterator<Item = Range<i64>> {
        let at = move |minutes: u16| {
            let local = date.at(0, 0, 0, 0).checked_add(i32::from(minutes).minutes()).ok()?;
            Some(self.zone.to_timestamp(local).ok()?.as_millisecond())
        };
        let shifts = self.shifts.iter().filter(move |shift| shift.days.contains(&date.weekday()));
        shifts.filter_map(move |shift| Some(at(shift.minutes.start)?..at(shift.minutes.end)?))
    }
}

impl Shift {
    fn read(value: &Value) -> Result<Self, Diagnostic> {
        Self::parse(&scalars::text(value)?).map_err(|cause| Diagnostic::error(value.span, cause, EXAMPLE))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let text = text.replace('–', "-");
        let (days, times) = text.split_at(text.find(|letter: char| letter.is_ascii_digit()).unwrap_or(text.len()));
        let days = match (days.trim().trim_end_matches([',', ':']), times) {
            ("", "") => return Err("this names neither days nor times".to_owned()),
            ("", _) => Weekday::Monday.cycle_forward().take(DAY_NAMES.len()).collect(),
            (days, _) => days.split(',').map(range_of_days).collect::<Result<Vec<_>, _>>()?.concat(),
        };
        let minutes = if times.is_empty() { 0..MINUTES_PER_DAY } else { range_of_minutes(times)? };
        Ok(Self { days, minutes })
    }
}

fn range_of_days(text: &str) -> Result<Vec<Weekday>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let (first, last) = (day_named(first.trim())?, day_named(last.trim())?);
    Ok(first.cycle_forward().take(usize::from(first.until(last).unsigned_abs()) + 1).collect())
}

fn day_named(name: &str) -> Result<Weekday, String> {
    let start = name.to_lowercase();
    let mut days = Weekday::Monday.cycle_forward().zip(DAY_NAMES);
    let day = days.find(|(_, whole)| start.len() >= 3 && whole.starts_with(&start));
    day.map(|(day, _)| day).ok_or_else(|| format!("`{name}` is no day of the week"))
}

fn range_of_minutes(text: &str) -> Result<Range<u16>, String> {
    let (start, end) = text.split_once('-').ok_or_else(|| format!("`{text}` has no end"))?;
    match (minute_of_day(start.trim())? % MINUTES_PER_DAY, minute_of_day(end.trim())?) {
        (start, end) if start == end => Err(format!("`{text}` ends when it starts")),
        (start, end) if start < end => Ok(start..end),
        (start, end) => Ok(start..end + MINUTES_PER_DAY),
    }
}

/// It needs its minutes, or `9-5` would pass for twenty hours.
fn minute_of_day(text: &str) -> Result<u16, String> {
    let read = || {
        let (hour, minute) = text.split_once(':').filter(|(_, minute)| minute.len() == 2)?;
        let (hour, minute) = (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok().filter(|minute| *minute < 60)?);
        Some(u16::from(hour) * 60 + u16::from(minute)).filter(|minutes| *minutes <= MINUTES_PER_DAY)
    };
    read().ok_or_else(|| format!("`{text}` is no time of day from 00:00 to 24:00"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Project;

    fn week(shifts: &str) -> Result<Week, String> {
        let text = format!("hours: {{ zone: Europe/Berlin, work: {shifts} }}");
        Ok(Project::load("", text.as_bytes()).map_err(|report| report.to_string())?.value.hours.work.unwrap())
    }

    fn at(time: &str) -> i64 {
        time.parse::<Timestamp>().unwrap().as_millisecond()
    }

    #[test]
    fn a_weekend_is_one_gap_even_where_the_clocks_change() {
        let week = week("Mon-Fri 9:00-18:00").unwrap();
        let weekend = at("2027-03-26T17:00Z")..at("2027-03-29T07:00Z");
        for time in ["2027-03-26T17:00Z", "2027-03-28T12:00Z", "2027-03-29T15:59Z"] {
            assert_eq!(week.last_gap(at(time)), Some(weekend.clone()), "{time}");
        }
        assert_eq!(week.next_start(weekend.start), Some(weekend.end));
        assert_eq!([weekend.start, weekend.end].map(|time| week.end_of(time)), [None, Some(at("2027-03-29T16:00Z"))]);
    }

    #[test]
    fn a_night_belongs_to_the_day_on_which_it_begins_and_joins_what_it_touches() {
        let week = week("['Friday 22:00 – 07:00', 'sat, SUN']").unwrap();
        assert_eq!(week.end_of(at("2027-01-08T03:00Z")), None);
        assert_eq!(week.end_of(at("2027-01-08T21:00Z")), Some(at("2027-01-10T23:00Z")));
    }

    #[test]
    fn days_may_go_round_the_week_and_lunch_is_no_night() {
        assert_eq!(week("Sun-Thu").unwrap().end_of(at("2027-01-03T12:00Z")), Some(at("2027-01-07T23:00Z")));
        let night = at("2027-01-04T17:00Z")..at("2027-01-05T08:00Z");
        assert_eq!(week("[09:00-12:00, 13:00-18:00]").unwrap().last_gap(at("2027-01-05T14:00Z")), Some(night));
    }

    #[test]
    fn a_mistake_is_named() {
        for (shifts, cause) in [
            ("9-5", "`9` is no time of day"),
            ("9:00-5:00pm", "`5:00pm` is no time of day"),
            ("weekdays 09:00-18:00", "`weekdays` is no day"),
            ("09:00", "has no end"),
            ("Mon-Fri 9:00-5:00", "`17:00`"),
            ("[Mon-Fri, 09:00-18:00]", "would be worked whole"),
            ("Mon-Sun", "never end"),
            ("09:00-09:00", "ends when it starts"),
            ("09:00-24:30", "no time of day"),
        ] {
            assert!(week(shifts).unwrap_err().contains(cause), "{shifts}");
        }
    }
}
