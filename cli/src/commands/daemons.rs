//! `baton server` and `baton runner`.

use std::num::NonZeroU16;

use baton_proto::token::JoinToken;
use baton_server::{BlobStore, Installation, KEY_BYTES};
use tokio::signal::unix::{SignalKind, signal};

use crate::arguments::pair;
use crate::context::{Context, host_name};
use crate::exit::usage;
use crate::telemetry::Telemetry;

const KEY_RULE: &str = "the key is 64 hex digits: give the text of the first control plane's server/vault.key";
const DEFAULT_LISTEN: &str = "127.0.0.1:7433";
/// Agents mostly wait for their model, so even a small machine has room for a few.
const FEWEST_DEFAULT_SLOTS: u32 = 4;

#[derive(clap::Args)]
pub struct ServerArguments {
    /// Where to listen [default: 127.0.0.1:7433]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// The host:port that join tokens and login words name, if others cannot use the one listened on
    #[arg(long, value_name = "ADDR")]
    advertise: Option<String>,
    #[command(flatten)]
    storage: StorageArguments,
    /// Where to serve /metrics, /healthz and /readyz over plain HTTP
    #[arg(long, value_name = "ADDR")]
    metrics: Option<String>,
    #[arg(long, hide = true)]
    background: bool,
}

#[derive(clap::Args)]
pub struct StorageArguments {
    /// A postgres:// or sqlite:// URL [default: a SQLite file in BATON_HOME]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// Where logs and snapshots are kept: s3://BUCKET/PREFIX, or a folder [default: one in BATON_HOME]
    #[arg(long, value_name = "PLACE")]
    blobs: Option<String>,
}

#[derive(clap::Args)]
pub struct RunnerArguments {
    /// The word from `baton fleet invite`; not needed once the runner has joined
    #[arg(long, value_name = "TOKEN")]
    join: Option<String>,
    /// The name to join under [default: the host's]
    #[arg(long)]
    name: Option<String>,
    /// A label for `runs_on` to match; may be repeated
    #[arg(long = "label", value_name = "K=V", value_parser = pair, value_delimiter = ',')]
    labels: Vec<(String, String)>,
    /// How many sandboxes to run at once [default: one for each core, and at least 4]
    #[arg(long, value_name = "N")]
    slots: Option<NonZeroU16>,
    /// The control plane's host:port, if it has moved since the runner joined
    #[arg(long, value_name = "ADDR")]
    server: Option<String>,
    /// Where to serve /metrics, /healthz and /readyz over plain HTTP
    #[arg(long, value_name = "ADDR")]
    metrics: Option<String>,
    #[arg(long, hide = true)]
    background: bool,
}

pub async fn server(context: &Context, arguments: ServerArguments) -> anyhow::Result<()> {
    let settings = &context.settings;
    let config = baton_server::Config {
        installation: arguments.storage.installation(context)?,
        previous_vault_key: key(&settings.previous_vault_key)?,
        listen: address("listen", arguments.listen.or(settings.listen.clone()))?.unwrap_or(DEFAULT_LISTEN.to_owned()),
        advertise: address("advertise", arguments.advertise.or(settings.advertise.clone()))?,
        host_name: host_name(),
        certificate_lifetime: settings.certificate_lifetime(),
        own_certificate: settings.own_certificate(&context.home)?,
        origins: settings.origins()?,
        rate_limit: settings.rate_limit(),
        metrics: address("metrics", arguments.metrics.or(settings.server_metrics.clone()))?,
    };
    let (shutdown, telemetry) = (become_daemon(arguments.background)?, Telemetry::start(settings, "baton-server")?);
    // Held until the process is gone, so that `baton down` waits for the very end.
    std::mem::forget(context.server().claim()?);
    let outcome = baton_server::serve(config, shutdown).await;
    telemetry.finish().await;
    outcome
}

impl StorageArguments {
    pub fn is_given(&self) -> bool {
        self.database.is_some() || self.blobs.is_some()
    }

    pub fn installation(self, context: &Context) -> anyhow::Result<Installation> {
        let settings = &context.settings;
        Ok(Installation {
            folder: context.server().folder,
            database_url: self.database.or(settings.database.clone()),
            blobs: blob_store(self.blobs.or(settings.blobs.clone()))?,
            key: key(&settings.vault_key)?,
            lease: settings.lease(),
            login_lifetime: settings.login_lifetime(),
            poll_interval: settings.poll_interval(),
            retention: settings.retention(),
            courier: settings.courier()?,
            single_sign_on: settings.single_sign_on()?,
        })
    }
}

fn key(text: &Option<String>) -> anyhow::Result<Option<[u8; KEY_BYTES]>> {
    text.as_deref().map(|text| baton_server::parse_key(text).ok_or_else(|| usage(KEY_RULE))).transpose()
}

fn address(setting: &str, given: Option<String>) -> anyhow::Result<Option<String>> {
    let is_address = |text: &str| {
        text.rsplit_once(':').is_some_and(|(host, port)| url::Host::parse(host).is_ok() && port.parse::<u16>().is_ok())
    };
    match given {
        Some(text) if !is_address(&text) => {
            Err(usage(format!("write `{setting}` as HOST:PORT, like {DEFAULT_LISTEN}")))
        }
        given => Ok(given),
    }
}

fn blob_store(place: Option<String>) -> anyhow::Result<BlobStore> {
    match place {
        None => Ok(BlobStore::InDataFolder),
        Some(url) if url.starts_with("s3:") => Ok(BlobStore::Bucket { url }),
        Some(path) if path.starts_with('/') => Ok(BlobStore::Folder(path.into())),
        Some(_) => Err(usage("write `blobs` as s3://BUCKET/PREFIX, or as a folder's absolute path")),
    }
}

pub async fn runner(context: &Context, arguments: RunnerArguments) -> anyhow::Result<()> {
    let settings = &context.settings;
    let join = arguments.join.or(settings.join.clone()).map(|word| word.parse::<JoinToken>());
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    let config = baton_daemon::Config {
        folder: context.runner().folder,
        data_folder: context.home.clone(),
        sandbox: settings.sandbox()?,
        join: join.transpose().map_err(|error| usage(error.to_string()))?,
        server: arguments.server.or(settings.server.clone()),
        name: arguments.name.or(settings.runner_name.clone()).unwrap_or_else(host_name),
        labels: settings.labels().chain(arguments.labels).collect(),
        slots: arguments.slots.or(settings.slots).map_or(cores.max(FEWEST_DEFAULT_SLOTS), |slots| slots.get().into()),
        offer: settings.offer(),
        metrics: address("runner_metrics", arguments.metrics.or(settings.runner_metrics.clone()))?,
    };
    let (shutdown, telemetry) = (become_daemon(arguments.background)?, Telemetry::start(settings, "baton-runner")?);
    std::mem::forget(context.runner().claim()?);
    let outcome = baton_daemon::run(config, shutdown).await;
    telemetry.finish().await;
    outcome
}

/// Returns a future that completes at SIGTERM or SIGINT.
fn become_daemon(background: bool) -> anyhow::Result<impl Future<Output = ()>> {
    if background {
        // So that closing the terminal in which `baton up` ran does not end it.
        nix::unistd::setsid()?;
    }
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
    })
}
