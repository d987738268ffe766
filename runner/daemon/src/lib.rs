//! The runner: it dials the control plane, takes attempts, and runs each in a sandbox.
//!
//! It knows nothing of SOPs, and keeps nothing that matters but its identity. Whatever it was
//! doing when it stopped is run again, by an agent from its last checkpoint.

#[cfg(target_os = "linux")]
mod attempt;
#[cfg(target_os = "linux")]
mod cell;
#[cfg(target_os = "linux")]
mod doctor;
#[cfg(target_os = "linux")]
mod error;
#[cfg(target_os = "linux")]
mod host;
mod identity;
#[cfg(target_os = "linux")]
mod line;
#[cfg(target_os = "linux")]
mod link;
#[cfg(target_os = "linux")]
mod local;
#[cfg(target_os = "linux")]
mod runtimes;
mod settings;
pub mod tenure;
#[cfg(target_os = "linux")]
mod vitals;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use baton_agents::Configuration as RuntimeConfiguration;
use baton_proto::token::JoinToken;
#[cfg(target_os = "linux")]
pub use doctor::{Finding, Health};
#[cfg(target_os = "linux")]
pub use host::overlay::take_own_mounts;
pub use identity::Identity;
#[cfg(target_os = "linux")]
pub use local::{Executed, Execution, Local};
pub use settings::{ExtraMount, Offer, SandboxSettings};

pub struct Config {
    pub folder: PathBuf,
    /// BATON_HOME, which holds `folder` and which no sandbox may see.
    pub data_folder: PathBuf,
    pub sandbox: SandboxSettings,
    /// Needed on the first start, and to come back after a removal or with an expired certificate.
    pub join: Option<JoinToken>,
    /// Where the control plane is now, if it has moved since the runner joined.
    pub server: Option<String>,
    /// Used when joining.
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub slots: u32,
    pub offer: Offer,
    /// The `host:port` for Prometheus.
    pub metrics: Option<String>,
}

/// Runs until `shutdown` completes, or the control plane turns the runner away.
#[cfg(target_os = "linux")]
pub async fn run(config: Config, shutdown: impl Future<Output = ()>) -> anyhow::Result<()> {
    let mut shutdown = std::pin::pin!(shutdown);
    let for_monitors = baton_proto::monitor::listen(config.metrics.as_deref()).await?;
    let prepare = async {
        // The host is checked first, so that a join token is not spent on one that cannot work.
        let host = host::Host::prepare(&config.folder, &config.data_folder, config.sandbox.clone())?;
        host.try_a_sandbox()?;
        baton_workspace::check_version().await?;
        let identity = Identity::establish(&config).await?;
        let host = std::sync::Arc::new(host);
        anyhow::Ok((link::Link::new(&config, identity, host.clone()).await?, host))
    };
    let (mut link, host) = tokio::select! {
        prepared = prepare => prepared?,
        () = &mut shutdown => return Ok(()),
    };
    let monitoring = link.serve_monitors(for_monitors);
    let outcome = tokio::select! {
        turned_away = link.attend() => Err(turned_away),
        () = shutdown => Ok(()),
        () = monitoring => Ok(()),
        never = host.clone().keep_reclaiming(config.offer) => match never {},
    };
    link.hand_back().await;
    // A sandbox that is still dying may leave a file, which the next start removes.
    let _ = baton_workspace::files::remove_tree(&host.shelf.attempts());
    outcome
}

#[cfg(target_os = "linux")]
fn duration_of(duration: Option<prost_types::Duration>) -> std::time::Duration {
    duration.and_then(|duration| duration.try_into().ok()).unwrap_or_default()
}

#[cfg(not(target_os = "linux"))]
pub async fn run(_: Config, _: impl Future<Output = ()>) -> anyhow::Result<()> {
    anyhow::bail!("a runner needs Linux for its sandboxes: start one on a build host with `baton runner --join`")
}
