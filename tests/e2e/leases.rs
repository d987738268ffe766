//! The runner's protocol, spoken by hand: what a lease allows, and what a broken stream costs.

use baton_proto::blobs::{Blobs, TransferError};
use baton_proto::dial::{Connection, Proof, dial};
use baton_proto::reason::Reason;
use baton_proto::token::JoinToken;
use baton_proto::v1::attend_request::Message as ToServer;
use baton_proto::v1::attend_response::Message as FromServer;
use baton_proto::v1::bundle_service_client::BundleServiceClient;
use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::plan::Job;
use baton_proto::v1::runner_service_client::RunnerServiceClient;
use baton_proto::v1::{self, AttendRequest, AttendResponse, Lease};
use baton_store::blobs::digest_of;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming};

use crate::harness::{ANY_PORT, World};

struct Stream {
    outgoing: mpsc::Sender<AttendRequest>,
    incoming: Streaming<AttendResponse>,
}

/// Joins as a runner, with the label `by=hand`.
async fn join(world: &World) -> Connection {
    let (JoinToken(token), key) =
        (world.invite(&["--label", "by=hand"]).parse().unwrap(), rcgen::KeyPair::generate().unwrap());
    let signing_request = rcgen::CertificateParams::default().serialize_request(&key).unwrap().pem().unwrap();
    let request = v1::JoinRequest { secret: token.secret, name: "hand".into(), signing_request, ..Default::default() };
    let joined = RunnerServiceClient::new(dial(&token.server, token.ca, Proof::Nothing).unwrap()).join(request).await;
    let certificate_pem = &joined.unwrap().into_inner().certificate;
    dial(&token.server, token.ca, Proof::Certificate { certificate_pem, key_pem: &key.serialize_pem() }).unwrap()
}

impl Stream {
    /// Up to the Greeting.
    async fn open(runner: &Connection) -> Self {
        let (outgoing, queue) = mpsc::channel(8);
        let incoming = RunnerServiceClient::new(runner.clone()).attend(ReceiverStream::new(queue)).await;
        let mut stream = Self { outgoing, incoming: incoming.unwrap().into_inner() };
        assert!(matches!(stream.next().await, Ok(FromServer::Greeting(_))));
        stream
    }

    async fn hello(mut self, leases: &[Lease]) -> Result<(Self, v1::Welcome), Status> {
        let hello = v1::Hello { slots: 1, leases: leases.to_vec(), ..Default::default() };
        let FromServer::Welcome(welcome) = self.say(ToServer::Hello(hello)).await? else { panic!("no Welcome") };
        Ok((self, welcome))
    }

    async fn offer(&mut self) -> Lease {
        let Ok(FromServer::Offer(lease)) = self.next().await else { panic!("no offer") };
        lease
    }

    async fn accept(&mut self, lease: &Lease) -> Option<v1::Plan> {
        match self.say(ToServer::Accept(lease.clone())).await.unwrap() {
            FromServer::Grant(grant) => grant.plan,
            _ => None,
        }
    }

    async fn say(&mut self, message: ToServer) -> Result<FromServer, Status> {
        self.outgoing.send(AttendRequest { message: Some(message) }).await.unwrap();
        self.next().await
    }

    async fn next(&mut self) -> Result<FromServer, Status> {
        Ok(self.incoming.message().await?.unwrap().message.unwrap())
    }
}

async fn pass(runner: &Connection, lease: &Lease) -> Result<(), Option<Reason>> {
    let report = Some(Report::Process(v1::ProcessReport::default()));
    let request = v1::FinishAttemptRequest { lease: Some(lease.clone()), report, footprint: None };
    RunnerServiceClient::new(runner.clone())
        .finish_attempt(request)
        .await
        .map(drop)
        .map_err(|status| Reason::of(&status))
}

