//! A cgroup for each sandbox, on cgroup v1, v2 or a hybrid, always below the runner's own.
//!
//! cgroups-rs writes the limits, one setter at a time, and each is read back: its `apply` drops
//! errors, and its `create` on v2 writes to cgroups above ours.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use cgroups_rs::fs::MaxValue;
use cgroups_rs::fs::cpu::CpuController;
use cgroups_rs::fs::hierarchies::{is_cgroup2_unified_mode, mountinfo_self};
use cgroups_rs::fs::memory::MemController;
use cgroups_rs::fs::pid::PidController;

use crate::error::{Result, Step};
use crate::{Error, Mount, Usage};

const UNIFIED_ROOT: &str = "/sys/fs/cgroup";
/// On v2, the leaf that the runner moves to.
const RUNNER_LEAF: &str = "baton-runner";
const CPU_PERIOD_MICROS: u64 = 100_000;
/// Init.
const OWN_PROCESSES: u32 = 1;
/// The kernel rounds a memory limit down to whole pages, which are at most this large.
const LARGEST_PAGE: u64 = 64 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    Memory,
    Cpu,
    Pids,
}

impl Limit {
    pub const ALL: [Self; 3] = [Self::Memory, Self::Cpu, Self::Pids];

    /// Its name in an SOP, and that of its controller.
    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Cpu => "cpu",
            Self::Pids => "pids",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Limits {
    pub memory_bytes: Option<u64>,
    pub cpu_millis: Option<u32>,
    pub pids: Option<u32>,
}

impl Limits {
    fn has(self, limit: Limit) -> bool {
        match limit {
            Limit::Memory => self.memory_bytes.is_some(),
            Limit::Cpu => self.cpu_millis.is_some(),
            Limit::Pids => self.pids.is_some(),
        }
    }
}

/// Where this runner can make cgroups.
#[derive(Debug)]
pub struct Cgroups {
    unified: bool,
    /// Starts the name of each of this runner's cgroups.
    prefix: String,
    /// The runner's own cgroup, for each limit that it can enforce.
    parents: Vec<(Limit, PathBuf)>,
}

/// One sandbox's cgroup. Dropping it removes it, so its processes must be gone.
pub struct Cgroup {
    unified: bool,
    folders: Vec<(Limit, PathBuf)>,
}

impl Cgroups {
    /// Tries each limit for real, and removes what an earlier runner with this `id` left behind.
    pub fn discover(id: &str) -> Self {
        let unified = is_cgroup2_unified_mode();
        let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let candidates = if unified { unified_parents(&membership) } else { separate_parents(&membership) };
        let mut cgroups = Self { unified, prefix: format!("baton-{id}-"), parents: Vec::new() };
        for (limit, parent) in candidates {
            cgroups.remove_leftovers(&parent);
            cgroups.parents.push((limit, parent));
            if cgroups.create("probe", sample(limit)).is_err() {
                cgroups.parents.pop();
            }
        }
        cgroups
    }

    pub fn enforced(&self) -> impl Iterator<Item = Limit> {
        self.parents.iter().map(|(limit, _)| *limit)
    }

    /// The tightest memory limit on the runner itself, such as a container's.
    pub fn own_memory_limit(&self) -> Option<u64> {
        let (_, own) = self.parents.iter().find(|(limit, _)| *limit == Limit::Memory)?;
        let file = if self.unified { "memory.max" } else { "memory.limit_in_bytes" };
        own.ancestors().filter_map(|cgroup| fs::read_to_string(cgroup.join(file)).ok()?.trim().parse().ok()).min()
    }

    /// With or without a limit it has every controller, which count what it uses and share out the cores.
    pub fn create(&self, name: &str, limits: Limits) -> Result<Cgroup> {
        let mut cgroup = Cgroup { unified: self.unified, folders: Vec::new() };
        for limit in Limit::ALL {
            let step = format_args!("limit its {}", limit.name());
            let folder = match self.parents.iter().find(|(enforced, _)| *enforced == limit) {
                Some((_, parent)) => parent.join(format!("{}{name}", self.prefix)),
                None if limits.has(limit) => {
                    return Err(Error::new(step, "it has no such cgroup: `baton doctor` says how to get one"));
                }
                None => continue,
            };
            fs::create_dir_all(&folder).step(format_args!("create the cgroup {}", folder.display()))?;
            cgroup.folders.push((limit, folder.clone()));
            if limits.has(limit) {
                set_limit(&folder, self.unified, limit, limits).step(step)?;
            }
        }
        Ok(cgroup)
    }

