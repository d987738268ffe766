//! Why an attempt could not do its job. The text becomes the node's reason.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use baton_proto::blobs::TransferError;
use baton_proto::reason::{self, Reason};
use baton_proto::v1::interruption::Cause;
use tonic::Status;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("it was stopped")]
    Stopped,
    #[error("the attempt's lease is no longer current")]
    Stale,
    #[error("the attempt ran past its timeout of {}", humantime::format_duration(*.0))]
    TimedOut(Duration),
    #[error(
        "the agent was silent for {}: raise `silence` if its commands take longer than that",
        humantime::format_duration(*.0)
    )]
    Silent(Duration),
    #[error("the setup script exited with code {0}")]
    Setup(i32),
    #[error("the runtime `{}` does not start in the sandbox", .0.join("` and `"))]
    Runtimes(Vec<String>),
    #[error("the agent {0}")]
    Agent(String),
    #[error("it was interrupted")]
    Interrupted(Cause),
    #[error("the control plane cannot be reached: {0}")]
    Unreachable(String),
    #[error("the control plane refused the runner's request: {0}")]
    Refused(String),
    #[error(transparent)]
    Git(#[from] baton_workspace::Error),
    #[error(transparent)]
    Sandbox(#[from] baton_sandbox::Error),
    #[error("the runner's disk {}: {}", if .0.kind() == ErrorKind::StorageFull { "is full" } else { "failed" }, .0)]
    Io(#[from] std::io::Error),
    #[error("`{}` holds the secret {secret}, so it was not stored: keep secrets in variables, or in /tmp", file.display())]
    Leak { file: PathBuf, secret: String },
    #[error("{0}")]
    Failed(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        match Reason::of(&status) {
            Some(Reason::StaleLease) => Self::Stale,
            Some(Reason::OutOfBudget) => Self::Interrupted(Cause::OutOfBudget(status.message().to_owned())),
            Some(Reason::AccountHeld) => Self::Interrupted(Cause::AccountHeld(status.message().to_owned())),
            _ if reason::is_transient(&status) => Self::Unreachable(reason::describe(&status)),
            _ => Self::Refused(status.message().to_owned()),
        }
    }
}

impl From<TransferError> for Error {
    fn from(error: TransferError) -> Self {
        match error {
            TransferError::File(error) => error.into(),
            TransferError::Rpc(status) => status.into(),
            TransferError::Damaged(_) => Self::Failed(error.to_string()),
        }
    }
}

pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|panic| Error::Failed(format!("the runner crashed: {panic}")))?
}
