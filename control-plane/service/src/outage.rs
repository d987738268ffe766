//! What a background loop does while it keeps failing: it says so once, and tries again.

use std::time::Duration;

use crate::Error;

const PAUSE: Duration = Duration::from_millis(500);

pub(crate) struct Outage {
    /// Completes "cannot …".
    task: &'static str,
    last_error: Option<String>,
}

impl Outage {
    pub fn of(task: &'static str) -> Self {
        Self { task, last_error: None }
    }

    /// Returns when it is time for the next try.
    pub async fn goes_on(&mut self, error: &Error) {
        let error = error.to_string();
        if self.last_error.as_ref() != Some(&error) {
            tracing::error!("cannot {}: {error}", self.task);
            self.last_error = Some(error);
        }
        tokio::time::sleep(PAUSE).await;
    }

    pub fn is_over(&mut self) {
        if self.last_error.take().is_some() {
            tracing::info!("can {} again", self.task);
        }
    }
}
