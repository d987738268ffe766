//! Builds the sandbox's file system, and leaves the host's behind.

use std::ffi::CString;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::stat::Mode;
use nix::unistd::{chdir, pivot_root};

use crate::Mount;
use crate::error::{Result, Step};

/// Where the new root is put together. Every host has this folder, and none of its content is needed
/// once the sources are open. The mount is private to this namespace.
const STAGE: &str = "/sys";

const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];

const INERT: MsFlags = MsFlags::MS_NOSUID.union(MsFlags::MS_NODEV);
const NOTHING: Option<&str> = None;

/// One descriptor for each bind, in order.
pub(super) fn open_sources(mounts: &[Mount]) -> Result<Vec<OwnedFd>> {
    // Otherwise mounts would go on spreading from the host into the sandbox.
    mount(NOTHING, "/", NOTHING, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NOTHING).step("make its mounts private")?;
    let sources = mounts.iter().filter_map(|mount| match mount {
        Mount::Bind { source, .. } => Some(source),
        Mount::File { .. } | Mount::Link { .. } => None,
    });
    let open_source = |source: &PathBuf| {
        open(source, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty()).step(format_args!("open {}", source.display()))
    };
    sources.map(open_source).collect()
}

pub(super) fn build_and_enter(mounts: &[Mount], sources: Vec<OwnedFd>) -> Result<()> {
    mount_new("tmpfs", Path::new("/"), INERT, "mode=755")?;
    // The kernel allows a new /proc only while the host's is still in sight.
    mount_new("proc", Path::new("/proc"), INERT | MsFlags::MS_NOEXEC, "")?;
    build_dev()?;

    let mut sources = sources.into_iter();
    for entry in mounts {
        match entry {
            Mount::Bind { target, writable, .. } => {
                let source = sources.next().ok_or(Errno::EBADF).step("pair its mounts")?;
                bind(Path::new(&format!("/proc/self/fd/{}", source.as_raw_fd())), target)?;
                let read_only = if *writable { 0 } else { libc::MOUNT_ATTR_RDONLY };
                restrict(target, read_only | libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV, libc::AT_RECURSIVE)?;
            }
            Mount::File { target, content } => create(target, |path| fs::write(path, content))?,
            Mount::Link { target, points_to } => create(target, |path| symlink(points_to, path))?,
        }
    }
    restrict(Path::new("/"), libc::MOUNT_ATTR_RDONLY, 0)?;

    // With both arguments the same, the old root lies on top of the new, and needs no folder.
    chdir(STAGE).step("enter its root")?;
    pivot_root(".", ".").step("pivot its root")?;
    umount2(".", MntFlags::MNT_DETACH).step("detach the host's root")?;
    chdir("/").step("enter its root")
}

/// A user namespace cannot make devices, so these few are the host's own.
fn build_dev() -> Result<()> {
    let dev = Path::new("/dev");
    for device in DEVICES {
        bind(&dev.join(device), &dev.join(device))?;
    }
    for (name, points_to) in DEVICE_LINKS {
        create(&dev.join(name), |path| symlink(points_to, path))?;
    }
    mount_new(
        "devpts",
        &dev.join("pts"),
        MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC,
        "newinstance,ptmxmode=0666,mode=620",
    )?;
    mount_new("tmpfs", &dev.join("shm"), INERT, "mode=1777")
}

fn mount_new(kind: &str, target: &Path, flags: MsFlags, options: &str) -> Result<()> {
    create(target, |path| fs::create_dir_all(path))?;
    let mounted = mount(Some(kind), &staged(target), Some(kind), flags, Some(options));
    mounted.step(format_args!("mount {kind} at {}", target.display()))
}

fn bind(source: &Path, target: &Path) -> Result<()> {
    create(target, |path| match source.is_dir() {
        _ if path.exists() => Ok(()),
        true => fs::create_dir(path),
        false => File::create(path).map(drop),
    })?;
    let mounted = mount(Some(source), &staged(target), NOTHING, MsFlags::MS_BIND | MsFlags::MS_REC, NOTHING);
    mounted.step(format_args!("mount {}", target.display()))
}

/// Unlike a remount, this reaches the mounts below too, and leaves alone the flags that the host locked.
fn restrict(target: &Path, attributes: u64, flags: libc::c_int) -> Result<()> {
    let step = format!("restrict {}", target.display());
    let path = CString::new(staged(target).as_os_str().as_bytes()).step(&step)?;
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let size = size_of_val(&change);
    // SAFETY: the path ends in NUL, the size is that of the struct, and both outlive the call.
    let result = unsafe { libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), flags, &change, size) };
    Errno::result(result).map(drop).step(step)
}

/// Makes the folders above a target, then the target itself.
fn create(target: &Path, make: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
    let path = staged(target);
    let parents = path.parent().map_or(Ok(()), fs::create_dir_all);
    parents.and_then(|()| make(&path)).step(format_args!("create {}", target.display()))
}

fn staged(target: &Path) -> PathBuf {
    Path::new(STAGE).join(target.strip_prefix("/").unwrap_or(target))
}
