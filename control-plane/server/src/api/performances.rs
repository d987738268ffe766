use baton_proto::v1;
use baton_proto::v1::performance_service_server::PerformanceService;
use baton_service::{RoleReport, StudyQuery};
use tonic::Request;

use super::{Api, Reply, admitted, reply, status};
use crate::convert::{FromProto, ToProto, non_empty};

#[tonic::async_trait]
impl PerformanceService for Api {
    async fn report_roles(&self, request: Request<v1::ReportRolesRequest>) -> Reply<v1::ReportRolesResponse> {
        let (caller, v1::ReportRolesRequest { project, since }) = admitted(request)?;
        let since = since.into_domain().unwrap_or_default();
        let RoleReport { roles, models } = self.plane.report_roles(&caller, &project, since).await.map_err(status)?;
        reply(v1::ReportRolesResponse { roles: roles.into_proto(), models: models.into_proto() })
    }

    async fn study_work(&self, request: Request<v1::StudyWorkRequest>) -> Reply<v1::StudyWorkResponse> {
        let (caller, v1::StudyWorkRequest { project, run, role, since }) = admitted(request)?;
        let query = match (non_empty(run), non_empty(role)) {
            (Some(run), _) => StudyQuery::Run(run),
            (None, Some(role)) => StudyQuery::Role(role),
            (None, None) => StudyQuery::Since(since.into_domain().unwrap_or_default()),
        };
        let performances = self.plane.study_work(&caller, &project, query).await.map_err(status)?;
        reply(v1::StudyWorkResponse { performances: performances.into_proto() })
    }
}
