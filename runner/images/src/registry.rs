//! An image in a registry.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};

use crate::{Error, Request, Result};

const MANIFEST_TYPES: [&str; 4] =
    [OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE];
const PATIENCE: Duration = Duration::from_secs(60);

/// How the runner reaches registries.
#[derive(Debug, Clone, Default)]
pub struct Route {
    pub proxy: Option<String>,
    /// Hosts that are dialled directly, as in `NO_PROXY`.
    pub no_proxy: String,
    /// In PEM, beside the system's.
    pub certificates: Vec<String>,
}

pub(crate) struct Registry {
    client: Client,
    reference: Reference,
    auth: RegistryAuth,
}

impl Registry {
    pub fn new(request: &Request<'_>) -> Result<Self> {
        let reference: Reference = request.name.parse().map_err(|error| Error::Registry(format!("{error}")))?;
        let auth = match request.credentials.map(|text| (text, text.split_once(':'))) {
            None => RegistryAuth::Anonymous,
            Some((_, Some((user, password)))) => RegistryAuth::Basic(user.to_owned(), password.to_owned()),
            Some((token, None)) => RegistryAuth::Bearer(token.to_owned()),
        };
        let is_local = is_loopback(reference.registry());
        let Route { proxy, no_proxy, certificates } = request.route.clone();
        let certificate = |pem: String| Certificate { encoding: CertificateEncoding::Pem, data: pem.into() };
        let config = ClientConfig {
            protocol: if is_local { ClientProtocol::Http } else { ClientProtocol::Https },
            extra_root_certificates: certificates.into_iter().map(certificate).collect(),
            connect_timeout: Some(PATIENCE),
            read_timeout: Some(PATIENCE),
            http_proxy: proxy.clone(),
            https_proxy: proxy,
            no_proxy: Some(no_proxy),
            ..ClientConfig::default()
        };
        Ok(Self { client: config.try_into()?, reference, auth })
    }

    pub async fn tagged_digest(&self) -> Result<String> {
        Ok(self.client.fetch_manifest_digest(&self.reference, &self.auth).await?)
    }

    pub async fn manifest(&self, digest: &str) -> Result<Vec<u8>> {
        let reference = self.reference.clone_with_digest(digest.to_owned());
        Ok(self.client.pull_manifest_raw(&reference, &self.auth, &MANIFEST_TYPES).await?.0.into())
    }

    pub async fn download(&self, digest: &str, file: &Path) -> Result<()> {
        Ok(self.client.pull_blob(&self.reference, digest, tokio::fs::File::create(file).await?).await?)
    }
}

/// As with Docker, a registry on the runner's own loopback speaks plain HTTP.
fn is_loopback(registry: &str) -> bool {
    registry.split(':').next() == Some("localhost")
        || registry.parse::<SocketAddr>().is_ok_and(|address| address.ip().is_loopback())
}

impl From<OciDistributionError> for Error {
    fn from(error: OciDistributionError) -> Self {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        Self::Registry(match error {
            OciDistributionError::UnauthorizedError { .. } | OciDistributionError::AuthenticationFailure(_) => {
                "the registry wants other credentials: store `user:password` as a secret, and name it in the image's `credentials`".into()
            }
            _ => cause,
        })
    }
}
