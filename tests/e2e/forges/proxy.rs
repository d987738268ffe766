//! Stands between Baton and a real forge, so that a test can spoil a call.

use axum::Router;
use axum::body::Bytes;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};

use crate::harness::Server;

pub type Reply = (StatusCode, HeaderMap, Bytes);

/// A request that has not reached the forge yet.
pub struct Call {
    pub request: Parts,
    pub body: Bytes,
    forge: String,
    client: reqwest::Client,
}

impl Call {
    pub async fn forward(&self) -> Reply {
        let call = self.client.request(self.request.method.clone(), format!("{}{}", self.forge, self.request.uri));
        let reply = call.headers(self.request.headers.clone()).body(self.body.clone()).send().await.unwrap();
        let (status, mut headers) = (reply.status(), reply.headers().clone());
        headers.remove(header::TRANSFER_ENCODING);
        (status, headers, reply.bytes().await.unwrap())
    }
}

pub fn proxy<F: Future<Output = Reply> + Send>(
    forge: &str,
    answer: impl FnOnce(Call) -> F + Clone + Send + Sync + 'static,
) -> Server {
    baton_proto::dial::install_crypto_provider();
    let (forge, client) = (forge.to_owned(), reqwest::Client::builder().no_proxy().build().unwrap());
    let handle = async move |mut request: Parts, body: Bytes| {
        request.headers.remove(header::TRANSFER_ENCODING);
        answer(Call { request, body, forge, client }).await
    };
    Server::start("127.0.0.1", Router::new().fallback(handle))
}
