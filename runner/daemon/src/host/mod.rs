//! The machine that a runner is on: what it has, and what it can enforce.

mod additions;
mod images;
pub(crate) mod overlay;
pub(crate) mod remedies;
mod room;
mod shelf;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, anyhow};
use baton_agents::Runtime;
use baton_gateway::Outside;
use baton_images::Route;
use baton_proto::private_file;
use baton_proto::v1::SandboxSpec;
use baton_sandbox::{Additions, Cgroups, HostUser, Launcher, Limit, Limits, Plan, Sandbox, Spare, Toolchains, View};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

pub(crate) use self::room::is_short;
pub(crate) use self::shelf::{InUse, Shelf, age_of};
use crate::SandboxSettings;

/// Stops a fork bomb, and is far above what a parallel build needs.
const DEFAULT_PIDS: u32 = 8192;
/// The part of the host's memory that one node may take, so that the runner outlives it.
const DEFAULT_MEMORY_PERCENT: u64 = 80;
/// Enough for every sandbox's connections.
const WANTED_DESCRIPTORS: u64 = 65_536;
/// The runner measures these itself.
const LIMITS_WITHOUT_CGROUP: [&str; 2] = ["disk", "log"];
/// It stays this program even after its file is replaced.
const OWN_PROGRAM: &str = "/proc/self/exe";

pub(crate) struct Host {
    folder: PathBuf,
    /// BATON_HOME, which no sandbox may see.
    data_folder: PathBuf,
    pub settings: SandboxSettings,
    pub user: HostUser,
    pub toolchains: Toolchains,
    /// Installed or not, in the order in which they are chosen.
    pub runtimes: Vec<Arc<dyn Runtime>>,
    pub view: View,
    pub cgroups: Cgroups,
    pub outside: Outside,
    to_registries: Route,
    pub shelf: Shelf,
    additions: Additions,
    memory_bytes: u64,
    pub has_overlays: bool,
    spare: Mutex<Option<Spare>>,
    launcher: Launcher,
}

impl Host {
    /// Also removes what the last start left. The caller holds the lock of `folder`, which is in `data_folder`.
    pub fn prepare(folder: &Path, data_folder: &Path, settings: SandboxSettings) -> anyhow::Result<Self> {
        private_file::create_folder(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let (folder, data_folder) = (folder.canonicalize()?, data_folder.canonicalize()?);
        // Before any other process is started: on cgroup v2 the runner must be alone in its cgroup.
        let cgroups = Cgroups::discover(&short_hash(&folder));
        baton_proto::dial::install_crypto_provider();
        allow_many_descriptors()?;

        let toolchains = Toolchains::discover(&variables(), &data_folder);
        let (additions, outside) = additions::prepare(&settings, &folder)?;
        let mut view = View::of_host(&toolchains, &additions);
        view.hide(&data_folder);
        let user = HostUser::for_this_runner();
        let memory_bytes =
            nix::sys::sysinfo::sysinfo()?.ram_total().min(cgroups.own_memory_limit().unwrap_or(u64::MAX));
        let shelf = Shelf::new(&folder);
        shelf.clear_last_start().context("cannot remove what the last start left")?;
        Ok(Self {
            has_overlays: settings.overlays && overlay::works_in(&folder.join("trial")),
            to_registries: images::route_through(&outside),
            runtimes: baton_agents::runtimes(&settings.runtimes).map_err(anyhow::Error::msg)?,
            folder,
            data_folder,
            settings,
            user,
            toolchains,
            view,
            cgroups,
            outside,
            additions,
            memory_bytes,
            shelf,
            spare: Mutex::default(),
            launcher: Launcher::new(OWN_PROGRAM, user),
        })
    }

    /// Fails, with the remedy, unless a real sandbox can be built here.
    pub fn try_a_sandbox(&self) -> anyhow::Result<()> {
        let try_with = |mounts| {
            let plan = Plan { mounts, listeners: Vec::new(), max_file_bytes: None };
            let started = self.start_sandbox(plan, "trial", self.limits(&SandboxSpec::default()));
            started.map(|(mut sandbox, _)| sandbox.finish(Duration::ZERO))
        };
        let Err(error) = try_with(self.view.mounts.clone()) else { return Ok(()) };
        let is_for_mounts = try_with(Vec::new()).is_ok();
        let remedy =
            if is_for_mounts { remedies::FOR_MOUNTS.to_owned() } else { remedies::Facts::read().for_sandbox() };
        Err(anyhow!("{error}\n{remedy}"))
    }

    pub fn start_sandbox(
        &self,
        plan: Plan,
        name: &str,
        limits: Limits,
    ) -> Result<(Sandbox, Vec<std::net::TcpListener>), baton_sandbox::Error> {
        let kept = self.spare.lock().unwrap_or_else(PoisonError::into_inner).take();
        let spare = kept.filter(Spare::is_alive).map_or_else(|| self.launcher.prepare(), Ok)?;
        spare.start(plan, self.cgroups.create(name, limits)?)
    }

    /// Lets the next sandbox start sooner. If this fails, so will that one's own start, which says why.
    pub fn keep_a_spare(&self) {
        let mut spare = self.spare.lock().unwrap_or_else(PoisonError::into_inner);
        if spare.is_none() {
            *spare = self.launcher.prepare().ok();
        }
    }

    pub fn enforced_limits(&self) -> Vec<String> {
        self.cgroups.enforced().map(Limit::name).chain(LIMITS_WITHOUT_CGROUP).map(str::to_owned).collect()
    }

    pub fn runtime(&self, name: &str) -> Option<Arc<dyn Runtime>> {
        self.runtimes.iter().find(|runtime| runtime.traits().name == name).cloned()
    }

    /// The node's own limits, and the runner's defaults for the rest where it can enforce them.
    pub fn limits(&self, spec: &SandboxSpec) -> Limits {
        let enforces = |limit| self.cgroups.enforced().any(|enforced| enforced == limit);
        let default_memory = enforces(Limit::Memory).then_some(self.memory_bytes / 100 * DEFAULT_MEMORY_PERCENT);
        Limits {
            memory_bytes: Some(spec.memory_bytes).filter(|&bytes| bytes > 0).or(default_memory),
            cpu_millis: Some(spec.cpu_millis).filter(|&millis| millis > 0),
            pids: Some(spec.pids).filter(|&pids| pids > 0).or(enforces(Limit::Pids).then_some(DEFAULT_PIDS)),
        }
    }
}

fn variables() -> BTreeMap<String, String> {
    let as_text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    std::env::vars_os().filter_map(as_text).collect()
}

/// Tells this runner's cgroups from those of another on the same host.
fn short_hash(folder: &Path) -> String {
    let mut hasher = DefaultHasher::new();
    folder.hash(&mut hasher);
    format!("{:012x}", hasher.finish() >> 16)
}

fn allow_many_descriptors() -> nix::Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, soft.max(WANTED_DESCRIPTORS.min(hard)), hard)
}
