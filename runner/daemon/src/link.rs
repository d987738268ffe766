//! The runner's stream to the control plane, and the attempts that it holds.
//!
//! Attempts outlive the stream. When it breaks they go on, and the next Hello names them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use baton_proto::dial::Connection;
use baton_proto::v1::attend_request::Message as ToServer;
use baton_proto::v1::attend_response::Message as FromServer;
use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::runner_service_client::RunnerServiceClient;
use baton_proto::v1::{AttendRequest, AttendResponse, FinishAttemptRequest, Grant, HandBack, Heartbeat, Hello, Lease};
use baton_proto::{MAX_MESSAGE_BYTES, reason};
use tokio::sync::mpsc;
use tokio::task::{self, JoinSet};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Status, Streaming};

use crate::attempt::Attempt;
use crate::backoff::Backoff;
use crate::host::Host;
use crate::{Config, Identity};

/// The control plane never has more offers out than the runner has room for.
const SPARE_MESSAGES: usize = 64;
const HAND_BACK_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct Link {
    host: Arc<Host>,
    http: reqwest::Client,
    name: String,
    server: String,
    hello: Hello,
    control: RunnerServiceClient<Connection>,
    /// Logs and blobs have a connection of their own, so they never delay a heartbeat or a cancel.
    bulk: Connection,
    attempts: JoinSet<()>,
    held: HashMap<task::Id, Held>,
}

struct Held {
    lease: Lease,
    stop: CancellationToken,
}

struct Stream {
    outgoing: mpsc::Sender<AttendRequest>,
    incoming: Streaming<AttendResponse>,
    heartbeat_interval: Duration,
}

impl Link {
    pub fn new(config: &Config, identity: &Identity, host: Host) -> anyhow::Result<Self> {
        let capabilities = Some(host.capabilities());
        Ok(Self {
            http: host.outside.http_client().context("cannot set up HTTPS: install the system's CA certificates")?,
            host: Arc::new(host),
            name: identity.name.clone(),
            server: identity.server().to_owned(),
            hello: Hello { labels: config.labels.clone(), slots: config.slots, capabilities, leases: Vec::new() },
            control: RunnerServiceClient::new(identity.dial()?).max_decoding_message_size(MAX_MESSAGE_BYTES),
            bulk: identity.dial()?,
            attempts: JoinSet::new(),
            held: HashMap::new(),
        })
    }

    /// Returns only if the control plane turns the runner away.
    pub async fn attend(&mut self) -> anyhow::Result<()> {
        let mut backoff = Backoff::new();
        let mut last_complaint = String::new();
        loop {
            let status = match self.open().await {
                Ok(stream) => {
                    let abilities = self.hello.capabilities.clone().unwrap_or_default();
                    tracing::info!(self.name, self.server, ?abilities.runtimes, ?abilities.limits, "connected");
                    backoff = Backoff::new();
                    last_complaint.clear();
                    self.converse(stream).await
                }
                Err(status) => status,
            };
            let complaint = reason::describe(&status);
            if reason::Reason::of(&status) == Some(reason::Reason::Unauthenticated) {
                return Err(anyhow!(complaint));
            }
            if complaint != last_complaint {
                tracing::warn!(self.server, cause = complaint, "no connection; trying again");
                last_complaint = complaint;
            }
            backoff.pause().await;
        }
    }

    /// Ends every attempt, and tells the control plane so that it need not wait out their leases.
    pub async fn hand_back(mut self) {
        self.attempts.shutdown().await;
        let tell = async {
            for Held { lease, .. } in self.held.into_values() {
                let request = FinishAttemptRequest {
                    lease: Some(lease),
                    report: Some(Report::HandBack(HandBack {})),
                    footprint: None,
                };
                // If it is not heard, the attempt is lost in the usual way.
                let _ = self.control.finish_attempt(request).await;
            }
        };
        let _ = tokio::time::timeout(HAND_BACK_PATIENCE, tell).await;
    }

    async fn open(&mut self) -> Result<Stream, Status> {
        while let Some(ended) = self.attempts.try_join_next_with_id() {
            self.forget(ended);
        }
        let leases = self.held.values().map(|held| held.lease.clone()).collect();
        let (outgoing, queue) = mpsc::channel(self.hello.slots as usize + SPARE_MESSAGES);
        send(&outgoing, ToServer::Hello(Hello { leases, ..self.hello.clone() }))?;

        let mut incoming = self.control.attend(ReceiverStream::new(queue)).await?.into_inner();
        let Some(FromServer::Welcome(welcome)) = incoming.message().await?.and_then(|first| first.message) else {
            return Err(Status::unavailable("the control plane did not answer Hello"));
        };
        let interval = welcome.heartbeat_interval.and_then(|interval| Duration::try_from(interval).ok());
        let heartbeat_interval = interval.unwrap_or_default().max(Duration::from_millis(10));
        Ok(Stream { outgoing, incoming, heartbeat_interval })
    }

    /// Returns why the stream ended.
    async fn converse(&mut self, mut stream: Stream) -> Status {
        let mut heartbeats = tokio::time::interval(stream.heartbeat_interval);
        heartbeats.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let handled = tokio::select! {
                _ = heartbeats.tick() => send(&stream.outgoing, ToServer::Heartbeat(Heartbeat {})),
                received = stream.incoming.message() => received.and_then(|message| self.handle(message, &stream.outgoing)),
                Some(ended) = self.attempts.join_next_with_id() => {
                    // Only a new Hello tells the control plane that the attempt is gone.
                    if self.forget(ended) { Ok(()) } else { Err(Status::internal("an attempt crashed")) }
                }
            };
            if let Err(status) = handled {
                return status;
            }
        }
    }

    fn handle(
        &mut self,
        response: Option<AttendResponse>,
        outgoing: &mpsc::Sender<AttendRequest>,
    ) -> Result<(), Status> {
        let response = response.ok_or_else(|| Status::unavailable("the control plane closed the stream"))?;
        match response.message {
            Some(FromServer::Offer(lease)) => send(outgoing, ToServer::Accept(lease))?,
            Some(FromServer::Grant(grant)) => self.start(*grant),
            Some(FromServer::Cancel(lease)) => {
                if let Some(held) = self.held.values().find(|held| held.lease == lease) {
                    held.stop.cancel();
                }
            }
            Some(FromServer::Welcome(_)) | None => {}
        }
        Ok(())
    }

    fn start(&mut self, Grant { lease, plan }: Grant) {
        let held = Held { lease: lease.unwrap_or_default(), stop: CancellationToken::new() };
        let attempt = Attempt::new(
            self.host.clone(),
            self.http.clone(),
            self.bulk.clone(),
            held.lease.clone(),
            plan.unwrap_or_default(),
            held.stop.clone(),
        );
        self.held.insert(self.attempts.spawn(attempt.run()).id(), held);
    }

    /// Returns false if the attempt's task panicked.
    fn forget(&mut self, ended: Result<(task::Id, ()), task::JoinError>) -> bool {
        self.held.remove(&ended.as_ref().map_or_else(task::JoinError::id, |(id, ())| *id));
        ended.is_ok()
    }
}

fn send(outgoing: &mpsc::Sender<AttendRequest>, message: ToServer) -> Result<(), Status> {
    let request = AttendRequest { message: Some(message) };
    outgoing.try_send(request).map_err(|_| Status::unavailable("the control plane has stopped reading"))
}
