//! Limits that need no cgroup, those that do, and how a sandbox ends.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::{World, assert_has, until, until_some};

/// The folder in /proc of the process that has this word on its command line.
fn process_with(word: &str) -> Option<PathBuf> {
    let has_word = |folder: &PathBuf| {
        String::from_utf8_lossy(&fs::read(folder.join("cmdline")).unwrap_or_default()).contains(word)
    };
    fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).find(has_word)
}

/// A script whose child leaves its session and ignores TERM, and the word by which to find that.
fn stubborn_child(world: &World) -> (String, String) {
    let word = format!("stubborn-{}", world.path("").file_name().unwrap().display());
    let start = format!(r#"setsid bash -c 'trap "" TERM; touch /tmp/ready; exec -a {word} sleep 600' &"#);
    (format!("{start} until test -e /tmp/ready; do sleep 0.01; done"), word)
}

fn sop_of(world: &World, script: &str) -> String {
    world.sop(&format!("nodes: {}", serde_json::json!({ "job": { "run": script } })))
}

#[test]
fn a_cancelled_node_gets_term_first_and_keeps_its_slot_until_all_of_it_is_gone() {
    let mut world = World::new();
    world.set("BATON_SLOTS", "1");
    let (child, word) = stubborn_child(&world);
    let run = world.start(&sop_of(&world, &format!("{child}; trap 'echo tidied' TERM; echo ready; wait")), &[]);
    world.until_logged(&run, "job", "ready");
    world.baton(&["cancel", &run]).ok();
    world.until_logged(&run, "job", "tidied");

    world.succeed(&sop_of(&world, "true"), &[]);
    assert_eq!(process_with(&word), None);
}

#[test]
fn what_a_node_leaves_in_the_background_is_gone_before_it_has_passed() {
    let world = World::new();
    let (child, word) = stubborn_child(&world);
    world.succeed(&sop_of(&world, &child), &[]);
    assert_eq!(process_with(&word), None);
}

#[test]
fn the_disk_and_log_limits_are_named() {
    let world = World::new();
    let sop = world.sop(
        "
        defaults: { sandbox: { disk: 8MiB, log: 1KiB } }
        nodes:
          small: { run: head -c 4M /dev/zero > /tmp/file }
          one-file: { run: cat /dev/zero > /tmp/file }
          removed-file: { run: trap 'rm /tmp/x' EXIT; head -c 9M /dev/zero > /tmp/x }
          many-files: { run: 'for place in . ~ /tmp; do head -c 3M /dev/zero > $place/file; done; sleep 600' }
          chatty: { run: yes }
    ",
    );
    let status = world.finish(&sop, &[]);
    assert_eq!(status.node("small").status, "succeeded");
    assert_has(&status.node("one-file").reason, "disk limit of 8.0 MiB");
    assert_has(&status.node("removed-file").reason, "disk limit of 8.0 MiB");
    assert_has(&status.node("many-files").reason, "disk limit of 8.0 MiB");
    assert_has(&status.node("chatty").reason, "log reached its limit of 1.0 KiB");
    assert_eq!(world.log(&status.id, "chatty"), "y\n".repeat(512));
}

#[test]
fn an_attempt_reports_its_peak_memory_and_cpu_time_with_or_without_a_cgroup() {
    for world in [World::new(), World::unprivileged()] {
        let script = r#"perl -e '$text = "x"; $text x= 100e6; 1 while (times)[0] < 0.3'"#;
        let status = world.succeed(&sop_of(&world, script), &[]);
        let attempt = &status.node("job").attempts[0];
        assert!((100_000_000..200_000_000).contains(&attempt.peak_memory_bytes.unwrap()), "{attempt:?}");
        assert!(attempt.cpu_seconds.unwrap() >= 0.3, "{attempt:?}");
    }
}

mod as_root {
    use super::*;

    #[test]
    fn a_limit_waits_for_a_runner_that_enforces_it() {
        let world = World::unprivileged();
        let run = world.start(&world.sop("nodes: { job: { run: 'true', sandbox: { memory: 1GiB } } }"), &[]);
        until("a reason that names the limit", || world.status(&run).node("job").reason.contains("limit `memory`"));
        assert_has(&world.baton(&["doctor"]).ok(), "no cgroup for memory, cpu, pids");
    }
}

/// These need root, or a delegated cgroup.
mod limits {
    use super::*;

    #[test]
    fn the_limit_that_was_hit_is_named() {
        let world = World::new();
        let sop = world.sop(
            "
            defaults: { sandbox: { memory: 64MiB, pids: 16 } }
            nodes:
              small: { run: dd if=/dev/zero of=/dev/null bs=8M count=1 }
              large: { run: dd if=/dev/zero of=/dev/null bs=256M count=1 }
              many: { shell: sh, run: for _ in $(seq 32); do sleep 600 & done }
        ",
        );
        let status = world.finish(&sop, &[]);
        assert_eq!(status.node("small").status, "succeeded");
        assert_has(&status.node("large").reason, "out of memory at its limit of 64.0 MiB");
        assert_has(&status.node("many").reason, "limit of 16 processes");
    }

    #[test]
    fn a_busy_node_is_held_to_its_share_of_a_core() {
        let world = World::new();
        let spin = "until grep -qs 'nr_throttled [1-9]' /sys/fs/cgroup/{,cpu/}cpu.stat; do :; done; cat /sys/fs/cgroup/{cpu.max,cpu/cpu.cfs_quota_us}";
        assert!(world.baton(&["exec", "--cpu", "0.1", "--", "bash", "-c", spin]).stdout.starts_with("10000"));
    }

    #[test]
    fn a_killed_runner_leaves_no_process_and_its_next_start_removes_the_rest() {
        let world = World::new();
        let _server = world.server("127.0.0.1:0");
        let runner = world.runner("killed", &[]);
        let (child, word) = stubborn_child(&world);
        let run = world.start(&sop_of(&world, &format!("{child}; wait")), &[]);
        let process = until_some("the child", || process_with(&format!("{word}\x00600")));
        let cgroup = memory_cgroup(&process);
        let attempts = world.path("killed/runner/attempts");
        assert!(cgroup.exists() && attempts.exists());

        drop(runner);
        until("its processes to be gone", || process_with(&word).is_none());
        assert!(!fs::read_to_string("/proc/self/mountinfo").unwrap().contains(attempts.to_str().unwrap()));
        world.baton(&["cancel", &run]).ok();
        let mut again = world.command(&["runner"]);
        again.env("BATON_HOME", world.path("killed"));
        let again = world.background(again);
        until("it to be back", || again.stderr().contains("connected"));
        assert!(!cgroup.exists() && !attempts.exists());
    }

    fn memory_cgroup(process: &Path) -> PathBuf {
        let membership = fs::read_to_string(process.join("cgroup")).unwrap();
        let path_after = |mark| membership.lines().find_map(|line| Some(line.split_once(mark)?.1));
        match path_after(":memory:") {
            Some(path) => format!("/sys/fs/cgroup/memory{path}").into(),
            None => format!("/sys/fs/cgroup{}", path_after("0::").unwrap()).into(),
        }
    }
}
