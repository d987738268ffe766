use baton_proto::v1::account_service_server::AccountService;
use baton_proto::v1::{self, PutAccountRequest, PutAccountResponse};
use baton_service::{NewAccount, Provider};
use tonic::Request;

use super::{Api, Reply, reply, status};
use crate::convert::{invalid, required};

#[tonic::async_trait]
impl AccountService for Api {
    async fn put_account(&self, request: Request<PutAccountRequest>) -> Reply<PutAccountResponse> {
        let (caller, PutAccountRequest { project, account, credential }) = self.authenticate(request).await?;
        let account = required(account, "account")?;
        let provider = match account.provider() {
            v1::Provider::Anthropic => Provider::Anthropic,
            v1::Provider::Unspecified => return Err(invalid("`account.provider` must be PROVIDER_ANTHROPIC")),
        };
        let v1::Account { name, base_url, subscription, .. } = account;
        let account = NewAccount { name, provider, base_url, subscription, credential };
        reply(PutAccountResponse {
            replaced: self.plane.put_account(&caller, &project, account).await.map_err(status)?,
        })
    }
}
