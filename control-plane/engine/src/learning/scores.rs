//! What the verdicts on agents' attempts say of their roles and their models.

use std::collections::BTreeMap;

use baton_sop::Targets;

use super::Share;
use crate::{NodeKey, Spend, Timestamp};

const FREQUENT_RATE: f64 = 0.2;
const FREQUENT_COUNT: u32 = 3;
/// A model is compared with others once it has done so many.
const FEWEST_PIECES: u32 = 5;

/// One attempt of an agent, and what others made of it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Performance {
    pub serial: u64,
    pub project: String,
    pub attempt: String,
    pub run: String,
    pub family: String,
    pub node: NodeKey,
    pub node_name: String,
    pub number: u32,
    pub task: Option<String>,
    pub role: String,
    /// The version; 0 for a file of the run's own, or a built-in one.
    pub playbook: u32,
    /// The runtime and the model that were asked for.
    pub choice: String,
    /// The one that answered.
    pub model: String,
    /// Its task's type, or else its SOP.
    pub kind: String,
    /// False in a chat or an experiment.
    pub is_scored: bool,
    /// Whether it passed its files, and did not make them.
    pub is_judge: bool,
    /// Names the files that it made or passed; empty for none.
    pub files: String,
    pub appraisal: Appraisal,
    /// A title for each category.
    pub findings: BTreeMap<String, String>,
    pub spend: Spend,
    pub create_time: Timestamp,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Appraisal {
    #[default]
    Unjudged,
    Passed,
    Rejected,
    /// It was rejected late: after this judge had passed it, or by a person after the checks had.
    Escaped,
}

/// A piece of work is all that one node's agent did in one run. Only those that were judged count.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Score {
    pub first_pass: Share,
    pub send_backs: u32,
    pub escapes: Share,
    /// The pieces that passed in the end.
    pub accepted: u32,
    pub spend: Spend,
}

#[derive(Debug, Clone, PartialEq)]
pub struct BlindSpot {
    pub category: String,
    /// Of the pieces of work, those that had such a finding.
    pub share: Share,
    /// The title of the latest; may be empty.
    pub example: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ModelValue {
    pub kind: String,
    pub role: String,
    pub model: String,
    pub score: Score,
    /// Whether an accepted piece costs less with it than with any other.
    pub is_best: bool,
}

impl Performance {
    /// `is_outsider` is true for a person or a forge.
    pub fn reject(&mut self, is_outsider: bool) {
        self.appraisal = match self.appraisal {
            Appraisal::Rejected | Appraisal::Escaped => return,
            _ if self.is_judge => Appraisal::Escaped,
            Appraisal::Passed if is_outsider => Appraisal::Escaped,
            _ => Appraisal::Rejected,
        };
    }

    pub fn pass(&mut self) {
        if self.appraisal == Appraisal::Unjudged {
            self.appraisal = Appraisal::Passed;
        }
    }
}

impl Appraisal {
    pub fn is_rejection(self) -> bool {
        matches!(self, Self::Rejected | Self::Escaped)
    }
}

struct Piece<'a> {
    /// Oldest first, and not empty.
    judged: Vec<&'a Performance>,
    spend: Spend,
}

impl Piece<'_> {
    fn passed_at_once(&self) -> bool {
        self.judged[0].appraisal == Appraisal::Passed
    }

    fn appraisals(&self) -> impl Iterator<Item = Appraisal> {
        self.judged.iter().map(|performance| performance.appraisal)
    }
}

/// Oldest first.
fn pieces<'a>(performances: impl IntoIterator<Item = &'a Performance>) -> Vec<Piece<'a>> {
    let mut by_node = BTreeMap::<_, Vec<_>>::new();
    for performance in performances {
        by_node.entry((&performance.run, performance.node)).or_default().push(performance);
    }
    let piece = |mut attempts: Vec<&'a Performance>| {
        let spend = attempts.iter().fold(Spend::default(), |sum, attempt| sum + attempt.spend);
        attempts.retain(|attempt| attempt.appraisal != Appraisal::Unjudged);
        attempts.sort_by_key(|attempt| attempt.serial);
        (!attempts.is_empty()).then_some(Piece { judged: attempts, spend })
    };
    let mut pieces: Vec<_> = by_node.into_values().filter_map(piece).collect();
    pieces.sort_by_key(|piece| piece.judged[0].serial);
    pieces
}

