use baton_proto::v1;
use baton_proto::v1::playbook_service_server::PlaybookService;
use baton_service::{PageRequest, PlaybookFiles};
use tonic::Request;

use super::{Api, Reply, admitted, reply, status};
use crate::convert::{ToProto, non_zero};

#[tonic::async_trait]
impl PlaybookService for Api {
    async fn list_playbooks(&self, request: Request<v1::ListPlaybooksRequest>) -> Reply<v1::ListPlaybooksResponse> {
        let (caller, request) = admitted(request)?;
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let page =
            self.plane.playbook_versions(&caller, &request.project, &request.role, page).await.map_err(status)?;
        reply(v1::ListPlaybooksResponse { playbooks: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn get_playbook(&self, request: Request<v1::GetPlaybookRequest>) -> Reply<v1::GetPlaybookResponse> {
        let (caller, v1::GetPlaybookRequest { project, role, version }) = admitted(request)?;
        let (playbook, PlaybookFiles { files, absent, diff }) =
            self.plane.playbook(&caller, &project, &role, non_zero(version)).await.map_err(status)?;
        reply(v1::GetPlaybookResponse {
            playbook: Some(playbook.into_proto()),
            files: files.into_iter().map(|(path, content)| (path, content.into())).collect(),
            absent_files: absent.into_iter().collect(),
            diff,
        })
    }

    async fn restore_playbook(
        &self,
        request: Request<v1::RestorePlaybookRequest>,
    ) -> Reply<v1::RestorePlaybookResponse> {
        let (caller, v1::RestorePlaybookRequest { project, role, version, reason }) = admitted(request)?;
        let playbook = self.plane.restore_playbook(&caller, &project, &role, version, &reason).await.map_err(status)?;
        reply(v1::RestorePlaybookResponse { playbook: Some(playbook.into_proto()) })
    }

    async fn revoke_playbook(&self, request: Request<v1::RevokePlaybookRequest>) -> Reply<v1::RevokePlaybookResponse> {
        let (caller, v1::RevokePlaybookRequest { project, role, version, reason }) = admitted(request)?;
        let (recall, playbook) =
            self.plane.revoke_playbook(&caller, &project, &role, version, &reason).await.map_err(status)?;
        reply(v1::RevokePlaybookResponse { recall: Some(recall.into_proto()), playbook: Some(playbook.into_proto()) })
    }
}
