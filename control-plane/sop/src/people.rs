//! Who may decide an approval, and what a node may do in its starter's name.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::diagnostic::Diagnostic;
use crate::names;
use crate::read::{Fields, scalars};
use crate::yaml::Value;

const MAX_QUORUM: u32 = 100;

/// Each may do all that those before it may.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum UserRole {
    Viewer,
    #[default]
    Member,
    Maintainer,
    Admin,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Permission {
    Tasks,
    Runs,
    Definitions,
    Memory,
}

/// The people who decide an approval.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Panel {
    /// Empty for every member.
    pub approvers: Vec<Approver>,
    pub quorum: u32,
    /// Whether the approval of the run's starter counts.
    pub self_approval: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approver {
    User(String),
    /// Whoever has this role or a higher one.
    Role(UserRole),
}

/// A person, as they stand to a run at the moment of their decision.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Voter {
    pub name: String,
    pub role: UserRole,
    pub is_starter: bool,
}

impl UserRole {
    /// As in "it needs a maintainer".
    pub fn with_article(self) -> String {
        if self == Self::Admin { format!("an {self}") } else { format!("a {self}") }
    }
}

impl Default for Panel {
    fn default() -> Self {
        Self { approvers: Vec::new(), quorum: 1, self_approval: true }
    }
}

impl Panel {
    /// Whether they may reject.
    pub fn includes(&self, voter: &Voter) -> bool {
        let is_them = |approver: &Approver| match approver {
            Approver::User(name) => *name == voter.name,
            Approver::Role(role) => voter.role >= *role,
        };
        voter.role >= UserRole::Member && (self.approvers.is_empty() || self.approvers.iter().any(is_them))
    }

    /// Whether they may approve.
    pub fn counts(&self, voter: &Voter) -> bool {
        self.includes(voter) && (self.self_approval || !voter.is_starter)
    }

    pub fn is_convinced_by(&self, voters: &[Voter]) -> bool {
        voters.iter().filter(|voter| self.counts(voter)).count() >= self.quorum as usize
    }

    pub fn named_users(&self) -> impl Iterator<Item = &str> {
        self.approvers.iter().filter_map(|approver| match approver {
            Approver::User(name) => Some(name.as_str()),
            Approver::Role(_) => None,
        })
    }

    pub(crate) fn read(fields: &mut Fields<'_>) -> Self {
        fields.refuse_empty("approvers", "name people or roles, or write `member` for everyone");
        fields.refuse_empty("self_approval", "write `true` or `false`");
        let mut approvers = Vec::new();
        for approver in fields.list("approvers", Approver::read) {
            if !approvers.contains(&approver) {
                approvers.push(approver);
            }
        }
        let self_approval = fields.optional("self_approval", scalars::boolean).unwrap_or(true);
        let panel = Self { approvers, self_approval, ..Self::default() };
        Self { quorum: fields.optional("quorum", |value| panel.read_quorum(value)).unwrap_or(1), ..panel }
    }

    fn read_quorum(&self, value: &Value) -> Result<u32, Diagnostic> {
        let (quorum, named) = (scalars::count(value, 1..=MAX_QUORUM)?, self.named_users().count());
        if named > 0 && named == self.approvers.len() && quorum as usize > named {
            let message = format!("`approvers` names too few people for a quorum of {quorum}");
            return Err(Diagnostic::error(value.span, message, "name more, or lower `quorum`"));
        }
        Ok(quorum)
    }
}

/// Completes "it needs …".
impl fmt::Display for Panel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.quorum {
            1 => f.write_str("an approval")?,
            quorum => write!(f, "{quorum} approvals")?,
        }
        let names: Vec<_> = self.approvers.iter().map(Approver::to_string).collect();
        match names.split_last() {
            None => {}
            Some((only, [])) => write!(f, " from {only}")?,
            Some((last, others)) => write!(f, " from {} or {last}", others.join(", "))?,
        }
        if self.self_approval { Ok(()) } else { f.write_str(", not counting the run's starter") }
    }
}

impl Approver {
    fn read(value: &Value) -> Result<Self, Diagnostic> {
        let name = scalars::name(value)?;
        match name.parse() {
            Ok(UserRole::Viewer) => {
                Err(Diagnostic::error(value.span, "a viewer cannot decide", "name people, `member` or `maintainer`"))
            }
            Ok(role) => Ok(Self::Role(role)),
            Err(_) if names::is_user_name(&name) => Ok(Self::User(name)),
            Err(_) => Err(Diagnostic::error(value.span, "no user can have this name", names::USER_NAME_RULE)),
        }
    }
}

impl fmt::Display for Approver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(name) => f.write_str(name),
            Self::Role(role) => write!(f, "any {role}"),
        }
    }
}
