//! The control plane without its wire: it owns the transactions, and carries out what the engine
//! decides.
//!
//! All state is in the store. Memory holds caches and wake-up hints, so the process can be killed at any
//! moment, and several can share a database. The future of any call may be dropped too.

mod access;
mod accounts;
mod attempts;
mod audit;
mod backup;
mod bulletins;
mod chats;
mod definitions;
mod deployments;
mod error;
mod fleet;
mod golden;
mod ids;
mod inputs;
mod installation;
mod integrations;
mod logs;
mod mailbox;
mod memory;
mod metrics;
mod night;
mod notifiers;
mod outage;
mod outbox;
mod paging;
mod people;
mod performances;
mod playbooks;
mod pull_requests;
mod put;
mod recipes;
mod relay;
mod retention;
mod rotation;
mod runs;
mod secrets;
mod shells;
mod signals;
mod spend;
mod storage;
mod tasks;
mod triggers;
mod undelivered;
mod vault;
mod words;
mod work;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use access::{Caller, Credential};
pub use accounts::{AccountView, ModelAccess, NewAccount};
pub use attempts::{AgentSetting, AgentTask, DeliveryTarget, Destination, Grant, GrantedJob, SandboxSetting};
pub use backup::{BackupPiece, Restored, restore};
pub use baton_engine::Tag;
use baton_integrations::Connector;
pub use baton_integrations::notify::{Courier, Mailer, Medium, Recipient};
pub use baton_integrations::oidc;
pub use baton_integrations::{ForgeKind, JiraAddress};
use baton_store::Store;
pub use baton_store::attempts::{Footprint, NodeAttempt, PromptPart, RefusedHost};
pub use baton_store::audit::{AuditEntry, AuditQuery};
use baton_store::blobs::Blobs;
pub use baton_store::chats::{Chat, Turn as ChatTurn, TurnState};
pub use baton_store::definitions::{DefinitionKind, Version};
pub use baton_store::deployments::{Contents, Deployment, DeploymentState};
pub use baton_store::events::NodeChange;
pub use baton_store::golden_tasks::GoldenTask;
pub use baton_store::inputs::Input;
pub use baton_store::invites::Invite;
pub use baton_store::lessons::{Lesson, LessonKind, LessonOrigin, LessonScope, LessonSource, LessonState};
pub use baton_store::logs::LogKind;
pub use baton_store::notifiers::{Notice, NoticeState, Notifier, NotifierTerms};
pub use baton_store::projects::Project;
pub use baton_store::pull_requests::{Pull, PullStanding};
pub use baton_store::remotes::Remote;
pub use baton_store::repositories::{Bundle, Delivery};
pub use baton_store::runners::Runner;
pub use baton_store::runs::Run;
pub use baton_store::secrets::Secret;
pub use baton_store::specs::{Author, Lfs, Origin, SourceExtras};
pub use baton_store::tasks::{Brief, Happening, Link, LinkKind, SopOfTask, Task, TaskEntry};
pub use baton_store::tokens::{Token, TokenKind, TokenScope};
pub use baton_store::trackers::{Tracker, TrackerTerms};
pub use baton_store::triggers::{Firing, FiringState, Trigger};
pub use baton_store::usage::{Grouping, ModelRequest, Price, Tokens, UsageGroup, UsageQuery};
pub use baton_store::users::{Member, User};
pub use baton_store::{Error as StoreError, Location};
pub use chats::{ChatChanges, NewChat, Speech};
pub use definitions::{CatalogEntry, DefinitionFile, Mistake, NewDefinition, Shelf};
pub use error::{Error, Result};
pub use fleet::{Admission, Hello, NewInvite, Order, QuotaChange, QuotaView, RunnerView, Session};
pub use golden::{Comparison, ExperimentView, Measurement, NewGoldenTask, Preference};
pub use installation::Ca;
pub use integrations::{FetchTarget, GitOrigin, Integration, NewRemote, Webhook};
pub use logs::{LogCursor, LogPiece};
pub use memory::{LessonChanges, LessonQuery, LessonView, MemoryTool, NewLesson, Recall, Recalled};
pub use night::{AspectReport, Digest, DigestEntry, Rehearsal, Shortcoming, StopScope, StopView, WorstCase};
pub use notifiers::NewNotifier;
pub use paging::{Page, PageRequest};
pub use people::{GroupRoles, Invitation, Issued, NewToken, ProjectView, SingleSignOn};
pub use performances::{RoleReport, RoleScore, StudyQuery};
pub use playbooks::{PlaybookFiles, PlaybookView};
pub use put::Put;
pub use retention::{Collected, Retention};
pub use runs::{Decided, NewRun, NodeView, RunUpdate, RunView, SopChoice};
pub use secrets::{NewSecret, SecretValues};
pub use shells::{NewShell, ShellNews};
pub use spend::{BudgetView, PriceView};
pub use storage::{Place, Registered, Source, Upload};
pub use tasks::{
    BoardView, CardMove, CriterionStanding, InboxItem, InboxKind, Limited, NewTask, Proposal, TaskChanges, TaskTool,
    TaskView, WorkGroup, WorkReport,
};
pub use triggers::NewTrigger;
pub use vault::{KEY_BYTES, new_key};