    fn remove_leftovers(&self, parent: &Path) {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&self.prefix) {
                remove(&entry.path());
            }
        }
    }
}

impl Cgroup {
    /// Writing 0 to each joins the cgroup. On v1, moving one thread through `tasks` avoids a lock that is shared by the whole host.
    pub(crate) fn doors(&self) -> Result<Vec<File>> {
        let door = if self.unified { "cgroup.procs" } else { "tasks" };
        let mut doors: Vec<_> = self.folders.iter().map(|(_, folder)| folder.join(door)).collect();
        doors.dedup();
        let open =
            |door: &PathBuf| File::options().write(true).open(door).step(format_args!("open {}", door.display()));
        doors.iter().map(open).collect()
    }

    /// Read-only, where runtimes look for their limits.
    pub(crate) fn mounts(&self) -> Vec<Mount> {
        let root = Path::new(UNIFIED_ROOT);
        let mount = |(limit, folder): &(Limit, PathBuf)| {
            Mount::read_only(folder, if self.unified { root.to_owned() } else { root.join(limit.name()) })
        };
        let mut mounts: Vec<_> = self.folders.iter().map(mount).collect();
        mounts.dedup();
        mounts
    }

    /// `fallback` has the figures that this kernel's cgroups do not keep.
    pub(crate) fn usage(&self, fallback: Usage) -> Usage {
        let number = |name: &str| {
            self.folders.iter().find_map(|(_, folder)| fs::read_to_string(folder.join(name)).ok()?.trim().parse().ok())
        };
        let peak_memory_bytes = number(if self.unified { "memory.peak" } else { "memory.max_usage_in_bytes" });
        let cpu_time = match self.folders.first() {
            Some((_, folder)) if self.unified => {
                Some(Duration::from_micros(counter(&folder.join("cpu.stat"), "usage_usec")))
            }
            _ => number("cpuacct.usage").map(Duration::from_nanos),
        };
        Usage {
            peak_memory_bytes: peak_memory_bytes.unwrap_or(fallback.peak_memory_bytes),
            cpu_time: cpu_time.unwrap_or(fallback.cpu_time),
        }
    }

    pub(crate) fn limit_hit(&self) -> Option<Limit> {
        let was_hit = |(limit, folder): &&(Limit, PathBuf)| match limit {
            Limit::Memory if self.unified => counter(&folder.join("memory.events"), "oom_kill") > 0,
            Limit::Memory => counter(&folder.join("memory.oom_control"), "oom_kill") > 0,
            Limit::Pids => counter(&folder.join("pids.events"), "max") > 0,
            Limit::Cpu => false,
        };
        self.folders.iter().find(was_hit).map(|(limit, _)| *limit)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        for (_, folder) in &self.folders {
            remove(folder);
        }
    }
}

/// The kernel can take a moment to see that a cgroup's last process is gone.
fn remove(folder: &Path) {
    for _ in 0..100 {
        match fs::remove_dir(folder) {
            Err(error) if error.kind() == std::io::ErrorKind::ResourceBusy => {
                std::thread::sleep(Duration::from_millis(5))
            }
            _ => return,
        }
    }
}

fn sample(limit: Limit) -> Limits {
    match limit {
        Limit::Memory => Limits { memory_bytes: Some(64 << 20), ..Limits::default() },
        Limit::Cpu => Limits { cpu_millis: Some(100), ..Limits::default() },
        Limit::Pids => Limits { pids: Some(64), ..Limits::default() },
    }
}

type Written = std::result::Result<(), Box<dyn std::error::Error>>;

fn set_limit(folder: &Path, unified: bool, limit: Limit, limits: Limits) -> Written {
    match limit {
        Limit::Memory => set_memory(folder, unified, limits.memory_bytes.unwrap_or_default()),
        Limit::Cpu => {
            let quota = u64::from(limits.cpu_millis.unwrap_or_default()) * CPU_PERIOD_MICROS / 1000;
            let cpu = CpuController::new(folder.to_owned(), PathBuf::new(), unified);
            cpu.set_cfs_quota_and_period(Some(quota.try_into()?), Some(CPU_PERIOD_MICROS))?;
            read_back(&folder.join(if unified { "cpu.max" } else { "cpu.cfs_quota_us" }), quota)
        }
        Limit::Pids => {
            let count = limits.pids.unwrap_or_default() + OWN_PROCESSES;
            PidController::new(folder.to_owned(), PathBuf::new(), unified)
                .set_pid_max(MaxValue::Value(count.into()))?;
            read_back(&folder.join("pids.max"), count.into())
        }
    }
}

