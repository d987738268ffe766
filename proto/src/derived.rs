//! What follows from the fields of the API's messages, so that every client draws the same conclusion.

use std::collections::BTreeMap;

use crate::v1::{Checkout, Delivery, Question, QuestionKind, Run, Runner};

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunnerState {
    Connected,
    Away,
    /// It is given no more work, and still has some.
    Draining,
    Drained,
}

impl Runner {
    pub fn state(&self) -> RunnerState {
        match (self.draining, self.connected) {
            (true, _) if self.busy + self.built_in_jobs > 0 => RunnerState::Draining,
            (true, _) => RunnerState::Drained,
            (false, true) => RunnerState::Connected,
            (false, false) => RunnerState::Away,
        }
    }
}

impl Question {
    /// Whether it takes words, and not a decision.
    pub fn wants_answer(&self) -> bool {
        self.kind() == QuestionKind::Answer
    }
}

impl Run {
    /// What it started from, for each repository.
    pub fn bases(&self) -> &[Checkout] {
        self.base.as_ref().map_or(&[], |base| &base.checkouts)
    }

    /// `None` for a run that started from nothing.
    pub fn base_of(&self, delivery: &Delivery) -> Option<&Checkout> {
        self.bases().iter().find(|base| base.repository_id == delivery.repository_id && !base.commit.is_empty())
    }

    /// The last to each branch of each repository.
    pub fn latest_deliveries(&self) -> impl Iterator<Item = &Delivery> {
        let keyed = self.deliveries.iter().map(|delivery| ((&delivery.repository_id, &delivery.branch), delivery));
        keyed.collect::<BTreeMap<_, _>>().into_values()
    }
}
