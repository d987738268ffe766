//! What a sandbox is made of, as data.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::{Path, PathBuf};

use nix::unistd::{getegid, geteuid};
use serde::{Deserialize, Serialize};

/// The user and the group inside every sandbox.
pub(crate) const UID: u32 = 1000;
pub const HOME: &str = "/home/agent";

/// What a runner that is root maps its sandboxes to. It lies above the ranges that are given to
/// users and to containers, so it owns nothing on the host.
const UNPRIVILEGED_ID: u32 = 2_100_000_000;
/// For a root that is itself in a container with only 65,536 ids.
const NOBODY: u32 = 65_534;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {
    /// The whole file system beside /dev and /proc, in order. Nothing else of the host shows.
    pub mounts: Vec<Mount>,
    /// Addresses in the sandbox whose connections the runner accepts.
    pub listeners: Vec<SocketAddr>,
    pub max_file_bytes: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mount {
    /// A file or folder of the host.
    Bind {
        source: PathBuf,
        target: PathBuf,
        writable: bool,
    },
    /// A read-only file with this content.
    File {
        target: PathBuf,
        content: String,
    },
    Link {
        target: PathBuf,
        points_to: PathBuf,
    },
    /// Something empty over what an earlier mount may have there.
    Hidden {
        target: PathBuf,
    },
    /// One of the sandbox's own files over what an earlier mount may have there.
    Covered {
        target: PathBuf,
        by: PathBuf,
    },
}

impl Mount {
    pub fn read_only(source: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self::Bind { source: source.into(), target: target.into(), writable: false }
    }

    pub fn writable(source: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self::Bind { source: source.into(), target: target.into(), writable: true }
    }

    pub(crate) fn target(&self) -> &Path {
        let (Self::Bind { target, .. }
        | Self::File { target, .. }
        | Self::Link { target, .. }
        | Self::Hidden { target }
        | Self::Covered { target, .. }) = self;
        target
    }
}

/// A process to run in a sandbox. Its environment is `env` and nothing else.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Command {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub working_folder: PathBuf,
}

/// Who a sandbox's processes are on the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostUser {
    pub(crate) uid: u32,
    pub(crate) gid: u32,
}

impl HostUser {
    /// The runner's own user, unless that is root.
    pub fn for_this_runner() -> Self {
        let uid_map = std::fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
        match [UNPRIVILEGED_ID, NOBODY].into_iter().find(|&id| geteuid().is_root() && has_id(&uid_map, id)) {
            Some(id) => Self { uid: id, gid: id },
            // A root with no other id is root only in some user's own namespace.
            None => Self { uid: geteuid().as_raw(), gid: getegid().as_raw() },
        }
    }

    /// The user's and the group's.
    pub fn ids(self) -> (u32, u32) {
        (self.uid, self.gid)
    }

    pub(crate) fn is_the_runner(self) -> bool {
        self.uid == geteuid().as_raw()
    }

    /// Makes a folder and all in it this user's. For folders that no sandbox has written to.
    pub fn give(self, folder: &Path) -> io::Result<()> {
        if self.is_the_runner() {
            return Ok(());
        }
        for entry in walkdir::WalkDir::new(folder) {
            let entry = entry?;
            // On an overlay, even a change to the same owner would copy the file.
            if entry.metadata()?.uid() != self.uid {
                lchown(entry.path(), Some(self.uid), Some(self.gid))?;
            }
        }
        Ok(())
    }
}

/// Each line of a uid map is an id inside, the id outside, and a count.
fn has_id(uid_map: &str, id: u32) -> bool {
    uid_map.lines().any(|line| {
        let numbers: Vec<u64> = line.split_whitespace().filter_map(|number| number.parse().ok()).collect();
        matches!(numbers[..], [first, _, count] if (first..first + count).contains(&id.into()))
    })
}
