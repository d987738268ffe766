//! Users, their tokens and projects, and the audit log.

use baton_proto::v1;
use baton_service::{AuditEntry, Member, Project, ProjectView, Token, TokenKind, TokenScope, User};
use baton_sop::UserRole;
use tonic::Status;

use super::{FromNumber, ToProto, invalid, required};

same_variants!(UserRole { Viewer, Member, Maintainer, Admin });
same_variants!(TokenKind { Invite, Login, Program });

/// A role that this version does not know must not become the default one.
pub(crate) fn user_role(field: i32) -> Result<Option<UserRole>, Status> {
    v1::UserRole::try_from(field).map_err(|_| invalid(format!("there is no role {field}")))?;
    Ok(UserRole::from_number(field))
}

pub(crate) fn token_scope(v1::TokenScope { project, role }: v1::TokenScope) -> Result<TokenScope, Status> {
    Ok(TokenScope { project, role: required(user_role(role)?, "scope.role")? })
}

impl ToProto for User {
    type Message = v1::User;

    fn into_proto(self) -> v1::User {
        let roles = self.roles.into_iter().map(|(project, role)| (project, role.into_proto())).collect();
        v1::User { name: self.name, admin: self.admin, roles }
    }
}

impl ToProto for Token {
    type Message = v1::Token;

    fn into_proto(self) -> v1::Token {
        v1::Token {
            id: self.id,
            user: self.user,
            kind: self.kind.into_proto(),
            label: self.label,
            scope: self.scope.map(|TokenScope { project, role }| v1::TokenScope { project, role: role.into_proto() }),
            create_time: Some(self.create_time.into_proto()),
            expire_time: self.expire_time.into_proto(),
        }
    }
}

impl ToProto for ProjectView {
    type Message = v1::Project;

    fn into_proto(self) -> v1::Project {
        let Project { name, created_by, create_time } = self.project;
        v1::Project { name, created_by, create_time: Some(create_time.into_proto()), role: self.role.into_proto() }
    }
}

impl ToProto for Member {
    type Message = v1::Member;

    fn into_proto(self) -> v1::Member {
        v1::Member { user: self.user, role: self.role.into_proto() }
    }
}

impl ToProto for AuditEntry {
    type Message = v1::AuditEntry;

    fn into_proto(self) -> v1::AuditEntry {
        let Self { number, project, time, principal, token, action, subject, detail, .. } = self;
        v1::AuditEntry { number, time: Some(time.into_proto()), principal, token, project, action, subject, detail }
    }
}
