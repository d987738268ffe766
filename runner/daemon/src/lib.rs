//! The runner: it dials the control plane, takes attempts, and runs each in a sandbox.
//!
//! It knows nothing of SOPs, and keeps nothing that matters but its identity. Whatever it was
//! doing when it stopped is run again.

#[cfg(target_os = "linux")]
mod attempt;
#[cfg(target_os = "linux")]
mod backoff;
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
mod link;
#[cfg(target_os = "linux")]
mod local;
mod settings;

use std::collections::BTreeMap;
use std::path::PathBuf;

use baton_proto::token::JoinToken;
#[cfg(target_os = "linux")]
pub use doctor::{Finding, Health};
pub use identity::Identity;
#[cfg(target_os = "linux")]
pub use local::{Executed, Execution, Local};
pub use settings::{ExtraMount, SandboxSettings};

pub struct Config {
    pub folder: PathBuf,
    /// BATON_HOME, which holds `folder` and which no sandbox may see.
    pub data_folder: PathBuf,
    pub sandbox: SandboxSettings,
    /// Needed on the first start only.
    pub join: Option<JoinToken>,
    /// Where the control plane is now, if it has moved since the runner joined.
    pub server: Option<String>,
    /// Used when joining.
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub slots: u32,
}

/// Runs until `shutdown` completes, or the control plane turns the runner away.
#[cfg(target_os = "linux")]
pub async fn run(config: Config, shutdown: impl Future<Output = ()>) -> anyhow::Result<()> {
    let mut shutdown = std::pin::pin!(shutdown);
    let prepare = async {
        // The host is checked first, so that a join token is not spent on one that cannot work.
        let host = host::Host::prepare(&config.folder, &config.data_folder, config.sandbox.clone())?;
        host.try_a_sandbox()?;
        baton_workspace::check_version().await?;
        let identity = Identity::establish(&config).await?;
        link::Link::new(&config, &identity, host)
    };
    let mut link = tokio::select! {
        link = prepare => link?,
        () = &mut shutdown => return Ok(()),
    };
    tokio::select! {
        turned_away = link.attend() => return turned_away,
        () = shutdown => {}
    }
    link.hand_back().await;
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub async fn run(_: Config, _: impl Future<Output = ()>) -> anyhow::Result<()> {
    anyhow::bail!("a runner needs Linux for its sandboxes: start one on a build host with `baton runner --join`")
}
