//! A person who interrupts an agent in a chat.

use std::future::pending;

use baton_proto::v1::input::Kind;
use baton_proto::v1::interruption::Cause;

use crate::attempt::{Error, Remote};

/// A lease that is over is noticed elsewhere.
pub(in crate::attempt) async fn until_hang_up(remote: &Remote) -> Error {
    while let Ok(read) = remote.read_inputs(0).await {
        if read.inputs.iter().any(|input| matches!(input.kind, Some(Kind::HangUp(_)))) {
            return Error::Interrupted(Cause::HungUp("a person has interrupted it".to_owned()));
        }
    }
    pending().await
}
