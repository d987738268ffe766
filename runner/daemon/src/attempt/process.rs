//! Runs a script or an agent in its sandbox, from the layout to the last process being gone.

use std::fs::File;
use std::io::PipeWriter;
use std::net::TcpListener;
use std::time::Duration;

use baton_gateway::{Account, HostRule, ModelGateway, Policy, Tasks};
use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::process_job::Program;
use baton_proto::v1::{Agent, LogKind, ProcessJob, SandboxSpec};
use baton_sandbox::{Exit, Limit, Limits, Mount, Plan, Sandbox, Stopper, Streams};
use bytesize::ByteSize;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::SetOnce;

use super::commands::{Commands, MODEL_PORT, PROXY_PORT};
use super::output::{Printed, Recorder};
use super::{Attempt, Error, Result, blocking, duration_of, spool};

/// Between TERM and KILL, for a process that is stopped in the middle of its work.
const STOP_GRACE: Duration = Duration::from_secs(5);
/// The same for what is left in the background after the main process.
const LEFTOVER_GRACE: Duration = Duration::from_secs(1);

/// How the processes ended.
pub(super) struct Ended {
    /// An error if the node could not do its job, whatever its main process returned.
    pub exit: Result<Exit>,
    pub printed: Printed,
}

/// Ends the sandbox and its gateways even if the attempt's task is dropped.
struct Guard {
    stopper: Stopper,
    gateways: Tasks,
    /// The first reason for stopping the sandbox early.
    interruption: SetOnce<Error>,
}

impl Attempt {
    pub(super) async fn run_process(&self, job: &ProcessJob) -> Result<Report> {
        let layout = self.unless_stopped(self.lay_out(job)).await?;
        let commands = self.unless_stopped(self.commands(job)).await?;
        let runtime = commands.runtime;
        let ended = self.supervise(job, layout.mounts, commands).await?;
        self.unless_stopped(self.collect(job, &layout.repositories, runtime, ended)).await
    }

    async fn supervise(&self, job: &ProcessJob, mut mounts: Vec<Mount>, mut commands: Commands) -> Result<Ended> {
        let spec = job.sandbox.clone().unwrap_or_default();
        let limits = self.host.limits(&spec);
        mounts.append(&mut commands.files);
        let plan = Plan { user: self.host.user, mounts, ports: vec![PROXY_PORT, MODEL_PORT] };
        let (host, name) = (self.host.clone(), self.remote.attempt_id().to_owned());
        let (sandbox, listeners) = blocking(move || Ok(Sandbox::start(plan, &host.cgroups, &name, limits)?)).await?;
        let guard = Guard { stopper: sandbox.stopper(), gateways: Tasks::default(), interruption: SetOnce::new() };
        self.open_gateways(&guard.gateways, listeners, job, spec)?;

        let (plain_reader, plain) = pipe()?;
        let (structured_reader, structured) = pipe()?;
        let (raw, raw_shipper) = spool::open(&self.folder, LogKind::Output).await?;
        let (events, events_shipper) = spool::open(&self.folder, LogKind::AgentEvents).await?;
        let recorder = Recorder::new(raw, commands.runtime.map(|runtime| (runtime, events)));

        let processes = blocking(move || run_commands(sandbox, commands, plain, structured, limits));
        let (exit, printed, ..) = tokio::join!(
            self.within_time(&guard, duration_of(job.timeout), processes),
            guard.stop_on_error(recorder.record(plain_reader, structured_reader)),
            guard.stop_on_error(raw_shipper.ship(&self.remote)),
            guard.stop_on_error(events_shipper.ship(&self.remote)),
        );
        guard.gateways.finish().await;
        let exit = guard.into_interruption().map_or(exit, Err);
        Ok(Ended { exit, printed: printed.unwrap_or_default() })
    }