#[tokio::test(flavor = "multi_thread")]
async fn neither_an_unanswered_offer_nor_a_lost_grant_costs_an_attempt() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    let runner = join(&world).await;
    let run = world.start(&world.sop("nodes: { job: { run: 'true', repeatable: false } }"), &[]);
    let (mut stream, _) = Stream::open(&runner).await.hello(&[]).await.unwrap();
    let unanswered = stream.offer().await;
    assert!(world.status(&run).node("job").reason.starts_with("offered to the runner `hand`"));

    let (mut stream, welcome) = Stream::open(&runner).await.hello(std::slice::from_ref(&unanswered)).await.unwrap();
    let lease = stream.offer().await;
    assert_eq!((welcome.revoked, lease.fence), (vec![unanswered.clone()], unanswered.fence + 1));
    assert_eq!(stream.accept(&unanswered).await, None);
    assert!(world.status(&run).outcomes("job").is_empty());

    let late = Stream::open(&runner).await;
    let plan = stream.accept(&lease).await.unwrap();
    let (mut stream, welcome) = Stream::open(&runner).await.hello(std::slice::from_ref(&lease)).await.unwrap();
    assert_eq!((welcome.revoked, stream.accept(&lease).await.unwrap().number), (Vec::new(), plan.number));
    assert!(late.hello(&[]).await.is_err());

    assert_eq!(pass(&runner, &unanswered).await, Err(Some(Reason::StaleLease)));
    assert_eq!([pass(&runner, &lease).await, pass(&runner, &lease).await], [Ok(()), Ok(())]);
    assert_eq!(world.status(&run).outcomes("job"), ["passed"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn pieces_of_a_log_may_pass_each_other_and_leave_no_gap() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    let runner = join(&world).await;
    let run = world.start(&world.sop("nodes: { job: { run: 'true' } }"), &[]);
    let (mut stream, _) = Stream::open(&runner).await.hello(&[]).await.unwrap();
    let lease = stream.offer().await;
    stream.accept(&lease).await.unwrap();
    let append = async |offset, text: &'static str| {
        let (lease, kind, data) = (Some(lease.clone()), v1::LogKind::Output.into(), text.into());
        let request = v1::AppendLogRequest { lease, kind, offset, data, ..Default::default() };
        let answer = RunnerServiceClient::new(runner.clone()).append_log(request).await;
        answer.map(|answer| answer.into_inner().length).map_err(|status| status.code())
    };

    assert_eq!(tokio::join!(append(4, "two "), append(0, "one ")), (Ok(8), Ok(4)));
    assert_eq!(append(14, "four").await, Ok(8));
    assert_eq!(append(1 << 30, "far").await, Err(tonic::Code::InvalidArgument));
    assert_eq!(append(4, "two three").await, Ok(13));
    assert_eq!(world.log(&run, "job"), "one two three");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_runner_reads_only_what_its_lease_needs() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    let _real = world.runner("real", &[]);
    let runner = join(&world).await;
    for name in ["MINE", "THEIRS"] {
        world.baton_with_stdin(&["secret", "set", name], "a-value").ok();
    }
    let making = |text: &str| format!("run: printf {text} > file, artifacts: {{ made: file }}");
    let repo = world.repo(&[]);
    let other_run =
        world.succeed(&world.sop(&format!("nodes: {{ job: {{ {} }} }}", making("other-run"))), &repo.as_source());
    let sop = world.sop(&format!(
        "
        nodes:
          beside: {{ {}, secrets: [THEIRS] }}
          before: {{ {} }}
          job: {{ needs: [before], run: 'true', secrets: [MINE], runs_on: {{ by: hand }} }}
        ",
        making("beside"),
        making("before")
    ));
    let run = world.start(&sop, &repo.as_source());
    world.until_node(&run, "beside", "succeeded");
    world.until_node(&run, "job", "queued");
    let (mut stream, _) = Stream::open(&runner).await.hello(&[]).await.unwrap();
    let lease = stream.offer().await;
    let read = async |lease: Option<&Lease>, text: &str| {
        let blobs = Blobs::new(runner.clone(), "default", lease.cloned());
        match blobs.download(&digest_of(text.as_bytes()), &mut Vec::new()).await {
            Err(TransferError::Rpc(status)) => Reason::of(&status),
            downloaded => downloaded.map(|()| None).unwrap(),
        }
    };
    assert_eq!(read(Some(&lease), "before").await, Some(Reason::StaleLease));

    let Some(Job::Process(job)) = stream.accept(&lease).await.unwrap().job else { panic!("no script") };
    assert!(job.secrets.unwrap().variables.keys().eq(["MINE"]));
    assert_eq!(read(Some(&lease), "before").await, None);
    assert_eq!(read(None, "before").await, Some(Reason::Forbidden));
    for foreign in ["beside", "other-run"] {
        assert_eq!(read(Some(&lease), foreign).await, Some(Reason::NotFound));
    }
    let input = job.input.unwrap().checkouts.remove(0);
    let foreign = world.baton(&["pull", &other_run.id, "--repo", &repo.path]).ok();
    for (commit, is_found) in
        [(input.commit, true), (repo.git(&["rev-parse", foreign.trim()]).trim().to_owned(), false)]
    {
        let (lease, repository_id) = (Some(lease.clone()), input.repository_id.clone());
        let request = v1::GetBundleRequest { lease, repository_id, commit, ..Default::default() };
        assert_eq!(BundleServiceClient::new(runner.clone()).get_bundle(request).await.is_ok(), is_found);
    }
    pass(&runner, &lease).await.unwrap();
    assert_eq!(read(Some(&lease), "before").await, Some(Reason::StaleLease));
}
