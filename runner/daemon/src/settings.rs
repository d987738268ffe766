//! What a runner's operator decides.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use baton_proto::v1::Network;
use serde::Deserialize;

use crate::RuntimeConfiguration;

/// What a runner gives of its machine. `None` stands for the default.
#[derive(Debug, Clone, Copy)]
pub struct Offer {
    pub cpu_millis: Option<u64>,
    pub memory_bytes: Option<u64>,
    /// It takes no work while less than this is free.
    pub disk_reserve_bytes: Option<u64>,
    /// How long a mirror, a cache or an image stays after its last use.
    pub keep_unused: Duration,
}

/// For all of its sandboxes.
#[derive(Debug, Clone, Default)]
pub struct SandboxSettings {
    pub mounts: Vec<ExtraMount>,
    /// No node reaches more than this.
    pub network: Option<Network>,
    /// The company's proxy, as `http://[user:password@]host:port`.
    pub proxy: Option<String>,
    pub no_proxy: String,
    /// A PEM file of certificates to trust beside the system's.
    pub ca: Option<PathBuf>,
    /// The folders and registries that images may come from; any, if `None`.
    pub images: Option<Vec<String>>,
    /// Whether workspaces may be overlays, where those work.
    pub overlays: bool,
    /// Beside the built-in ones, by name.
    pub runtimes: BTreeMap<String, RuntimeConfiguration>,
    /// How often an agent's work is saved.
    pub checkpoint_interval: Duration,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExtraMount {
    pub source: PathBuf,
    /// The source's own path, if none.
    pub target: Option<PathBuf>,
    #[serde(default)]
    pub writable: bool,
}
