//! The API, as a program other than the CLI uses it.

mod examples;
mod reference;
mod web;

use baton_proto::dial::{Connection, Proof, dial};
use baton_proto::reason::Reason;
use baton_proto::token::{AccessToken, Fingerprint};
use baton_proto::v1::create_run_request::Sop;
use baton_proto::v1::run_service_client::RunServiceClient;
use baton_proto::v1::watch_run_response::Update;
use baton_proto::v1::{self, CreateRunRequest, DefinitionFile, ListRunsRequest};
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;
use tonic_reflection::pb::v1::{ServerReflectionRequest, server_reflection_request::MessageRequest};

use crate::harness::{World, assert_has};

struct Api {
    server: String,
    token: AccessToken,
    _world: World,
}

impl Api {
    fn start() -> Self {
        let world = World::up();
        let login = world.login();
        Self { server: login.server, token: login.token.parse().unwrap(), _world: world }
    }

    fn connect(&self, proof: Proof<'_>) -> Connection {
        dial(&self.server, self.token.ca, proof).unwrap()
    }

    fn runs(&self) -> RunServiceClient<Connection> {
        RunServiceClient::new(self.connect(Proof::Token(&self.token)))
    }

    async fn create_run(&self, request_id: &str) -> String {
        let file =
            DefinitionFile { path: "one.yaml".into(), content: "{ name: one, nodes: { job: { run: ls } } }".into() };
        let request =
            CreateRunRequest { request_id: request_id.into(), sop: Some(Sop::SopFile(file)), ..Default::default() };
        self.runs().create_run(request).await.unwrap().into_inner().run.unwrap().id
    }

    async fn event_numbers(&self, run: &str, after_sequence: u64) -> Vec<u64> {
        let request = v1::WatchRunRequest { run: run.into(), after_sequence };
        let mut updates = self.runs().watch_run(request).await.unwrap().into_inner();
        let mut numbers = Vec::new();
        while let Some(message) = updates.message().await.unwrap() {
            if let Some(Update::Event(event)) = message.update {
                numbers.push(event.sequence);
            }
        }
        numbers
    }
}

#[tokio::test]
async fn health_and_reflection_need_no_token() {
    let api = Api::start();
    let health = HealthClient::new(api.connect(Proof::Nothing)).check(HealthCheckRequest::default()).await;
    assert_eq!(health.unwrap().into_inner().status(), ServingStatus::Serving);

    let question = ServerReflectionRequest {
        host: String::new(),
        message_request: Some(MessageRequest::ListServices(String::new())),
    };
    let mut reflection = ServerReflectionClient::new(api.connect(Proof::Nothing));
    let mut answers = reflection.server_reflection_info(tokio_stream::once(question)).await.unwrap().into_inner();
    let Some(MessageResponse::ListServicesResponse(listed)) =
        answers.message().await.unwrap().unwrap().message_response
    else {
        panic!("the answer is no list");
    };
    assert!(listed.service.iter().any(|service| service.name == "baton.v1.RunService"));
}

#[tokio::test]
async fn reflection_has_the_comments_and_its_older_version() {
    use tonic_reflection::pb::v1alpha::server_reflection_client::ServerReflectionClient;
    use tonic_reflection::pb::v1alpha::server_reflection_response::MessageResponse;
    use tonic_reflection::pb::v1alpha::{ServerReflectionRequest, server_reflection_request::MessageRequest};

    let api = Api::start();
    let symbol = MessageRequest::FileContainingSymbol("baton.v1.RunService".into());
    let question = ServerReflectionRequest { host: String::new(), message_request: Some(symbol) };
    let mut reflection = ServerReflectionClient::new(api.connect(Proof::Nothing));
    let mut answers = reflection.server_reflection_info(tokio_stream::once(question)).await.unwrap().into_inner();
    let answer = answers.message().await.unwrap().unwrap().message_response;
    let Some(MessageResponse::FileDescriptorResponse(files)) = answer else { panic!("the answer is no file") };

    let file = FileDescriptorProto::decode(&*files.file_descriptor_proto[0]).unwrap();
    assert!(file.source_code_info.unwrap().location.iter().any(|place| place.leading_comments.is_some()));
}

#[tokio::test]
async fn a_call_needs_a_known_token() {
    let api = Api::start();
    let unknown = AccessToken { secret: "unknown".into(), ..api.token.clone() };
    for proof in [Proof::Nothing, Proof::Token(&unknown)] {
        let refusal =
            RunServiceClient::new(api.connect(proof)).list_runs(ListRunsRequest::default()).await.unwrap_err();
        assert_eq!(Reason::of(&refusal), Some(Reason::Unauthenticated));
    }
}

#[tokio::test]
async fn a_client_refuses_a_server_with_another_ca() {
    let api = Api::start();
    let connection = dial(&api.server, Fingerprint::of(b"another"), Proof::Token(&api.token)).unwrap();
    let refusal = RunServiceClient::new(connection).list_runs(ListRunsRequest::default()).await.unwrap_err();
    assert_has(&baton_proto::reason::describe(&refusal), "not the control plane that issued this token");
}

#[tokio::test]
async fn a_repeated_request_makes_one_run_and_lists_come_in_pages() {
    let api = Api::start();
    let first = api.create_run("first").await;
    assert_eq!(api.create_run("first").await, first);
    let second = api.create_run("second").await;

    let page = async |page_token| {
        let request = ListRunsRequest { page_size: 1, page_token, ..Default::default() };
        api.runs().list_runs(request).await.unwrap().into_inner()
    };
    let newest = page(String::new()).await;
    let oldest = page(newest.next_page_token).await;
    assert_eq!([&newest.runs[0].id, &oldest.runs[0].id], [&second, &first]);
    assert_eq!(oldest.next_page_token, "");
}

#[tokio::test]
async fn a_watch_resumes_from_its_cursor() {
    let api = Api::start();
    let run = api.create_run("").await;
    assert_eq!(api.event_numbers(&run, 0).await, [1, 2, 3]);
    assert_eq!(api.event_numbers(&run, 2).await, [3]);
}
