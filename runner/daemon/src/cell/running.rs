//! Watches over a sandbox until its last process is gone, and says what stopped it.

use std::sync::Arc;
use std::time::Duration;

use baton_gateway::{Egress, Tasks};
use baton_proto::v1::Footprint;
use baton_sandbox::{Exit, Limit, Limits, Sandbox, Stopper};
use bytesize::ByteSize;
use tokio::sync::{SetOnce, oneshot};
use tokio_util::sync::CancellationToken;

use super::disk::Allowance;
use crate::error::{Error, Result};

/// Between TERM and KILL, for a process that is stopped in the middle of its work.
const STOP_GRACE: Duration = Duration::from_secs(5);
/// The same for what is left in the background after the main process.
const LEFTOVER_GRACE: Duration = Duration::from_secs(1);
const FILE_TOO_LARGE: Exit = Exit::Signal(nix::libc::SIGXFSZ);

/// Dropping it ends the sandbox and its gateways.
pub(crate) struct Running {
    pub gateways: Tasks,
    stopper: Stopper,
    egress: Arc<Egress>,
    limits: Limits,
    disk: Option<Allowance>,
    /// The first reason for stopping the sandbox early.
    interruption: SetOnce<Error>,
    stopping: CancellationToken,
}

impl Running {
    pub(super) fn new(stopper: Stopper, egress: Arc<Egress>, limits: Limits, disk: Option<Allowance>) -> Self {
        Self {
            gateways: Tasks::default(),
            stopper,
            egress,
            limits,
            disk,
            interruption: SetOnce::new(),
            stopping: CancellationToken::new(),
        }
    }

    /// Runs `commands`, and returns once the sandbox is empty. It is stopped early if `interruption` completes.
    pub async fn supervise(
        &self,
        mut sandbox: Sandbox,
        commands: impl FnOnce(&mut Sandbox) -> Result<Exit> + Send + 'static,
        interruption: impl Future<Output = Error>,
    ) -> (Result<Exit>, Footprint) {
        let (end, mut processes) = oneshot::channel();
        // The thread goes on to clear the sandbox away, and only a runtime that shuts down waits for that.
        tokio::task::spawn_blocking(move || drop(end.send((commands(&mut sandbox), sandbox.finish(LEFTOVER_GRACE)))));
        let ended = tokio::select! {
            ended = &mut processes => ended,
            why = self.first_of(interruption) => {
                self.interrupt(why);
                processes.await
            }
        };
        self.gateways.finish().await;
        if let Some(disk) = &self.disk {
            self.stop_on_error(disk.check()).await;
        }

        let (exit, aftermath) =
            ended.unwrap_or_else(|_| (Err(Error::Failed("the runner crashed".into())), Default::default()));
        let footprint = Footprint {
            peak_memory_bytes: aftermath.usage.peak_memory_bytes,
            cpu_time: aftermath.usage.cpu_time.try_into().ok(),
            refused_hosts: self.egress.refused(),
            warnings: self.egress.failed_forwards(),
            ..Footprint::default()
        };
        (self.blame_limit(exit, aftermath.limit_hit), footprint)
    }

    async fn first_of(&self, interruption: impl Future<Output = Error>) -> Error {
        let Some(disk) = &self.disk else { return interruption.await };
        tokio::select! {
            why = interruption => why,
            why = disk.watch() => why,
        }
    }

    fn blame_limit(&self, exit: Result<Exit>, limit_hit: Option<Limit>) -> Result<Exit> {
        match limit_hit {
            Some(Limit::Memory) => {
                let limit = ByteSize(self.limits.memory_bytes.unwrap_or_default());
                Err(Error::Failed(format!("it ran out of memory at its limit of {limit}: raise `sandbox.memory`")))
            }
            // A program may cope with a refused fork.
            Some(Limit::Pids) if !matches!(exit, Ok(Exit::Code(0))) => {
                let limit = self.limits.pids.unwrap_or_default();
                Err(Error::Failed(format!("it failed at its limit of {limit} processes: raise `sandbox.pids`")))
            }
            // The file that grew too large may be gone by now.
            _ => match (&self.disk, exit?) {
                (Some(disk), exit) if exit.code() == FILE_TOO_LARGE.code() => Err(disk.exceeded()),
                (_, exit) => Ok(exit),
            },
        }
    }

    fn interrupt(&self, why: Error) {
        // Without its lease, the node may already be running elsewhere.
        let grace = if matches!(why, Error::Stale) { Duration::ZERO } else { STOP_GRACE };
        // Later reasons follow from the first.
        let _ = self.interruption.set(why);
        self.stopping.cancel();
        self.stopper.stop(grace);
    }

    /// Cancelled before the sandbox is stopped early.
    pub fn stopping(&self) -> CancellationToken {
        self.stopping.clone()
    }

    /// Kills the main command, and leaves the sandbox for the next.
    pub fn end_command(&self) {
        self.stopper.end_command();
    }

    /// The sandbox is frozen after this time, until the next call.
    pub fn freeze_after(&self, time: Duration) {
        self.stopper.freeze_after(time);
    }

    pub async fn stop_on_error<T>(&self, work: impl Future<Output = Result<T>>) -> Option<T> {
        work.await.map_err(|error| self.interrupt(error)).ok()
    }

    /// How the sandbox ended: as its main process did, unless something stopped it.
    pub fn conclude(mut self, exit: Result<Exit>) -> Result<Exit> {
        std::mem::take(&mut self.interruption).into_inner().map_or(exit, Err)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stopper.stop(Duration::ZERO);
        self.gateways.cut();
    }
}
