//! How far a lesson is trusted.

use std::time::Duration;

use super::Share;

const HALF_LIFE: Duration = Duration::from_secs(90 * 24 * 3600);
/// What a lesson starts with counts as so many verdicts, and a person's rating as so many.
const FIRST_WEIGHT: f64 = 4.0;
const RATING_WEIGHT: f64 = 3.0;
const MOST_CONFIRMATIONS: u32 = 3;

/// All that speaks for and against a lesson.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TrackRecord {
    pub is_by_person: bool,
    /// How many others have said the same.
    pub confirmations: u32,
    /// Of the latest attempts that used it and were judged, those that passed.
    pub passes: Share,
    /// Of people's ratings, those in favour.
    pub ratings: Share,
    pub unused_for: Duration,
}

impl TrackRecord {
    /// With less, a lesson joins no prompt.
    pub const LEAST_CONFIDENCE: f64 = 0.25;

    /// From 0 to 1.
    pub fn confidence(self) -> f64 {
        let first = if self.is_by_person { 0.75 } else { 0.5 };
        let confirmations = f64::from(self.confirmations.min(MOST_CONFIRMATIONS));
        let weigh = |first: f64, verdicts: u32, ratings: u32| {
            FIRST_WEIGHT * first + confirmations + f64::from(verdicts) + RATING_WEIGHT * f64::from(ratings)
        };
        let earned = weigh(first, self.passes.count, self.ratings.count) / weigh(1.0, self.passes.of, self.ratings.of);
        earned * 0.5_f64.powf(self.unused_for.div_duration_f64(HALF_LIFE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_rises_and_falls_with_verdicts_and_ratings_and_fades_with_disuse() {
        let new = TrackRecord::default();
        assert_eq!([new.confidence(), TrackRecord { is_by_person: true, ..new }.confidence()], [0.5, 0.75]);
        assert_eq!(TrackRecord { passes: Share { count: 4, of: 4 }, ..new }.confidence(), 0.75);
        assert_eq!(TrackRecord { passes: Share { count: 0, of: 6 }, ..new }.confidence(), 0.2);
        assert_eq!(TrackRecord { ratings: Share { count: 0, of: 2 }, ..new }.confidence(), 0.2);
        assert_eq!(TrackRecord { unused_for: 2 * HALF_LIFE, ..new }.confidence(), 0.125);
        assert_eq!(TrackRecord { confirmations: 100, ..new }.confidence(), 5.0 / 7.0);
    }
}
