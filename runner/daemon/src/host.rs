//! The machine that a runner is on: what it has, and what it can enforce.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use baton_proto::private_file;
use baton_proto::v1::{Capabilities, SandboxSpec};
use baton_sandbox::{Cgroups, HostUser, HostView, Limit, Limits, Plan, Sandbox, Toolchains};
use baton_workspace::files;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// Stops a fork bomb, and is far above what a parallel build needs.
const DEFAULT_PIDS: u32 = 8192;
/// The part of the host's memory that one node may take, so that the runner outlives it.
const DEFAULT_MEMORY_PERCENT: u64 = 80;
/// Enough for every sandbox's connections.
const WANTED_DESCRIPTORS: u64 = 65_536;

const NAMESPACE_REMEDY: &str = "A runner needs Linux 5.12 or later, with user namespaces allowed. On Ubuntu 24.04 and \
    later, run it as root, or set `sysctl kernel.apparmor_restrict_unprivileged_userns=0`. A container needs `--privileged`.";

pub(crate) struct Host {
    folder: PathBuf,
    pub user: HostUser,
    pub view: HostView,
    pub cgroups: Cgroups,
    pub http: reqwest::Client,
    runtimes: Vec<String>,
    memory_bytes: u64,
    mirror_locks: Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<()>>>>,
}

impl Host {
    /// Fails unless a real sandbox can be built here. The caller holds the folder's lock.
    pub async fn prepare(folder: &Path) -> anyhow::Result<Self> {
        private_file::create_folder(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let folder = folder.canonicalize()?;
        // Before any other process is started: on cgroup v2 the runner must be alone in its cgroup.
        let cgroups = Cgroups::discover(&short_hash(&folder));
        baton_workspace::check_version().await?;
        baton_proto::dial::install_crypto_provider();
        allow_many_descriptors()?;

        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let toolchains = Toolchains::discover(&variables.collect::<BTreeMap<_, _>>(), &folder);
        let installed = baton_agents::RUNTIMES.iter().filter(|runtime| toolchains.find(runtime.program()).is_some());
        let host = Self {
            user: HostUser::for_this_runner(),
            runtimes: installed.map(|runtime| runtime.name().to_owned()).collect(),
            view: HostView::new(toolchains),
            cgroups,
            http: baton_gateway::http_client().context("cannot set up HTTPS: install the system's CA certificates")?,
            memory_bytes: nix::sys::sysinfo::sysinfo()?.ram_total(),
            mirror_locks: Mutex::default(),
            folder,
        };
        ensure!(
            !host.view.shows(&host.folder),
            "sandboxes can read the folder around {}: choose a BATON_HOME elsewhere",
            host.folder.display()
        );
        files::remove_tree(&host.attempts()).context("cannot remove what the last start left")?;
        host.try_a_sandbox().map_err(|error| anyhow!("{error}\n{NAMESPACE_REMEDY}"))?;
        Ok(host)
    }

    fn try_a_sandbox(&self) -> Result<(), baton_sandbox::Error> {
        let plan = Plan { user: self.user, mounts: self.view.mounts.clone(), ports: Vec::new() };
        let (sandbox, _) = Sandbox::start(plan, &self.cgroups, "trial", self.limits(&SandboxSpec::default()))?;
        sandbox.finish(Duration::ZERO).map(drop)
    }

    pub fn capabilities(&self) -> Capabilities {
        let limits = self.cgroups.enforced().map(|limit| limit.name().to_owned());
        Capabilities { runtimes: self.runtimes.clone(), limits: limits.collect() }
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

    pub fn attempts(&self) -> PathBuf {
        self.folder.join("attempts")
    }

    /// A mirror's path, and the turn to create it or to add bundles to it. Projects share none,
    /// because a sandbox can read all of its mirror.
    pub async fn lock_mirror(&self, project: &str, repository: &str) -> (PathBuf, tokio::sync::OwnedMutexGuard<()>) {
        let path = self.folder.join("mirrors").join(project).join(repository);
        let lock =
            self.mirror_locks.lock().unwrap_or_else(PoisonError::into_inner).entry(path.clone()).or_default().clone();
        (path, lock.lock_owned().await)
    }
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
