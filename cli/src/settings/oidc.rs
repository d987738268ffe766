//! The `[oidc]` table.

use std::collections::BTreeMap;

use baton_server::oidc::{Registration, is_private};
use baton_server::{GroupRoles, SingleSignOn};
use baton_sop::{UserRole, names};
use serde::Deserialize;

use super::{Settings, Words, web_address};
use crate::exit::usage;

const SECRET_VARIABLE: &str = "BATON_OIDC_CLIENT_SECRET";
const GROUP_RULE: &str = r#"write "admin", or projects with their roles, like { web = "member" }"#;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Table {
    issuer: String,
    client_id: String,
    client_secret: Option<String>,
    scopes: Option<Words>,
    name_claim: Option<String>,
    groups_claim: Option<String>,
    #[serde(default)]
    trust_names: bool,
    groups: BTreeMap<String, Roles>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "write \"admin\", or a viewer, member or maintainer for each project, like { web = \"member\" }"
)]
enum Roles {
    Everywhere(UserRole),
    ByProject(BTreeMap<String, UserRole>),
}

impl Settings {
    pub fn single_sign_on(&self) -> anyhow::Result<Option<SingleSignOn>> {
        let Some(table) = &self.oidc else { return Ok(None) };
        if !web_address(&table.issuer).is_some_and(|issuer| is_private(&issuer)) {
            return Err(usage("write `oidc.issuer` as the provider does, like https://id.example.com"));
        }
        if table.client_id.is_empty() {
            return Err(usage("`oidc.client_id` is empty: copy it from where Baton is registered at the provider"));
        }
        if table.groups.is_empty() {
            return Err(usage(format!(
                "nobody could sign in while `oidc.groups` is empty: for each group, {GROUP_RULE}"
            )));
        }
        let scopes = table.scopes.as_ref().map(|words| words.each().flat_map(str::split_whitespace).collect());
        let scopes: Vec<&str> = scopes.unwrap_or(vec!["profile", "groups"]);
        let registration = Registration {
            issuer: table.issuer.clone(),
            client_id: table.client_id.clone(),
            client_secret: [std::env::var(SECRET_VARIABLE).ok(), table.client_secret.clone()]
                .into_iter()
                .flatten()
                .find(|secret| !secret.is_empty()),
            scopes: scopes.into_iter().filter(|scope| *scope != "openid").map(str::to_owned).collect(),
            name_claim: table.name_claim.clone().unwrap_or("preferred_username".into()),
            groups_claim: table.groups_claim.clone().unwrap_or("groups".into()),
        };
        let group = |(name, roles): (&String, &Roles)| match roles.checked() {
            Some(roles) => Ok((name.clone(), roles)),
            None => Err(usage(format!("for the group `{name}` in `oidc.groups`, {GROUP_RULE}"))),
        };
        let groups = table.groups.iter().map(group).collect::<anyhow::Result<_>>()?;
        Ok(Some(SingleSignOn { registration, groups, trusts_names: table.trust_names }))
    }
}

impl Roles {
    fn checked(&self) -> Option<GroupRoles> {
        let is_valid = |(project, role): (&String, &UserRole)| names::is_name(project) && *role != UserRole::Admin;
        match self {
            Self::Everywhere(role) => (*role == UserRole::Admin).then_some(GroupRoles::Admin),
            Self::ByProject(roles) => roles.iter().all(is_valid).then(|| GroupRoles::In(roles.clone())),
        }
    }
}
