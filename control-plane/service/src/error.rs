//! Why a call failed, in words for the person who made it.

use baton_engine::Refusal;
use baton_sop::{InputError, Report};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unauthenticated(&'static str),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    InvalidDefinition(#[from] Report),
    #[error(transparent)]
    InvalidInput(#[from] InputError),
    #[error("{0}")]
    NoAccount(String),
    /// The request is well formed, and the present state does not allow it.
    #[error("{0}")]
    Refused(String),
    /// The same, where a sender that tries again later loses nothing.
    #[error("{0}")]
    Busy(String),
    #[error("{0}")]
    TooOften(String),
    #[error("{0}")]
    OtherKey(String),
    #[error("the lease is no longer current")]
    StaleLease,
    #[error("{0}")]
    OutOfBudget(String),
    #[error("{0}")]
    AccountHeld(String),
    /// The runner's stream no longer counts. It may open another.
    #[error("the stream was replaced by another of this runner's, or was silent for too long")]
    SessionOver,
    /// A stream's caller may open it again, and is then told whether they still may.
    #[error("the caller's rights have changed")]
    RightsChanged,
    /// From a forge, a tracker, or where notices go.
    #[error(transparent)]
    Outside(#[from] baton_integrations::Error),
    #[error(transparent)]
    Store(#[from] baton_store::Error),
    #[error("{0}")]
    Internal(String),
}

impl Error {
    /// Whether the fault is the control plane's, and so says nothing about what was asked of it.
    pub(crate) fn is_ours(&self) -> bool {
        matches!(self, Self::Store(_) | Self::Internal(_))
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NoReason | Refusal::NoReply | Refusal::UnexplainedMove | Refusal::NoColumn { .. } => {
                Self::Invalid(refusal.to_string())
            }
            Refusal::NotAnApprover { .. } => Self::Forbidden(refusal.to_string()),
            _ => Self::Refused(refusal.to_string()),
        }
    }
}

pub type Result<T> = std::result::Result<T, Error>;
