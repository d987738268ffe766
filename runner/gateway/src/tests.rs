//! The model gateway, between a client and a provider on loopback.

use std::sync::{Arc, Mutex};

use axum::routing::any;
use axum::{Json, Router};
use http::{HeaderMap, StatusCode};
use tokio::net::TcpListener;

use crate::{Account, Ledger, ModelGateway, Outside, Tasks, Usage};

#[derive(Clone, Default)]
struct Books {
    is_closed: bool,
    /// The `x-api-key` of each request that reached the provider.
    keys: Arc<Mutex<Vec<String>>>,
    usage: Arc<Mutex<Vec<Usage>>>,
}

impl Ledger for Books {
    async fn permit(&self) -> Result<(), String> {
        if self.is_closed { Err("the attempt was stopped".into()) } else { Ok(()) }
    }

    async fn record(&self, usage: Usage) {
        self.usage.lock().unwrap().push(usage);
    }
}

/// Sends one request through a new gateway, and closes that.
async fn request(books: &Books, path: &str) -> StatusCode {
    baton_proto::dial::install_crypto_provider();
    let listen = async || TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url_of = |listener: &TcpListener| format!("http://{}", listener.local_addr().unwrap());
    let (provider, gateway, tasks) = (listen().await, listen().await, Tasks::default());
    let account = Account { base_url: url_of(&provider), credential: "real".into(), subscription: false };
    let url = url_of(&gateway) + path;

    let keys = books.keys.clone();
    let answer = async move |headers: HeaderMap| {
        keys.lock().unwrap().push(headers["x-api-key"].to_str().unwrap().to_owned());
        Json(serde_json::json!({ "model": "small", "usage": { "input_tokens": 7 } }))
    };
    tasks.spawn(async { axum::serve(provider, Router::new().fallback(any(answer))).await.unwrap() });
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    ModelGateway::serve(&tasks, gateway, Outside::default().http_client().unwrap(), account, books.clone());

    let response = client.post(url).header("x-api-key", "placeholder").send().await.unwrap();
    let status = response.status();
    response.bytes().await.unwrap();
    tasks.finish().await;
    status
}

#[tokio::test]
async fn a_request_gets_the_real_key_and_is_metered() {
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
