//! Overlay mounts, in a mount namespace of the runner's own, so that none outlives it.
//!
//! Only root has them. In a user namespace an overlay refuses to rename a folder, which `git mv` does not survive.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use baton_workspace::files;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};

/// Without `volatile`, each unmount would sync the whole disk.
const OPTIONS: &str = "redirect_dir=on,metacopy=off,index=off,volatile";
const NOTHING: Option<&str> = None;

static HAS_OWN_MOUNTS: AtomicBool = AtomicBool::new(false);

/// Dropping it unmounts it.
pub(crate) struct Overlay {
    target: PathBuf,
}

/// Call it before the process has a second thread. Without it, or the right to it, workspaces are plain copies.
pub fn take_own_mounts() {
    let keep_to_itself = |()| mount(NOTHING, "/", NOTHING, MsFlags::MS_REC | MsFlags::MS_SLAVE, NOTHING);
    HAS_OWN_MOUNTS.store(unshare(CloneFlags::CLONE_NEWNS).and_then(keep_to_itself).is_ok(), Ordering::Relaxed);
}

/// Tries one. Not every file system can be an overlay's upper layer.
pub(super) fn works_in(folder: &Path) -> bool {
    let [lower, upper, target] = ["lower", "upper", "target"].map(|name| folder.join(name));
    let trial = || {
        files::remove_tree(folder)?;
        [&lower.join("old"), &upper, &target].into_iter().try_for_each(fs::create_dir_all)?;
        let _mounted = Overlay::mount(&lower, &upper, &target)?;
        fs::rename(target.join("old"), target.join("new"))
    };
    let works = HAS_OWN_MOUNTS.load(Ordering::Relaxed) && trial().is_ok();
    let _ = files::remove_tree(folder);
    works
}

impl Overlay {
    pub fn mount(lower: &Path, upper: &Path, target: &Path) -> io::Result<Self> {
        let work = upper.with_extension("work");
        fs::create_dir(&work)?;
        // By descriptor, a path needs no escaping, and does not show in the sandbox's list of mounts.
        let folders = [File::open(lower)?, File::open(upper)?, File::open(work)?];
        let [lower, upper, work] = folders.each_ref().map(|folder| format!("/proc/self/fd/{}", folder.as_raw_fd()));
        let options = format!("lowerdir={lower},upperdir={upper},workdir={work},{OPTIONS}");
        mount(Some("overlay"), target, Some("overlay"), MsFlags::MS_NOSUID | MsFlags::MS_NODEV, Some(&*options))?;
        Ok(Self { target: target.to_owned() })
    }
}

impl Drop for Overlay {
    fn drop(&mut self) {
        if let Err(error) = umount2(&self.target, MntFlags::MNT_DETACH) {
            tracing::warn!(%error, "a workspace cannot be unmounted");
        }
    }
}
