//! Runs a script or an agent in its sandbox, from the layout to the report.

use std::convert::Infallible;
use std::future::pending;
use std::io::PipeWriter;
use std::sync::Arc;
use std::time::Duration;

use baton_gateway::ModelGateway;
use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::interruption::Cause;
use baton_proto::v1::process_job::Program;
use baton_proto::v1::{Agent, Footprint, Interruption, LogKind, ProcessJob};
use baton_sandbox::Exit;
use baton_secrets::Secrets;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::mpsc;
use tracing::{Instrument, debug_span};

use super::agent::{self, Desk, EventRecorder, until_hang_up};
use super::commands::{Commands, TOKEN_VARIABLE};
use super::layout::LaidRepository;
use super::output::Recorder;
use super::sequence::{Outlets, Sequence};
use super::terminal::Keyboard;
use super::{Attempt, Error, Result, duration_of, failure, spool};
use crate::cell::{Cell, Running, WORKSPACE};

const DEFAULT_LOG_BYTES: u64 = 1 << 30;
/// A node can cause any number of warnings, and choose some of their words.
pub(super) const MAX_WARNINGS: usize = 50;
const MAX_WARNING_BYTES: usize = 1000;

/// An attempt that has a sandbox.
pub(super) struct Process<'a> {
    pub attempt: &'a Attempt,
    pub job: &'a ProcessJob,
    pub cell: Cell,
    pub secrets: Arc<Secrets>,
    pub repositories: Vec<LaidRepository<'a>>,
    /// Set if the main command is an agent.
    pub desk: Option<Arc<Desk>>,
    /// Set if it is a person's shell.
    pub keyboard: Option<Keyboard>,
    pub footprint: Footprint,
}

impl Attempt {
    pub(super) async fn run_process(&self, job: &ProcessJob) -> Result<(Report, Option<Footprint>)> {
        let mut process = self.unless_stopped(Process::new(self, job)).await?;
        let report = process.run().await.unwrap_or_else(|error| failure(&error));
        if let Some(desk) = &process.desk {
            let story = desk.story.borrow();
            process.footprint.warnings.extend(story.warnings.clone());
            process.footprint.prompt.clone_from(&story.prompt);
        }
        if crate::host::is_short(&self.surroundings.disk()) {
            process.footprint.warnings.push("its runner's disk was full, or nearly, when it ended".to_owned());
        }
        Ok(process.masked(report))
    }
}

impl<'a> Process<'a> {
    async fn new(attempt: &'a Attempt, job: &'a ProcessJob) -> Result<Self> {
        let mut values = job.secrets.clone().unwrap_or_default();
        values.variables.insert(TOKEN_VARIABLE.to_owned(), values.api_secret);
        let secrets = Secrets::new(&values.variables)
            .map_err(|error| Error::Failed(format!("its secrets cannot be masked: {error}")))?;
        let Attempt { folder, plan, .. } = attempt;
        let spec = job.sandbox.clone().unwrap_or_default();
        let cell =
            Cell::prepare(attempt.host().clone(), folder, &plan.project, spec, &values.image_credentials).await?;
        Ok(Self {
            attempt,
            job,
            cell,
            secrets: secrets.into(),
            repositories: Vec::new(),
            desk: None,
            keyboard: None,
            footprint: Footprint::default(),
        })
    }

    async fn run(&mut self) -> Result<Report> {
        let attempt = self.attempt;
        if let Some(Program::Probe(probe)) = &self.job.program {
            return Box::pin(self.probe(probe)).await;
        }
        attempt.unless_stopped(self.lay_out()).instrument(debug_span!("lay_out")).await?;
        self.restore_cache().await;
        let commands = attempt.unless_stopped(self.commands()).await?;
        let (exit, log_tail) = self.supervise(commands).instrument(debug_span!("sandbox")).await?;
        // What a sandbox was writing when it was stopped may be half there.
        let ended_by_itself = exit.is_ok();
        let report = attempt.unless_stopped(self.collect(exit, log_tail)).instrument(debug_span!("collect")).await?;
        if ended_by_itself {
            self.save_cache().await;
        }
        Ok(report)
    }

