//! The control plane's gRPC face: TLS, authentication and conversion. No SQL and no decisions.

mod api;
mod authority;
mod convert;
mod folder;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use baton_proto::dial::PING_INTERVAL;
pub use baton_service::Retention;
use baton_service::{ControlPlane, KEY_BYTES, Location};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, Server, ServerTlsConfig};

use self::api::Api;
use self::authority::Authority;
pub use self::convert::{network, sandbox_spec};
pub use self::folder::{DataFolder, parse_key};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Config {
    pub folder: PathBuf,
    /// `host:port`. Port 0 takes a free one.
    pub listen: String,
    /// The `host:port` that join tokens name, if it is not the one listened on.
    pub advertise: Option<String>,
    /// What others call this machine.
    pub host_name: String,
    pub database_url: Option<String>,
    pub blobs: BlobStore,
    /// In place of the one in the folder.
    pub key: Option<[u8; KEY_BYTES]>,
    pub lease: Duration,
    /// Of runners' certificates.
    pub certificate_lifetime: Duration,
    pub retention: Retention,
}

pub enum BlobStore {
    InDataFolder,
    Folder(PathBuf),
    Bucket { url: String },
}

/// Serves until `shutdown` completes. Calls that are under way are cut off, as they would be by a
/// crash: clients and runners resume from their cursors either way.
pub async fn serve(config: Config, shutdown: impl Future<Output = ()>) -> anyhow::Result<()> {
    let folder = DataFolder::create(&config.folder)?;
    let plane = open_plane(&config, &folder).await?;
    let authority = Authority::new(plane.join_installation(authority::new_ca()?).await?, config.certificate_lifetime)?;
    folder.save_ca_certificate(authority.certificate_pem())?;

    let listener = tokio::net::TcpListener::bind(&config.listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", config.listen))?;
    let bound = listener.local_addr()?;
    let advertised = config.advertise.unwrap_or_else(|| reachable(bound, &config.host_name));
    let tls = ServerTlsConfig::new()
        .identity(authority.server_identity(&[&advertised, &config.host_name])?)
        .client_ca_root(Certificate::from_pem(authority.certificate_pem()))
        // People have tokens. The calls that are for runners check for a certificate themselves.
        .client_auth_optional(true)
        .timeout(HANDSHAKE_TIMEOUT);
    folder.save_admin_login(&plane, reachable(bound, "localhost"), authority.fingerprint()).await?;

    let api = Api { plane: plane.clone(), authority: Arc::new(authority), advertised };
    let server = Server::builder()
        .tls_config(tls)?
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_INTERVAL))
        .add_routes(api.routes()?)
        .serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true)));
    tracing::info!(address = %bound, "the control plane is listening");
    tokio::select! {
        served = server => served.context("the server stopped")?,
        () = plane.work() => {}
        () = shutdown => {}
    }
    plane.close().await;
    Ok(())
}

async fn open_plane(config: &Config, folder: &DataFolder) -> anyhow::Result<Arc<ControlPlane>> {
    baton_proto::dial::install_crypto_provider();
    let database = match &config.database_url {
        Some(url) => Location::Url(url),
        None => Location::Path(folder.database()?),
    };
    let blobs = match &config.blobs {
        BlobStore::InDataFolder => Location::Path(folder.blobs()?),
        BlobStore::Folder(path) => Location::Path(DataFolder::create(path).map(|_| path.clone())?),
        BlobStore::Bucket { url } => Location::Url(url),
    };
    let key = config.key.map_or_else(|| folder.vault_key(), Ok)?;
    let config = baton_service::Config { database, blobs, key, lease: config.lease, retention: config.retention };
    Ok(ControlPlane::open(config).await?)
}

/// An address that can be dialled. One that stands for every interface cannot.
fn reachable(bound: SocketAddr, host_name: &str) -> String {
    if bound.ip().is_unspecified() { format!("{host_name}:{}", bound.port()) } else { bound.to_string() }
}
