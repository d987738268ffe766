//! For commands that stay with the control plane for long, and must outlast its restarts.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use baton_proto::backoff::Backoff;
use baton_proto::reason::{self, Reason};

use crate::client::Client;
use crate::context::Context;

/// A try that has lasted this long had got through, so what ends it is a new outage.
const STEADY_AFTER: Duration = Duration::from_secs(3);

pub struct Lifeline<'a> {
    context: &'a Context,
    client: RefCell<Client>,
}

impl<'a> Lifeline<'a> {
    pub fn new(context: &'a Context, client: Client) -> Self {
        Self { context, client: RefCell::new(client) }
    }

    /// The one that was dialled last.
    pub fn client(&self) -> Client {
        self.client.borrow().clone()
    }

    /// Repeats `work` for as long as an outage is what ends it.
    pub async fn across_outages<T>(&self, mut work: impl AsyncFnMut(Client) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let mut backoff = Backoff::default();
        loop {
            let began = Instant::now();
            match work(self.client()).await {
                Err(error) if is_outage(&error) => {}
                outcome => return outcome,
            }
            if began.elapsed() >= STEADY_AFTER {
                backoff = Backoff::default();
            }
            backoff.pause().await;
            // A local control plane may come back on another port, and another replica may be well.
            if let Ok(client) = Client::connect(self.context) {
                self.client.replace(client);
            }
        }
    }
}

pub fn is_outage(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(reason::is_transient)
}

/// The outage that the end of an endless stream stands for.
pub fn stream_ended() -> anyhow::Error {
    Reason::Unavailable.status("the control plane has stopped").into()
}
