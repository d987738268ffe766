//! Runs a script or an agent in its sandbox, from the layout to the report.

use std::fs::{self, File};
use std::io::PipeWriter;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use baton_agents::Runtime;
use baton_gateway::{Account, ModelGateway, Tools};
use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::process_job::Program;
use baton_proto::v1::{Agent, Footprint, LogKind, ProcessJob};
use baton_sandbox::{Exit, Sandbox, Streams};
use baton_secrets::Secrets;
use tokio::net::unix::pipe::Receiver;

use super::commands::Commands;
use super::layout::LaidRepository;
use super::output::{Printed, Recorder};
use super::{Attempt, Error, Result, duration_of, failure, spool};
use crate::cell::{Cell, Running, WORKSPACE};

const DEFAULT_LOG_BYTES: u64 = 1 << 30;

/// An attempt that has a sandbox.
pub(super) struct Process<'a> {
    pub attempt: &'a Attempt,
    pub job: &'a ProcessJob,
    pub cell: Cell,
    pub secrets: Arc<Secrets>,
    pub repositories: Vec<LaidRepository<'a>>,
    /// Set if the main command is an agent.
    pub runtime: Option<&'static dyn Runtime>,
    pub tools: Tools,
    pub footprint: Footprint,
}

impl Attempt {
    pub(super) async fn run_process(&self, job: &ProcessJob) -> Result<(Report, Option<Footprint>)> {
        let mut process = self.unless_stopped(Process::new(self, job)).await?;
        let report = process.run().await.unwrap_or_else(|error| failure(&error));
        if crate::host::is_short(&self.surroundings.disk()) {
            process.footprint.warnings.push("its runner's disk was full, or nearly, when it ended".to_owned());
        }
        Ok(process.masked(report))
    }
}

impl<'a> Process<'a> {
    async fn new(attempt: &'a Attempt, job: &'a ProcessJob) -> Result<Self> {
        let values = job.secrets.clone().unwrap_or_default();
        let secrets = Secrets::new(&values.variables)
            .map_err(|error| Error::Failed(format!("its secrets cannot be masked: {error}")))?;
        let Attempt { host, folder, plan, .. } = attempt;
        let spec = job.sandbox.clone().unwrap_or_default();
        let cell = Cell::prepare(host.clone(), folder, &plan.project, spec, &values.image_credentials).await?;
        Ok(Self {
            attempt,
            job,
            cell,
            secrets: secrets.into(),
            repositories: Vec::new(),
            runtime: None,
            tools: Tools::new(&job.outputs),
            footprint: Footprint::default(),
        })
    }

    async fn run(&mut self) -> Result<Report> {
        let attempt = self.attempt;
        attempt.unless_stopped(self.lay_out()).await?;
        self.restore_cache().await?;
        let commands = attempt.unless_stopped(self.commands()).await?;
        let (exit, printed) = self.supervise(commands).await?;
        // What a sandbox was writing when it was stopped may be half there.
        let ended_by_itself = exit.is_ok();
        let report = attempt.unless_stopped(self.collect(exit, printed)).await?;
        if ended_by_itself {
            self.save_cache().await;
        }
        Ok(report)
    }

    async fn supervise(&mut self, commands: Commands) -> Result<(Result<Exit>, Printed)> {
        let Attempt { remote, folder, surroundings, term, .. } = self.attempt;
        term.stop.run_until_cancelled(term.until_valid()).await.ok_or(Error::Stopped)?;
        let (sandbox, running, ports) = self.cell.start(remote.attempt_id(), self.runtime.is_some()).await?;
        if let (Some(ports), Some(Program::Agent(Agent { access: Some(access), .. }))) = (ports, &self.job.program) {
            let (base_url, credential) = (access.base_url.clone(), access.credential.clone());
            let account = Account { base_url, credential, subscription: access.subscription };
            ModelGateway::serve(&running.gateways, ports.model, surroundings.http.clone(), account, remote.clone());
            self.tools.serve(&running.gateways, ports.tools);
        }

        let log_bytes = self.job.sandbox.as_ref().map(|spec| spec.log_bytes).filter(|&bytes| bytes > 0);
        let log_bytes = log_bytes.unwrap_or(DEFAULT_LOG_BYTES);
        let (raw, raw_shipper) = spool::open(folder, LogKind::Output, log_bytes).await?;
        let (events, events_shipper) = spool::open(folder, LogKind::AgentEvents, log_bytes).await?;
        let recorder = Recorder::new(&self.secrets, raw, self.runtime.map(|runtime| (runtime, events)));
        let ((plain_reader, plain), (structured_reader, mut main_stdout)) = (pipe()?, pipe()?);
        if self.runtime.is_none() {
            main_stdout = plain.try_clone()?;
        }

        let index = self.cell.path_of(WORKSPACE).join(".git/index");
        let script = Script { commands, plain, main_stdout, index, tools: self.tools.clone() };
        running.run_for(term.left());
        let interruption = interruption(self.job, self.attempt, &running);
        let ((exit, footprint), printed, ..) = tokio::join!(
            running.supervise(sandbox, |sandbox| script.run(sandbox), interruption),
            running.stop_on_error(recorder.record(plain_reader, structured_reader)),
            running.stop_on_error(raw_shipper.ship(remote)),
            running.stop_on_error(events_shipper.ship(remote)),
        );
        let earlier = std::mem::replace(&mut self.footprint, footprint);
        self.footprint.warnings.extend(earlier.warnings);
        Ok((running.conclude(exit), printed.unwrap_or_default()))
    }

