use baton_proto::v1::run_service_server::RunService;
use baton_proto::v1::{self, AgentEvent};
use baton_service::{Decided, Error, LogKind, LogPiece, NewRun, PageRequest};
use bytes::{Buf, BytesMut};
use futures::{StreamExt, TryStreamExt};
use prost::Message;
use tonic::Request;

use super::{Api, Replies, Reply, admitted, reply, status};
use crate::convert::{self, FromProto, ToProto, required};

#[tonic::async_trait]
impl RunService for Api {
    type WatchRunStream = Replies<v1::WatchRunResponse>;
    type ReadLogStream = Replies<v1::ReadLogResponse>;
    type ReadAgentEventsStream = Replies<v1::ReadAgentEventsResponse>;

    async fn create_run(&self, request: Request<v1::CreateRunRequest>) -> Reply<v1::CreateRunResponse> {
        let traceparent = request.metadata().get(baton_trace::HEADER).and_then(|value| value.to_str().ok());
        let traceparent = traceparent.unwrap_or_default().to_owned();
        let (caller, request) = admitted(request)?;
        if request.validate_only {
            self.plane.check_run(&caller, convert::new_run(request)).await.map_err(status)?;
            return reply(v1::CreateRunResponse { run: None });
        }
        let new = NewRun { traceparent, ..convert::new_run(request) };
        let run = self.plane.create_run(&caller, new).await.map_err(status)?;
        reply(v1::CreateRunResponse { run: Some(run.into_proto()) })
    }

    async fn get_run(&self, request: Request<v1::GetRunRequest>) -> Reply<v1::GetRunResponse> {
        let (caller, request) = admitted(request)?;
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let (run, deliveries, page) = self.plane.run(&caller, &request.run, page).await.map_err(status)?;
        let nodes = page.items.into_iter().map(|node| convert::node(&run, node)).collect();
        let run = v1::Run { deliveries: deliveries.into_proto(), ..run.into_proto() };
        reply(v1::GetRunResponse { run: Some(run), nodes, next_page_token: page.next_token })
    }

