//! Settings: defaults, then `baton.toml` in the data folder, then `BATON_*` variables. Flags win
//! over all three, in the commands that have them.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::Path;
use std::time::Duration;

use figment::Figment;
use figment::providers::{Format, Serialized, Toml};
use serde::{Deserialize, Deserializer, de};

use crate::exit::usage;

const DEFAULT_LEASE: Duration = Duration::from_secs(60);
const SHORTEST_LEASE: Duration = Duration::from_secs(1);

/// Other `BATON_*` variables, such as a sandbox's, are not settings.
const FROM_VARIABLES: [&str; 10] =
    ["server", "token", "project", "listen", "advertise", "database", "lease", "join", "name", "slots"];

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
}

/// How long a silent runner keeps its attempts.
pub struct Lease(pub Duration);

impl Settings {
    pub fn load(home: &Path) -> anyhow::Result<Self> {
        let file = home.join("baton.toml");
        let mut layers = Figment::new();
        if file.exists() {
            layers = layers.merge(Toml::file_exact(&file));
        }
        // As text, because figment's own provider would make a number of a project called 2027.
        let variable = |key: &str| std::env::var(variable_for(key)).ok().filter(|value| !value.is_empty());
        let variables: BTreeMap<_, _> =
            FROM_VARIABLES.into_iter().filter_map(|key| Some((key, variable(key)?))).collect();

        layers.merge(Serialized::defaults(&variables)).extract_lossy().map_err(|error| {
            let place = match error.path.first() {
                Some(key) if variables.contains_key(key.as_str()) => variable_for(key),
                Some(key) => format!("`{key}` in {}", file.display()),
                None => file.display().to_string(),
            };
            usage(format!("{place}: {}", error.kind))
        })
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
