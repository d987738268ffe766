//! Who is calling, and what they may do.

mod credentials;
mod rights;

use std::collections::BTreeSet;

use baton_engine::Principal;
pub(crate) use baton_sop::names::project_or_default;
use baton_sop::{Permission, UserRole};
use baton_store::specs::Starter;

pub use self::credentials::Credential;
pub(crate) use self::credentials::{REMOVED, check_token};
pub(crate) use self::rights::{Action, Right};
use crate::words::check_name;
use crate::{Result, Token, User};

/// Someone whose token or certificate was recognised. Each `user` has only the roles that this caller may use.
#[derive(Debug, Clone, PartialEq)]
pub enum Caller {
    Person {
        user: User,
        token: Token,
    },
    /// A node that acts for its run's starter.
    Sandbox {
        user: User,
        run: String,
        /// Its name in records, as `RUN/NODE`.
        node: String,
        /// `None` where Baton finishes what the node has asked for.
        attempt: Option<String>,
        permissions: BTreeSet<Permission>,
        /// The runs whose budgets bind it.
        payers: Vec<String>,
        /// Its outermost run.
        family: String,
        /// The key of the task that its run counts toward.
        task: Option<String>,
        /// The triggers that have led to its run.
        triggers: Vec<String>,
        /// The chat whose lead agent it is.
        chat: Option<String>,
        /// The user who is asked before a run that it starts acts outside.
        consenter: Option<String>,
    },
    /// The author of an issue, a comment or an alert, who acts as a member in the name of the user who let them in.
    Outside {
        user: User,
        name: String,
    },
    Runner {
        id: String,
        name: String,
    },
}

impl Caller {
    /// A sandbox has its starter's.
    pub fn name(&self) -> &str {
        match self {
            Self::Person { user, .. } | Self::Sandbox { user, .. } | Self::Outside { user, .. } => &user.name,
            Self::Runner { name, .. } => name,
        }
    }

    pub fn principal(&self) -> Principal {
        match self {
            Self::Person { user, .. } => Principal::User(user.name.clone()),
            Self::Sandbox { node, .. } => Principal::Sandbox(node.clone()),
            Self::Outside { name, .. } => Principal::Outside(name.clone()),
            Self::Runner { name, .. } => Principal::Runner(name.clone()),
        }
    }

    pub(crate) fn user(&self) -> Option<&User> {
        match self {
            Self::Person { user, .. } | Self::Sandbox { user, .. } | Self::Outside { user, .. } => Some(user),
            Self::Runner { .. } => None,
        }
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.user().is_some_and(|user| user.admin)
    }

    pub(crate) fn is_lead(&self) -> bool {
        matches!(self, Self::Sandbox { chat: Some(_), .. })
    }

    /// Set for an agent that must ask this person before anything happens outside.
    pub(crate) fn consenter(&self) -> Option<&str> {
        match self {
            Self::Sandbox { consenter, .. } => consenter.as_deref(),
            _ => None,
        }
    }

    /// Someone else may have written what runs in a sandbox, so of its starter's private chats it has only its own.
    pub(crate) fn may_read(&self, chat: &crate::Chat) -> bool {
        match self {
            Self::Sandbox { chat: own, .. } => chat.shared || own.as_ref() == Some(&chat.id),
            _ => chat.shared || chat.owner == self.name() || self.is_admin(),
        }
    }

    pub(crate) fn role_in(&self, project: &str) -> Option<UserRole> {
        self.user()?.role_in(project)
    }

    pub(crate) fn as_starter(&self, project: &str) -> Starter {
        let role = self.role_in(project).unwrap_or(UserRole::Viewer);
        let person = Starter { name: self.name().to_owned(), role, ..Starter::default() };
        match self {
            Self::Sandbox { payers, permissions, triggers, consenter, .. } => Starter {
                sponsors: payers.clone(),
                permissions: Some(permissions.clone()),
                triggers: triggers.clone(),
                consenter: consenter.clone(),
                ..person
            },
            _ => person,
        }
    }

    /// A sandbox's own.
    pub(crate) fn run(&self) -> Option<&str> {
        match self {
            Self::Sandbox { run, .. } => Some(run),
            _ => None,
        }
    }

    /// A sandbox's outermost run.
    pub(crate) fn family(&self) -> Option<&str> {
        match self {
            Self::Sandbox { family, .. } => Some(family),
            _ => None,
        }
    }

    pub(crate) fn attempt(&self) -> Option<&str> {
        match self {
            Self::Sandbox { attempt, .. } => attempt.as_deref(),
            _ => None,
        }
    }

    pub(crate) fn runner_id(&self) -> Option<&str> {
        match self {
            Self::Runner { id, .. } => Some(id),
            _ => None,
        }
    }
}

/// The user with no role but in this project, and there none above `highest`.
pub(crate) fn narrowed(user: User, project: &str, highest: UserRole) -> User {
    let role = user.role_in(project).map(|role| role.min(highest).min(UserRole::Maintainer));
    User { admin: false, roles: role.map(|role| (project.to_owned(), role)).into_iter().collect(), ..user }
}

pub(crate) fn check_project_name(project: &str) -> Result<()> {
    check_name("a project", project)
}
