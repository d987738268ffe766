//! Takes the requests that notifiers send.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use crate::harness::{Server, World, free_ports, until_some};

pub struct Receiver {
    server: Option<Server>,
    port: u16,
    traffic: Arc<Mutex<Traffic>>,
}

#[derive(Default)]
struct Traffic {
    requests: Vec<Request>,
    replies: VecDeque<Response>,
}

#[derive(Clone)]
pub struct Request {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
}

impl Receiver {
    /// Lets the world's webhooks go to it.
    pub fn of(world: &mut World) -> Self {
        let mut receiver = Self { server: None, port: free_ports::<1>()[0], traffic: Arc::default() };
        world.set("BATON_WEBHOOK_HOSTS", format!("127.0.0.1:{}", receiver.port));
        receiver.come_up();
        receiver
    }

    pub fn come_up(&mut self) {
        let routes = Router::new().fallback(take).with_state(self.traffic.clone());
        self.server = Some(Server::start_at(("127.0.0.1", self.port), routes));
    }

    pub fn go_down(&mut self) {
        self.server = None;
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}/{path}", self.port)
    }

    /// Adds a notifier whose requests have its name as their path. Returns what the command prints.
    #[track_caller]
    pub fn subscribe(&self, world: &World, name: &str, medium: &str, options: &[&str]) -> Value {
        let add = ["notify", "add", name, "--medium", medium, "--json"];
        serde_json::from_str(&world.baton_with_stdin(&[&add, options].concat(), &self.url(name)).ok()).unwrap()
    }

    /// In place of the next success.
    pub fn reply(&self, reply: impl IntoResponse) {
        self.traffic.lock().unwrap().replies.push_back(reply.into_response());
    }

    pub fn requests_to(&self, name: &str) -> Vec<Request> {
        let requests = &self.traffic.lock().unwrap().requests;
        requests.iter().filter(|request| request.uri.path()[1..] == *name).cloned().collect()
    }

    #[track_caller]
    pub fn until(&self, name: &str, count: usize) -> Vec<Request> {
        until_some(&format!("{count} requests to /{name}"), || {
            Some(self.requests_to(name)).filter(|it| it.len() >= count)
        })
    }
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

async fn take(State(traffic): State<Arc<Mutex<Traffic>>>, uri: Uri, headers: HeaderMap, body: String) -> Response {
    let mut traffic = traffic.lock().unwrap();
    traffic.requests.push(Request { uri, headers, body });
    traffic.replies.pop_front().unwrap_or_else(|| r#"{"errcode": 0}"#.into_response())
}
