//! Who a runner is. Its key is made here and never leaves.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use baton_proto::dial::{Connection, Proof, dial};
use baton_proto::token::{Fingerprint, JoinToken};
use baton_proto::v1::JoinRequest;
use baton_proto::v1::runner_service_client::RunnerServiceClient;
use baton_proto::{private_file, reason};
use rcgen::{CertificateParams, KeyPair};
use serde::{Deserialize, Serialize};

use crate::Config;

const IDENTITY_FILE: &str = "identity.json";
const KEY_FILE: &str = "runner.key";

#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub id: String,
    pub name: String,
    pub ca: Fingerprint,
    server: String,
    certificate: String,
    #[serde(skip)]
    key: String,
}

impl Identity {
    /// The runner that lives in a folder, if one has joined from there.
    pub fn load(folder: &Path) -> anyhow::Result<Option<Self>> {
        let Some(json) = read(&folder.join(IDENTITY_FILE))? else { return Ok(None) };
        let damaged = || format!("the runner's files are damaged: remove {}, and join again", folder.display());
        let identity: Self = serde_json::from_str(&json).with_context(damaged)?;
        Ok(Some(Self { key: read(&folder.join(KEY_FILE))?.with_context(damaged)?, ..identity }))
    }

    pub(crate) async fn establish(config: &Config) -> anyhow::Result<Self> {
        let mut identity = match (Self::load(&config.folder)?, &config.join) {
            (Some(identity), Some(token)) if identity.ca != token.ca => bail!(
                "this runner belongs to another control plane: give it a BATON_HOME of its own, or remove {}",
                config.folder.display()
            ),
            // So that a service can start with the same command line each time.
            (Some(identity), Some(token)) => Self { server: token.server.clone(), ..identity },
            (Some(identity), None) => identity,
            (None, Some(token)) => Self::join(config, token).await?,
            (None, None) => {
                bail!("this runner has not joined a fleet: pass `--join` the token from `baton fleet invite`")
            }
        };
        if let Some(server) = &config.server {
            identity.server.clone_from(server);
        }
        write(&config.folder.join(IDENTITY_FILE), &serde_json::to_string_pretty(&identity)?)?;
        Ok(identity)
    }

    async fn join(config: &Config, token: &JoinToken) -> anyhow::Result<Self> {
        // The key is saved first. If the answer is lost, the same key may use the token again.
        let key_file = config.folder.join(KEY_FILE);
        let key = match read(&key_file)? {
            Some(pem) => KeyPair::from_pem(&pem)?,
            None => KeyPair::generate()?,
        };
        write(&key_file, &key.serialize_pem())?;

        let server = config.server.clone().unwrap_or(token.server.clone());
        let signing_request = CertificateParams::default().serialize_request(&key)?.pem()?;
        let request = JoinRequest { secret: token.secret.clone(), name: config.name.clone(), signing_request };
        let joined = RunnerServiceClient::new(dial(&server, token.ca, Proof::Nothing)?).join(request).await;
        let joined =
            joined.map_err(|status| anyhow!("cannot join {server}: {}", reason::describe(&status)))?.into_inner();
        Ok(Self {
            id: joined.runner,
            name: config.name.clone(),
            ca: token.ca,
            server,
            certificate: joined.certificate,
            key: key.serialize_pem(),
        })
    }

    pub(crate) fn server(&self) -> &str {
        &self.server
    }

    /// Each call gives a connection of its own.
    pub(crate) fn dial(&self) -> anyhow::Result<Connection> {
        Ok(dial(&self.server, self.ca, Proof::Certificate { certificate_pem: &self.certificate, key_pem: &self.key })?)
    }
}

fn read(path: &Path) -> anyhow::Result<Option<String>> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

fn write(path: &Path, content: &str) -> anyhow::Result<()> {
    private_file::write(path, content).with_context(|| format!("cannot write {}", path.display()))
}
