//! An attempt's way from its queue to its end, and the fence that guards each step.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    #[default]
    Queued,
    /// Nothing has started, so the offer can be taken back at any time.
    Offered,
    Running,
    /// Its outcome is settled, and it keeps its slot until the runner has stopped it.
    Stopping,
    Ended,
}

impl Phase {
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Running | Self::Stopping)
    }
}

/// Who has an attempt.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Hold {
    pub phase: Phase,
    /// The runner's id.
    pub runner: Option<String>,
    /// Rises with each offer, and when the attempt is lost.
    pub fence: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Acceptance {
    First,
    /// The grant that answered the first did not arrive.
    Repeated,
    Stale,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finish {
    /// The runner's report decides the outcome.
    Counts,
    /// The outcome was settled when the attempt was told to stop.
    Stopped,
    /// The answer to the first did not arrive.
    Repeated,
    Stale,
}

impl Hold {
    /// The fence. All that a runner says of an attempt passes through here.
    pub fn phase_under(&self, runner: &str, fence: u64) -> Option<Phase> {
        (self.runner.as_deref() == Some(runner) && self.fence == fence).then_some(self.phase)
    }

    /// Whether the runner may add to the attempt's logs, and use its blobs and its account.
    pub fn is_held(&self, runner: &str, fence: u64) -> bool {
        self.phase_under(runner, fence).is_some_and(Phase::is_under_way)
    }

    /// `None` unless it is queued.
    pub fn offered_to(&self, runner: &str) -> Option<Self> {
        let offered = Self { phase: Phase::Offered, runner: Some(runner.to_owned()), fence: self.fence + 1 };
        (self.phase == Phase::Queued).then_some(offered)
    }

    /// `None` unless it is on offer.
    pub fn withdrawn(&self) -> Option<Self> {
        (self.phase == Phase::Offered).then_some(Self { phase: Phase::Queued, runner: None, fence: self.fence })
    }

    pub fn accept(&mut self, runner: &str, fence: u64) -> Acceptance {
        match self.phase_under(runner, fence) {
            Some(Phase::Offered) => {
                self.phase = Phase::Running;
                Acceptance::First
            }
            Some(Phase::Running | Phase::Stopping) => Acceptance::Repeated,
            Some(Phase::Queued | Phase::Ended) | None => Acceptance::Stale,
        }
    }

    pub fn finish(&mut self, runner: &str, fence: u64) -> Finish {
        match self.phase_under(runner, fence) {
            Some(Phase::Running | Phase::Stopping) => self.end(),
            Some(Phase::Ended) => Finish::Repeated,
            Some(Phase::Queued | Phase::Offered) | None => Finish::Stale,
        }
    }

    /// For an attempt that its run no longer wants. Returns false if nothing has started, so that it can be forgotten.
    pub fn stop(&mut self) -> bool {
        if self.phase == Phase::Running {
            self.phase = Phase::Stopping;
        }
        !matches!(self.phase, Phase::Queued | Phase::Offered)
    }

    /// Ends the attempt without its runner, whose lease is stale from now on.
    pub fn lose(&mut self, runner: &str, fence: u64) -> Finish {
        if !self.is_held(runner, fence) {
            return Finish::Stale;
        }
        self.fence += 1;
        self.end()
    }

    fn end(&mut self) -> Finish {
        match std::mem::replace(&mut self.phase, Phase::Ended) {
            Phase::Stopping => Finish::Stopped,
            _ => Finish::Counts,
        }
    }
}
