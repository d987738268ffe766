//! The address and the secret with which another service reaches Baton.

use baton_proto::v1;
use serde::Serialize;

#[derive(Serialize)]
pub struct Webhook {
    url: String,
    secret: String,
}

/// What an `add` prints: the thing as `list` has it, with one more key.
#[derive(Serialize)]
pub struct WithWebhook<T> {
    #[serde(flatten)]
    pub added: T,
    pub webhook: Option<Webhook>,
}

impl Webhook {
    pub fn show(&self) -> anyhow::Result<()> {
        note!("Baton asks for changes at an interval. To have it hear of them at once, add this webhook there:");
        self.print()
    }

    pub fn print(&self) -> anyhow::Result<()> {
        Ok(say!("URL:    {}\nSecret: {}", self.url, self.secret)?)
    }
}

impl From<v1::Webhook> for Webhook {
    fn from(v1::Webhook { url, secret }: v1::Webhook) -> Self {
        Self { url, secret }
    }
}
