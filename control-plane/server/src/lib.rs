//! The control plane's face: TLS, authentication, limits and conversion. No SQL and no decisions.

mod api;
mod authority;
mod convert;
mod folder;
mod front;
mod tls;

use std::io::Read;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use baton_proto::dial::PING_INTERVAL;
use baton_proto::monitor;
use baton_service::{ControlPlane, Location};
pub use baton_service::{Courier, GroupRoles, KEY_BYTES, Mailer, Restored, Retention, SingleSignOn, oidc};
use futures::StreamExt;
use tokio::sync::{mpsc, watch};
use tonic::transport::Server;

use self::api::Api;
use self::authority::Authority;
pub use self::convert::{network, sandbox_spec};
pub use self::folder::{DataFolder, parse_key};
use self::front::Gate;
pub use self::tls::CertificateFiles;
use self::tls::Tls;

/// Where an installation is kept, and by which rules.
pub struct Installation {
    pub folder: PathBuf,
    pub database_url: Option<String>,
    pub blobs: BlobStore,
    /// In place of the one in the folder.
    pub key: Option<[u8; KEY_BYTES]>,
    pub lease: Duration,
    pub login_lifetime: Duration,
    pub poll_interval: Duration,
    pub retention: Retention,
    pub courier: Courier,
    pub single_sign_on: Option<SingleSignOn>,
}

pub struct Config {
    pub installation: Installation,
    /// What it has sealed is sealed anew at the start.
    pub previous_vault_key: Option<[u8; KEY_BYTES]>,
    /// `host:port`. Port 0 takes a free one.
    pub listen: String,
    /// The `host:port` that join tokens and login words name, if it is not the one listened on.
    pub advertise: Option<String>,
    /// What others call this machine.
    pub host_name: String,
    /// Of runners' certificates.
    pub certificate_lifetime: Duration,
    pub own_certificate: Option<CertificateFiles>,
    /// Those of the web pages that may call the API.
    pub origins: Vec<String>,
    /// Calls a second, for each caller.
    pub rate_limit: NonZeroU32,
    /// The `host:port` for Prometheus.
    pub metrics: Option<String>,
}

pub enum BlobStore {
    InDataFolder,
    Folder(PathBuf),
    Bucket { url: String },
}

/// Serves until `shutdown` completes. Calls that are under way are cut off, as they would be by a
/// crash: clients and runners resume from their cursors either way.
pub async fn serve(config: Config, shutdown: impl Future<Output = ()>) -> anyhow::Result<()> {
    let folder = DataFolder::create(&config.installation.folder)?;
    let new_key = folder.watch_new_key();
    let plane = ControlPlane::open(config.installation.prepare(&folder)?).await?;
    let ca = plane.join_installation(authority::new_ca()?, config.previous_vault_key.as_ref()).await;
    let ca = ca.inspect_err(|error| new_key.discard_if_refused(error))?;
    let authority = Authority::new(ca, config.certificate_lifetime)?;
    folder.save_ca_certificate(authority.certificate_pem())?;

    let listener = tokio::net::TcpListener::bind(&config.listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", config.listen))?;
    let (bound, for_monitors) = (listener.local_addr()?, monitor::listen(config.metrics.as_deref()).await?);
    let advertised = config.advertise.unwrap_or_else(|| reachable(bound, &config.host_name));
    let tls = Tls::new(&authority, &[&advertised, &config.host_name], config.own_certificate)?;
    folder.save_admin_login(&plane, reachable(bound, "localhost"), authority.fingerprint(), &config.host_name).await?;

    let api = Api { plane: plane.clone(), authority: Arc::new(authority), advertised: advertised.clone() };
    let gate = Arc::new(Gate::new(plane.clone(), config.rate_limit)?);
    let origins = config.origins.iter().map(|origin| origin.parse()).collect::<Result<_, _>>()?;
    let (reporter, readiness) = watch::channel(Ok(()));
    let (doors, grpc_reporter) = front::routes(api, gate.clone(), origins, readiness.clone());
    let (to_plain, mut plain) = mpsc::channel(1);
    let plain = futures::stream::poll_fn(move |context| plain.poll_recv(context)).map(Ok::<_, std::io::Error>);
    let console = Server::builder().accept_http1(true).add_routes(doors.plain).serve_with_incoming(plain);
    let server = Server::builder()
        .accept_http1(true)
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_INTERVAL))
        .add_routes(doors.by_tls)
        .serve_with_incoming(tls.accept(listener, to_plain));
    tracing::info!(address = %bound, "the control plane is listening");
    if let Err(error) = sd_notify::notify(&[sd_notify::NotifyState::Ready]) {
        tracing::warn!(%error, "systemd cannot be told that it is ready");
    }
    tokio::select! {
        served = server => served.context("the server stopped")?,
        served = console => served.context("the console stopped")?,
        () = plane.work(&advertised) => {}
        () = front::report_health(&plane, reporter, grpc_reporter) => {}
        () = monitor::serve(for_monitors, readiness, move |registry| gate.clone().register_metrics(registry)) => {}
        () = shutdown => {}
    }
    plane.close().await;
    Ok(())
}

/// Fills an empty database, and the blob store, from a backup. With `new_ca`, no token or runner of the backup counts.
pub async fn restore(installation: Installation, archive: impl Read, new_ca: bool) -> anyhow::Result<Restored> {
    let folder = DataFolder::create(&installation.folder)?;
    let new_ca = new_ca.then(authority::new_ca).transpose()?;
    let new_key = folder.watch_new_key();
    let restored = baton_service::restore(installation.prepare(&folder)?, archive, new_ca).await;
    Ok(restored.inspect_err(|error| new_key.discard_if_refused(error))?)
}

impl Installation {
    fn prepare(self, folder: &DataFolder) -> anyhow::Result<baton_service::Config> {
        baton_proto::dial::install_crypto_provider();
        let database = match self.database_url {
            Some(url) => Location::Url(url),
            None => Location::Path(folder.database()?),
        };
        let blobs = match self.blobs {
            BlobStore::InDataFolder => Location::Path(folder.blobs()?),
            BlobStore::Folder(path) => Location::Path(DataFolder::create(&path).map(|_| path)?),
            BlobStore::Bucket { url } => Location::Url(url),
        };
        let key = self.key.map_or_else(|| folder.vault_key(), Ok)?;
        let Self { folder: scratch_folder, lease, login_lifetime, poll_interval, retention, courier, .. } = self;
        Ok(baton_service::Config {
            database,
            blobs,
            scratch_folder,
            key,
            lease,
            login_lifetime,
            poll_interval,
            retention,
            courier,
            single_sign_on: self.single_sign_on,
        })
    }
}

/// An address that can be dialled. One that stands for every interface cannot.
fn reachable(bound: SocketAddr, host_name: &str) -> String {
    if bound.ip().is_unspecified() { format!("{host_name}:{}", bound.port()) } else { bound.to_string() }
}
