//! Between the API's messages and the control plane's own types.

/// Converts both ways between an enum and the number that a field holds. `=` gives the API's name where it differs.
macro_rules! same_variants {
    ($name:ident { $($variants:tt)* }) => {
        same_variants!($name = $name { $($variants)* });
    };
    ($name:ident = $message:ident { $($variant:ident $(= $renamed:ident)?),* $(,)? }) => {
        impl ToProto for $name {
            type Message = i32;

            fn into_proto(self) -> i32 {
                match self {
                    $(Self::$variant => variant_of!($message, $variant $(= $renamed)?).into()),*
                }
            }
        }

        impl $crate::convert::FromNumber for $name {
            fn from_number(number: i32) -> Option<Self> {
                match v1::$message::try_from(number).ok()? {
                    $(variant_of!($message, $variant $(= $renamed)?) => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

macro_rules! variant_of {
    ($message:ident, $variant:ident) => {
        v1::$message::$variant
    };
    ($message:ident, $variant:ident = $renamed:ident) => {
        v1::$message::$renamed
    };
}

/// Converts both ways between two types that have the same fields.
macro_rules! same_fields {
    ($name:ident { $($field:ident),* } $(and $own:ident as $theirs:ident)?) => {
        impl ToProto for $name {
            type Message = v1::$name;

            fn into_proto(self) -> v1::$name {
                v1::$name { $($field: self.$field,)* $($theirs: self.$own)? }
            }
        }

        impl FromProto for v1::$name {
            type Domain = $name;

            fn into_domain(self) -> $name {
                $name { $($field: self.$field,)* $($own: self.$theirs)? }
            }
        }
    };
}

mod account;
mod chat;
mod definition;
mod delivery;
mod fleet;
mod golden;
mod integration;
mod memory;
mod night;
mod notifier;
mod people;
mod performance;
mod plan;
mod release;
mod report;
mod run;
mod snapshot;
mod spend;
mod task;
mod tool;
mod trigger;
mod verdict;

use std::time::Duration;

use baton_engine::Timestamp;
use baton_proto::reason::Reason;
use tonic::Status;

pub(crate) use self::account::{new_account, rebuff, usage_window};
pub(crate) use self::definition::definition_name;
pub(crate) use self::golden::preference;
pub(crate) use self::memory::{lesson_query, new_lesson};
pub(crate) use self::notifier::new_notifier;
pub(crate) use self::people::{token_scope, user_role};
pub use self::plan::{network, sandbox_spec};
pub(crate) use self::release::deployment_state;
pub(crate) use self::report::report;
pub(crate) use self::run::{new_run, node};
pub(crate) use self::spend::usage_query;
pub(crate) use self::task::{new_task, run_of_task, task_changes};
pub(crate) use self::tool::{AgentTool, agent_tool};
pub(crate) use self::trigger::new_trigger;
pub(crate) use self::verdict::opinion;

/// `From`, for pairs of types that both belong to other crates.
pub(crate) trait ToProto {
    type Message;

    fn into_proto(self) -> Self::Message;
}

pub(crate) trait FromProto {
    type Domain;

    fn into_domain(self) -> Self::Domain;
}

pub(crate) trait FromNumber: Sized {
    /// `None` for a field that is unspecified, or holds a number that this version does not know.
    fn from_number(number: i32) -> Option<Self>;
}

impl<T: ToProto> ToProto for Vec<T> {
    type Message = Vec<T::Message>;

    fn into_proto(self) -> Self::Message {
        self.into_iter().map(T::into_proto).collect()
    }
}

impl<T: ToProto> ToProto for Option<T> {
    type Message = Option<T::Message>;

    fn into_proto(self) -> Self::Message {
        self.map(T::into_proto)
    }
}

impl<T: FromProto> FromProto for Vec<T> {
    type Domain = Vec<T::Domain>;

    fn into_domain(self) -> Self::Domain {
        self.into_iter().map(T::into_domain).collect()
    }
}

impl<T: FromProto> FromProto for Option<T> {
    type Domain = Option<T::Domain>;

    fn into_domain(self) -> Self::Domain {
        self.map(T::into_domain)
    }
}

impl ToProto for Timestamp {
    type Message = prost_types::Timestamp;

    fn into_proto(self) -> Self::Message {
        prost_types::Timestamp { seconds: self.0.div_euclid(1000), nanos: self.0.rem_euclid(1000) as i32 * 1_000_000 }
    }
}

impl FromProto for prost_types::Timestamp {
    type Domain = Timestamp;

    fn into_domain(self) -> Timestamp {
        Timestamp(self.seconds.saturating_mul(1000).saturating_add(i64::from(self.nanos) / 1_000_000))
    }
}

impl ToProto for Duration {
    type Message = prost_types::Duration;

    fn into_proto(self) -> Self::Message {
        self.try_into().unwrap_or(prost_types::Duration { seconds: i64::MAX, nanos: 0 })
    }
}

pub(crate) fn invalid(message: impl Into<String>) -> Status {
    Reason::InvalidRequest.status(message)
}

pub(crate) fn required<T>(field: Option<T>, name: &str) -> Result<T, Status> {
    field.ok_or_else(|| invalid(format!("the request needs `{name}`")))
}

pub(crate) fn duration(field: Option<prost_types::Duration>, name: &str) -> Result<Option<Duration>, Status> {
    field.map(Duration::try_from).transpose().map_err(|_| invalid(format!("`{name}` cannot be negative")))
}

pub(crate) fn non_zero(number: u32) -> Option<u32> {
    Some(number).filter(|&number| number != 0)
}

/// Protobuf spells an absent string as an empty one.
pub(crate) fn non_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}
