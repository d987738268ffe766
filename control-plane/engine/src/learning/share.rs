//! A rate with its sample size.

use serde::{Deserialize, Serialize};

/// The normal quantile for an interval of 95%.
const Z: f64 = 1.96;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub count: u32,
    pub of: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Share {
    /// 0 without a sample.
    pub fn rate(self) -> f64 {
        f64::from(self.count) / f64::from(self.of.max(1))
    }

    /// Wilson's, which holds for small samples and for rates near 0 or 1.
    pub fn interval(self) -> Interval {
        if self.of == 0 {
            return Interval { low: 0.0, high: 1.0 };
        }
        let (rate, size) = (self.rate(), f64::from(self.of));
        let centre = rate + Z * Z / (2.0 * size);
        let spread = Z * (rate * (1.0 - rate) / size + Z * Z / (4.0 * size * size)).sqrt();
        let scale = 1.0 + Z * Z / size;
        Interval { low: ((centre - spread) / scale).max(0.0), high: ((centre + spread) / scale).min(1.0) }
    }

    /// Newcombe's, for this rate less the other.
    pub fn interval_of_gain_over(self, other: Self) -> Interval {
        let (own, others, gain) = (self.interval(), other.interval(), self.rate() - other.rate());
        Interval {
            low: gain - (self.rate() - own.low).hypot(others.high - other.rate()),
            high: gain + (own.high - self.rate()).hypot(other.rate() - others.low),
        }
    }
}

impl FromIterator<bool> for Share {
    fn from_iter<I: IntoIterator<Item = bool>>(cases: I) -> Self {
        cases.into_iter().map(|counts| Self { count: counts.into(), of: 1 }).sum()
    }
}

impl std::iter::Sum for Share {
    fn sum<I: Iterator<Item = Self>>(shares: I) -> Self {
        shares.fold(Self::default(), |sum, share| Self { count: sum.count + share.count, of: sum.of + share.of })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures are those of Newcombe's two papers of 1998.
    #[test]
    fn the_intervals_are_the_published_ones() {
        let shown = |Interval { low, high }| format!("{low:.4} {high:.4}");
        assert_eq!(shown(Share { count: 81, of: 263 }.interval()), "0.2553 0.3662");
        let gain = Share { count: 56, of: 70 }.interval_of_gain_over(Share { count: 48, of: 80 });
        assert_eq!(shown(gain), "0.0524 0.3339");
    }
}
