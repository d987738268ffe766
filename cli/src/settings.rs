//! Settings: defaults, then `baton.toml` in the data folder, then `BATON_*` variables. Flags win
//! over all three, in the commands that have them.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Duration;

use baton_daemon::{ExtraMount, SandboxSettings};
use baton_sop::Network;
use figment::Figment;
use figment::providers::{Format, Serialized, Toml};
use serde::{Deserialize, Deserializer, de};

use crate::exit::usage;

const DEFAULT_LEASE: Duration = Duration::from_secs(60);
const SHORTEST_LEASE: Duration = Duration::from_secs(1);

/// Other `BATON_*` variables, such as a sandbox's, are not settings.
const FROM_VARIABLES: [&str; 9] =
    ["server", "token", "listen", "advertise", "database", "lease", "join", "name", "slots"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub server: Option<String>,
    pub token: Option<String>,
    pub project: Option<String>,

    pub listen: Option<String>,
    pub advertise: Option<String>,
    pub database: Option<String>,
    pub lease: Lease,

    pub join: Option<String>,
    pub name: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub slots: Option<NonZeroU16>,
    pub sandbox: SandboxTable,
}

/// The `[sandbox]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxTable {
    mounts: Vec<ExtraMount>,
    network: Option<Words>,
    proxy: Option<String>,
    no_proxy: Option<Words>,
    ca: Option<PathBuf>,
    images: Option<Words>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a text in quotes, or a list of them")]
enum Words {
    One(String),
    Many(Vec<String>),
}

/// How long a silent runner keeps its attempts.
pub struct Lease(pub Duration);

impl Settings {
    pub fn load(home: &Path) -> anyhow::Result<Self> {
        let file = home.join("baton.toml");
        let mut layers = Figment::new();
        if file.exists() {
            let saved = crate::definitions::read(&file)?;
            layers = layers.merge(Toml::string(&baton_sop::decode_text(&saved.path, &saved.content)?));
        }
        // As text, because figment's own provider would make a number of a project called 2027.
        let variable = |key: &str| std::env::var(variable_for(key)).ok().filter(|value| !value.is_empty());
        let variables: BTreeMap<_, _> =
            FROM_VARIABLES.into_iter().filter_map(|key| Some((key, variable(key)?))).collect();

        layers.merge(Serialized::defaults(&variables)).extract_lossy().map_err(|error| {
            let place = match error.path.first() {
                Some(key) if variables.contains_key(key.as_str()) => variable_for(key),
                Some(_) => format!("`{}` in {}", error.path.join("."), file.display()),
                None => file.display().to_string(),
            };
            usage(format!("{place}: {}", error.kind))
        })
    }
}

impl SandboxTable {
    /// The proxy defaults to that of the usual variables.
    pub fn resolve(&self) -> anyhow::Result<SandboxSettings> {
        let variable = |name: &str| {
            let in_either_case =
                [name.to_owned(), name.to_lowercase()].into_iter().filter_map(|name| std::env::var(name).ok());
            in_either_case.into_iter().find(|value| !value.is_empty())
        };
        let network = self.network.as_ref().map(|words| Network::from_words(words.as_slice())).transpose();
        let network = network.map_err(|problem| usage(format!("`sandbox.network` in baton.toml: {problem}")))?;
        let proxy = self.proxy.clone().or_else(|| variable("HTTPS_PROXY")).filter(|proxy| !proxy.is_empty());
        let no_proxy = self.no_proxy.as_ref().map(|words| words.as_slice().join(",")).or_else(|| variable("NO_PROXY"));
        Ok(SandboxSettings {
            mounts: self.mounts.clone(),
            network: network.map(baton_server::network),
            proxy: proxy.map(checked_proxy).transpose()?,
            no_proxy: no_proxy.unwrap_or_default(),
            ca: self.ca.clone(),
            images: self.images.as_ref().map(|words| words.as_slice().to_vec()),
        })
    }
}

fn checked_proxy(given: String) -> anyhow::Result<String> {
    let url = if given.contains("://") { given } else { format!("http://{given}") };
    match url::Url::parse(&url) {
        Ok(parsed) if parsed.scheme() == "http" => Ok(url),
        // The value is not repeated, since it may hold a password.
        _ => Err(usage(
            "write `sandbox.proxy` or HTTPS_PROXY like http://proxy.example.com:3128, or set `sandbox.proxy = \"\"`",
        )),
    }
}

impl Words {
    fn as_slice(&self) -> &[String] {
        match self {
            Self::One(word) => std::slice::from_ref(word),
            Self::Many(words) => words,
        }
    }
}

fn variable_for(key: &str) -> String {
    format!("BATON_{}", key.to_uppercase())
}

impl Default for Lease {
    fn default() -> Self {
        Self(DEFAULT_LEASE)
    }
}

impl<'de> Deserialize<'de> for Lease {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let lease = String::deserialize(deserializer)
            .ok()
            .and_then(|text| humantime::parse_duration(&text.to_lowercase()).ok());
        let expected = || de::Error::custom("write a time of a second or more, like \"60s\" or \"2m\"");
        lease.filter(|lease| *lease >= SHORTEST_LEASE).map(Self).ok_or_else(expected)
    }
}