    /// Waits for the processes, and stops them at the timeout or when the control plane says so.
    async fn within_time<T>(&self, guard: &Guard, timeout: Duration, processes: impl Future<Output = T>) -> T {
        let mut processes = std::pin::pin!(processes);
        guard.interrupt(tokio::select! {
            ended = &mut processes => return ended,
            () = tokio::time::sleep(timeout) => Error::TimedOut(timeout),
            () = self.stop.cancelled() => Error::Stopped,
        });
        processes.await
    }

    fn open_gateways(
        &self,
        tasks: &Tasks,
        listeners: Vec<TcpListener>,
        job: &ProcessJob,
        spec: SandboxSpec,
    ) -> Result<()> {
        let mut listeners = listeners.into_iter().map(|listener| {
            listener.set_nonblocking(true)?;
            tokio::net::TcpListener::from_std(listener)
        });
        if let Some(proxy) = listeners.next() {
            baton_gateway::serve_proxy(tasks, proxy?, policy_of(spec));
        }
        // For a script the port closes here, so only agents reach a model.
        if let (Some(model), Some(Program::Agent(Agent { access: Some(access), .. }))) =
            (listeners.next(), &job.program)
        {
            let (base_url, credential) = (access.base_url.clone(), access.credential.clone());
            let account = Account { base_url, credential, subscription: access.subscription };
            ModelGateway::serve(tasks, model?, self.host.http.clone(), account, self.remote.clone());
        }
        Ok(())
    }
}

impl Guard {
    fn interrupt(&self, why: Error) {
        // Later reasons follow from the first.
        let _ = self.interruption.set(why);
        self.stopper.stop(STOP_GRACE);
    }

    async fn stop_on_error<T>(&self, work: impl Future<Output = Result<T>>) -> Option<T> {
        work.await.map_err(|error| self.interrupt(error)).ok()
    }

    fn into_interruption(mut self) -> Option<Error> {
        std::mem::take(&mut self.interruption).into_inner()
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.stopper.stop(Duration::ZERO);
        self.gateways.cut();
    }
}

/// Returns when the last process is gone.
fn run_commands(
    mut sandbox: Sandbox,
    commands: Commands,
    plain: PipeWriter,
    structured: PipeWriter,
    limits: Limits,
) -> Result<Exit> {
    let Commands { setup, main, stdin, runtime, .. } = commands;
    let streams = |stdin: File, stdout: &PipeWriter| -> Result<Streams> {
        Ok(Streams { stdin: stdin.into(), stdout: stdout.try_clone()?.into(), stderr: plain.try_clone()?.into() })
    };
    let setup_exit = match setup {
        Some(setup) => sandbox.run(setup, streams(File::open("/dev/null")?, &plain)?)?,
        None => Exit::Code(0),
    };
    let exit = match setup_exit.code() {
        0 => Ok(sandbox.run(main, streams(stdin, if runtime.is_some() { &structured } else { &plain })?)?),
        code => Err(Error::Failed(format!("the setup script exited with code {code}"))),
    };
    match sandbox.finish(LEFTOVER_GRACE)? {
        Some(Limit::Memory) => {
            let limit = ByteSize(limits.memory_bytes.unwrap_or_default());
            Err(Error::Failed(format!("it ran out of memory at its limit of {limit}: raise `sandbox.memory`")))
        }
        // A program may cope with a refused fork.
        Some(Limit::Pids) if !matches!(exit, Ok(Exit::Code(0))) => {
            let limit = limits.pids.unwrap_or_default();
            Err(Error::Failed(format!("it failed at its limit of {limit} processes: raise `sandbox.pids`")))
        }
        _ => exit,
    }
}

fn pipe() -> Result<(Receiver, PipeWriter)> {
    let (reader, writer) = std::io::pipe()?;
    Ok((Receiver::from_owned_fd(reader.into())?, writer))
}

fn policy_of(spec: SandboxSpec) -> Policy {
    let rule = |rule: baton_proto::v1::HostRule| HostRule {
        host: rule.host,
        subdomains: rule.subdomains,
        port: u16::try_from(rule.port).ok().filter(|&port| port != 0),
    };
    Policy { open: spec.open_network, hosts: spec.hosts.into_iter().map(rule).collect() }
}
