//! The control plane without its wire: it owns the transactions, and carries out what the engine
//! decides.
//!
//! All state is in the store. Memory holds caches, the streams of connected runners, and wake-up
//! hints, so the process can be killed at any moment. The future of any call may be dropped too.

mod access;
mod accounts;
mod attempts;
mod budgets;
mod definitions;
mod error;
mod fleet;
mod ids;
mod logs;
mod mailbox;
mod paging;
mod prices;
mod runs;
mod secrets;
mod signals;
mod storage;
mod vault;
mod work;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use access::Caller;
pub use accounts::{ModelAccess, NewAccount};
pub use attempts::{DeliveryTarget, Grant, Lease, SandboxSetting};
use baton_engine::Timestamp;
use baton_store::Store;
pub use baton_store::accounts::{ModelRequest, Provider, Tokens};
pub use baton_store::attempts::{Footprint, NodeAttempt, RefusedHost};
use baton_store::blobs::Blobs;
pub use baton_store::definitions::{DefinitionKind, Version};
pub use baton_store::events::{Logged, NodeChange};
pub use baton_store::logs::LogKind;
pub use baton_store::repositories::{Bundle, Delivery};
pub use baton_store::runs::{Author, Lfs, Origin, Run, RunSpec, SourceExtras, Tag};
pub use baton_store::secrets::Secret;
pub use definitions::{DefinitionFile, NewDefinition, Shelf};
pub use error::{Error, Result};
pub use fleet::{Invite, Order, RunnerView, Session};
pub use logs::{LogCursor, LogPiece};
pub use paging::{Page, PageRequest};
pub use runs::{Decided, NewRun, NodeView, RunUpdate, RunView, SopChoice, Source};
pub use secrets::SecretValues;
pub use vault::{KEY_BYTES, new_key};

pub struct Config<'a> {
    /// An existing folder for blobs.
    pub blobs: &'a Path,
    pub database: Database<'a>,
    /// Seals credentials and derives join secrets.
    pub key: [u8; KEY_BYTES],
    /// How long a silent runner keeps its attempts.
    pub lease: Duration,
}

pub enum Database<'a> {
    File(&'a Path),
    Url(&'a str),
}

pub struct ControlPlane {
    store: Store,
    blobs: Blobs,
    vault: vault::Vault,
    prices: prices::Prices,
    lease: Duration,
    pins: runs::Pins,
    sessions: fleet::Sessions,
    signals: signals::Signals,
}

impl ControlPlane {
    pub async fn open(config: Config<'_>) -> Result<Arc<Self>> {
        let store = match config.database {
            Database::File(path) => Store::open_file(path).await?,
            Database::Url(url) => Store::open_url(url).await?,
        };
        Ok(Arc::new(Self {
            store,
            blobs: Blobs::in_folder(config.blobs)?,
            vault: vault::Vault::new(&config.key)?,
            prices: prices::Prices::built_in()?,
            lease: config.lease,
            pins: runs::Pins::default(),
            sessions: fleet::Sessions::default(),
            signals: signals::Signals::default(),
        }))
    }

    /// Places attempts, expires leases and applies the events that are due, until the future is dropped.
    pub async fn work(&self) {
        tokio::join!(self.schedule(), self.expire_leases(), self.deliver_mail());
    }

    pub async fn close(&self) {
        self.store.close().await;
    }
}

/// For records and timers. Leases never depend on it.
fn now() -> Timestamp {
    Timestamp::default() + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
