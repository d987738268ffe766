//! The control plane without its wire: it owns the transactions, and carries out what the engine
//! decides.
//!
//! All state is in the store. Memory holds caches and wake-up hints, so the process can be killed at any
//! moment, and several can share a database. The future of any call may be dropped too.

mod access;
mod accounts;
mod attempts;
mod definitions;
mod error;
mod fleet;
mod ids;
mod installation;
mod logs;
mod mailbox;
mod outage;
mod paging;
mod relay;
mod retention;
mod runs;
mod secrets;
mod signals;
mod spend;
mod storage;
mod undelivered;
mod vault;
mod work;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use access::Caller;
pub use accounts::{AccountView, ModelAccess, NewAccount};
pub use attempts::{AgentSetting, DeliveryTarget, Grant, SandboxSetting};
pub use baton_store::Error as StoreError;
use baton_store::Store;
pub use baton_store::attempts::{Footprint, NodeAttempt, RefusedHost};
use baton_store::blobs::Blobs;
pub use baton_store::definitions::{DefinitionKind, Version};
pub use baton_store::events::{Logged, NodeChange};
pub use baton_store::invites::Invite;
pub use baton_store::logs::LogKind;
pub use baton_store::repositories::{Bundle, Delivery};
pub use baton_store::runners::Runner;
pub use baton_store::runs::{Author, Lfs, Origin, Run, RunSpec, SourceExtras, Tag};
pub use baton_store::secrets::Secret;
pub use baton_store::usage::{Grouping, ModelRequest, Price, Tokens, UsageGroup, UsageQuery};
pub use definitions::{DefinitionFile, NewDefinition, Shelf};
pub use error::{Error, Result};
pub use fleet::{Hello, NewInvite, Order, QuotaChange, QuotaView, RunnerView, Session};
pub use installation::Ca;
pub use logs::{LogCursor, LogPiece};
pub use paging::{Page, PageRequest};
pub use retention::{Collected, Retention};
pub use runs::{Decided, NewRun, NodeView, RunUpdate, RunView, SopChoice, Source};
pub use secrets::SecretValues;
pub use spend::{BudgetView, PriceView};
pub use storage::Place;
pub use vault::{KEY_BYTES, new_key};

/// A stopped control plane's locks are freed well within a lease, and a busy one's are not taken from it.
const STALLS_PER_LEASE: u32 = 6;
const SHORTEST_STALL: Duration = Duration::from_secs(2);

pub struct Config<'a> {
    pub database: Location<'a>,
    pub blobs: Location<'a>,
    /// Seals credentials and the CA, and derives join secrets.
    pub key: [u8; KEY_BYTES],
    /// How long a silent runner keeps its attempts.
    pub lease: Duration,
    pub retention: Retention,
}

pub enum Location<'a> {
    /// A database's file, or an existing folder for blobs.
    Path(PathBuf),
    Url(&'a str),
}

pub struct ControlPlane {
    store: Store,
    blobs: Blobs,
    vault: vault::Vault,
    prices: spend::Prices,
    lease: Duration,
    retention: Retention,
    pins: runs::Pins,
    departures: fleet::Departures,
    signals: signals::Signals,
    relay: relay::Relay,
}

impl ControlPlane {
    pub async fn open(config: Config<'_>) -> Result<Arc<Self>> {
        let blobs = match config.blobs {
            Location::Path(folder) => Blobs::in_folder(&folder)?,
            Location::Url(url) => Blobs::in_bucket(url, text_variables())?,
        };
        let store = match config.database {
            Location::Path(file) => Store::open_file(&file).await?,
            Location::Url(url) => Store::open_url(url, SHORTEST_STALL.max(config.lease / STALLS_PER_LEASE)).await?,
        };
        let plane = Self {
            store,
            blobs,
            vault: vault::Vault::new(&config.key)?,
            prices: spend::Prices::built_in()?,
            lease: config.lease,
            retention: config.retention,
            pins: runs::Pins::default(),
            departures: fleet::Departures::default(),
            signals: signals::Signals::default(),
            relay: relay::Relay::new(ids::short()?),
        };
        plane.close_earlier_sessions().await?;
        Ok(Arc::new(plane))
    }

    /// Does all that nobody asks for, until the future is dropped.
    pub async fn work(&self) {
        tokio::join!(
            self.schedule(),
            self.expire_leases(),
            self.deliver_mail(),
            self.apply_retention(),
            self.send_hints(),
            self.receive_hints(),
        );
    }

    pub async fn close(&self) {
        self.store.close().await;
    }
}

fn text_variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}
