use baton_proto::v1;
use baton_proto::v1::night_service_server::NightService;
use baton_service::{StopScope, StopView};
use tonic::Request;

use super::{Api, Reply, admitted, reply, status};
use crate::convert::{FromProto, ToProto, duration};

#[tonic::async_trait]
impl NightService for Api {
    async fn rehearse(&self, request: Request<v1::RehearseRequest>) -> Reply<v1::RehearseResponse> {
        let (caller, v1::RehearseRequest { project, request_id, timeout }) = admitted(request)?;
        let rehearsal = self.plane.rehearse(&caller, &project, &request_id, duration(timeout, "timeout")?).await;
        reply(rehearsal.map_err(status)?.into_proto())
    }

    async fn get_digest(&self, request: Request<v1::GetDigestRequest>) -> Reply<v1::GetDigestResponse> {
        let (caller, v1::GetDigestRequest { project, since }) = admitted(request)?;
        reply(self.plane.digest(&caller, &project, since.into_domain()).await.map_err(status)?.into_proto())
    }

    async fn stop_work(&self, request: Request<v1::StopWorkRequest>) -> Reply<v1::StopWorkResponse> {
        let (caller, v1::StopWorkRequest { project, all, reason }) = admitted(request)?;
        self.plane.stop_work(&caller, scope(project, all), &reason).await.map_err(status)?;
        reply(v1::StopWorkResponse {})
    }

    async fn get_stop(&self, request: Request<v1::GetStopRequest>) -> Reply<v1::GetStopResponse> {
        let (caller, v1::GetStopRequest { project, all }) = admitted(request)?;
        let StopView { stops, running, finishing } =
            self.plane.stop_of(&caller, scope(project, all)).await.map_err(status)?;
        reply(v1::GetStopResponse { stops: stops.into_proto(), running, finishing })
    }

    async fn lift_stop(&self, request: Request<v1::LiftStopRequest>) -> Reply<v1::LiftStopResponse> {
        let (caller, v1::LiftStopRequest { project, all }) = admitted(request)?;
        let was_stopped = self.plane.lift_stop(&caller, scope(project, all)).await.map_err(status)?;
        reply(v1::LiftStopResponse { was_stopped })
    }
}

fn scope(project: String, all: bool) -> StopScope {
    if all { StopScope::All } else { StopScope::Project(project) }
}
