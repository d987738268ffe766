use baton_proto::v1;
use baton_proto::v1::notifier_service_server::NotifierService;
use baton_service::{PageRequest, Put};
use tonic::Request;

use super::{Api, Reply, admitted, reply, status};
use crate::convert::{ToProto, new_notifier};

#[tonic::async_trait]
impl NotifierService for Api {
    async fn put_notifier(&self, request: Request<v1::PutNotifierRequest>) -> Reply<v1::PutNotifierResponse> {
        let (caller, request) = admitted(request)?;
        let project = request.project.clone();
        let put = self.plane.put_notifier(&caller, &project, new_notifier(request)?).await;
        let Put { value: (notifier, secret), was_replaced: replaced } = put.map_err(status)?;
        reply(v1::PutNotifierResponse { notifier: Some((notifier, String::new()).into_proto()), secret, replaced })
    }

    async fn list_notifiers(&self, request: Request<v1::ListNotifiersRequest>) -> Reply<v1::ListNotifiersResponse> {
        let (caller, v1::ListNotifiersRequest { project, page_size: size, page_token: token }) = admitted(request)?;
        let page = self.plane.notifiers(&caller, &project, PageRequest { size, token }).await.map_err(status)?;
        reply(v1::ListNotifiersResponse { notifiers: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn list_notices(&self, request: Request<v1::ListNoticesRequest>) -> Reply<v1::ListNoticesResponse> {
        let (caller, v1::ListNoticesRequest { project, notifier, page_size: size, page_token: token }) =
            admitted(request)?;
        let page =
            self.plane.notices(&caller, &project, &notifier, PageRequest { size, token }).await.map_err(status)?;
        reply(v1::ListNoticesResponse { notices: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn test_notifier(&self, request: Request<v1::TestNotifierRequest>) -> Reply<v1::TestNotifierResponse> {
        let (caller, request) = admitted(request)?;
        self.plane.test_notifier(&caller, &request.project, &request.name).await.map_err(status)?;
        reply(v1::TestNotifierResponse {})
    }

    async fn remove_notifier(&self, request: Request<v1::RemoveNotifierRequest>) -> Reply<v1::RemoveNotifierResponse> {
        let (caller, request) = admitted(request)?;
        self.plane.remove_notifier(&caller, &request.project, &request.name).await.map_err(status)?;
        reply(v1::RemoveNotifierResponse {})
    }
}
