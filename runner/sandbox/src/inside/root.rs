//! Builds the sandbox's file system, and leaves the host's behind.
//!
//! The host's files are first taken as detached mounts. They are attached only once the host's root
//! is gone, so a link on the way to a target can lead nowhere but into the sandbox.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;

use nix::errno::Errno;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::unistd::{chdir, pivot_root};

use crate::Mount;
use crate::error::{Result, Step};

/// Where the new root is mounted. Every host has this folder, and the mount is private.
const STAGE: &str = "/sys";

/// A user namespace cannot make devices, so these few are the host's own.
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

/// They are about the host and its kernel, and anyone may read them.
#[rustfmt::skip]
const MASKED_IN_PROC: &[&str] = &[
    "/proc/acpi", "/proc/asound", "/proc/cmdline", "/proc/interrupts", "/proc/kallsyms", "/proc/kcore", "/proc/keys",
    "/proc/latency_stats", "/proc/sched_debug", "/proc/scsi", "/proc/sysrq-trigger", "/proc/timer_list",
];

const INERT: MsFlags = MsFlags::MS_NOSUID.union(MsFlags::MS_NODEV);
const NOTHING: Option<&str> = None;

/// A copy of a file or folder's mounts that is attached nowhere.
struct Tree(File);

/// All that a sandbox gets of the host.
pub(super) struct Sources {
    devices: Vec<Tree>,
    /// One for each bind, in order.
    binds: Vec<Tree>,
}

pub(super) fn open_sources(mounts: &[Mount]) -> Result<Sources> {
    // Otherwise mounts would go on spreading from the host into the sandbox.
    mount(NOTHING, "/", NOTHING, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NOTHING).step("make its mounts private")?;
    let devices = DEVICES.iter().map(|device| Tree::open(Path::new(device), libc::MOUNT_ATTR_RDONLY));
    let mut sources = Sources { devices: devices.collect::<Result<_>>()?, binds: Vec::new() };
    for entry in mounts {
        if let Mount::Bind { source, writable, .. } = entry {
            let read_only = if *writable { 0 } else { libc::MOUNT_ATTR_RDONLY };
            sources.binds.push(Tree::open(source, read_only | libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV)?);
        }
    }
    Ok(sources)
}

pub(super) fn build_and_enter(mounts: &[Mount], sources: Sources) -> Result<()> {
    enter_empty_root()?;
    build_dev(sources.devices)?;
    mask_proc()?;
    // Links lead here, and mounts follow them, even in a plan that has no /tmp.
    create(Path::new("/tmp"), |path| fs::create_dir(path))?;

    let mut binds = sources.binds.into_iter();
    for entry in mounts {
        match entry {
            Mount::Bind { target, .. } => binds.next().ok_or(Errno::EBADF).step("pair its mounts")?.attach(target)?,
            Mount::File { target, content } => create(target, |path| fs::write(path, content))?,
            Mount::Link { target, points_to } => create(target, |path| symlink(points_to, path))?,
            Mount::Hidden { target } => hide(target)?,
            Mount::Covered { target, by } if target.is_file() => {
                Tree::open(by, libc::MOUNT_ATTR_RDONLY)?.attach(target)?
            }
            Mount::Covered { .. } => {}
        }
    }
    let root = File::open("/").step("open its root")?;
    set_attributes(&root, libc::MOUNT_ATTR_RDONLY, 0).step("make its root read-only")
}

fn enter_empty_root() -> Result<()> {
    let stage = Path::new(STAGE);
    mount_new("tmpfs", stage, INERT, "mode=755")?;
    // The kernel allows a new /proc only while the host's is still in sight.
    mount_new("proc", &stage.join("proc"), INERT | MsFlags::MS_NOEXEC, "")?;
    // With both arguments the same, the old root lies on top of the new, and needs no folder.
    chdir(stage).step("enter its root")?;
    pivot_root(".", ".").step("pivot its root")?;
    umount2(".", MntFlags::MNT_DETACH).step("detach the host's root")?;
    chdir("/").step("enter its root")
}

