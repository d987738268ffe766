//! Pauses between tries, with jitter so that a fleet does not come back all at once.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(3);

pub struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self::up_to(LONGEST)
    }
}

impl Backoff {
    pub fn up_to(longest: Duration) -> Self {
        Self { next: FIRST.min(longest), longest: LONGEST.min(longest) }
    }

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.next_pause()).await;
    }

    fn next_pause(&mut self) -> Duration {
        let ceiling = self.next;
        self.next = self.longest.min(ceiling * 2);
        ceiling.mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit_and_differ_between_callers() {
        fastrand::seed(1);
        let pauses = |mut backoff: Backoff| [(); 6].map(|()| backoff.next_pause().as_millis());
        let (one, other) = (pauses(Backoff::up_to(Duration::from_secs(1))), pauses(Backoff::default()));
        for (pause, ceiling) in one.into_iter().zip([100, 200, 400, 800, 1000, 1000]) {
            assert!((ceiling / 2..=ceiling).contains(&pause), "{one:?}");
        }
        assert_ne!(one[..4], other[..4]);
    }
}