    async fn list_runs(&self, request: Request<v1::ListRunsRequest>) -> Reply<v1::ListRunsResponse> {
        let (caller, request) = admitted(request)?;
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let page = self.plane.runs(&caller, &request.project, &request.sop, page).await.map_err(status)?;
        reply(v1::ListRunsResponse { runs: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn watch_run(&self, request: Request<v1::WatchRunRequest>) -> Reply<Self::WatchRunStream> {
        let (caller, request) = admitted(request)?;
        let updates =
            self.plane.clone().watch_run(&caller, request.run, request.after_sequence).await.map_err(status)?;
        self.stream_to(caller, updates.map_ok(ToProto::into_proto))
    }

    async fn cancel_run(&self, request: Request<v1::CancelRunRequest>) -> Reply<v1::CancelRunResponse> {
        let (caller, request) = admitted(request)?;
        let run = self.plane.cancel_run(&caller, &request.run).await.map_err(status)?;
        reply(v1::CancelRunResponse { run: Some(run.into_proto()) })
    }

    async fn pause_run(&self, request: Request<v1::PauseRunRequest>) -> Reply<v1::PauseRunResponse> {
        let (caller, request) = admitted(request)?;
        let run = self.plane.pause_run(&caller, &request.run).await.map_err(status)?;
        reply(v1::PauseRunResponse { run: Some(run.into_proto()) })
    }

    async fn resume_run(&self, request: Request<v1::ResumeRunRequest>) -> Reply<v1::ResumeRunResponse> {
        let (caller, request) = admitted(request)?;
        let caps: Vec<_> = request.budget.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        let run = self.plane.resume_run(&caller, &request.run, &caps).await.map_err(status)?;
        reply(v1::ResumeRunResponse { run: Some(run.into_proto()) })
    }

    async fn retry_run(&self, request: Request<v1::RetryRunRequest>) -> Reply<v1::RetryRunResponse> {
        let (caller, v1::RetryRunRequest { run, node, reason }) = admitted(request)?;
        let run =
            self.plane.retry_run(&caller, &run, convert::non_empty(node).as_deref(), reason).await.map_err(status)?;
        reply(v1::RetryRunResponse { run: Some(run.into_proto()) })
    }

    async fn signal_run(&self, request: Request<v1::SignalRunRequest>) -> Reply<v1::SignalRunResponse> {
        let (caller, v1::SignalRunRequest { run, name, request_id }) = admitted(request)?;
        let run = self.plane.signal_run(&caller, &run, name, &request_id).await.map_err(status)?;
        reply(v1::SignalRunResponse { run: Some(run.into_proto()) })
    }

    async fn decide_node(&self, request: Request<v1::DecideNodeRequest>) -> Reply<v1::DecideNodeResponse> {
        let (caller, request) = admitted(request)?;
        let decided = Decided {
            node: request.node,
            question: convert::non_zero(request.question),
            opinion: convert::opinion(required(request.opinion, "opinion")?)?,
            to: convert::non_empty(request.send_back_to),
        };
        let (run, awaits_others) = self.plane.decide(&caller, &request.run, decided).await.map_err(status)?;
        reply(v1::DecideNodeResponse { run: Some(run.into_proto()), awaits_others })
    }

    async fn answer_node(&self, request: Request<v1::AnswerNodeRequest>) -> Reply<v1::AnswerNodeResponse> {
        let (caller, v1::AnswerNodeRequest { run, node, text, question }) = admitted(request)?;
        let question = convert::non_zero(question);
        let run = self.plane.reply(&caller, &run, &node, question, text).await.map_err(status)?;
        reply(v1::AnswerNodeResponse { run: Some(run.into_proto()) })
    }

    async fn read_log(&self, request: Request<v1::ReadLogRequest>) -> Reply<Self::ReadLogStream> {
        let (caller, request) = admitted(request)?;
        let mut cursor = required(request.cursor, "cursor")?.into_domain();
        cursor.last_bytes = Some(request.last_bytes).filter(|&bytes| bytes > 0);
        let pieces =
            self.plane.clone().read_log(&caller, cursor, LogKind::Output, request.follow).await.map_err(status)?;
        let message = |LogPiece { attempt, data, next_offset }| v1::ReadLogResponse { data, attempt, next_offset };
        self.stream_to(caller, pieces.map_ok(message))
    }

    async fn read_agent_events(
        &self,
        request: Request<v1::ReadAgentEventsRequest>,
    ) -> Reply<Self::ReadAgentEventsStream> {
        let (caller, request) = admitted(request)?;
        let cursor = required(request.cursor, "cursor")?.into_domain();
        let pieces = self.plane.clone().read_log(&caller, cursor, LogKind::AgentEvents, request.follow).await;
        // A chunk may end in the middle of an event.
        let mut unread = BytesMut::new();
        let messages = pieces.map_err(status)?.map(move |piece| {
            let LogPiece { attempt, data, next_offset } = piece?;
            unread.extend_from_slice(&data);
            let events = take_events(&mut unread);
            let events = events.map_err(|_| Error::Invalid("the offset is not the start of an event".into()))?;
            Ok(v1::ReadAgentEventsResponse { events, attempt, next_offset: next_offset - unread.len() as u64 })
        });
        self.stream_to(caller, messages)
    }

    async fn get_artifact(&self, request: Request<v1::GetArtifactRequest>) -> Reply<v1::GetArtifactResponse> {
        let (caller, v1::GetArtifactRequest { run, node, name }) = admitted(request)?;
        let (artifact, project) = self.plane.artifact(&caller, &run, &node, &name).await.map_err(status)?;
        reply(v1::GetArtifactResponse { artifact: Some(artifact.into_proto()), project })
    }

    async fn diff_run(&self, request: Request<v1::DiffRunRequest>) -> Reply<v1::DiffRunResponse> {
        let (caller, request) = admitted(request)?;
        let (node, judge) = (convert::non_empty(request.node), convert::non_empty(request.since_verdict_of));
        let diff = self.plane.diff_run(&caller, &request.run, node.as_deref(), judge.as_deref()).await;
        let (patch, project) = diff.map_err(status)?;
        let workspace = Some(patch.workspace.into_proto());
        reply(v1::DiffRunResponse { digest: patch.digest, project, summary: patch.summary, workspace })
    }

    async fn discard_run_work(&self, request: Request<v1::DiscardRunWorkRequest>) -> Reply<v1::DiscardRunWorkResponse> {
        let (caller, request) = admitted(request)?;
        self.plane
            .discard_run_work(&caller, &request.run, request.sequence, request.deliveries_only)
            .await
            .map_err(status)?;
        reply(v1::DiscardRunWorkResponse {})
    }
}

/// Takes the whole events off the front of the buffer.
fn take_events(buffer: &mut BytesMut) -> Result<Vec<AgentEvent>, prost::DecodeError> {
    let mut events = Vec::new();
    while let Ok(length) = prost::decode_length_delimiter(&buffer[..]) {
        let header = prost::length_delimiter_len(length);
        let Some(body) = buffer.get(header..).and_then(|rest| rest.get(..length)) else { break };
        events.push(AgentEvent::decode(body)?);
        buffer.advance(header + length);
    }
    Ok(events)
}

#[cfg(test)]
mod tests {
    use baton_proto::v1::agent_event::Kind;

    use super::*;

    #[test]
    fn events_come_whole_wherever_a_chunk_ends() {
        let events = ["short", &"long ".repeat(40)].map(|text| AgentEvent { kind: Some(Kind::Text(text.into())) });
        let log: Vec<u8> = events.iter().flat_map(Message::encode_length_delimited_to_vec).collect();
        for cut in 0..log.len() {
            let mut buffer = BytesMut::from(&log[..cut]);
            let mut read = take_events(&mut buffer).unwrap();
            buffer.extend_from_slice(&log[cut..]);
            read.extend(take_events(&mut buffer).unwrap());
            assert_eq!(read, events, "cut at {cut}");
        }
    }
}