fn build_dev(devices: Vec<Tree>) -> Result<()> {
    for (device, path) in devices.into_iter().zip(DEVICES) {
        device.attach(Path::new(path))?;
    }
    for (link, points_to) in DEVICE_LINKS {
        create(Path::new(link), |path| symlink(points_to, path))?;
    }
    let terminals = "newinstance,ptmxmode=0666,mode=620,max=256";
    mount_new("devpts", Path::new("/dev/pts"), MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC, terminals)?;
    mount_new("tmpfs", Path::new("/dev/shm"), INERT, "mode=1777")
}

fn mask_proc() -> Result<()> {
    let settings = Path::new("/proc/sys");
    Tree::open(settings, libc::MOUNT_ATTR_RDONLY)?.attach(settings)?;
    MASKED_IN_PROC.iter().try_for_each(|path| hide(Path::new(path)))
}

/// Puts something empty over a file or folder, if there is one.
fn hide(target: &Path) -> Result<()> {
    let hidden = match fs::metadata(target) {
        // What init cannot reach, no command can.
        Err(_) => Ok(()),
        Ok(found) if found.is_dir() => mount(Some("tmpfs"), target, Some("tmpfs"), INERT | MsFlags::MS_RDONLY, NOTHING),
        Ok(_) => mount(Some("/dev/null"), target, NOTHING, MsFlags::MS_BIND, NOTHING),
    };
    hidden.step(format_args!("hide {}", target.display()))
}

fn mount_new(kind: &str, target: &Path, flags: MsFlags, options: &str) -> Result<()> {
    create(target, |path| fs::create_dir_all(path))?;
    mount(Some(kind), target, Some(kind), flags, Some(options)).step(format_args!("mount a new {kind}"))
}

/// Makes a target, and the folders above it if they are missing.
fn create(target: &Path, make: impl Fn(&Path) -> std::io::Result<()>) -> Result<()> {
    let made = match (make(target), target.parent()) {
        (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(parent).and_then(|()| make(target))
        }
        (made, _) => made,
    };
    made.step(format_args!("create {}", target.display()))
}

impl Tree {
    fn open(source: &Path, attributes: u64) -> Result<Self> {
        let step = format_args!("open {}", source.display());
        let path = CString::new(source.as_os_str().as_bytes()).step(step)?;
        let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | libc::AT_RECURSIVE as libc::c_uint;
        // SAFETY: the path ends in NUL, and outlives the call.
        let opened = unsafe { libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, path.as_ptr(), flags) };
        let descriptor = Errno::result(opened).step(step)? as RawFd;
        // SAFETY: the kernel has just made this descriptor, so nothing else owns it.
        let tree = File::from(unsafe { OwnedFd::from_raw_fd(descriptor) });
        set_attributes(&tree, attributes, libc::AT_RECURSIVE).step(format_args!("restrict {}", source.display()))?;
        Ok(Self(tree))
    }

    fn attach(self, target: &Path) -> Result<()> {
        let step = format_args!("mount {}", target.display());
        let is_folder = self.0.metadata().step(step)?.is_dir();
        create(target, |path| match is_folder {
            _ if path.exists() => Ok(()),
            true => fs::create_dir(path),
            false => File::create(path).map(drop),
        })?;
        let path = CString::new(target.as_os_str().as_bytes()).step(step)?;
        let (tree, flags) = (self.0.as_raw_fd(), libc::MOVE_MOUNT_F_EMPTY_PATH | libc::MOVE_MOUNT_T_SYMLINKS);
        // SAFETY: both paths end in NUL, and outlive the call.
        let moved =
            unsafe { libc::syscall(libc::SYS_move_mount, tree, c"".as_ptr(), libc::AT_FDCWD, path.as_ptr(), flags) };
        Errno::result(moved).map(drop).step(step)
    }
}

/// Unlike a remount, this can reach the mounts below too, and leaves alone the flags that the host locked.
fn set_attributes(mount: &File, attributes: u64, flags: libc::c_int) -> nix::Result<()> {
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (mount, flags, size) = (mount.as_raw_fd(), flags | libc::AT_EMPTY_PATH, size_of_val(&change));
    // SAFETY: the path ends in NUL, the size is that of the struct, and both outlive the call.
    Errno::result(unsafe { libc::syscall(libc::SYS_mount_setattr, mount, c"".as_ptr(), flags, &change, size) })
        .map(drop)
}
