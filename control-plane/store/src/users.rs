//! People, and their roles.

use std::collections::BTreeMap;

use baton_sop::UserRole;

use crate::database::int;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct User {
    pub name: String,
    pub admin: bool,
    pub removed: bool,
    /// By project.
    pub roles: BTreeMap<String, UserRole>,
}

pub struct Member {
    pub user: String,
    pub role: UserRole,
}

from_row!(Member { user = "name", role });
stored_as_word!(UserRole);

/// A user's name, `admin` and `removed`, with one of their projects and the role there.
type RoleRow = (String, bool, bool, Option<String>, Option<UserRole>);

impl User {
    pub fn role_in(&self, project: &str) -> Option<UserRole> {
        if self.admin { Some(UserRole::Admin) } else { self.roles.get(project).copied() }
    }
}

impl Reader {
    /// Also one who was removed.
    pub async fn user(&mut self, name: &str) -> Result<Option<User>> {
        let sql = "SELECT name, admin, removed, project, role FROM users LEFT JOIN members ON user_name = name
            WHERE name = $1";
        Ok(users_of(rows!(self, fetch_all, sql, name)).pop())
    }

    /// `None` also for one who is unknown or was removed.
    pub async fn role_of(&mut self, name: &str, project: &str) -> Result<Option<UserRole>> {
        Ok(self.user(name).await?.filter(|user| !user.removed).and_then(|user| user.role_in(project)))
    }

    /// Without those who were removed.
    pub async fn users_after(&mut self, name: &str, limit: usize) -> Result<Vec<User>> {
        let sql = "SELECT name, admin, removed, project, role
            FROM (SELECT * FROM users WHERE name > $1 AND NOT removed ORDER BY name LIMIT $2) AS page
            LEFT JOIN members ON user_name = name ORDER BY name";
        Ok(users_of(rows!(self, fetch_all, sql, name, int(limit))))
    }

    /// The admins too.
    pub async fn members_after(&mut self, project: &str, name: &str, limit: usize) -> Result<Vec<Member>> {
        let sql = "SELECT name, CASE WHEN admin THEN 'admin' ELSE role END AS role
            FROM users LEFT JOIN members ON user_name = name AND project = $1
            WHERE name > $2 AND (admin OR role IS NOT NULL) ORDER BY name LIMIT $3";
        Ok(rows!(self, fetch_all, sql, project, name, int(limit)))
    }
}

impl Writer {
    /// Leaves their roles alone.
    pub async fn put_user(&mut self, user: &User) -> Result<()> {
        let sql = "INSERT INTO users (name, admin, removed) VALUES ($1, $2, $3)
            ON CONFLICT (name) DO UPDATE SET admin = excluded.admin, removed = excluded.removed";
        execute!(self, sql, &user.name, user.admin, user.removed);
        Ok(())
    }

    pub async fn put_member(&mut self, project: &str, user: &str, role: UserRole) -> Result<()> {
        let sql = "INSERT INTO members (project, user_name, role) VALUES ($1, $2, $3)
            ON CONFLICT (project, user_name) DO UPDATE SET role = excluded.role";
        execute!(self, sql, project, user, role);
        Ok(())
    }

    /// Returns whether they were one.
    pub async fn delete_member(&mut self, project: &str, user: &str) -> Result<bool> {
        Ok(execute!(self, "DELETE FROM members WHERE project = $1 AND user_name = $2", project, user) == 1)
    }
}

/// A user's rows follow each other.
fn users_of(rows: Vec<RoleRow>) -> Vec<User> {
    let user_of = |rows: &[RoleRow]| {
        let (name, admin, removed, ..) = rows[0].clone();
        let roles = rows.iter().filter_map(|(.., project, role)| project.clone().zip(*role)).collect();
        User { name, admin, removed, roles }
    };
    rows.chunk_by(|one, next| one.0 == next.0).map(user_of).collect()
}
