//! The CLI's connection to a control plane. It has no powers beyond the API.

use anyhow::bail;
use baton_proto::MAX_MESSAGE_BYTES;
use baton_proto::blobs::Blobs;
use baton_proto::dial::{Connection, Proof, dial};
use baton_proto::token::{AccessToken, Fingerprint, Login};
use baton_proto::v1::account_service_client::AccountServiceClient;
use baton_proto::v1::definition_service_client::DefinitionServiceClient;
use baton_proto::v1::fleet_service_client::FleetServiceClient;
use baton_proto::v1::repository_service_client::RepositoryServiceClient;
use baton_proto::v1::retention_service_client::RetentionServiceClient;
use baton_proto::v1::run_service_client::RunServiceClient;
use baton_proto::v1::secret_service_client::SecretServiceClient;
use baton_proto::v1::spend_service_client::SpendServiceClient;
use baton_proto::v1::{
    DefinitionKind, DefinitionVersion, GetRunRequest, ListDefinitionsRequest, ListRunnersRequest, Node, Run, Runner,
};
use baton_server::DataFolder;
use tonic::Status;

use crate::context::Context;
use crate::exit::usage;

pub struct Client {
    connection: Connection,
    pub server: String,
    pub ca: Fingerprint,
}

impl Client {
    /// The configured control plane, or else the one in the data folder.
    pub fn connect(context: &Context) -> anyhow::Result<Self> {
        match (&context.settings.server, &context.settings.token) {
            (Some(server), Some(token)) => Self::to(&Login { server: server.clone(), token: token.clone() }),
            (Some(_), None) => Err(usage(
                "BATON_SERVER needs BATON_TOKEN: the admin's is in server/login.json of the control plane's BATON_HOME",
            )),
            (None, _) => Self::local(context),
        }
    }

    pub fn local(context: &Context) -> anyhow::Result<Self> {
        match local_login(context)? {
            Some(login) if context.server().is_running()? => Self::to(&login),
            _ => bail!("no control plane is running: start one with `baton up`, or set BATON_SERVER and BATON_TOKEN"),
        }
    }

    fn to(login: &Login) -> anyhow::Result<Self> {
        let token: AccessToken = login.token.parse().map_err(|error| usage(format!("BATON_TOKEN: {error}")))?;
        let connection =
            dial(&login.server, token.ca, Proof::Token(&token)).map_err(|error| usage(error.to_string()))?;
        Ok(Self { connection, server: login.server.clone(), ca: token.ca })
    }

    pub fn runs(&self) -> RunServiceClient<Connection> {
        // A page may hold a large output for each of its nodes.
        RunServiceClient::new(self.connection.clone()).max_decoding_message_size(8 * MAX_MESSAGE_BYTES)
    }

    pub fn repositories(&self) -> RepositoryServiceClient<Connection> {
        RepositoryServiceClient::new(self.connection.clone())
    }

    pub fn applied(&self) -> DefinitionServiceClient<Connection> {
        DefinitionServiceClient::new(self.connection.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn accounts(&self) -> AccountServiceClient<Connection> {
        AccountServiceClient::new(self.connection.clone())
    }

    pub fn spend(&self) -> SpendServiceClient<Connection> {
        SpendServiceClient::new(self.connection.clone())
    }

    pub fn secrets(&self) -> SecretServiceClient<Connection> {
        SecretServiceClient::new(self.connection.clone())
    }

    pub fn fleet(&self) -> FleetServiceClient<Connection> {
        FleetServiceClient::new(self.connection.clone())
    }

    pub fn retention(&self) -> RetentionServiceClient<Connection> {
        RetentionServiceClient::new(self.connection.clone())
    }

    pub fn blobs(&self, project: &str) -> Blobs {
        Blobs::new(self.connection.clone(), project, None)
    }

    /// A run with all of its nodes.
    pub async fn run(&self, id: &str) -> Result<(Run, Vec<Node>), Status> {
        let mut run = None;
        let nodes = all_pages(async |page_token| {
            let request = GetRunRequest { run: id.to_owned(), page_token, page_size: 0 };
            let page = self.runs().get_run(request).await?.into_inner();
            run = page.run;
            Ok((page.nodes, page.next_page_token))
        });
        let nodes = nodes.await?;
        Ok((run.unwrap_or_default(), nodes))
    }

    /// The latest version of each.
    pub async fn definitions(&self, project: &str) -> Result<Vec<DefinitionVersion>, Status> {
        all_pages(async |page_token| {
            let request = ListDefinitionsRequest { project: project.to_owned(), page_token, page_size: 0 };
            let page = self.applied().list_definitions(request).await?.into_inner();
            Ok((page.definitions, page.next_page_token))
        })
        .await
    }

    pub async fn applied_names(&self, project: &str) -> Result<Vec<(DefinitionKind, String)>, Status> {
        let definitions = self.definitions(project).await?.into_iter().filter_map(|version| version.definition);
        Ok(definitions.map(|definition| (definition.kind(), definition.name)).collect())
    }

    pub async fn runners(&self) -> Result<Vec<Runner>, Status> {
        all_pages(async |page_token| {
            let page = self.fleet().list_runners(ListRunnersRequest { page_token, page_size: 0 }).await?.into_inner();
            Ok((page.runners, page.next_page_token))
        })
        .await
    }
}

/// `page` is given a page's token, and returns its items and the next token.
pub async fn all_pages<T>(
    mut page: impl AsyncFnMut(String) -> Result<(Vec<T>, String), Status>,
) -> Result<Vec<T>, Status> {
    let (mut all, mut token) = page(String::new()).await?;
    while !token.is_empty() {
        let (more, next) = page(token).await?;
        all.extend(more);
        token = next;
    }
    Ok(all)
}

pub fn local_login(context: &Context) -> anyhow::Result<Option<Login>> {
    DataFolder::at(&context.server().folder).admin_login()
}

pub fn new_request_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}
