//! What can happen to a run. A run's log of these, replayed, gives its state.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::{Duration, UNIX_EPOCH};

use baton_sop::Voter;
use serde::{Deserialize, Serialize};

use crate::placement::Pick;
use crate::{Checkpoint, ForgeReply, Landing, News, NodeKey, Opinion, Report, Workspace};

/// Milliseconds since the Unix epoch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl From<i64> for Timestamp {
    fn from(millis: i64) -> Self {
        Self(millis)
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}

impl Timestamp {
    /// In UTC, as `2026-12-31`.
    pub fn date(self) -> String {
        self.to_string().split('T').next().unwrap_or_default().to_owned()
    }

    /// Zero if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).try_into().unwrap_or(0))
    }

    /// The next in UTC.
    pub fn midnight(self) -> Self {
        const DAY: i64 = 24 * 3600 * 1000;
        Self((self.0.div_euclid(DAY) + 1) * DAY)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let since_epoch = Duration::from_millis(self.0.try_into().unwrap_or(0));
        humantime::format_rfc3339_seconds(UNIX_EPOCH + since_epoch).fmt(f)
    }
}

/// Who acts, by name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Principal {
    User(String),
    /// A node that calls the API, as `RUN/NODE`.
    Sandbox(String),
    Runner(String),
    /// Someone on a forge or a tracker. The name gives no right.
    Outside(String),
    Trigger(String),
    System,
}

impl Principal {
    pub fn name(&self) -> &str {
        match self {
            Self::User(name) | Self::Sandbox(name) | Self::Runner(name) | Self::Outside(name) => name,
            Self::Trigger(name) => name,
            Self::System => "Baton",
        }
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(name) => write!(f, "user:{name}"),
            Self::Trigger(name) => write!(f, "trigger:{name}"),
            Self::Sandbox(name) => write!(f, "sandbox:{name}"),
            Self::Runner(name) => write!(f, "runner:{name}"),
            Self::Outside(name) => write!(f, "outside:{name}"),
            Self::System => f.write_str("system"),
        }
    }
}

impl From<Principal> for String {
    fn from(principal: Principal) -> Self {
        principal.to_string()
    }
}

impl TryFrom<String> for Principal {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once(':').map(|(prefix, name)| (prefix, name.to_owned())) {
            Some(("user", name)) => Ok(Self::User(name)),
            Some(("trigger", name)) => Ok(Self::Trigger(name)),
            Some(("sandbox", name)) => Ok(Self::Sandbox(name)),
            Some(("runner", name)) => Ok(Self::Runner(name)),
            Some(("outside", name)) => Ok(Self::Outside(name)),
            None if text == "system" => Ok(Self::System),
            _ => Err(format!("`{text}` is no principal")),
        }
    }
}

/// Names one thing that a node waits for: a job, a time or a decision.
///
/// A node takes a new number whenever it starts to wait. That is how a repeated answer, or one from
/// an earlier round, is known and changes nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ticket {
    pub node: NodeKey,
    pub number: u32,
}

/// An event, with who caused it and when.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub event: Event,
    pub principal: Principal,
    pub time: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    Started,
    JobAccepted {
        ticket: Ticket,
        /// For an agent.
        pick: Option<Box<Pick>>,
    },
    /// A running job has stored what it has done so far.
    Checkpointed {
        ticket: Ticket,
        checkpoint: Checkpoint,
    },
    JobEnded {
        ticket: Ticket,
        report: Report,
    },
    TimeCame {
        ticket: Ticket,
    },
    LockGranted {
        ticket: Ticket,
    },
    /// A queued job may not begin until a person raises a budget, or the budget starts anew at `until`.
    OutOfBudget {
        ticket: Ticket,
        reason: String,
        until: Option<Timestamp>,
    },
    /// `run` is empty if the child could not start. `sequence` is that of its event.
    ChildMoved {
        ticket: Ticket,
        run: String,
        sequence: u64,
        news: News,
    },
    ForgeReplied {
        ticket: Ticket,
        reply: ForgeReply,
    },
    Landed(Box<Landing>),
    Decided(Ballot),
    /// To an agent's question. `question` is as in [`Ballot`].
    Answered {
        node: NodeKey,
        question: Option<u32>,
        text: String,
    },
    Signalled {
        name: String,
        /// What a repeat of it is known by.
        request: Option<String>,
    },
    Spent {
        node: NodeKey,
        spend: Spend,
    },
    Paused,
    Resumed {
        /// The caps that were raised with it, for the record.
        raised: Vec<String>,
    },
    /// Without a node, all that have failed or were cancelled.
    Retried {
        node: Option<NodeKey>,
        reason: String,
    },
    /// A person has changed a node's files by hand.
    HandedOver {
        node: NodeKey,
        before: Workspace,
        after: Workspace,
    },
    /// A person moves the card of the run's task.
    Moved {
        column: String,
        reason: String,
        /// Whether it may pass gates that have no verdict.
        overrides: bool,
    },
    TaskChanged(TaskChange),
    Cancelled,
    /// Its caller needs it no more. Unlike with `Cancelled`, what is not repeatable finishes first.
    Withdrawn,
}

/// What may change of a task while its run is under way. `None` is no change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskChange {
    pub criteria: Option<Vec<String>>,
    pub subtasks: Option<Vec<String>>,
}

/// A person's decision on a node's question.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ballot {
    pub node: NodeKey,
    /// The ticket number that they saw, if they named one.
    pub question: Option<u32>,
    pub voter: Voter,
    pub opinion: Opinion,
    /// Where a rejection sends the work, if not where the node would.
    pub to: Option<NodeKey>,
    /// Those who have approved before, and no longer have the role in which they did.
    pub lapsed: Vec<String>,
}

/// What model requests used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spend {
    /// Billionths of a US dollar, so that sums are exact.
    pub nano_usd: u64,
    pub tokens: u64,
    /// The part of `tokens` whose model has no price.
    pub unpriced_tokens: u64,
}

impl Spend {
    pub fn usd(self) -> f64 {
        self.nano_usd as f64 / 1e9
    }
}

impl Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            nano_usd: self.nano_usd.saturating_add(other.nano_usd),
            tokens: self.tokens.saturating_add(other.tokens),
            unpriced_tokens: self.unpriced_tokens.saturating_add(other.unpriced_tokens),
        }
    }
}
