use baton_proto::v1;
use baton_proto::v1::chat_service_server::ChatService;
use baton_service::{ChatChanges, NewChat, PageRequest};
use futures::TryStreamExt;
use tonic::Request;

use super::{Api, Replies, Reply, admitted, reply, status};
use crate::convert::{self, FromProto, ToProto, non_zero};

#[tonic::async_trait]
impl ChatService for Api {
    type WatchChatStream = Replies<v1::WatchChatResponse>;

    async fn create_chat(&self, request: Request<v1::CreateChatRequest>) -> Reply<v1::CreateChatResponse> {
        let (caller, v1::CreateChatRequest { project, request_id, run, speech, runtime, model, shared }) =
            admitted(request)?;
        let new = NewChat {
            run: convert::new_run(v1::CreateRunRequest { project, request_id, ..run.unwrap_or_default() }),
            speech: speech.unwrap_or_default().into_domain(),
            settings: ChatChanges {
                runtime: Some(runtime),
                model: Some(model),
                shared: Some(shared),
                ..Default::default()
            },
        };
        let chat = self.plane.create_chat(&caller, new).await.map_err(status)?;
        reply(v1::CreateChatResponse { chat: Some(chat.into_proto()) })
    }

    async fn get_chat(&self, request: Request<v1::GetChatRequest>) -> Reply<v1::GetChatResponse> {
        let (caller, v1::GetChatRequest { chat, first_turn }) = admitted(request)?;
        let (chat, turns) = self.plane.chat(&caller, &chat, non_zero(first_turn)).await.map_err(status)?;
        reply(v1::GetChatResponse { chat: Some(chat.into_proto()), turns: turns.into_proto() })
    }

    async fn list_chats(&self, request: Request<v1::ListChatsRequest>) -> Reply<v1::ListChatsResponse> {
        let (caller, v1::ListChatsRequest { project, text, archived, page_size, page_token }) = admitted(request)?;
        let page = PageRequest { size: page_size, token: page_token };
        let page = self.plane.chats(&caller, &project, (&text, archived), page).await.map_err(status)?;
        reply(v1::ListChatsResponse { chats: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn watch_chat(&self, request: Request<v1::WatchChatRequest>) -> Reply<Self::WatchChatStream> {
        let (caller, request) = admitted(request)?;
        let nudges = self.plane.clone().watch_chat(&caller, request.chat).await.map_err(status)?;
        self.stream_to(caller, nudges.map_ok(|()| v1::WatchChatResponse {}))
    }

    async fn send_message(&self, request: Request<v1::SendMessageRequest>) -> Reply<v1::SendMessageResponse> {
        let (caller, v1::SendMessageRequest { chat, request_id, speech, steer }) = admitted(request)?;
        let speech = speech.unwrap_or_default().into_domain();
        let turn = self.plane.send_message(&caller, &chat, &request_id, speech, steer).await.map_err(status)?;
        reply(v1::SendMessageResponse { turn })
    }

    async fn stop_chat(&self, request: Request<v1::StopChatRequest>) -> Reply<v1::StopChatResponse> {
        let (caller, request) = admitted(request)?;
        self.plane.stop_chat(&caller, &request.chat).await.map_err(status)?;
        reply(v1::StopChatResponse {})
    }

    async fn update_chat(&self, request: Request<v1::UpdateChatRequest>) -> Reply<v1::UpdateChatResponse> {
        let (caller, v1::UpdateChatRequest { chat, title, shared, archived, runtime, model }) = admitted(request)?;
        let changes = ChatChanges { title, shared, archived, runtime, model };
        let chat = self.plane.update_chat(&caller, &chat, changes).await.map_err(status)?;
        reply(v1::UpdateChatResponse { chat: Some(chat.into_proto()) })
    }

    async fn fork_chat(&self, request: Request<v1::ForkChatRequest>) -> Reply<v1::ForkChatResponse> {
        let (caller, v1::ForkChatRequest { chat, request_id, turn }) = admitted(request)?;
        let chat = self.plane.fork_chat(&caller, &chat, turn, &request_id).await.map_err(status)?;
        reply(v1::ForkChatResponse { chat: Some(chat.into_proto()) })
    }
}
