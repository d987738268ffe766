//! Failures that name their step.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

/// It crosses from init to the runner as data.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("the sandbox could not {step}: {cause}")]
pub struct Error {
    /// What was being done, such as "mount /proc".
    pub step: String,
    pub cause: String,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(step: impl Display, cause: impl Display) -> Self {
        Self { step: step.to_string(), cause: cause.to_string() }
    }
}

pub(crate) trait Step<T> {
    fn step(self, step: impl Display) -> Result<T>;
}

impl<T, E: Display> Step<T> for std::result::Result<T, E> {
    fn step(self, step: impl Display) -> Result<T> {
        self.map_err(|cause| Error::new(step, cause))
    }
}
