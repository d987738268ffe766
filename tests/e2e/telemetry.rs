//! Traces, metrics, logs and health, as a collector and a monitor see them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::common::v1::any_value::Value::StringValue;
use tonic::transport::server::{Server, TcpIncoming};
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::harness::{ANY_PORT, Background, Postgres, World, assert_has, connect, tool, until};

#[derive(Debug, Clone)]
struct Span {
    service: String,
    name: String,
    trace: String,
    id: String,
    parent: String,
}

/// Takes OTLP over gRPC, on loopback.
#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<Span>>>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        for batch in request.into_inner().resource_spans {
            let name = batch.resource.unwrap().attributes.into_iter().find(|fact| fact.key == "service.name");
            let Some(StringValue(service)) = name.unwrap().value.unwrap().value else { panic!("no name") };
            for span in batch.scope_spans.into_iter().flat_map(|scope| scope.spans) {
                let [trace, id, parent] = [span.trace_id, span.span_id, span.parent_span_id].map(hex::encode);
                self.0.lock().unwrap().push(Span { service: service.clone(), name: span.name, trace, id, parent });
            }
        }
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

impl Collector {
    /// Also returns its URL. It serves until the runtime is dropped.
    fn start(runtime: &tokio::runtime::Runtime) -> (Self, String) {
        let (collector, listener) =
            (Self::default(), runtime.block_on(tokio::net::TcpListener::bind(ANY_PORT)).unwrap());
        let (url, service) =
            (format!("http://{}", listener.local_addr().unwrap()), TraceServiceServer::new(collector.clone()));
        runtime.spawn(Server::builder().serve_with_incoming(service, TcpIncoming::from(listener)));
        (collector, url)
    }
}

#[test]
fn a_run_is_one_trace_from_its_start_into_its_sandboxes() {
    let (runtime, mut world) = (tokio::runtime::Runtime::new().unwrap(), World::new());
    let (collector, url) = Collector::start(&runtime);
    world.set("OTEL_EXPORTER_OTLP_ENDPOINT", url);
    world.write("child.yaml", "{ name: child, nodes: { inner: { run: 'true' } } }");
    let sop = world.sop(
        "
        nodes:
          first: { run: echo $TRACEPARENT }
          accept: { needs: first, approval: Go? }
          second: { needs: accept, call: ./child.yaml }
        ",
    );
    let run = world.start(&sop, &[]);
    world.until_node(&run, "accept", "waiting");
    // The trace is in the database, and no process has to live as long as the run.
    world.baton(&["down"]).ok();
    world.baton(&["up"]).ok();
    world.baton(&["approve", &run, "accept"]).ok();
    world.watch(&run);
    let (trace, in_sandbox) = (world.json(&["status", &run])["trace_id"].take(), world.log(&run, "first"));
    world.baton(&["down"]).ok();

    let spans = collector.0.lock().unwrap().clone();
    assert!(spans.iter().all(|span| span.trace == trace), "{trace} {spans:#?}");
    let roots: Vec<_> = spans.iter().filter(|span| spans.iter().all(|other| other.id != span.parent)).collect();
    assert!(matches!(roots[..], [root] if root.name == "run" && root.parent.is_empty()), "{roots:#?}");
    let names: BTreeSet<_> = spans.iter().map(|span| format!("{} {}", span.service, span.name)).collect();
    for name in ["server started", "server job_ended", "server decided", "runner lay_out", "runner sandbox"] {
        assert!(names.contains(&format!("baton-{name}")), "{names:?}");
    }
    let attempts: Vec<_> = spans.iter().filter(|span| span.name == "attempt").collect();
    assert_eq!(attempts.len(), 2);
    assert_eq!(in_sandbox, format!("00-{}-{}-01\n", attempts[0].trace, attempts[0].id));
}

#[test]
fn without_a_collector_the_callers_trace_still_reaches_the_sandbox() {
    let mut world = World::up();
    let sop = world.sop("nodes: { job: { run: echo $TRACEPARENT } }");
    let run = world.succeed(&sop, &[]).id;
    assert_has(
        &world.log(&run, "job"),
        &format!("00-{}-", world.json(&["status", &run])["trace_id"].as_str().unwrap()),
    );

    let parent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";
    world.set("TRACEPARENT", parent);
    assert_eq!(world.log(&world.succeed(&sop, &[]).id, "job").trim(), parent);
}

