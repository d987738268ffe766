//! The delivery profile: `release` in a project file. Templates see it as `project.release`.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::{Cron, Network, Panel};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub when: When,
    /// The registered repository that is released by itself.
    pub repo: Option<String>,
    /// `None` for its default branch.
    pub branch: Option<String>,
    /// Set for `batched`.
    pub cron: Option<Cron>,
    /// Whether the release engineer takes part.
    pub engineer: bool,
    pub components: Vec<Component>,
    /// In the order in which a release reaches them.
    pub environments: Vec<Environment>,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum When {
    OnMerge,
    OnDemand,
    Batched,
    #[default]
    None,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Component {
    pub name: String,
    /// Where its commands run.
    pub folder: String,
    /// The paths below that which the build leaves for later stages.
    pub built: Vec<String>,
    pub commands: BTreeMap<Stage, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    Install,
    Build,
    Test,
    Lint,
    Security,
    Deploy,
    Verify,
    Monitor,
    Rollback,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    pub name: String,
    /// Set for production.
    pub approval: Option<Panel>,
    pub env: BTreeMap<String, String>,
    pub secrets: Vec<String>,
    /// In place of a node's own.
    pub network: Option<Network>,
    pub runs_on: BTreeMap<String, String>,
    /// By component, in place of its own.
    pub commands: BTreeMap<String, BTreeMap<Stage, String>>,
    pub smoke: Vec<SmokeCheck>,
    /// How long a new version may take to answer.
    pub warm_up: Duration,
    pub soak: Duration,
    pub interval: Duration,
    /// How often each check may miss during the soak.
    pub tolerance: u32,
    /// For each `verify` and `monitor` command.
    pub timeout: Duration,
}

/// `${NAME}` in its texts stands for a variable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SmokeCheck {
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub status: u16,
    /// What the reply must contain.
    pub body: Option<String>,
    pub latency: Option<Duration>,
}

impl Release {
    /// That of the SOP which carries a profile out, and of the trigger that starts it.
    pub const NAME: &str = "release";

    pub fn environment(&self, name: &str) -> Option<&Environment> {
        self.environments.iter().find(|environment| environment.name == name)
    }

    /// Each component that has one for this stage, in order.
    pub fn commands<'a>(&'a self, stage: Stage, place: Option<&'a Environment>) -> Vec<(&'a Component, &'a str)> {
        let command_of = |component: &'a Component| {
            let own = place.and_then(|environment| environment.commands.get(&component.name)?.get(&stage));
            Some((component, own.or(component.commands.get(&stage))?.as_str()))
        };
        self.components.iter().filter_map(command_of).collect()
    }
}

impl Stage {
    pub(crate) const OF_THE_BUILD: [Self; 5] = [Self::Install, Self::Build, Self::Test, Self::Lint, Self::Security];
    pub(crate) const OF_AN_ENVIRONMENT: [Self; 4] = [Self::Deploy, Self::Verify, Self::Monitor, Self::Rollback];
}

impl Environment {
    /// What a node may reach there. The hosts of the smoke checks are always among it.
    pub fn network_for(&self, own: &Network) -> Network {
        let mut network = self.network.as_ref().unwrap_or(own).clone();
        let hosts: Vec<_> = self.smoke.iter().filter_map(|check| host_in(&check.url)).collect();
        network.hosts.extend(Network::from_words(&hosts).unwrap_or_default().hosts);
        network
    }
}

/// As `host:port`.
pub(crate) fn host_in(url: &str) -> Option<String> {
    let url = url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let host = format!("{}:{}", url.host_str()?, url.port_or_known_default()?);
    Network::from_words(std::slice::from_ref(&host)).is_ok().then_some(host)
}
