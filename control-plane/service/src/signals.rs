//! Hints that the store has changed. Whoever is woken reads the store, so a hint too many is harmless.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::Instant;

/// A hint can be missed when a call is dropped while it commits, or its control plane dies.
const LOOK_ANYWAY: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Topic {
    /// An attempt was queued, or a runner has room.
    Queue,
    Mail,
    /// An errand is due, or a channel is free.
    Outbox,
    /// A task may be able to start, or to end.
    Tasks,
    /// A trigger has fired or changed, or what a firing waits for may be over.
    Triggers,
    /// A turn of a chat may be able to start, or to end.
    Chats,
    /// The chat with this id has changed.
    Chat(String),
    /// A card of this project has changed.
    Board(String),
    /// A role has changed, or a token was revoked.
    Rights,
    /// A run has a new event, or an attempt of it has output or has ended.
    Run(String),
    /// A person has sent something to the attempt with this id.
    Input(String),
    /// The runner with this id has an offer, an attempt to stop, or a session that is over.
    Runner(String),
}

#[derive(Default)]
pub struct Signals(Mutex<HashMap<Topic, watch::Sender<()>>>);

/// Subscribe first and read the store second, so that nothing falls in between.
pub struct Subscription {
    hints: watch::Receiver<()>,
    /// Kept here, or a wait that is often dropped and begun again would never reach it.
    next_look: Instant,
}

impl Signals {
    pub fn subscribe(&self, topic: Topic) -> Subscription {
        let mut topics = lock(&self.0);
        // Forgetting topics only when the table would grow keeps this cheap.
        if topics.len() == topics.capacity() {
            topics.retain(|_, sender| !sender.is_closed());
        }
        Subscription { hints: topics.entry(topic).or_default().subscribe(), next_look: Instant::now() + LOOK_ANYWAY }
    }

    pub fn raise(&self, topic: &Topic) {
        if let Some(sender) = lock(&self.0).get(topic) {
            sender.send_replace(());
        }
    }

    pub fn raise_all(&self) {
        lock(&self.0).values().for_each(|sender| sender.send_replace(()));
    }
}

impl Subscription {
    pub async fn changed(&mut self) {
        // Either way, the subscriber reads the store again.
        let _ = tokio::time::timeout_at(self.next_look, self.hints.changed()).await;
        self.next_look = Instant::now() + LOOK_ANYWAY;
    }
}

/// What these locks guard is whole after every statement, so a panic elsewhere cannot spoil it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_wait_that_is_interrupted_again_and_again_still_ends_without_a_hint() {
        let signals = Signals::default();
        let mut subscription = signals.subscribe(Topic::Queue);
        subscription.next_look = Instant::now() + Duration::from_millis(50);
        for _ in 0..100 {
            if tokio::time::timeout(Duration::from_millis(5), subscription.changed()).await.is_ok() {
                return;
            }
        }
        panic!("it never looked");
    }
}
