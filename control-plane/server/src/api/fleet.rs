use baton_proto::token::JoinToken;
use baton_proto::v1::fleet_service_server::FleetService;
use baton_proto::v1::{CreateInviteRequest, CreateInviteResponse, ListRunnersRequest, ListRunnersResponse};
use baton_service::PageRequest;
use tonic::Request;

use super::{Api, Reply, reply, status};
use crate::convert::ToProto;

#[tonic::async_trait]
impl FleetService for Api {
    async fn create_invite(&self, request: Request<CreateInviteRequest>) -> Reply<CreateInviteResponse> {
        let (caller, request) = self.authenticate(request).await?;
        let invite = self.plane.create_invite(&caller, &request.request_id).await.map_err(status)?;
        let token =
            JoinToken { server: self.advertised.clone(), ca: self.authority.fingerprint(), secret: invite.secret };
        reply(CreateInviteResponse { token: token.to_string(), expire_time: Some(invite.expire_time.into_proto()) })
    }

    async fn list_runners(&self, request: Request<ListRunnersRequest>) -> Reply<ListRunnersResponse> {
        let (caller, request) = self.authenticate(request).await?;
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let page = self.plane.runners(&caller, page).await.map_err(status)?;
        reply(ListRunnersResponse { runners: page.items.into_proto(), next_page_token: page.next_token })
    }
}
