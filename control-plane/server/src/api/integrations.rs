use baton_proto::v1;
use baton_proto::v1::integration_service_server::IntegrationService;
use baton_service::{PageRequest, Put, Webhook};
use tonic::Request;

use super::{Api, Reply, admitted, reply, status};
use crate::convert::{FromProto, ToProto, required};

#[tonic::async_trait]
impl IntegrationService for Api {
    async fn put_repository(&self, request: Request<v1::PutRepositoryRequest>) -> Reply<v1::PutRepositoryResponse> {
        let (caller, request) = admitted(request)?;
        let project = request.project.clone();
        let put = self.plane.put_remote(&caller, &project, request.into_domain()).await;
        let Put { value: (remote, webhook), was_replaced: replaced } = put.map_err(status)?;
        reply(v1::PutRepositoryResponse {
            repository: Some(remote.into_proto()),
            webhook: self.addressed(webhook),
            replaced,
        })
    }

    async fn list_repositories(
        &self,
        request: Request<v1::ListRepositoriesRequest>,
    ) -> Reply<v1::ListRepositoriesResponse> {
        let (caller, v1::ListRepositoriesRequest { project, page_size: size, page_token: token }) = admitted(request)?;
        let page = self.plane.remotes(&caller, &project, PageRequest { size, token }).await.map_err(status)?;
        reply(v1::ListRepositoriesResponse { repositories: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn remove_repository(
        &self,
        request: Request<v1::RemoveRepositoryRequest>,
    ) -> Reply<v1::RemoveRepositoryResponse> {
        let (caller, request) = admitted(request)?;
        self.plane.remove_remote(&caller, &request.project, &request.name).await.map_err(status)?;
        reply(v1::RemoveRepositoryResponse {})
    }

    async fn put_tracker(&self, request: Request<v1::PutTrackerRequest>) -> Reply<v1::PutTrackerResponse> {
        let (caller, v1::PutTrackerRequest { project, tracker, token }) = admitted(request)?;
        let named_terms = required(tracker, "tracker")?.into_domain();
        let Put { value: (tracker, webhook), was_replaced: replaced } =
            self.plane.put_tracker(&caller, &project, named_terms, &token).await.map_err(status)?;
        reply(v1::PutTrackerResponse {
            tracker: Some(tracker.into_proto()),
            webhook: self.addressed(webhook),
            replaced,
        })
    }

    async fn list_trackers(&self, request: Request<v1::ListTrackersRequest>) -> Reply<v1::ListTrackersResponse> {
        let (caller, v1::ListTrackersRequest { project, page_size: size, page_token: token }) = admitted(request)?;
        let page = self.plane.trackers(&caller, &project, PageRequest { size, token }).await.map_err(status)?;
        let trackers = page.items.into_iter().map(|(tracker, problem)| v1::Tracker { problem, ..tracker.into_proto() });
        reply(v1::ListTrackersResponse { trackers: trackers.collect(), next_page_token: page.next_token })
    }

    async fn remove_tracker(&self, request: Request<v1::RemoveTrackerRequest>) -> Reply<v1::RemoveTrackerResponse> {
        let (caller, request) = admitted(request)?;
        self.plane.remove_tracker(&caller, &request.project, &request.name).await.map_err(status)?;
        reply(v1::RemoveTrackerResponse {})
    }
}

impl Api {
    pub(super) fn addressed(&self, webhook: Option<Webhook>) -> Option<v1::Webhook> {
        webhook
            .map(|Webhook { path, secret }| v1::Webhook { url: format!("https://{}{path}", self.advertised), secret })
    }
}
