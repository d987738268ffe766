use async_stream::try_stream;
use baton_proto::reason::Reason;
use baton_proto::v1::attend_request::Message as FromRunner;
use baton_proto::v1::attend_response::Message as ToRunner;
use baton_proto::v1::runner_service_server::RunnerService;
use baton_proto::v1::{self, AttendRequest, AttendResponse};
use baton_service::{LogKind, ModelRequest, Session};
use futures::StreamExt;
use rcgen::{CertificateSigningRequestParams, PublicKeyData};
use tonic::{Request, Status, Streaming};

use super::{Api, Replies, Reply, reply, status};
use crate::convert::{self, FromProto, ToProto, invalid, required};

#[tonic::async_trait]
impl RunnerService for Api {
    type AttendStream = Replies<AttendResponse>;

    async fn join(&self, request: Request<v1::JoinRequest>) -> Reply<v1::JoinResponse> {
        let v1::JoinRequest { secret, name, signing_request } = request.into_inner();
        let key = CertificateSigningRequestParams::from_pem(&signing_request)
            .map_err(|error| invalid(format!("`signing_request` cannot be read: {error}")))?
            .public_key;
        let runner = self.plane.join(&secret, &name, key.der_bytes()).await.map_err(status)?;
        let certificate = self.authority.runner_certificate(&runner, &key);
        let certificate = certificate.map_err(|error| Reason::Internal.status(format!("cannot sign: {error}")))?;
        reply(v1::JoinResponse { runner, certificate })
    }

    async fn attend(&self, request: Request<Streaming<AttendRequest>>) -> Reply<Self::AttendStream> {
        let (caller, mut incoming) = self.authenticate(request).await?;
        let Some(FromRunner::Hello(mut hello)) = incoming.message().await?.and_then(|first| first.message) else {
            return Err(invalid("the stream must open with Hello"));
        };
        let held = std::mem::take(&mut hello.leases).into_domain();
        let opened = self.plane.clone().open_session(caller, hello.into_domain(), held).await;
        let (mut session, orders) = opened.map_err(status)?;

        let outgoing = try_stream! {
            let heartbeat_interval = Some(session.heartbeat_interval().into_proto());
            let mut messages = vec![ToRunner::Welcome(v1::Welcome { heartbeat_interval })];
            messages.extend(orders.into_proto());
            loop {
                for message in messages {
                    yield AttendResponse { message: Some(message) };
                }
                let Some(next) = next_messages(&mut session, &mut incoming).await? else { break };
                messages = next;
            }
        };
        reply(outgoing.boxed())
    }

    async fn append_log(&self, request: Request<v1::AppendLogRequest>) -> Reply<v1::AppendLogResponse> {
        let (caller, request) = self.authenticate(request).await?;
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
        let (caller, request) = self.authenticate(request).await?;
        let lease = required(request.lease, "lease")?.into_domain();
        self.plane.request_permit(&caller, &lease).await.map_err(status)?;
        reply(v1::RequestPermitResponse {})
    }

    async fn record_usage(&self, request: Request<v1::RecordUsageRequest>) -> Reply<v1::RecordUsageResponse> {
        let (caller, v1::RecordUsageRequest { lease, request, model, usage }) = self.authenticate(request).await?;
        let lease = required(lease, "lease")?.into_domain();
        let request = ModelRequest { number: request, model, tokens: required(usage, "usage")?.into_domain() };
        self.plane.record_usage(&caller, &lease, request).await.map_err(status)?;
        reply(v1::RecordUsageResponse {})
    }

    async fn finish_attempt(&self, request: Request<v1::FinishAttemptRequest>) -> Reply<v1::FinishAttemptResponse> {
        let (caller, request) = self.authenticate(request).await?;
        let lease = required(request.lease, "lease")?.into_domain();
        let report = convert::report(required(request.report, "report")?)?;
        self.plane.finish_attempt(&caller, &lease, report, request.footprint.into_domain()).await.map_err(status)?;
        reply(v1::FinishAttemptResponse {})
    }
}

/// Waits for the runner or the control plane to speak. Returns what to send, or `None` at the end.
async fn next_messages(
    session: &mut Session,
    incoming: &mut Streaming<AttendRequest>,
) -> Result<Option<Vec<ToRunner>>, Status> {
    let request = tokio::select! {
        request = incoming.message() => request?,
        is_open = session.changed() => {
            return if is_open { Ok(Some(session.new_orders().await.map_err(status)?.into_proto())) } else { Ok(None) };
        }
    };
    let Some(AttendRequest { message }) = request else { return Ok(None) };
    let mut answers = Vec::new();
    match message {
        Some(FromRunner::Heartbeat(_)) => session.heartbeat().await.map_err(status)?,
        Some(FromRunner::Accept(lease)) => {
            let grant = session.accept(&lease.into_domain()).await.map_err(status)?;
            answers.extend(grant.map(|grant| ToRunner::Grant(Box::new(grant.into_proto()))));
        }
        Some(FromRunner::Hello(_)) | None => {}
    }
    Ok(Some(answers))
}