    /// Also returns the end of what the sandbox printed.
    pub(super) async fn supervise(&mut self, commands: Commands) -> Result<(Result<Exit>, String)> {
        let Attempt { remote, folder, surroundings, term, .. } = self.attempt;
        term.stop.run_until_cancelled(term.until_valid()).await.ok_or(Error::Stopped)?;
        let (sandbox, running, ports) = self.cell.start(remote.attempt_id(), self.desk.is_some()).await?;
        let host = self.attempt.host().clone();
        tokio::task::spawn_blocking(move || host.keep_a_spare());
        if let (Some(ports), Some((agent, desk))) = (ports, self.agent()) {
            desk.tools.serve(&running.gateways, ports.tools);
            if let Some(access) = agent.access.clone() {
                ModelGateway::serve(&running.gateways, ports.model, surroundings.http.clone(), access, desk.clone());
            }
        }

        let log_bytes = self.job.sandbox.as_ref().map(|spec| spec.log_bytes).filter(|&bytes| bytes > 0);
        let log_bytes = log_bytes.unwrap_or(DEFAULT_LOG_BYTES);
        let (raw, mut raw_shipper) = spool::open(folder, LogKind::Output, log_bytes);
        let (events, events_shipper) = spool::open(folder, LogKind::AgentEvents, log_bytes);
        let events = self.desk.clone().map(|desk| EventRecorder::new(desk, &self.secrets, events));
        let recorder = Recorder::new(&self.secrets, raw, events);
        let ((plain_reader, plain), (structured_reader, mut main_stdout)) = (pipe()?, pipe()?);
        if self.desk.as_ref().is_none_or(|desk| desk.traits.is_plain) {
            main_stdout = plain.try_clone()?;
        }

        if let Some(keyboard) = &self.keyboard {
            keyboard.copy_screen_to(plain.try_clone()?)?;
            raw_shipper.hurry();
        }

        let (turn_ends, ended_turns) = mpsc::channel(1);
        let outlets = Outlets { plain, main_stdout, turn_ends, stopping: running.stopping() };
        let sequence = Sequence { commands, outlets, index: self.cell.path_of(WORKSPACE).join(".git/index") };
        running.freeze_after(term.left());
        let ((exit, footprint), log_tail, ..) = tokio::join!(
            running.supervise(sandbox, |sandbox| sequence.run(sandbox), self.interruption(&running)),
            running.stop_on_error(recorder.record(plain_reader, structured_reader, ended_turns)),
            running.stop_on_error(raw_shipper.ship(remote)),
            running.stop_on_error(events_shipper.ship(remote)),
        );
        let earlier = std::mem::replace(&mut self.footprint, footprint);
        self.footprint.warnings.extend(earlier.warnings);
        Ok((running.conclude(exit), log_tail.unwrap_or_default()))
    }

    pub(super) fn agent(&self) -> Option<(&'a Agent, &Arc<Desk>)> {
        match &self.job.program {
            Some(Program::Agent(agent)) => Some((agent, self.desk.as_ref()?)),
            _ => None,
        }
    }

    async fn interruption(&self, running: &Running) -> Error {
        let (term, timeout, time_left) = (&self.attempt.term, duration_of(self.job.timeout), self.job.time_left);
        let why = tokio::select! {
            // A revoked attempt is also stopped, and must get no grace.
            biased;
            () = term.follow(|left| running.freeze_after(left)) => Error::Stale,
            () = term.stop.cancelled() => Error::Stopped,
            () = term.recall.cancelled() => Error::Interrupted(Cause::Recalled("all work was stopped".to_owned())),
            () = term.sleep(timeout), if self.keyboard.is_none() => Error::TimedOut(timeout),
            never = self.attend_shell(running, timeout) => match never {},
            () = term.sleep(duration_of(time_left)), if time_left.is_some() => {
                Error::Interrupted(Cause::OutOfTime("its run's time is used up".to_owned()))
            }
            why = self.interruption_of_agent(running) => why,
        };
        if self.desk.as_ref().is_some_and(|desk| desk.traits.forgets_on_term) {
            running.end_command();
        }
        why
    }

    async fn attend_shell(&self, running: &Running, time: Duration) -> Infallible {
        let Some(keyboard) = &self.keyboard else { return pending().await };
        Box::pin(keyboard.attend(&self.attempt.remote, running, time)).await
    }

    async fn interruption_of_agent(&self, running: &Running) -> Error {
        let Some((agent, desk)) = self.agent() else { return pending().await };
        let Attempt { term, surroundings, .. } = self.attempt;
        tokio::select! {
            why = desk.interrupted() => why,
            why = Box::pin(until_hang_up(&self.attempt.remote)), if agent.converses => why,
            why = agent::watch_over(desk, duration_of(agent.silence), term, running) => why,
            () = surroundings.leaving.cancelled() => {
                Error::Interrupted(Cause::RunnerStopped("its runner was told to stop".to_owned()))
            }
            never = Box::pin(self.keep_checkpointing(desk)) => match never {},
        }
    }

    /// Sentences quote what the node chose, such as the names of files and hosts.
    fn masked(mut self, mut report: Report) -> (Report, Option<Footprint>) {
        self.footprint.warnings.truncate(MAX_WARNINGS);
        let refusals =
            self.footprint.refused_hosts.iter_mut().flat_map(|refused| [&mut refused.host, &mut refused.remedy]);
        let reason = match &mut report {
            Report::Failure(failure) => Some(&mut failure.reason),
            Report::Interruption(Interruption { cause: Some(Cause::Question(question)), .. }) => Some(question),
            _ => None,
        };
        let sources = self.footprint.prompt.iter_mut().flat_map(|part| &mut part.sources);
        for text in refusals.chain(sources).chain(&mut self.footprint.warnings).chain(reason) {
            *text = self.secrets.mask(text);
        }
        // Only now, since half a secret would not be recognised.
        for warning in &mut self.footprint.warnings {
            warning.truncate(warning.floor_char_boundary(MAX_WARNING_BYTES));
        }
        (report, Some(self.footprint))
    }
}

fn pipe() -> Result<(Receiver, PipeWriter)> {
    let (reader, writer) = std::io::pipe()?;
    Ok((Receiver::from_owned_fd(reader.into())?, writer))
}
