//! A night's work: its rehearsal, its pace, its stop and its digest.

mod digest;
mod pacing;
mod rehearsal;
mod stops;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::harness::{Background, World, skew_clock, until};

/// Each day, from so many hours after this time of day to so many.
fn hours_from_now(start: i32, end: i32) -> String {
    let time = |hours: i32| TimeZone::UTC.to_datetime(Timestamp::now() + hours.hours()).strftime("%H:%M").to_string();
    format!("{}-{}", time(start), time(end))
}

impl World {
    /// `keys` are those of `hours`, but for its zone.
    #[track_caller]
    fn apply_hours(&self, keys: &str) {
        self.write(".baton/project.yaml", format!("hours: {{ zone: UTC, {keys} }}"));
        self.baton(&["apply"]).ok();
    }

    /// A control plane whose clock is so many hours ahead.
    fn later_server(&self, address: &str, hours: u32) -> Background {
        let mut command = self.command(&["server", "--listen", address]);
        skew_clock(&mut command, &format!("+{hours}h"));
        let server = self.background(command);
        until("the control plane", || self.baton(&["fleet", "list"]).code == Some(0));
        server
    }
}
