//! A runner's stream.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use async_stream::try_stream;
use baton_engine::lease::heartbeat_interval;
use baton_proto::MAX_MESSAGE_BYTES;
use baton_proto::v1::attend_request::Message as FromRunner;
use baton_proto::v1::attend_response::Message as ToRunner;
use baton_proto::v1::{self, AttendRequest, AttendResponse};
use baton_service::{Admission, Caller, Session};
use tokio::time::{Instant, sleep_until};
use tonic::{Status, Streaming};

use super::pump::pumped;
use super::{Api, Replies, cannot_sign, status};
use crate::authority::RunnerCertificate;
use crate::convert::{FromProto, ToProto, invalid};
use crate::front::Admitted;

const HELLO_PATIENCE: Duration = Duration::from_secs(30);
const PAUSE_AFTER_DEFERRAL: Duration = Duration::from_millis(10);

struct Attendance {
    api: Api,
    session: Session,
    incoming: Streaming<AttendRequest>,
    /// The latest that the runner has.
    certificate: RunnerCertificate,
    /// Acceptances whose runs were busy. They take turns, between the runner's other messages.
    deferred: VecDeque<v1::Lease>,
    next_retry: Instant,
}

impl Api {
    pub(super) async fn converse(
        self,
        caller: &Admitted,
        mut incoming: Streaming<AttendRequest>,
    ) -> Result<Replies<AttendResponse>, Status> {
        let latest = self.plane.latest_session(caller).await.map_err(status)?;
        let certificate = caller.certificate.clone().ok_or_else(|| invalid("a runner has a certificate"))?;
        let caller = Caller::clone(caller);
        let outgoing = try_stream! {
            yield AttendResponse { message: Some(ToRunner::Greeting(v1::Greeting {})) };
            let hello = hello(&mut incoming).await?.into_domain();
            let (session, revoked) = self.plane.clone().open_session(caller, latest, hello).await.map_err(status)?;
            let welcome = v1::Welcome {
                heartbeat_interval: Some(heartbeat_interval(session.lease()).into_proto()),
                lease: Some(session.lease().into_proto()),
                revoked: revoked.into_proto(),
            };
            yield AttendResponse { message: Some(ToRunner::Welcome(welcome)) };

            let (deferred, next_retry) = (VecDeque::new(), Instant::now());
            let mut attendance = Attendance { api: self, session, incoming, certificate, deferred, next_retry };
            while let Some(messages) = attendance.next_messages().await? {
                for message in messages {
                    yield AttendResponse { message: Some(message) };
                }
            }
        };
        Ok(pumped(outgoing))
    }
}

async fn hello(incoming: &mut Streaming<AttendRequest>) -> Result<v1::Hello, Status> {
    let first = tokio::time::timeout(HELLO_PATIENCE, incoming.message()).await.unwrap_or(Ok(None))?;
    match first.and_then(|first| first.message) {
        Some(FromRunner::Hello(hello)) => Ok(hello),
        _ => Err(invalid("answer the Greeting with Hello")),
    }
}

impl Attendance {
    /// Waits for the runner or the control plane to speak. Returns what to send, or `None` at the end.
    async fn next_messages(&mut self) -> Result<Option<Vec<ToRunner>>, Status> {
        let request = tokio::select! {
            request = self.incoming.message() => request?,
            () = self.session.changed() => return Ok(Some(self.session.new_orders().await.map_err(status)?.into_proto())),
            () = sleep_until(self.next_retry), if !self.deferred.is_empty() => return self.retry().await.map(Some),
        };
        let Some(AttendRequest { message }) = request else { return Ok(None) };
        Ok(Some(match message {
            Some(FromRunner::Heartbeat(v1::Heartbeat { stamp, disk })) => {
                self.session.heartbeat(disk.unwrap_or_default().into_domain()).await.map_err(status)?;
                let renewal = ToRunner::Renewal(v1::Renewal { stamp });
                [renewal].into_iter().chain(self.renewed_certificate()?.map(ToRunner::Certificate)).collect()
            }
            Some(FromRunner::Accept(lease)) => self.accept(lease).await.map_err(status)?,
            Some(FromRunner::Hello(_)) | None => Vec::new(),
        }))
    }

    async fn retry(&mut self) -> Result<Vec<ToRunner>, Status> {
        let Some(lease) = self.deferred.pop_front() else { return Ok(Vec::new()) };
        self.accept(lease).await.map_err(status)
    }

    /// Returns the answer, or nothing if that is put off.
    async fn accept(&mut self, lease: v1::Lease) -> baton_service::Result<Vec<ToRunner>> {
        let accepted = lease.clone().into_domain();
        let grant = match self.session.accept(&accepted).await? {
            Admission::Granted(grant) => ToRunner::Grant(Box::new(grant.into_proto())),
            Admission::Revoked => return Ok(vec![ToRunner::Revoke(lease)]),
            Admission::Deferred => {
                self.defer(lease);
                return Ok(Vec::new());
            }
        };
        if grant.encoded_len() <= MAX_MESSAGE_BYTES {
            return Ok(vec![grant]);
        }
        // The runner could not read it, and would ask for it again for ever.
        let reason = format!(
            "its variables, prompt and list of earlier artifacts pass {} MiB together: give it fewer",
            MAX_MESSAGE_BYTES >> 20
        );
        self.session.fail(&accepted, reason).await.map(|()| vec![ToRunner::Revoke(lease)])
    }

    fn defer(&mut self, lease: v1::Lease) {
        if !self.deferred.contains(&lease) {
            self.deferred.push_back(lease);
        }
        self.next_retry = Instant::now() + PAUSE_AFTER_DEFERRAL;
    }

    /// The control plane decides when, so the runner's clock plays no part.
    fn renewed_certificate(&mut self) -> Result<Option<String>, Status> {
        self.api.authority.renew_if_due(&mut self.certificate, SystemTime::now()).map_err(cannot_sign)
    }
}
