use baton_proto::v1::secret_service_server::SecretService;
use baton_proto::v1::{
    self, ListSecretsRequest, ListSecretsResponse, RemoveSecretRequest, RemoveSecretResponse, SetSecretRequest,
    SetSecretResponse,
};
use baton_service::{NewSecret, PageRequest, Put, Secret};
use tonic::Request;

use super::{Api, Reply, admitted, reply, status};
use crate::convert::ToProto;

#[tonic::async_trait]
impl SecretService for Api {
    async fn set_secret(&self, request: Request<SetSecretRequest>) -> Reply<SetSecretResponse> {
        let (caller, SetSecretRequest { project, name, value, protected }) = admitted(request)?;
        let new = NewSecret { name, value, protected };
        let Put { value: secret, was_replaced: replaced } =
            self.plane.set_secret(&caller, &project, new).await.map_err(status)?;
        reply(SetSecretResponse { replaced, secret: Some(message(secret)) })
    }

    async fn list_secrets(&self, request: Request<ListSecretsRequest>) -> Reply<ListSecretsResponse> {
        let (caller, request) = admitted(request)?;
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let page = self.plane.secrets(&caller, &request.project, page).await.map_err(status)?;

        reply(ListSecretsResponse {
            secrets: page.items.into_iter().map(message).collect(),
            next_page_token: page.next_token,
        })
    }

    async fn remove_secret(&self, request: Request<RemoveSecretRequest>) -> Reply<RemoveSecretResponse> {
        let (caller, request) = admitted(request)?;
        self.plane.remove_secret(&caller, &request.project, &request.name).await.map_err(status)?;
        reply(RemoveSecretResponse {})
    }
}

fn message(Secret { name, protected, set_by, set_time }: Secret) -> v1::Secret {
    v1::Secret { name, protected, set_by, set_time: Some(set_time.into_proto()) }
}