/// For each piece of work that began as `is_wanted` says, oldest first: whether it passed the first time.
pub(super) fn first_passes(performances: &[Performance], is_wanted: impl Fn(&Performance) -> bool) -> Vec<bool> {
    pieces(performances).iter().filter(|piece| is_wanted(piece.judged[0])).map(Piece::passed_at_once).collect()
}

impl Score {
    pub fn of<'a>(performances: impl IntoIterator<Item = &'a Performance>) -> Self {
        let pieces = pieces(performances);
        Self {
            first_pass: pieces.iter().map(Piece::passed_at_once).collect(),
            send_backs: pieces.iter().flat_map(Piece::appraisals).filter(|it| it.is_rejection()).count() as u32,
            escapes: pieces.iter().map(|piece| piece.appraisals().any(|it| it == Appraisal::Escaped)).collect(),
            accepted: pieces.iter().filter(|piece| piece.appraisals().last() == Some(Appraisal::Passed)).count() as u32,
            spend: pieces.iter().fold(Spend::default(), |sum, piece| sum + piece.spend),
        }
    }

    pub fn pieces(self) -> u32 {
        self.first_pass.of
    }

    pub fn send_back_rate(self) -> f64 {
        f64::from(self.send_backs) / f64::from(self.pieces().max(1))
    }

    /// From 0 to 100: the mean of the three measures.
    pub fn points(self) -> u32 {
        let measures = [self.first_pass.rate(), 1.0 / (1.0 + self.send_back_rate()), 1.0 - self.escapes.rate()];
        (100.0 * measures.iter().sum::<f64>() / 3.0).round() as u32
    }

    /// By their keys in `targets`.
    pub fn missed(self, targets: Targets) -> Vec<&'static str> {
        let checks = [
            ("first_pass", self.first_pass.rate() < targets.first_pass),
            ("send_backs", self.send_back_rate() > targets.send_backs),
            ("escapes", self.escapes.rate() > targets.escapes),
        ];
        checks.into_iter().filter(|(_, is_missed)| *is_missed && self.pieces() > 0).map(|(key, _)| key).collect()
    }

    /// With the cost of those that were not. `None` if none was, or if a model has no price.
    pub fn usd_per_accepted(self) -> Option<f64> {
        let is_known = self.accepted > 0 && self.spend.nano_usd > 0 && self.spend.unpriced_tokens == 0;
        is_known.then(|| self.spend.usd() / f64::from(self.accepted))
    }
}

impl BlindSpot {
    pub fn is_frequent(&self) -> bool {
        self.share.count >= FREQUENT_COUNT && self.share.rate() >= FREQUENT_RATE
    }
}

/// The most frequent first.
pub fn blind_spots<'a>(performances: impl IntoIterator<Item = &'a Performance>) -> Vec<BlindSpot> {
    let (pieces, mut spots) = (pieces(performances), BTreeMap::new());
    for piece in &pieces {
        let findings: BTreeMap<_, _> = piece.judged.iter().flat_map(|attempt| &attempt.findings).collect();
        for (category, title) in findings {
            let (count, example) = spots.entry(category).or_insert((0, ""));
            *count += 1;
            *example = if title.is_empty() { example } else { title };
        }
    }
    let spot = |(category, (count, example)): (&String, (u32, &str))| BlindSpot {
        category: category.clone(),
        share: Share { count, of: pieces.len() as u32 },
        example: example.to_owned(),
    };
    let mut spots: Vec<_> = spots.into_iter().map(spot).collect();
    spots.sort_by_key(|spot| std::cmp::Reverse(spot.share.count));
    spots
}

