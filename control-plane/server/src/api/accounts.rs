use baton_proto::v1;
use baton_proto::v1::account_service_server::AccountService;
use baton_service::PageRequest;
use tonic::Request;

use super::{Api, Reply, admitted, reply, status};
use crate::convert::{self, FromProto, ToProto, required};

#[tonic::async_trait]
impl AccountService for Api {
    async fn put_account(&self, request: Request<v1::PutAccountRequest>) -> Reply<v1::PutAccountResponse> {
        let (caller, v1::PutAccountRequest { project, account, credential }) = admitted(request)?;
        let account = convert::new_account(required(account, "account")?, credential)?;
        let put = self.plane.put_account(&caller, &project, account).await.map_err(status)?;
        reply(v1::PutAccountResponse { account: Some(put.value.into_proto()), replaced: put.was_replaced })
    }

    async fn list_accounts(&self, request: Request<v1::ListAccountsRequest>) -> Reply<v1::ListAccountsResponse> {
        let (caller, v1::ListAccountsRequest { project, page_size: size, page_token: token }) = admitted(request)?;
        let page = self.plane.accounts(&caller, &project, PageRequest { size, token }).await.map_err(status)?;
        reply(v1::ListAccountsResponse { accounts: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn pace_account(&self, request: Request<v1::PaceAccountRequest>) -> Reply<v1::PaceAccountResponse> {
        let (caller, v1::PaceAccountRequest { project, name, pace }) = admitted(request)?;
        self.plane.pace_account(&caller, &project, &name, pace.into_domain()).await.map_err(status)?;
        reply(v1::PaceAccountResponse {})
    }

    async fn resume_account(&self, request: Request<v1::ResumeAccountRequest>) -> Reply<v1::ResumeAccountResponse> {
        let (caller, request) = admitted(request)?;
        let was_held = self.plane.resume_account(&caller, &request.project, &request.name).await.map_err(status)?;
        reply(v1::ResumeAccountResponse { was_held })
    }

    async fn remove_account(&self, request: Request<v1::RemoveAccountRequest>) -> Reply<v1::RemoveAccountResponse> {
        let (caller, request) = admitted(request)?;
        self.plane.remove_account(&caller, &request.project, &request.name).await.map_err(status)?;
        reply(v1::RemoveAccountResponse {})
    }
}
