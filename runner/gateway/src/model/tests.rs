//! The model gateway, between a client and a provider on loopback.

use std::sync::{Arc, Mutex};

use axum::routing::any;
use axum::{Json, Router};
use baton_proto::v1::{ModelAccess, Provider, Trouble};
use http::{HeaderMap, StatusCode};
use tokio::net::TcpListener;

use crate::{Ledger, ModelGateway, Outside, Refusal, Tasks, Usage};

#[derive(Clone, Default)]
struct Books {
    is_closed: bool,
    /// How the provider refuses its first requests.
    refusals: Vec<StatusCode>,
    /// The `x-api-key` of each request that reached the provider.
    keys: Arc<Mutex<Vec<String>>>,
    usage: Arc<Mutex<Vec<Usage>>>,
    holds: Arc<Mutex<Vec<Refusal>>>,
}

impl Ledger for Books {
    async fn permit(&self) -> Result<(), String> {
        if self.is_closed { Err("the attempt was stopped".into()) } else { Ok(()) }
    }

    async fn record(&self, usage: Usage) {
        self.usage.lock().unwrap().push(usage);
    }

    async fn hold(&self, refusal: Refusal) {
        self.holds.lock().unwrap().push(refusal);
    }

    fn provider_failed(&self) {}

    fn heard(&self) {}
}

/// Sends one request through a new gateway.
async fn request(books: &Books, path: &str) -> StatusCode {
    baton_proto::dial::install_crypto_provider();
    let listen = async || TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url_of = |listener: &TcpListener| format!("http://{}", listener.local_addr().unwrap());
    let (provider, gateway, tasks) = (listen().await, listen().await, Tasks::default());
    let (base_url, credential) = (url_of(&provider), "real".into());
    let access = ModelAccess { provider: Provider::Anthropic.into(), base_url, credential, subscription: false };
    let url = url_of(&gateway) + path;

    let Books { keys, refusals, .. } = books.clone();
    let answer = async move |headers: HeaderMap| {
        let mut keys = keys.lock().unwrap();
        keys.push(headers["x-api-key"].to_str().unwrap().to_owned());
        match refusals.get(keys.len() - 1) {
            Some(&status) => (status, Json(serde_json::json!({ "error": { "message": "not with the key real" } }))),
            None => (StatusCode::OK, Json(serde_json::json!({ "model": "small", "usage": { "input_tokens": 7 } }))),
        }
    };
    tasks.spawn(async { axum::serve(provider, Router::new().fallback(any(answer))).await.unwrap() });
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    ModelGateway::serve(&tasks, gateway, Outside::default().http_client().unwrap(), access, Arc::new(books.clone()));

    let response = client.post(url).header("x-api-key", "placeholder").body("{}").send().await.unwrap();
    let status = response.status();
    assert!(!response.text().await.unwrap().contains("real"));
    tasks.cut();
    status
}

#[tokio::test]
async fn a_request_gets_the_real_key_and_is_recorded_before_its_reply_ends() {
    let books = Books::default();
    assert_eq!(request(&books, "/v1/messages?beta=true").await, StatusCode::OK);
    assert_eq!(*books.keys.lock().unwrap(), ["real"]);
    let usage = books.usage.lock().unwrap();
    assert_eq!((usage[0].request, &*usage[0].model, usage[0].tokens.input), (1, "small", 7));
}

#[tokio::test]
async fn the_key_is_lent_for_permitted_model_requests_only() {
    let books = Books::default();
    assert_eq!(request(&books, "/v1/files").await, StatusCode::NOT_FOUND);
    assert_eq!(request(&Books { is_closed: true, ..books.clone() }, "/v1/messages").await, StatusCode::FORBIDDEN);
    assert!(books.keys.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_throttled_request_is_tried_again_and_a_bad_one_is_not() {
    let books = Books { refusals: vec![StatusCode::TOO_MANY_REQUESTS, StatusCode::BAD_REQUEST], ..Books::default() };
    assert_eq!(request(&books, "/v1/messages").await, StatusCode::BAD_REQUEST);
    assert_eq!((books.keys.lock().unwrap().len(), books.holds.lock().unwrap().len()), (2, 0));
}

#[tokio::test]
async fn a_bad_key_holds_the_account_and_is_not_quoted() {
    let books = Books { refusals: vec![StatusCode::UNAUTHORIZED], ..Books::default() };
    request(&books, "/v1/messages").await;
    let refusal = Refusal { trouble: Trouble::BadKey, reset_in: None, words: "not with the key ***".into() };
    assert_eq!(*books.holds.lock().unwrap(), [refusal]);
}
