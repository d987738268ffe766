use std::time::SystemTime;

use baton_proto::v1::runner_service_server::RunnerService;
use baton_proto::v1::{self, AttendRequest, AttendResponse};
use baton_service::{LogKind, ModelRequest};
use rcgen::{CertificateSigningRequestParams, PublicKeyData};
use tonic::{Request, Streaming};

use super::{Api, Replies, Reply, admitted, cannot_sign, reply, status};
use crate::convert::{self, FromProto, ToProto, invalid, required};

#[tonic::async_trait]
impl RunnerService for Api {
    type AttendStream = Replies<AttendResponse>;

    async fn join(&self, request: Request<v1::JoinRequest>) -> Reply<v1::JoinResponse> {
        let v1::JoinRequest { secret, name, signing_request, labels } = request.into_inner();
        let key = CertificateSigningRequestParams::from_pem(&signing_request)
            .map_err(|error| invalid(format!("`signing_request` cannot be read: {error}")))?
            .public_key;
        let runner = self.plane.join(&secret, &name, labels, key.der_bytes()).await.map_err(status)?;
        let certificate =
            self.authority.runner_certificate(&runner.id, &key, SystemTime::now()).map_err(cannot_sign)?;
        reply(v1::JoinResponse { runner: runner.id, certificate, name: runner.name })
    }

    async fn attend(&self, request: Request<Streaming<AttendRequest>>) -> Reply<Self::AttendStream> {
        let (caller, incoming) = admitted(request)?;
        reply(self.clone().converse(&caller, incoming).await?)
    }

    async fn append_log(&self, request: Request<v1::AppendLogRequest>) -> Reply<v1::AppendLogResponse> {
        let (caller, request) = admitted(request)?;
        let kind = match request.kind() {
            v1::LogKind::Output => LogKind::Output,
            v1::LogKind::AgentEvents => LogKind::AgentEvents,
            v1::LogKind::Unspecified => return Err(invalid("`kind` names no log")),
        };
        let v1::AppendLogRequest { lease, offset, data, last_line, .. } = request;
        let lease = required(lease, "lease")?.into_domain();
        let length = self.plane.append_log(&caller, &lease, kind, offset, data, &last_line).await.map_err(status)?;
        reply(v1::AppendLogResponse { length })
    }

    async fn request_permit(&self, request: Request<v1::RequestPermitRequest>) -> Reply<v1::RequestPermitResponse> {
        let (caller, request) = admitted(request)?;
        let lease = required(request.lease, "lease")?.into_domain();
        self.plane.request_permit(&caller, &lease).await.map_err(status)?;
        reply(v1::RequestPermitResponse {})
    }

    async fn record_usage(&self, request: Request<v1::RecordUsageRequest>) -> Reply<v1::RecordUsageResponse> {
        let (caller, v1::RecordUsageRequest { lease, request, model, requested_model, usage, windows }) =
            admitted(request)?;
        let windows: Vec<_> = windows.into_iter().filter_map(convert::usage_window).collect();
        let lease = required(lease, "lease")?.into_domain();
        let request = ModelRequest { number: request, model, tokens: required(usage, "usage")?.into_domain() };
        self.plane.record_usage(&caller, &lease, request, &requested_model, &windows).await.map_err(status)?;
        reply(v1::RecordUsageResponse {})
    }

    async fn hold_account(&self, request: Request<v1::HoldAccountRequest>) -> Reply<v1::HoldAccountResponse> {
        let (caller, mut request) = admitted(request)?;
        let lease = required(request.lease.take(), "lease")?.into_domain();
        let reason = self.plane.hold_account(&caller, &lease, convert::rebuff(request)?).await.map_err(status)?;
        reply(v1::HoldAccountResponse { reason })
    }

    async fn save_checkpoint(&self, request: Request<v1::SaveCheckpointRequest>) -> Reply<v1::SaveCheckpointResponse> {
        let (caller, request) = admitted(request)?;
        let lease = required(request.lease, "lease")?.into_domain();
        let checkpoint = required(request.checkpoint, "checkpoint")?.into_domain();
        self.plane.save_checkpoint(&caller, &lease, checkpoint).await.map_err(status)?;
        reply(v1::SaveCheckpointResponse {})
    }

    async fn use_tool(&self, request: Request<v1::UseToolRequest>) -> Reply<v1::UseToolResponse> {
        let (caller, v1::UseToolRequest { lease, call, tool }) = admitted(request)?;
        let lease = required(lease, "lease")?.into_domain();
        let answer = match convert::agent_tool(tool)? {
            convert::AgentTool::Task(tool) => self.plane.use_task_tool(&caller, &lease, call, tool).await,
            convert::AgentTool::Memory(tool) => self.plane.use_memory_tool(&caller, &lease, tool).await,
        };
        reply(v1::UseToolResponse { text: answer.map_err(status)? })
    }

    async fn read_comments(&self, request: Request<v1::ReadCommentsRequest>) -> Reply<v1::ReadCommentsResponse> {
        let (caller, request) = admitted(request)?;
        let lease = required(request.lease, "lease")?.into_domain();
        let (text, cursor) = self.plane.read_comments(&caller, &lease, request.cursor).await.map_err(status)?;
        reply(v1::ReadCommentsResponse { text, cursor })
    }

    async fn read_inputs(&self, request: Request<v1::ReadInputsRequest>) -> Reply<v1::ReadInputsResponse> {
        let (caller, request) = admitted(request)?;
        let lease = required(request.lease, "lease")?.into_domain();
        let (inputs, cursor) = self.plane.read_inputs(&caller, &lease, request.cursor).await.map_err(status)?;
        reply(v1::ReadInputsResponse { inputs: inputs.into_proto(), cursor })
    }

    async fn finish_attempt(&self, request: Request<v1::FinishAttemptRequest>) -> Reply<v1::FinishAttemptResponse> {
        let (caller, request) = admitted(request)?;
        let lease = required(request.lease, "lease")?.into_domain();
        let report = convert::report(required(request.report, "report")?)?;
        self.plane.finish_attempt(&caller, &lease, report, request.footprint.into_domain()).await.map_err(status)?;
        reply(v1::FinishAttemptResponse {})
    }
}
