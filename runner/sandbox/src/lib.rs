//! Namespaces and cgroups around one attempt's processes. Synchronous, and the only crate with
//! `unsafe`.
//!
//! Three processes take part:
//!
//! ```text
//! runner ── executes itself, once ──> launcher ── clones into new namespaces ──> init (PID 1) ──> commands
//!    └────────────────── one socket for each sandbox: plan, commands, exits ───────┘
//! ```
//!
//! The [`Launcher`] exists because a threaded program cannot safely fork and go on. For each sandbox it clones an
//! init and maps its user. That much can be done ahead, as a [`Spare`]. Given a plan, init joins the cgroup, builds
//! the root, gives up its privileges and runs what it is sent. When the socket closes, init exits and the kernel
//! ends every process in its PID namespace, so not even `kill -9` of the runner leaves one behind.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

mod cgroup;
mod error;
mod handle;
mod inside;
mod launcher;
mod plan;
mod toolchains;
mod view;
mod wire;

pub use cgroup::{Cgroup, Cgroups, Limit, Limits};
pub use error::Error;
pub use handle::{Aftermath, Exit, Sandbox, Spare, Stopper, Streams, Usage};
pub use inside::{LAUNCHER_ARGUMENT, launcher_main};
pub use launcher::Launcher;
pub use plan::{Command, HOME, HostUser, Mount, Plan};
pub use toolchains::Toolchains;
pub use view::{Additions, View, hosts_file, system_ca_bundle};
pub use wire::MAX_LISTENERS;