fn set_memory(folder: &Path, unified: bool, bytes: u64) -> Written {
    let bytes = bytes - bytes % LARGEST_PAGE;
    let memory = MemController::new(folder.to_owned(), PathBuf::new(), unified);
    memory.set_limit(bytes.try_into()?)?;
    read_back(&folder.join(if unified { "memory.max" } else { "memory.limit_in_bytes" }), bytes)?;

    // Swap would let a node outgrow its limit. v2 limits swap alone, and v1 the sum of both.
    let (swap_file, swap_limit) = if unified { ("memory.swap.max", 0) } else { ("memory.memsw.limit_in_bytes", bytes) };
    if folder.join(swap_file).exists() {
        memory.set_memswap_limit(swap_limit.try_into()?)?;
        read_back(&folder.join(swap_file), swap_limit)?;
    } else if !unified {
        memory.set_swappiness(0)?;
        read_back(&folder.join("memory.swappiness"), 0)?;
    } else if nix::sys::sysinfo::sysinfo()?.swap_total() > 0 {
        return Err("the host has swap, and its kernel does not account for it".into());
    }
    Ok(())
}

fn read_back(file: &Path, expected: u64) -> Written {
    let text = fs::read_to_string(file)?;
    if text.split_whitespace().next() == Some(&expected.to_string()) {
        return Ok(());
    }
    Err(format!("{} holds {} after {expected} was written", file.display(), text.trim()).into())
}

/// A value from a file of `name value` lines.
fn counter(file: &Path, name: &str) -> u64 {
    let text = fs::read_to_string(file).unwrap_or_default();
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    value.and_then(|value| value.parse().ok()).unwrap_or(0)
}

/// This process's cgroup in the hierarchy that has a controller. On v2 that has the empty name.
fn own_cgroup<'a>(membership: &'a str, controller: &str) -> Option<&'a Path> {
    membership.lines().find_map(|line| {
        let (_id, rest) = line.split_once(':')?;
        let (controllers, path) = rest.split_once(':')?;
        controllers.split(',').any(|name| name == controller).then(|| Path::new(path))
    })
}

fn separate_parents(membership: &str) -> Vec<(Limit, PathBuf)> {
    let mounts = mountinfo_self();
    let parent = |limit: Limit| {
        let mount = mounts.iter().find(|mount| mount.super_opts.iter().any(|option| option == limit.name()))?;
        let below_mount = own_cgroup(membership, limit.name())?.strip_prefix(&mount.mount_root).ok()?;
        Some((limit, mount.mount_point.join(below_mount)))
    };
    Limit::ALL.into_iter().filter_map(parent).collect()
}

fn unified_parents(membership: &str) -> Vec<(Limit, PathBuf)> {
    let Some(own) = own_cgroup(membership, "").and_then(|own| own.strip_prefix("/").ok()) else { return Vec::new() };
    let parent = Path::new(UNIFIED_ROOT).join(own);
    // A cgroup that hands controllers to its children may hold no process. Where others share it,
    // it was not delegated to the runner, and handing on fails below.
    let members = fs::read_to_string(parent.join("cgroup.procs")).unwrap_or_default();
    if members.trim() == std::process::id().to_string() {
        let leaf = parent.join(RUNNER_LEAF);
        let _ = fs::create_dir_all(&leaf).and_then(|()| fs::write(leaf.join("cgroup.procs"), "0"));
    }
    // Memory goes first, and on its own terms: the other two would turn a cgroup that still has
    // processes into a threaded one, whose children can hold none.
    let hand_on =
        |limit: &Limit| fs::write(parent.join("cgroup.subtree_control"), format!("+{}", limit.name())).is_ok();
    if !hand_on(&Limit::Memory) {
        return Vec::new();
    }
    Limit::ALL.into_iter().filter(hand_on).map(|limit| (limit, parent.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_hierarchy_has_its_own_path() {
        let membership = "5:cpuset:/set\n4:memory:/jobs/a:b\n2:cpu,cpuacct:/\n0::/user.slice/runner.scope\n";
        assert_eq!(own_cgroup(membership, "memory"), Some(Path::new("/jobs/a:b")));
        assert_eq!(own_cgroup(membership, "cpu"), Some(Path::new("/")));
        assert_eq!(own_cgroup(membership, ""), Some(Path::new("/user.slice/runner.scope")));
        assert_eq!(own_cgroup(membership, "pids"), None);
    }
}
