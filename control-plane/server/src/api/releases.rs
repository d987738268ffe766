use baton_proto::v1;
use baton_proto::v1::release_service_server::ReleaseService;
use baton_service::{Contents, PageRequest};
use tonic::Request;

use super::{Api, Reply, admitted, reply, status};
use crate::convert::{ToProto, deployment_state, required};

#[tonic::async_trait]
impl ReleaseService for Api {
    async fn record_deployment(
        &self,
        request: Request<v1::RecordDeploymentRequest>,
    ) -> Reply<v1::RecordDeploymentResponse> {
        let (caller, v1::RecordDeploymentRequest { project, deployment }) = admitted(request)?;
        let v1::Deployment { environment, version, state, notes, tasks, .. } = required(deployment, "deployment")?;
        let (contents, state) = (Contents { version, notes, tasks }, deployment_state(state)?);
        self.plane.record_deployment(&caller, (&project, environment), contents, state).await.map_err(status)?;
        reply(v1::RecordDeploymentResponse {})
    }

    async fn list_deployments(
        &self,
        request: Request<v1::ListDeploymentsRequest>,
    ) -> Reply<v1::ListDeploymentsResponse> {
        let (caller, request) = admitted(request)?;
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let page =
            self.plane.deployments(&caller, &request.project, &request.environment, page).await.map_err(status)?;
        reply(v1::ListDeploymentsResponse { deployments: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn find_merged_tasks(
        &self,
        request: Request<v1::FindMergedTasksRequest>,
    ) -> Reply<v1::FindMergedTasksResponse> {
        let (caller, v1::FindMergedTasksRequest { project, commits }) = admitted(request)?;
        let found = self.plane.tasks_behind(&caller, &project, commits).await.map_err(status)?.into_iter();
        let tasks = found.map(|(commit, task)| (commit, v1::Task { description: String::new(), ..task.into_proto() }));
        reply(v1::FindMergedTasksResponse { tasks: tasks.collect() })
    }
}