/// Where a daemon says that it serves its metrics. Every line of its log must be JSON.
fn monitor_of(daemon: &Background) -> String {
    let lines: Vec<serde_json::Value> =
        daemon.stderr().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = lines.iter().find(|line| line["message"] == "metrics are served" && line["level"] == "INFO").unwrap();
    line["address"].as_str().unwrap().to_owned()
}

fn fetch(world: &World, address: &str, path: &str) -> String {
    world.shell(&format!("curl -sS --write-out '%{{http_code}}' http://{address}{path}")).ok()
}

/// As Prometheus's own parser for Python reads them.
fn metrics(world: &World, address: &str) -> String {
    let script = "import sys
from prometheus_client.openmetrics.parser import text_string_to_metric_families as read
for family in read(sys.stdin.read()):
    for sample in family.samples: print(sample.name, *sample.labels.values(), int(sample.value))";
    let python = tool("python/bin/python").display().to_string();
    world.shell(&format!("set -o pipefail; curl -sS http://{address}/metrics | {python} -c '{script}'")).ok()
}

fn monitored() -> World {
    let mut world = World::new();
    world.write("home/baton.toml", format!("server_metrics =  '{ANY_PORT}'"));
    world.set("BATON_LOG_FORMAT", "json");
    world
}

#[test]
fn metrics_tell_an_autoscaler_what_more_runners_would_start() {
    let world = monitored();
    let server = world.server(ANY_PORT);
    let runner = world.runner("one", &["--slots", "1", "--metrics", ANY_PORT]);
    world.finish(&world.sop("nodes: { good: { run: 'true' }, bad: { run: 'false' } }"), &[]);
    world.start(&world.sop("nodes: { accept: { approval: Go? } }"), &[]);
    let sop =
        "nodes: { each: { for_each: [1, 2, 3], run: echo on; sleep 1000 }, gpu: { run: 'true', runs_on: { gpu: 1 } } }";
    world.until_logged(&world.start(&world.sop(sop), &[]), "each[0]", "on");

    let scraped = metrics(&world, &monitor_of(&server)) + &metrics(&world, &monitor_of(&runner));
    for line in [
        "baton_runs_ended_total default failed 1",
        "baton_attempts_ended_total default passed 1",
        "baton_attempts_ended_total default failed 1",
        "baton_queue_wait_seconds_count 3",
        "baton_attempts default running 1",
        "baton_attempts default queued 3",
        "baton_slots_wanted 3",
        "baton_slots 1",
        "baton_runs_waiting default 1",
        "baton_calls_total CreateInvite Ok 1",
        "baton_runner_jobs 1",
        "baton_runner_jobs_ended_total finished 2",
    ] {
        assert_has(&scraped, &format!("{line}\n"));
    }
}

#[tokio::test]
async fn a_daemon_lives_through_an_outage_and_is_not_ready_meanwhile() {
    let mut world = monitored();
    world.use_database(Postgres::start());
    let server = world.server(ANY_PORT);
    let runner = world.runner("one", &["--metrics", ANY_PORT]);
    let monitors = [monitor_of(&server), monitor_of(&runner)];
    let health = HealthClient::new(connect(&world.login()));
    let over_grpc = async || health.clone().check(HealthCheckRequest::default()).await.unwrap().into_inner().status();

    world.database().crash();
    for monitor in &monitors {
        until("it to be unready", || fetch(&world, monitor, "/readyz").ends_with("503"));
        assert_eq!(fetch(&world, monitor, "/healthz"), "alive\n200");
    }
    assert_eq!(over_grpc().await, ServingStatus::NotServing);
    assert_has(&metrics(&world, &monitors[0]), "baton_database_up 0\n");

    world.database().start_again();
    monitors.iter().for_each(|monitor| until("it to be ready", || fetch(&world, monitor, "/readyz") == "ready\n200"));
    assert_eq!(over_grpc().await, ServingStatus::Serving);
}
