use baton_proto::v1;
use baton_proto::v1::golden_service_server::GoldenService;
use baton_service::{Measurement, NewGoldenTask, PageRequest};
use tonic::Request;

use super::{Api, Reply, admitted, reply, status};
use crate::convert::{FromProto, ToProto, non_empty, non_zero, preference};

#[tonic::async_trait]
impl GoldenService for Api {
    async fn add_golden_task(&self, request: Request<v1::AddGoldenTaskRequest>) -> Reply<v1::AddGoldenTaskResponse> {
        let (caller, v1::AddGoldenTaskRequest { run, node, name, commands, protected }) = admitted(request)?;
        let new = NewGoldenTask { run, node: non_empty(node), name: non_empty(name), commands, protected };
        let task = self.plane.add_golden_task(&caller, new).await.map_err(status)?;
        reply(v1::AddGoldenTaskResponse { task: Some(task.into_proto()) })
    }

    async fn list_golden_tasks(
        &self,
        request: Request<v1::ListGoldenTasksRequest>,
    ) -> Reply<v1::ListGoldenTasksResponse> {
        let (caller, request) = admitted(request)?;
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let page = self.plane.golden_tasks(&caller, &request.project, page).await.map_err(status)?;
        reply(v1::ListGoldenTasksResponse { tasks: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn remove_golden_task(
        &self,
        request: Request<v1::RemoveGoldenTaskRequest>,
    ) -> Reply<v1::RemoveGoldenTaskResponse> {
        let (caller, v1::RemoveGoldenTaskRequest { project, name }) = admitted(request)?;
        self.plane.remove_golden_task(&caller, &project, &name).await.map_err(status)?;
        reply(v1::RemoveGoldenTaskResponse {})
    }

    async fn list_experiments(
        &self,
        request: Request<v1::ListExperimentsRequest>,
    ) -> Reply<v1::ListExperimentsResponse> {
        let (caller, request) = admitted(request)?;
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let page = self.plane.experiments(&caller, &request.project, &request.role, page).await.map_err(status)?;
        reply(v1::ListExperimentsResponse { experiments: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn get_experiment(&self, request: Request<v1::GetExperimentRequest>) -> Reply<v1::GetExperimentResponse> {
        let (caller, request) = admitted(request)?;
        let (experiment, diff) = self.plane.experiment(&caller, &request.run).await.map_err(status)?;
        reply(v1::GetExperimentResponse { experiment: Some(experiment.into_proto()), diff })
    }

    async fn plan_measurement(
        &self,
        request: Request<v1::PlanMeasurementRequest>,
    ) -> Reply<v1::PlanMeasurementResponse> {
        let (caller, request) = admitted(request)?;
        let v1::PlanMeasurementRequest { project, role, candidate, runtime, model, tasks, trials, .. } = request;
        let wish = Measurement { role, version: non_zero(request.version), candidate, runtime, model, tasks, trials };
        let experiment = self.plane.plan_measurement(&caller, &project, wish, request.validate_only).await;
        reply(v1::PlanMeasurementResponse { experiment: Some(experiment.map_err(status)?.into_proto()) })
    }

    async fn begin_evolution(&self, request: Request<v1::BeginEvolutionRequest>) -> Reply<v1::BeginEvolutionResponse> {
        let (caller, v1::BeginEvolutionRequest { project, role }) = admitted(request)?;
        let experiment = self.plane.begin_evolution(&caller, &project, &role).await.map_err(status)?;
        reply(v1::BeginEvolutionResponse { experiment: Some(experiment.into_proto()) })
    }

    async fn propose_change(&self, request: Request<v1::ProposeChangeRequest>) -> Reply<v1::ProposeChangeResponse> {
        let (caller, v1::ProposeChangeRequest { project, change }) = admitted(request)?;
        let experiment = self.plane.propose_change(&caller, &project, change.unwrap_or_default().into_domain()).await;
        reply(v1::ProposeChangeResponse { experiment: Some(experiment.map_err(status)?.into_proto()) })
    }

    async fn list_comparisons(
        &self,
        request: Request<v1::ListComparisonsRequest>,
    ) -> Reply<v1::ListComparisonsResponse> {
        let (caller, request) = admitted(request)?;
        reply(v1::ListComparisonsResponse {
            comparisons: self.plane.comparisons(&caller, &request.project).await.map_err(status)?.into_proto(),
        })
    }

    async fn conclude_evolution(
        &self,
        request: Request<v1::ConcludeEvolutionRequest>,
    ) -> Reply<v1::ConcludeEvolutionResponse> {
        let (caller, v1::ConcludeEvolutionRequest { project, preferences }) = admitted(request)?;
        let given: Vec<_> = preferences.into_iter().map(preference).collect();
        let (experiment, outside_text) =
            self.plane.conclude_evolution(&caller, &project, &given).await.map_err(status)?;
        let (experiment, outside_text) = (Some(experiment.into_proto()), outside_text.unwrap_or_default());
        reply(v1::ConcludeEvolutionResponse { experiment, outside_text })
    }
}
