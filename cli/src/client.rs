//! The CLI's connection to a control plane. It has no powers beyond the API.

use std::ops::Deref;
use std::sync::OnceLock;

use baton_proto::api::Api;
use baton_proto::backoff::Backoff;
use baton_proto::blobs::Blobs;
use baton_proto::dial::{Connection, Proof, dial};
use baton_proto::reason;
use baton_proto::token::{AccessToken, Fingerprint, Login};
use baton_proto::v1::{DefinitionKind, DefinitionVersion, ListDefinitionsRequest};
use tonic::{Response, Status};

use crate::context::Context;
use crate::exit::usage;
use crate::login;

const TRIES: u32 = 6;

/// The control plane that this command talks to, for its errors.
pub static DIALLED: OnceLock<String> = OnceLock::new();

#[derive(Clone)]
pub struct Client {
    api: Api,
    connection: Connection,
    pub server: String,
    pub ca: Fingerprint,
}

impl Client {
    pub fn connect(context: &Context) -> anyhow::Result<Self> {
        let login = login::current(context)?;
        DIALLED.get_or_init(|| login.server.clone());
        Self::to(&login)
    }

    pub fn local(context: &Context) -> anyhow::Result<Self> {
        Self::to(&login::running_here(context)?)
    }

    pub fn to(login: &Login) -> anyhow::Result<Self> {
        let token: AccessToken = login.token.parse().map_err(|error| usage(format!("BATON_TOKEN: {error}")))?;
        let connection =
            dial(&login.server, token.ca, Proof::Token(&token)).map_err(|error| usage(error.to_string()))?;
        Ok(Self { api: Api::over(connection.clone()), connection, server: login.server.clone(), ca: token.ca })
    }

    pub fn blobs(&self, project: &str) -> Blobs {
        Blobs::new(self.connection.clone(), project, None)
    }

    /// The latest version of each definition.
    pub async fn applied(&self, project: &str) -> Result<Vec<DefinitionVersion>, Status> {
        let request = ListDefinitionsRequest { project: project.to_owned(), ..Default::default() };
        Ok(all_pages!(self.definitions(), list_definitions, request, definitions))
    }

    pub async fn applied_names(&self, project: &str) -> Result<Vec<(DefinitionKind, String)>, Status> {
        let definitions = self.applied(project).await?.into_iter().filter_map(|version| version.definition);
        Ok(definitions.map(|definition| (definition.kind(), definition.name)).collect())
    }
}

impl Deref for Client {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

/// For a call with a request id. One that breaks off may have taken effect, and repeating it takes none again.
pub async fn persistently<T>(mut call: impl AsyncFnMut() -> Result<Response<T>, Status>) -> Result<T, Status> {
    let mut backoff = Backoff::default();
    for _ in 1..TRIES {
        match call().await {
            Err(status) if reason::is_transient(&status) => backoff.pause().await,
            answer => return answer.map(Response::into_inner),
        }
    }
    call().await.map(Response::into_inner)
}

pub fn new_request_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}
