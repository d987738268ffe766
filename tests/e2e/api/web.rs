//! JSON, gRPC-Web, the limits, and an operator's own certificate.

use baton_proto::reason::Reason;
use baton_proto::v1::SetSecretRequest;
use baton_proto::v1::secret_service_client::SecretServiceClient;
use baton_store::blobs::digest_of;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{ANY_PORT, Finished, Web, World, assert_has, connect, tool};

fn as_admin(world: &World) -> Web {
    world.web().with_token(&world.login().token)
}

async fn call(web: &Web, call: &str, request: impl ToString) -> (u16, Value) {
    let (status, body) = web.call(call, request.to_string()).await;
    (status, serde_json::from_str(&body).unwrap())
}

#[tokio::test]
async fn a_mistake_in_json_gets_a_status_a_reason_and_its_place() {
    let world = World::up();
    let web = as_admin(&world);
    for (name, request, status, reason, words) in [
        ("RunService/ListRuns", r#"{"projcet": "web"}"#, 400, "INVALID_REQUEST", "projcet"),
        ("RunService/ListRuns", "{} {}", 400, "INVALID_REQUEST", "line 1 column 4"),
        ("RunService/GetRun", r#"{"run": "none"}"#, 404, "NOT_FOUND", "there is no run `none`"),
        ("RunService/Nothing", "{}", 404, "NOT_FOUND", "no such call"),
    ] {
        let (answered, body) = call(&web, name, request).await;
        assert_eq!((answered, &body["error"]["reason"]), (status, &json!(reason)), "{body}");
        assert_has(body["error"]["message"].as_str().unwrap(), words);
    }
    for request in ["", r#"{"pageSize": 1}"#, r#"{"page_size": 1}"#] {
        assert_eq!(
            call(&web, "RunService/ListRuns", request).await,
            (200, json!({ "runs": [], "next_page_token": "" }))
        );
    }
    let fetched = web.request(Method::GET, "/baton.v1.RunService/ListRuns").send().await.unwrap();
    assert_eq!(fetched.status(), 405);
}

#[tokio::test]
async fn streams_go_both_ways_as_lines_of_json() {
    let world = World::up();
    let web = as_admin(&world);
    let repository =
        call(&web, "BundleService/EnsureRepository", json!({ "key": "any" })).await.1["repository_id"].take();
    let digest = digest_of(b"one two");
    let lines =
        [json!({ "repository_id": repository, "digest": digest, "data": "b25lIA==" }), json!({ "data": "dHdv" })];
    let uploaded = call(&web, "BlobService/UploadBlob", format!("{}\r\n\n{}", lines[0], lines[1])).await;
    assert_eq!(uploaded, (200, json!({ "size": "7" })));
    let downloaded = call(&web, "BlobService/DownloadBlob", json!({ "digest": digest })).await;
    assert_eq!(downloaded, (200, json!({ "result": { "data": "b25lIHR3bw==" } })));
}

#[tokio::test]
async fn a_stream_arrives_as_it_happens_and_ends_with_its_error() {
    let world = World::up();
    let run = world.start(&world.sop("nodes: { accept: { approval: Go? } }"), &[]);
    let token = world.json(&["token", "create", "watcher"]);
    let watch =
        world.web().with_token(token["token"].as_str().unwrap()).request(Method::POST, "/baton.v1.RunService/WatchRun");
    let mut lines = watch.body(json!({ "run": run }).to_string()).send().await.unwrap();
    let mut next = async || serde_json::from_slice::<Value>(&lines.chunk().await.unwrap().unwrap()).unwrap();
    assert_eq!(next().await["result"]["event"]["status"], "RUN_STATUS_WAITING");
    world.baton(&["token", "revoke", token["id"].as_str().unwrap()]).ok();
    assert_eq!(next().await["error"]["reason"], "UNAUTHENTICATED");
}

fn over_grpc_web(world: &World, call: &str, request: &Value) -> Finished {
    let (login, mut buf) = (world.login(), world.program(tool("node_modules/.bin/buf").to_str().unwrap()));
    buf.args(["curl", "--protocol", "grpcweb", "--schema", concat!(env!("CARGO_MANIFEST_DIR"), "/../proto")]);
    buf.args(["--cacert", "home/server/ca.pem", "--header", &format!("authorization: Bearer {}", login.token)]);
    buf.args(["--data", &request.to_string(), &format!("https://{}/baton.v1.{call}", login.server)]);
    world.background(buf).wait()
}

#[test]
fn another_makers_client_speaks_grpc_web() {
    let world = World::up();
    let run = world.succeed(&world.sop("nodes: { job: { run: 'true' } }"), &[]).id;
    assert_has(&over_grpc_web(&world, "RunService/GetRun", &json!({ "run": run })).ok(), "RUN_STATUS_SUCCEEDED");
    let events = over_grpc_web(&world, "RunService/WatchRun", &json!({ "run": run })).ok();
    assert_eq!(events.matches("\"sequence\"").count(), 3, "{events}");
    assert_has(&over_grpc_web(&world, "RunService/GetRun", &json!({ "run": "none" })).stderr, "there is no run `none`");
}

#[tokio::test]
async fn only_the_listed_origins_may_call_from_a_browser() {
    let mut world = World::new();
    world.set("BATON_ORIGINS", "https://Tools.example.test/, http://localhost:5173");
    let _server = world.server(ANY_PORT);
    for (origin, is_allowed) in [("https://tools.example.test", true), ("https://other.example.test", false)] {
        let preflight = world.web().request(Method::OPTIONS, "/baton.v1.RunService/ListRuns").header("origin", origin);
        let answer = preflight.header("access-control-request-method", "POST").send().await.unwrap();
        assert_eq!(answer.headers().contains_key("access-control-allow-origin"), is_allowed);
    }
}

#[tokio::test]
async fn a_message_above_the_limit_is_refused_in_every_protocol() {
    let world = World::up();
    let value = "x".repeat(baton_proto::MAX_MESSAGE_BYTES);
    let (status, body) = call(&as_admin(&world), "SecretService/SetSecret", json!({ "value": value })).await;
    assert_eq!((status, &body["error"]["reason"]), (413, &json!("TOO_LARGE")));
    let request = SetSecretRequest { value, ..Default::default() };
    let refusal = SecretServiceClient::new(connect(&world.login())).set_secret(request).await.unwrap_err();
    assert_eq!(Reason::of(&refusal), Some(Reason::TooLarge));
    assert_has(refusal.message(), "32.0 MiB");

    let word = "x".repeat(64 << 10);
    assert_eq!(call(&world.web(), "UserService/Login", json!({ "word": word })).await.0, 413);
    let login = baton_proto::v1::LoginRequest { word, ..Default::default() };
    let mut users = baton_proto::v1::user_service_client::UserServiceClient::new(connect(&world.login()));
    assert_eq!(Reason::of(&users.login(login).await.unwrap_err()), Some(Reason::TooLarge));
}

#[tokio::test]
async fn a_caller_who_calls_too_often_is_held_back_alone() {
    let mut world = World::new();
    world.set("BATON_RATE_LIMIT", "2");
    let _server = world.server(ANY_PORT);
    let ada = world.colleague("ada", &[]);
    for (web, usual) in [(world.web().with_token(&ada.saved_login().token), 200), (world.web(), 401)] {
        let answers = futures::future::join_all((0..200).map(|_| web.call("UserService/GetCaller", ""))).await;
        let count = |status| answers.iter().filter(|(answered, _)| *answered == status).count();
        assert!(count(usual) >= 19 && count(429) > 0 && count(usual) + count(429) == 200, "{answers:?}");
    }
    assert_eq!(as_admin(&world).call("UserService/GetCaller", "").await.0, 200);
}

/// Writes a self-signed one for `localhost` where the settings name it.
fn issue_certificate(world: &World) {
    let issued = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    world.write("home/tls/chain.pem", issued.cert.pem());
    world.write("home/tls/key.pem", issued.signing_key.serialize_pem());
}

#[test]
fn an_operators_certificate_is_served_and_renewed_while_batons_own_clients_keep_their_pin() {
    let world = World::new();
    world.write("home/baton.toml", "tls_certificate = 'tls/chain.pem'\ntls_key = 'tls/key.pem'\n");
    issue_certificate(&world);
    world.write("home/tls/key.pem", rcgen::KeyPair::generate().unwrap().serialize_pem());
    assert_has(&world.baton(&["up"]).fails(1), "is not the key of the first certificate");

    issue_certificate(&world);
    world.succeed(&world.sop("nodes: { job: { run: 'true' } }"), &[]);
    let address = world.login().server.replace("127.0.0.1", "localhost");
    let ready =
        || world.shell(&format!("curl -sS --http1.1 --cacert home/tls/chain.pem https://{address}/readyz")).ok();
    assert_eq!(ready(), "ready\n");
    issue_certificate(&world);
    assert_eq!(ready(), "ready\n");
    world.write("home/tls/key.pem", "half written");
    assert_eq!(ready(), "ready\n");
}
