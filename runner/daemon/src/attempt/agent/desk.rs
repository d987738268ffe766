//! What an agent's turns, its gateway, its recorder and its watchdog tell each other.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use baton_agents::{Progress, Runtime, Summary, Traits};
use baton_gateway::{Ledger, Refusal, Tools, Usage};
use baton_proto::v1::interruption::Cause;
use baton_proto::v1::{Agent, Checkpoint, PromptPart, Trouble};
use baton_sandbox::Exit;
use tokio::sync::{Mutex, MutexGuard, Notify, SetOnce, watch};

use crate::attempt::process::MAX_WARNINGS;
use crate::attempt::{Error, Remote, Result};

/// A process in the sandbox could forge an event, so what only that reports is soon tried again.
const LONGEST_UNCONFIRMED_HOLD: Duration = Duration::from_secs(30 * 60);

pub(in crate::attempt) struct Desk {
    remote: Remote,
    pub runtime: Arc<dyn Runtime>,
    pub traits: Traits,
    pub tools: Tools,
    has_account: bool,
    /// It changes whenever the agent prints.
    pub story: watch::Sender<Story>,
    /// It changes whenever the model is heard from.
    pub(super) heard: watch::Sender<()>,
    /// The latest that was saved.
    pub checkpoint: watch::Sender<Option<Checkpoint>>,
    was_answered: AtomicBool,
    has_provider_failed: AtomicBool,
    interruption: SetOnce<Cause>,
    /// Model requests wait while it is locked.
    door: Mutex<()>,
    knock: Notify,
}

#[derive(Default)]
pub(in crate::attempt) struct Story {
    pub(super) turn: Turn,
    /// Of the latest turn.
    pub(super) progress: Progress,
    pub(super) summary: Summary,
    /// In this attempt.
    pub(super) last_words: String,
    pub warnings: Vec<String>,
    pub prompt: Vec<PromptPart>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Turn {
    #[default]
    NotRunning,
    Running,
    /// It stayed on after its result, and is being ended.
    Reaped,
}

impl Desk {
    pub(super) fn new(
        remote: Remote,
        runtime: Arc<dyn Runtime>,
        tools: Tools,
        agent: &Agent,
        summary: Summary,
    ) -> Self {
        Self {
            remote,
            traits: runtime.traits(),
            runtime,
            tools,
            has_account: agent.access.is_some(),
            story: watch::Sender::new(Story { summary, ..Story::default() }),
            heard: watch::Sender::new(()),
            checkpoint: watch::Sender::new(None),
            was_answered: AtomicBool::new(false),
            has_provider_failed: AtomicBool::new(false),
            interruption: SetOnce::new(),
            door: Mutex::new(()),
            knock: Notify::new(),
        }
    }

    /// Whether a model has answered in this attempt. Until then, the conversation has gained nothing.
    pub fn was_answered(&self) -> bool {
        self.was_answered.load(Ordering::Relaxed)
    }

    /// Whether a request failed for a reason that is not in the conversation.
    pub(super) fn has_provider_failed(&self) -> bool {
        self.has_provider_failed.load(Ordering::Relaxed)
    }

    /// With an account, only the gateway can tell: a runtime may print its own errors as the model's words.
    pub(super) fn note_words(&self) {
        self.was_answered.fetch_or(!self.has_account, Ordering::Relaxed);
    }

    pub fn warn(&self, warning: String) {
        self.story.send_if_modified(|story| {
            if story.warnings.len() < MAX_WARNINGS && !story.warnings.contains(&warning) {
                story.warnings.push(warning);
            }
            false
        });
    }

    pub async fn interrupted(&self) -> Error {
        Error::Interrupted(self.interruption.wait().await.clone())
    }

    /// Returns once the agent turns to its model, when none of its commands is half done, or once `patience`
    /// is over. Its requests wait until the guard is dropped.
    pub async fn between_steps(&self, patience: impl Future<Output = ()>) -> MutexGuard<'_, ()> {
        let knock = self.knock.notified();
        let shut = self.door.lock().await;
        tokio::select! {
            () = knock => {}
            () = patience => {}
        }
        shut
    }

    /// An agent has succeeded only if it exits with 0 and its final event says so.
    pub(super) fn judge(&self, exit: Exit) -> Result<()> {
        let problem = match (&self.story.borrow().progress.result, exit.code()) {
            (Some(Ok(())), 0) => return Ok(()),
            (None, 0) if self.traits.is_plain => return Ok(()),
            (None, code) if self.traits.is_plain => format!("exited with code {code}"),
            (Some(Err(explanation)), _) => format!("failed: {explanation}"),
            (_, code) => format!("exited with code {code} before it had finished"),
        };
        Err(Error::Agent(problem))
    }

    /// How the attempt ends, once its last turn has ended by itself.
    pub async fn conclude(&self, exit: Exit) -> Result<Exit> {
        if self.was_answered() && self.traits.tool_prefix.is_some() && !self.tools.was_listed() {
            self.warn("the agent never connected to Baton's tools, so it could give no verdict and ask nothing".into());
        }
        if let Some(question) = self.tools.question() {
            return Err(Error::Interrupted(Cause::Question(question)));
        }
        let Err(failure) = self.judge(exit) else { return Ok(exit) };
        let limit = self.story.borrow().progress.limit.filter(|_| self.has_account);
        match (self.interruption.get(), limit) {
            (Some(cause), _) => Err(Error::Interrupted(cause.clone())),
            (None, Some(limit)) => {
                let reset_in = limit.reset_in(SystemTime::now()).map(|time| time.min(LONGEST_UNCONFIRMED_HOLD));
                let refusal = Refusal { trouble: Trouble::Limit, reset_in, words: failure.to_string() };
                Err(Error::Interrupted(Cause::AccountHeld(self.remote.hold_account(refusal).await?)))
            }
            (None, None) => Err(failure),
        }
    }

    /// The sandbox is about to be stopped, so the request gets no answer.
    async fn interrupt<T>(&self, cause: Cause) -> T {
        // The first cause stands.
        let _ = self.interruption.set(cause);
        pending().await
    }
}

impl Ledger for Desk {
    async fn permit(&self) -> std::result::Result<(), String> {
        self.heard();
        if let Some(cause) = self.interruption.get().cloned().or(self.tools.question().map(Cause::Question)) {
            return self.interrupt(cause).await;
        }
        self.knock.notify_waiters();
        drop(self.door.lock().await);
        match self.remote.request_permit().await {
            Err(Error::Interrupted(cause)) => self.interrupt(cause).await,
            permit => permit.map_err(|error| error.to_string()),
        }
    }

    async fn record(&self, usage: Usage) {
        self.was_answered.fetch_or(usage.tokens.output > 0, Ordering::Relaxed);
        if let Err(error) = self.remote.record_usage(usage.clone()).await {
            tracing::warn!(%error, ?usage, "a model request went unrecorded");
        }
    }

    async fn hold(&self, refusal: Refusal) {
        match self.remote.hold_account(refusal).await {
            Ok(reason) => self.interrupt(Cause::AccountHeld(reason)).await,
            Err(error) => tracing::warn!(%error, "its account could not be held"),
        }
    }

    fn provider_failed(&self) {
        self.has_provider_failed.store(true, Ordering::Relaxed);
    }

    fn heard(&self) {
        self.heard.send_replace(());
    }
}
