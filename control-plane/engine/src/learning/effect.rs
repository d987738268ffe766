//! What a playbook's version has done to real work.

use std::fmt;

use super::scores::first_passes;
use super::{Interval, Performance, Share};

/// It is classed at these numbers of pieces only: a look after each would find a difference where there is none.
const LOOKS: [usize; 3] = [10, 30, 100];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EffectClass {
    TooEarly,
    Effective,
    Neutral,
    Regressed,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Effect {
    pub class: EffectClass,
    /// The pieces that passed the first time.
    pub before: Share,
    pub after: Share,
    /// For the change in that rate.
    pub interval: Interval,
}

impl Effect {
    /// `performances` are the role's, from before the version and under it.
    pub fn of(version: u32, performances: &[Performance]) -> Self {
        let [fewest, _, most] = LOOKS;
        let earlier = first_passes(performances, |first| first.playbook != version);
        let own = first_passes(performances, |first| first.playbook == version);
        let look = LOOKS.into_iter().rfind(|&pieces| pieces <= own.len());
        let before: Share = earlier.iter().rev().take(most).copied().collect();
        let after: Share = own.iter().take(look.unwrap_or(fewest)).copied().collect();
        let interval = after.interval_of_gain_over(before);
        let class = match look {
            None => EffectClass::TooEarly,
            _ if earlier.len() < fewest => EffectClass::TooEarly,
            _ if interval.low > 0.0 => EffectClass::Effective,
            _ if interval.high < 0.0 => EffectClass::Regressed,
            Some(pieces) if pieces == most => EffectClass::Neutral,
            Some(_) => EffectClass::TooEarly,
        };
        Self { class, before, after, interval }
    }

    /// Whether more work could still make it a regression.
    pub fn is_open(self) -> bool {
        self.before.of as usize >= LOOKS[0] && (self.after.of as usize) < LOOKS[2]
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { class, before, after, interval } = self;
        let class = match class {
            EffectClass::TooEarly => "Too early to say",
            EffectClass::Effective => "Effective",
            EffectClass::Neutral => "Neutral",
            EffectClass::Regressed => "Regressed",
        };
        write!(f, "{class}: {} of {} pieces of work passed the first time with it, ", after.count, after.of)?;
        write!(f, "and {} of {} before. ", before.count, before.of)?;
        let [low, high] = [interval.low, interval.high].map(|end| 100.0 * end);
        write!(f, "The change is {low:+.0} to {high:+.0} points, at 95% confidence.")
    }
}

#[cfg(test)]
mod tests {
    use super::super::Appraisal::{Passed, Rejected};
    use super::super::scores::tests::work;
    use super::*;

    /// Each is so many passes among every ten pieces, and the number of pieces.
    fn class(before: (usize, usize), after: (usize, usize)) -> EffectClass {
        let under = |playbook: u32, (passes, count): (usize, usize)| {
            let pieces: Vec<&[_]> =
                (0..count).map(|n| if n % 10 < passes { &[Passed][..] } else { &[Rejected] }).collect();
            work(&playbook.to_string(), &pieces).into_iter().map(move |it| Performance { playbook, ..it })
        };
        Effect::of(2, &under(1, before).chain(under(2, after)).collect::<Vec<_>>()).class
    }

    #[test]
    fn a_version_is_classed_only_on_enough_work() {
        assert_eq!(class((9, 50), (0, 9)), EffectClass::TooEarly);
        assert_eq!(class((9, 9), (0, 50)), EffectClass::TooEarly);
        assert_eq!(class((9, 50), (2, 10)), EffectClass::Regressed);
        assert_eq!(class((5, 50), (8, 29)), EffectClass::TooEarly);
        assert_eq!(class((5, 50), (8, 30)), EffectClass::Effective);
        assert_eq!(class((7, 100), (7, 99)), EffectClass::TooEarly);
        assert_eq!(class((7, 100), (7, 100)), EffectClass::Neutral);
    }
}