/// A stopped control plane's locks are freed well within a lease, and a busy one's are not taken from it.
const STALLS_PER_LEASE: u32 = 6;
const SHORTEST_STALL: Duration = Duration::from_secs(2);

pub struct Config {
    pub database: Location,
    pub blobs: Location,
    /// Takes a copy of the tables while a backup is made.
    pub scratch_folder: PathBuf,
    /// Seals credentials and the CA, and derives secrets.
    pub key: [u8; KEY_BYTES],
    /// How long a silent runner keeps its attempts.
    pub lease: Duration,
    pub login_lifetime: Duration,
    /// How often forges and trackers are asked, where no webhook says that something has changed.
    pub poll_interval: Duration,
    pub retention: Retention,
    pub courier: Courier,
    pub single_sign_on: Option<SingleSignOn>,
}

pub struct ControlPlane {
    store: Store,
    blobs: Blobs,
    vault: vault::Vault,
    prices: spend::Prices,
    scratch_folder: PathBuf,
    lease: Duration,
    login_lifetime: Duration,
    poll_interval: Duration,
    connector: Connector,
    courier: Courier,
    single_sign_on: Option<SingleSignOn>,
    guesses: people::Guesses,
    /// The `host:port` that links name.
    address: OnceLock<String>,
    metrics: metrics::Metrics,
    retention: Retention,
    pins: runs::Pins,
    departures: fleet::Departures,
    signals: signals::Signals,
    relay: relay::Relay,
}

impl ControlPlane {
    pub async fn open(config: Config) -> Result<Arc<Self>> {
        let store = Store::open(&config.database, SHORTEST_STALL.max(config.lease / STALLS_PER_LEASE)).await?;
        let plane = Self::on(store, config)?;
        plane.close_earlier_sessions().await?;
        plane.resume_errands().await?;
        Ok(Arc::new(plane))
    }

    fn on(store: Store, config: Config) -> Result<Self> {
        let blobs = match &config.blobs {
            Location::Path(folder) => Blobs::in_folder(folder)?,
            Location::Url(url) => Blobs::in_bucket(url, text_variables())?,
        };
        Ok(Self {
            store,
            blobs,
            vault: vault::Vault::new(&config.key)?,
            prices: spend::Prices::built_in()?,
            scratch_folder: config.scratch_folder,
            lease: config.lease,
            login_lifetime: config.login_lifetime,
            poll_interval: config.poll_interval,
            connector: Connector::default(),
            courier: config.courier,
            single_sign_on: config.single_sign_on,
            guesses: people::Guesses::default(),
            address: OnceLock::new(),
            metrics: metrics::Metrics::default(),
            retention: config.retention,
            pins: runs::Pins::default(),
            departures: fleet::Departures::default(),
            signals: signals::Signals::default(),
            relay: relay::Relay::new(ids::short()?),
        })
    }

    /// Fails while the database does not answer, or a newer control plane has changed its schema.
    pub async fn check_ready(&self) -> Result<()> {
        Ok(self.store.read().await?.schema_version().await.map(drop)?)
    }

    fn link_to(&self, page: &str) -> String {
        let address = self.address.get().map_or("localhost", String::as_str);
        // There a browser needs no certificate.
        let is_local = address.parse::<std::net::SocketAddr>().is_ok_and(|address| address.ip().is_loopback());
        let is_local = is_local || address.starts_with("localhost:");
        format!("{}://{address}/{page}", if is_local { "http" } else { "https" })
    }

    /// Does all that nobody asks for, until the future is dropped. `address` is the `host:port` that people reach it at.
    pub async fn work(&self, address: &str) {
        self.address.get_or_init(|| address.to_owned());
        tokio::join!(
            self.schedule(),
            self.expire_leases(),
            self.deliver_mail(),
            self.keep_boards(),
            self.keep_chats(),
            self.keep_triggers(),
            self.run_errands(),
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