/// By kind of task, role and model.
pub fn model_values(performances: &[Performance]) -> Vec<ModelValue> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for performance in performances {
        let Performance { kind, role, model, .. } = performance;
        groups.entry((kind.clone(), role.clone(), model.clone())).or_default().push(performance);
    }
    let value = |((kind, role, model), group): (_, Vec<&Performance>)| {
        // Work that never came to a verdict is paid for too.
        let spend = group.iter().fold(Spend::default(), |sum, performance| sum + performance.spend);
        ModelValue { kind, role, model, score: Score { spend, ..Score::of(group) }, is_best: false }
    };
    let mut values: Vec<_> = groups.into_iter().map(value).filter(|value| value.score.pieces() > 0).collect();
    for rivals in values.chunk_by_mut(|one, other| (&one.kind, &one.role) == (&other.kind, &other.role)) {
        mark_the_best(rivals);
    }
    values
}

fn mark_the_best(rivals: &mut [ModelValue]) {
    let is_comparable = |Score { first_pass, spend, .. }| {
        first_pass.of >= FEWEST_PIECES && spend.nano_usd > 0 && spend.unpriced_tokens == 0
    };
    let mut compared: Vec<_> = rivals.iter_mut().filter(|rival| is_comparable(rival.score)).collect();
    let cost = |value: &ModelValue| value.score.usd_per_accepted().unwrap_or(f64::INFINITY);
    compared.sort_by(|one, other| cost(one).total_cmp(&cost(other)));
    if let [best, next, ..] = &mut compared[..] {
        best.is_best = cost(best) < cost(next);
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::Appraisal::{Escaped, Passed, Rejected, Unjudged};
    use super::*;

    /// Each list is a piece of work, and each attempt costs a dollar.
    pub fn work(model: &str, pieces: &[&[Appraisal]]) -> Vec<Performance> {
        let attempts = pieces.iter().enumerate().flat_map(|(run, piece)| piece.iter().map(move |it| (run, *it)));
        let performance = |((run, appraisal), serial): ((usize, Appraisal), u64)| Performance {
            serial,
            run: format!("{model}{run}"),
            model: model.to_owned(),
            appraisal,
            findings: appraisal.is_rejection().then(|| ("tests".into(), format!("Gap {serial}"))).into_iter().collect(),
            spend: Spend { nano_usd: 1_000_000_000, ..Spend::default() },
            ..Performance::default()
        };
        attempts.zip(0..).map(performance).collect()
    }

    #[test]
    fn a_score_counts_the_pieces_that_were_judged() {
        let work = work("a", &[&[Unjudged, Passed], &[Rejected, Escaped, Passed], &[Rejected], &[Passed], &[Unjudged]]);
        let score = Score::of(&work);
        assert_eq!((score.first_pass, score.escapes), (Share { count: 2, of: 4 }, Share { count: 1, of: 4 }));
        assert_eq!((score.send_backs, score.points(), score.usd_per_accepted()), (3, 61, Some(7.0 / 3.0)));
        assert_eq!(score.missed(Targets { first_pass: 0.5, ..Targets::default() }), ["send_backs", "escapes"]);
        let spot = BlindSpot { category: "tests".into(), share: Share { count: 2, of: 4 }, example: "Gap 5".into() };
        assert_eq!(blind_spots(&work), [spot]);
    }

    #[test]
    fn the_best_model_is_the_cheapest_for_each_piece_that_is_accepted() {
        let [sure, slow, few] = [
            work("sure", &[&[Passed][..]; 5]),
            work("slow", &[&[Rejected, Passed][..]; 5]),
            work("few", &[&[Passed][..]; 4]),
        ];
        let best = |all: &[Performance]| model_values(all).into_iter().find(|it| it.is_best).map(|it| it.model);
        assert_eq!(best(&[sure, slow.clone(), few.clone()].concat()).as_deref(), Some("sure"));
        let stuck = work("stuck", &[[&[Passed][..]; 5], [&[Unjudged, Unjudged][..]; 5]].concat());
        assert_eq!(best(&[stuck, slow.clone()].concat()).as_deref(), Some("slow"));
        assert_eq!(best(&[slow, few].concat()), None);
    }
}
