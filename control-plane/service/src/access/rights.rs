//! What each caller may do. Every call asks here, and nothing else compares a role with a need.

use baton_sop::Permission::{self, Definitions, Memory, Runs, Tasks};
use baton_sop::UserRole::{self, Admin, Maintainer, Member, Viewer};

use super::check_project_name;
use crate::{Caller, Error, Result, Token, TokenKind, TokenScope, User};

#[derive(Debug, Clone, Copy)]
pub(crate) enum Action<'a> {
    /// Take attempts, and act under the leases that the caller holds.
    Execute,
    /// Learn who one is.
    Introduce,
    /// What any person may: see prices, and their own projects, runners and tokens.
    LookAround,
    /// Make a token or a login word for oneself, or revoke another of one's own.
    MakeToken,
    RevokeToken(&'a Token),
    /// What concerns the whole installation. The words complete "only an admin may …".
    Administer(&'static str),
    In(&'a str, Right),
}

impl Action<'_> {
    pub const OTHERS_TOKENS: Self = Self::Administer("see or revoke another user's tokens");
}

/// Something done in one project.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Right {
    ReadRuns,
    ReadTasks,
    ReadDefinitions,
    ReadLessons,
    /// Members, the budget, usage, and the names of accounts and secrets.
    ReadSettings,
    Upload,
    /// Also signal any run, and steer one's own.
    StartRuns,
    /// Also comment, and write criteria.
    AddTasks,
    /// Also start any, and move one's own.
    EditTasks,
    /// Also answer questions, and raise the budget of a run that one may steer.
    Decide,
    Converse,
    AddLessons,
    /// Rate and approve any, and edit and revoke one's own and those of agents.
    CurateLessons,
    /// On a run that one may steer.
    OpenShells,
    KeepOwnSubscription,
    KeepOwnNotifier,
    Rehearse,
    SteerAnyRun,
    ApplyDefinitions,
    /// Run with a `network` other than that of the applied project file.
    ChooseNetwork,
    /// Bring commits into a default branch that were in a run's base, and so in no diff that anyone judged.
    MergeAnyBase,
    /// The words complete "only a maintainer may …".
    Maintain(&'static str),
    UseRunnersPaths,
}

impl Right {
    /// The lowest role that has it, the permissions of which a sandbox needs one, and its words.
    fn terms(self) -> (UserRole, &'static [Permission], &'static str) {
        match self {
            Self::ReadRuns => (Viewer, &[Runs], "read runs"),
            Self::ReadDefinitions => (Viewer, &[Definitions, Runs, Tasks], "read definitions"),
            Self::ReadTasks => (Viewer, &[Tasks], "read tasks"),
            Self::ReadLessons => (Viewer, &[Memory], "read lessons"),
            Self::AddLessons => (Member, &[Memory], "add lessons"),
            Self::CurateLessons => (Member, &[], "rate, approve, edit or revoke a lesson"),
            Self::Upload => (Member, &[Runs, Tasks], "upload commits"),
            Self::AddTasks => (Member, &[Tasks], "add tasks or comment"),
            Self::EditTasks => (Member, &[], "change or move tasks"),
            Self::ReadSettings => (Viewer, &[], "read the project's settings"),
            Self::StartRuns => (Member, &[Runs], "start or steer runs"),
            Self::Decide => (Member, &[], "decide, answer or raise a budget"),
            Self::Converse => (Member, &[], "speak in a chat"),
            Self::OpenShells => (Member, &[], "open a shell"),
            Self::KeepOwnSubscription => (Member, &[], "add or change an account"),
            Self::KeepOwnNotifier => (Member, &[], "manage a notifier"),
            Self::Rehearse => (Member, &[], "rehearse the queue"),
            Self::SteerAnyRun => (Maintainer, &[Runs], "steer another person's run or task"),
            Self::ApplyDefinitions => (Maintainer, &[Definitions], "apply definitions"),
            Self::ChooseNetwork => (Maintainer, &[], "change the project's network"),
            Self::MergeAnyBase => (Maintainer, &[], "merge a run's base into a default branch"),
            Self::Maintain(words) => (Maintainer, &[], words),
            Self::UseRunnersPaths => (Admin, &[], "point a run at a path on a runner's disk"),
        }
    }

    pub fn is_had_by(self, role: UserRole) -> bool {
        role >= self.terms().0
    }
}

impl Caller {
    pub(crate) fn authorize(&self, action: Action<'_>) -> Result<()> {
        if let Action::In(project, _) = action {
            check_project_name(project)?;
        }
        self.objection(action).map_or(Ok(()), |objection| Err(Error::Forbidden(objection)))
    }

    pub(crate) fn may(&self, action: Action<'_>) -> bool {
        self.objection(action).is_none()
    }

    fn objection(&self, action: Action<'_>) -> Option<String> {
        match (self, action) {
            (Self::Runner { .. }, Action::Execute) => None,
            (Self::Runner { .. }, _) => Some("a runner may act only under one of its leases".into()),
            (_, Action::Execute) => Some("only a runner may make this call".into()),
            (_, Action::Introduce) => None,

            (Self::Sandbox { user, permissions, .. }, Action::In(project, right)) => match right.terms() {
                (_, [], words) => Some(format!("a node may not {words}: that takes a person")),
                (_, needed, words) if !needed.iter().any(|permission| permissions.contains(permission)) => {
                    let remedy = format!("add `{}` to its `permissions`", needed[0]);
                    Some(format!("this node may not {words}: {remedy}, and to those of any node that started its run"))
                }
                _ => objection_to_role(user, project, right),
            },
            (Self::Sandbox { .. }, _) => {
                Some("a node may act only on its project's tasks, runs, definitions and lessons".into())
            }

            (Self::Outside { user, .. }, Action::In(project, right)) => objection_to_role(user, project, right),
            (Self::Outside { .. }, _) => Some("an issue or an alert can become a task, and do nothing else".into()),

            (Self::Person { .. }, Action::LookAround) => None,
            (Self::Person { token, .. }, Action::MakeToken) => (token.kind != TokenKind::Login)
                .then(|| "a program's token cannot make or revoke another: do this where you ran `baton login`".into()),
            (Self::Person { user, token }, Action::RevokeToken(other)) => match other {
                _ if other.id == token.id => None,
                _ if other.user == user.name && !user.admin => self.objection(Action::MakeToken),
                _ => self.objection(Action::OTHERS_TOKENS),
            },
            (Self::Person { user, token }, Action::In(project, right)) => match &token.scope {
                Some(TokenScope { project: own, .. }) if own != project => {
                    Some(format!("this token is limited to the project `{own}`, and the call is for `{project}`"))
                }
                Some(scope) if !right.is_had_by(scope.role) => Some(format!(
                    "this token is limited to what {} of `{}` may do: `baton token create` makes another",
                    scope.role.with_article(),
                    scope.project
                )),
                _ => objection_to_role(user, project, right),
            },
            (Self::Person { user, .. }, Action::Administer(words)) => {
                (!user.admin).then(|| format!("only an admin may {words}: `baton project members` names them"))
            }
        }
    }
}

fn objection_to_role(user: &User, project: &str, right: Right) -> Option<String> {
    let (needed, _, words) = right.terms();
    match user.role_in(project) {
        Some(role) if role >= needed => None,
        Some(role) => Some(format!(
            "it takes {} to {words}, and {} is {} of `{project}`: `baton project members` shows whom to ask",
            needed.with_article(),
            user.name,
            role.with_article()
        )),
        None => {
            let own: Vec<_> = user.roles.keys().map(|name| format!("`{name}`")).collect();
            let choice = match own.is_empty() {
                true => String::new(),
                false => format!(", or choose from {} with `--project`", own.join(", ")),
            };
            Some(format!("{} has no role in the project `{project}`: ask an admin for one{choice}", user.name))
        }
    }
}
