//! Where a service is, and a client of it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::{Api, Transport};
use crate::gitea::{self, Gitea};
use crate::github::{self, GitHub};
use crate::gitlab::{self, GitLab};
use crate::jira::{self, Jira};
use crate::{Forge, Result, Tracker};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    GitHub,
    GitLab,
    /// Also Forgejo.
    Gitea,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ForgeAddress {
    pub kind: ForgeKind,
    /// The API's root, without a final slash.
    pub api: String,
    /// As `owner/name`, or `group/subgroup/name`.
    pub path: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JiraAddress {
    pub url: String,
    /// Its key.
    pub project: String,
    /// On Jira Cloud, the email address that the token belongs to. Data Center takes a token alone.
    pub user: Option<String>,
}

/// Shares connections and cached replies among clients.
#[derive(Clone, Default)]
pub struct Connector {
    pub(crate) transport: Arc<Transport>,
}

impl ForgeKind {
    /// The ref that has a pull request's head.
    pub fn ref_of_pull_request(self, number: u64) -> String {
        match self {
            Self::GitHub | Self::Gitea => format!("refs/pull/{number}/head"),
            Self::GitLab => format!("refs/merge-requests/{number}/head"),
        }
    }

    /// The user name that git sends with a token.
    pub fn git_user(self) -> &'static str {
        if self == Self::GitLab { "oauth2" } else { "x-access-token" }
    }
}

impl Connector {
    pub fn forge(&self, address: &ForgeAddress, token: &str) -> Result<Box<dyn Forge>> {
        let api = |service| Api::new(&self.transport, service, &address.api, None, token);
        Ok(match address.kind {
            ForgeKind::GitHub => Box::new(GitHub::new(api(&github::SERVICE)?, &address.path)),
            ForgeKind::GitLab => Box::new(GitLab::new(api(&gitlab::SERVICE)?, &address.path)),
            ForgeKind::Gitea => Box::new(Gitea::new(api(&gitea::SERVICE)?, &address.path)),
        })
    }

    pub fn jira(&self, address: &JiraAddress, token: &str) -> Result<Box<dyn Tracker>> {
        let root = format!("{}/rest/api/2", address.url.trim_end_matches('/'));
        let api = Api::new(&self.transport, &jira::SERVICE, &root, address.user.as_deref(), token)?;
        Ok(Box::new(Jira::new(api, address)))
    }
}
