//! What must be gone once a cluster has nothing to do.

use std::fs;

use super::{Cluster, RUNNERS};
use crate::harness::{descendants, until};

pub fn assert_nothing_is_left(cluster: &mut Cluster) {
    assert!(!cluster.has_deadlocked());
    for unfinished in ["attempts WHERE phase <> 'ended'", "locks", "mailbox WHERE due_time = 0"] {
        until(&format!("no {unfinished}"), || cluster.count(unfinished) == 0);
    }
    for runner in &cluster.daemons[RUNNERS] {
        let attempts = runner.home.join("runner/attempts");
        until("a runner's files to go", || fs::read_dir(&attempts).map_or(0, Iterator::count) == 0);
    }
    let attempts = cluster.world.database().query("SELECT id FROM attempts");
    let is_an_attempts = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        name.rsplit_once('-')
            .is_some_and(|(_, id)| name.starts_with("baton-") && attempts.lines().any(|known| known == id))
    };
    until("the cgroups to go", || {
        !walkdir::WalkDir::new("/sys/fs/cgroup").into_iter().flatten().any(|entry| is_an_attempts(&entry))
    });
    for runner in &cluster.daemons[RUNNERS] {
        // It keeps its launcher, and that the init of one spare sandbox.
        let is_idle = || runner.host.processes().len() <= 2 && descendants(runner.process_id()).len() <= 2;
        until("a runner's processes to go", is_idle);
    }
    assert!(cluster.daemons.iter().all(|daemon| !daemon.log().contains("panicked")));
}
