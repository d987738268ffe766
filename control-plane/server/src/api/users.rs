use baton_proto::reason::Reason;
use baton_proto::token::LoginWord;
use baton_proto::v1;
use baton_proto::v1::user_service_server::UserService;
use baton_service::{Caller, Invitation, Issued, NewToken, PageRequest};
use tonic::Request;

use super::{Api, Reply, admitted, reply, status};
use crate::convert::{ToProto, duration, token_scope, user_role};

#[tonic::async_trait]
impl UserService for Api {
    async fn invite_user(&self, request: Request<v1::InviteUserRequest>) -> Reply<v1::InviteUserResponse> {
        let (caller, v1::InviteUserRequest { request_id, name, project, role, lifetime }) = admitted(request)?;
        let (role, lifetime) = (user_role(role)?, duration(lifetime, "lifetime")?);
        let invitation = Invitation { request_id, name, project, role, lifetime };
        let Issued { secret, token, user } = self.plane.invite_user(&caller, invitation).await.map_err(status)?;
        let word = LoginWord(self.introduction(secret)).to_string();
        reply(v1::InviteUserResponse { word, user: Some(user.into_proto()), token: Some(token.into_proto()) })
    }

    async fn login(&self, request: Request<v1::LoginRequest>) -> Reply<v1::LoginResponse> {
        let v1::LoginRequest { request_id, word, label } = request.into_inner();
        let LoginWord(word) = word.parse().map_err(|error| Reason::Unauthenticated.status(format!("{error}")))?;
        let Issued { secret, token, user } =
            self.plane.log_in(&word.secret, &request_id, label).await.map_err(status)?;
        let access_token = self.access_token(secret);
        reply(v1::LoginResponse { access_token, user: Some(user.into_proto()), token: Some(token.into_proto()) })
    }

    async fn get_caller(&self, request: Request<v1::GetCallerRequest>) -> Reply<v1::GetCallerResponse> {
        let (caller, _) = admitted(request)?;
        let mut response = v1::GetCallerResponse {
            user: Some(self.plane.user_of(&caller).map_err(status)?.into_proto()),
            ca_certificate: self.authority.certificate_pem().to_owned(),
            ..Default::default()
        };
        match Caller::clone(&caller) {
            Caller::Person { token, .. } => response.token = Some(token.into_proto()),
            Caller::Sandbox { node, permissions, chat, .. } => {
                response.chat = chat.unwrap_or_default();
                (response.node, response.permissions) = (node, permissions.iter().map(ToString::to_string).collect());
            }
            Caller::Outside { .. } | Caller::Runner { .. } => {}
        }
        reply(response)
    }

    async fn list_users(&self, request: Request<v1::ListUsersRequest>) -> Reply<v1::ListUsersResponse> {
        let (caller, request) = admitted(request)?;
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let page = self.plane.users(&caller, page).await.map_err(status)?;
        reply(v1::ListUsersResponse { users: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn update_user(&self, request: Request<v1::UpdateUserRequest>) -> Reply<v1::UpdateUserResponse> {
        let (caller, request) = admitted(request)?;
        let user = self.plane.update_user(&caller, &request.name, request.admin).await.map_err(status)?;
        reply(v1::UpdateUserResponse { user: Some(user.into_proto()) })
    }

    async fn remove_user(&self, request: Request<v1::RemoveUserRequest>) -> Reply<v1::RemoveUserResponse> {
        let (caller, request) = admitted(request)?;
        self.plane.remove_user(&caller, &request.name).await.map_err(status)?;
        reply(v1::RemoveUserResponse {})
    }

    async fn create_token(&self, request: Request<v1::CreateTokenRequest>) -> Reply<v1::CreateTokenResponse> {
        let (caller, v1::CreateTokenRequest { request_id, label, lifetime, scope }) = admitted(request)?;
        let (lifetime, scope) = (duration(lifetime, "lifetime")?, scope.map(token_scope).transpose()?);
        let new = NewToken { request_id, label, lifetime, scope };
        let Issued { secret, token, .. } = self.plane.create_token(&caller, new).await.map_err(status)?;
        reply(v1::CreateTokenResponse { access_token: self.access_token(secret), token: Some(token.into_proto()) })
    }

    async fn list_tokens(&self, request: Request<v1::ListTokensRequest>) -> Reply<v1::ListTokensResponse> {
        let (caller, request) = admitted(request)?;
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let page = self.plane.tokens(&caller, &request.user, page).await.map_err(status)?;
        reply(v1::ListTokensResponse { tokens: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn revoke_token(&self, request: Request<v1::RevokeTokenRequest>) -> Reply<v1::RevokeTokenResponse> {
        let (caller, request) = admitted(request)?;
        self.plane.revoke_token(&caller, &request.token).await.map_err(status)?;
        reply(v1::RevokeTokenResponse {})
    }
}
