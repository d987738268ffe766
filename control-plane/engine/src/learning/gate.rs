//! Whether a change to a playbook is adopted. Only the commands can speak for it. The judge can only speak against
//! it, since a change may do no more than please a judge.

use baton_sop::Suite;
use serde::{Deserialize, Serialize};
use statrs::distribution::{Binomial, Discrete, DiscreteCDF, Hypergeometric};

use super::Share;

/// How often a change without effect may be adopted.
const CHANCE_TO_ADOPT: f64 = 0.05;
/// How often a judge who guesses may stop one.
const CHANCE_TO_OBJECT: f64 = 0.1;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Evidence {
    /// For each task, the trials that passed without the change and with it.
    pub tasks: Vec<[Share; 2]>,
    /// The trials that came to no result.
    pub missing: u32,
    pub preferences: Preferences,
}

/// For how many tasks the judge found which result better.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preferences {
    pub old: u32,
    pub new: u32,
    pub neither: u32,
    pub unanswered: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Adopt,
    RejectedByCommands,
    RejectedByJudge,
    TooLittleEvidence,
}

impl Evidence {
    /// Without the change, and with it.
    pub fn totals(&self) -> [Share; 2] {
        [0, 1].map(|arm| self.tasks.iter().map(|task| task[arm]).sum())
    }

    /// Set if no judge could alter it.
    pub fn ruling_of_commands(&self) -> Option<Ruling> {
        let [old, new] = self.totals();
        if self.missing > 0 || self.tasks.len() < Suite::FEWEST_TASKS as usize {
            return Some(Ruling::TooLittleEvidence);
        }
        (new.rate() < old.rate()).then_some(Ruling::RejectedByCommands)
    }

    pub fn ruling(&self) -> Ruling {
        match self.ruling_of_commands() {
            Some(ruling) => ruling,
            None if self.preferences.object() => Ruling::RejectedByJudge,
            None if self.preferences.unanswered > 0 || self.chance() > CHANCE_TO_ADOPT => Ruling::TooLittleEvidence,
            None => Ruling::Adopt,
        }
    }

    /// How likely so many passes with the change are, if it has no effect: Fisher's exact test, with each task a stratum.
    pub fn chance(&self) -> f64 {
        let mut chances = vec![1.0];
        for [old, new] in &self.tasks {
            let (trials, passes) = (old.of + new.of, old.count + new.count);
            let Ok(draw) = Hypergeometric::new(trials.into(), passes.into(), new.of.into()) else { return 1.0 };
            let mut next = vec![0.0; chances.len() + new.of as usize];
            for drawn in passes.saturating_sub(old.of)..=passes.min(new.of) {
                for (so_far, chance) in chances.iter().enumerate() {
                    next[so_far + drawn as usize] += chance * draw.pmf(drawn.into());
                }
            }
            chances = next;
        }
        chances.iter().skip(self.totals()[1].count as usize).sum::<f64>().min(1.0)
    }
}

impl Preferences {
    /// By the sign test. One that prefers the old result of every task objects, however few they are.
    fn object(self) -> bool {
        let Self { old, new, neither, .. } = self;
        let chance = Binomial::new(0.5, (old + new).into()).map_or(1.0, |guesses| guesses.cdf(new.into()));
        old > 0 && (chance <= CHANCE_TO_OBJECT || new + neither == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXPERIMENTS: u32 = 10_000;

    fn evidence(passes: &[(u32, u32)], preferences: Preferences) -> Evidence {
        let tasks = passes.iter().map(|&(old, new)| [old, new].map(|count| Share { count, of: 3 })).collect();
        Evidence { tasks, missing: 0, preferences }
    }

    #[test]
    fn the_commands_decide_and_the_judge_can_only_object() {
        let [pleased, displeased] = [(0, 4), (4, 0)].map(|(old, new)| Preferences { old, new, ..Default::default() });
        let gain = [(0, 3), (1, 3), (3, 3), (2, 2)];
        assert_eq!(evidence(&gain, pleased).ruling(), Ruling::Adopt);
        assert_eq!(evidence(&gain, displeased).ruling(), Ruling::RejectedByJudge);
        assert_eq!(evidence(&gain, Preferences { unanswered: 1, ..pleased }).ruling(), Ruling::TooLittleEvidence);
        assert_eq!(Evidence { missing: 1, ..evidence(&gain, pleased) }.ruling(), Ruling::TooLittleEvidence);
        assert_eq!(evidence(&gain[..2], pleased).ruling(), Ruling::TooLittleEvidence);
        assert_eq!(evidence(&[(3, 3); 4], pleased).ruling(), Ruling::TooLittleEvidence);
        assert_eq!(evidence(&[(3, 3), (3, 3), (3, 3), (3, 2)], pleased).ruling(), Ruling::RejectedByCommands);
        // One way in twenty to deal three passes to one side, and one in five to deal it three of four.
        assert!((evidence(&gain[..2], pleased).chance() - 0.05 * 0.2).abs() < 1e-12);
    }

    /// `pass_rate` draws a task's own. `favour` is how often the judge prefers the new result.
    fn share_adopted(pass_rate: fn(&mut fastrand::Rng) -> f64, gain: f64, favour: f64) -> f64 {
        let (mut random, Suite { tasks, trials }) = (fastrand::Rng::with_seed(15), Suite::default());
        let mut is_adopted = || {
            let mut evidence = Evidence::default();
            for _ in 0..tasks {
                let rate = pass_rate(&mut random);
                evidence.tasks.push([rate, rate + gain].map(|rate| (0..trials).map(|_| random.f64() < rate).collect()));
                let Preferences { old, new, .. } = &mut evidence.preferences;
                *(if random.f64() < favour { new } else { old }) += 1;
            }
            evidence.ruling() == Ruling::Adopt
        };
        (0..EXPERIMENTS).map(|_| is_adopted()).collect::<Share>().rate()
    }

    /// docs/playbooks.md has the table that this prints.
    #[test]
    fn a_change_without_effect_is_seldom_adopted_and_a_strong_one_mostly() {
        let suites: [fn(&mut fastrand::Rng) -> f64; 2] = [|_| 0.5, |random| 0.1 + 0.6 * random.f64()];
        for (gain, favour, bounds) in [
            (0.0, 0.5, 0.005..=0.05),
            (0.0, 1.0, 0.005..=0.05),
            (0.1, 0.5, 0.1..=1.0),
            (0.2, 0.5, 0.35..=1.0),
            (0.3, 0.5, 0.65..=1.0),
            (-0.1, 1.0, 0.0..=0.01),
        ] {
            let shares = suites.map(|suite| share_adopted(suite, gain, favour));
            println!("gain {gain:+}, favoured in {favour}: adopted in {shares:?}");
            assert!(shares.iter().all(|share| bounds.contains(share)));
        }
    }
}