    /// Sentences quote what the node chose, such as the names of files and hosts.
    fn masked(mut self, mut report: Report) -> (Report, Option<Footprint>) {
        let refusals =
            self.footprint.refused_hosts.iter_mut().flat_map(|refused| [&mut refused.host, &mut refused.remedy]);
        let reason = if let Report::Failure(failure) = &mut report { Some(&mut failure.reason) } else { None };
        for text in refusals.chain(&mut self.footprint.warnings).chain(reason) {
            *text = self.secrets.mask(text);
        }
        (report, Some(self.footprint))
    }
}

async fn interruption(job: &ProcessJob, Attempt { term, remote, .. }: &Attempt, running: &Running) -> Error {
    let timeout = duration_of(job.timeout);
    tokio::select! {
        // A revoked attempt is also stopped, and must get no grace.
        biased;
        () = term.follow(|left| running.run_for(left)) => Error::Stale,
        () = term.stop.cancelled() => Error::Stopped,
        () = term.run_for(timeout) => Error::TimedOut(timeout),
        () = term.run_for(duration_of(job.time_left)), if job.time_left.is_some() => Error::OutOfBudget,
        () = remote.out_of_budget.cancelled() => Error::OutOfBudget,
    }
}

/// The commands in their order, with their streams.
struct Script {
    commands: Commands,
    plain: PipeWriter,
    main_stdout: PipeWriter,
    /// The node's own git index.
    index: PathBuf,
    tools: Tools,
}

impl Script {
    fn run(self, sandbox: &mut Sandbox) -> Result<Exit> {
        let Self { commands: Commands { setup, main, stdin, reminder, list_forced }, plain, main_stdout, index, tools } =
            self;
        let index_time = || -> Option<SystemTime> { fs::symlink_metadata(&index).ok()?.modified().ok() };
        let laid_at = index_time();
        let null = || File::options().read(true).write(true).open("/dev/null");

        if let Some(setup) = setup {
            let streams =
                Streams { stdin: null()?.into(), stdout: plain.try_clone()?.into(), stderr: plain.try_clone()?.into() };
            if let code @ 1.. = sandbox.run(setup, streams)?.code() {
                return Err(Error::Failed(format!("the setup script exited with code {code}")));
            }
        }
        let mut run = |command, stdin: File| -> Result<Exit> {
            let streams = Streams {
                stdin: stdin.into(),
                stdout: main_stdout.try_clone()?.into(),
                stderr: plain.try_clone()?.into(),
            };
            Ok(sandbox.run(command, streams)?)
        };
        let mut exit = run(main, stdin)?;
        if let Some((reminder, stdin)) = reminder.filter(|_| exit.code() == 0 && tools.verdict().is_none()) {
            exit = run(reminder, stdin)?;
        }
        if let Some((command, listing)) = list_forced.filter(|_| exit.code() == 0 && index_time() != laid_at) {
            // If the node has spoilt its `.git`, nothing counts as added.
            let _ =
                sandbox.run(command, Streams { stdin: null()?.into(), stdout: listing.into(), stderr: null()?.into() });
        }
        Ok(exit)
    }
}

fn pipe() -> Result<(Receiver, PipeWriter)> {
    let (reader, writer) = std::io::pipe()?;
    Ok((Receiver::from_owned_fd(reader.into())?, writer))
}
