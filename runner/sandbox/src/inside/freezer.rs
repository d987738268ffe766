//! Freezes a sandbox's processes when their time is up.
//!
//! With signals and not the cgroup freezer: they work without a cgroup, and init stays awake to end
//! the sandbox if the runner dies.

use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// To `kill`, every process of the namespace but init.
pub(super) const EVERYONE: Pid = Pid::from_raw(-1);
/// A timer of the node's can send CONT, so STOP is repeated.
const REPEAT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Freezer {
    /// When to send STOP next.
    due: Option<Instant>,
    is_frozen: bool,
}

impl Freezer {
    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    pub fn freeze_if_due(&mut self) {
        if self.due.is_some_and(|due| Instant::now() >= due) {
            // It fails only if nobody is there.
            let _ = kill(EVERYONE, Signal::SIGSTOP);
            *self = Self { due: Some(Instant::now() + REPEAT), is_frozen: true };
        }
    }

    pub fn freeze_after(&mut self, time: Duration) {
        self.due = Some(Instant::now() + time);
        if !time.is_zero() && std::mem::take(&mut self.is_frozen) {
            thaw();
        }
    }
}

/// The youngest first, so that a shell wakes to no child that is still stopped.
fn thaw() {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut processes: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    processes.sort_unstable();
    for process in processes.into_iter().rev().map(Pid::from_raw).chain([EVERYONE]) {
        let _ = kill(process, Signal::SIGCONT);
    }
}
