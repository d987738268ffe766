//! The background loop, and what it does while it keeps failing: it says so once, and tries again.

use std::time::Duration;

use crate::signals::Topic;
use crate::{ControlPlane, Error, Result};

const PAUSE: Duration = Duration::from_millis(500);

impl ControlPlane {
    /// Makes a pass at each hint on the topic, and after the time that the last pass returned. `task` completes "cannot …".
    pub(crate) async fn keep<Pass>(&self, topic: Topic, task: &'static str, pass: impl Fn() -> Pass)
    where
        Pass: Future<Output = Result<Duration>>,
    {
        let mut changes = self.signals.subscribe(topic);
        let mut outage = Outage::of(task);
        loop {
            match pass().await {
                Ok(pause) => {
                    outage.is_over();
                    let _ = tokio::time::timeout(pause, changes.changed()).await;
                }
                Err(error) => outage.goes_on(&error).await,
            }
        }
    }
}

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
