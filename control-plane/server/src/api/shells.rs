use baton_proto::v1;
use baton_proto::v1::shell_service_server::ShellService;
use baton_service::NewShell;
use futures::TryStreamExt;
use tonic::Request;

use super::{Api, Replies, Reply, admitted, reply, status};
use crate::convert::{FromProto, ToProto, required};

#[tonic::async_trait]
impl ShellService for Api {
    type ReadShellStream = Replies<v1::ReadShellResponse>;

    async fn open_shell(&self, request: Request<v1::OpenShellRequest>) -> Reply<v1::OpenShellResponse> {
        let (caller, v1::OpenShellRequest { run, node, term, size, request_id }) = admitted(request)?;
        let new = NewShell { request_id, run, node, term, size: size.unwrap_or_default().into_domain() };
        reply(v1::OpenShellResponse { shell: self.plane.open_shell(&caller, new).await.map_err(status)? })
    }

    async fn write_shell(&self, request: Request<v1::WriteShellRequest>) -> Reply<v1::WriteShellResponse> {
        let (caller, v1::WriteShellRequest { shell, number, input }) = admitted(request)?;
        let input = required(input.and_then(|input| input.kind), "input")?.into_domain();
        self.plane.write_shell(&caller, &shell, number, input).await.map_err(status)?;
        reply(v1::WriteShellResponse {})
    }

    async fn read_shell(&self, request: Request<v1::ReadShellRequest>) -> Reply<Self::ReadShellStream> {
        let (caller, v1::ReadShellRequest { shell, offset }) = admitted(request)?;
        let news = self.plane.clone().read_shell(&caller, shell, offset).await.map_err(status)?;
        self.stream_to(caller, news.map_ok(ToProto::into_proto))
    }

    async fn hand_over_shell(&self, request: Request<v1::HandOverShellRequest>) -> Reply<v1::HandOverShellResponse> {
        let (caller, request) = admitted(request)?;
        self.plane.hand_over_shell(&caller, &request.shell).await.map_err(status)?;
        reply(v1::HandOverShellResponse {})
    }
}
