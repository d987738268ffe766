//! Daemons that die, stall or run out of disk.

use std::fs;
use std::path::PathBuf;

use nix::sys::signal::Signal;

use crate::harness::{ANY_PORT, Site, World, assert_has, descendants, until, until_some};

/// Counts in a file until there is one named `stop`, so that a test can see from outside whether it runs.
const TICKER: &str =
    "echo $BATON_ATTEMPT started; until test -e stop; do echo tick >> ticks; sleep 0.01; done; echo ended";

/// A file in the workspace of a runner's only attempt.
fn in_workspace(world: &World, runner: &str, name: &str) -> PathBuf {
    let attempts = world.path(runner).join("runner/attempts");
    until_some("an attempt", || Some(fs::read_dir(&attempts).ok()?.next()?.ok()?.path().join("workspace").join(name)))
}

/// The states of the processes that work in this folder, as `ps` would show them.
fn states_in(folder: &std::path::Path) -> String {
    let inode = |path: PathBuf| fs::metadata(path).ok().map(|found| std::os::unix::fs::MetadataExt::ino(&found));
    let wanted = inode(folder.to_owned());
    let state = |process: PathBuf| fs::read_to_string(process.join("stat")).ok()?.rsplit_once(") ")?.1.chars().next();
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    processes.filter(|process| wanted.is_some() && inode(process.join("cwd")) == wanted).filter_map(state).collect()
}

/// Returns how much the ticker has written by then.
#[track_caller]
fn until_frozen(ticks: &std::path::Path) -> u64 {
    // A shell that is in the middle of starting a program waits for it, and shows as D.
    let is_frozen = |states: String| states.contains('T') && !states.contains(['R', 'S']);
    until("the sandbox to be frozen", || is_frozen(states_in(ticks.parent().unwrap())));
    fs::metadata(ticks).unwrap().len()
}

#[test]
fn a_killed_control_plane_loses_no_attempt_and_no_log_byte() {
    let (world, site) = (World::new(), Site::start());
    let server = world.server(ANY_PORT);
    let _runner = world.runner("only", &[]);
    let (defaults, wait) = (site.allowed(), site.fetch("gate"));
    let sop = world.sop(&format!("defaults: {defaults}\nnodes: {{ count: {{ run: seq 5; {wait}; seq 6 9 }} }}"));
    let run = world.start(&sop, &[]);
    world.until_logged(&run, "count", "5");

    drop(server);
    site.open_gate();
    let _server = world.server(&world.login().server);
    world.baton(&["watch", &run]).ok();
    assert_eq!(world.status(&run).outcomes("count"), ["passed"]);
    assert_eq!(world.log(&run, "count").replace('\n', ""), "123456789");
}

#[test]
fn a_killed_launcher_costs_no_attempt() {
    let (world, site) = (World::new(), Site::start());
    let _server = world.server(ANY_PORT);
    let runner = world.runner("only", &[]);
    let (defaults, wait) = (site.allowed(), site.fetch("gate"));
    let nodes = format!(
        "{{ a: {{ run: echo waiting; {wait} }}, b: {{ needs: [a], run: ':' }}, c: {{ needs: [b], run: ':' }} }}"
    );
    let run = world.start(&world.sop(&format!("defaults: {defaults}\nnodes: {nodes}")), &[]);
    world.until_logged(&run, "a", "waiting");

    let is_launcher =
        |id: &u32| fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|line| line.ends_with(b"launcher\0"));
    let launcher = descendants(runner.id()).into_iter().find(is_launcher).unwrap();
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(launcher as i32), Signal::SIGKILL).unwrap();
    site.open_gate();
    let status = world.watch(&run);
    assert_eq!(["a", "b", "c"].map(|node| status.outcomes(node)), [["passed"]; 3]);
}

#[test]
fn a_runner_that_returns_after_its_lease_changes_nothing() {
    let (mut world, site) = (World::new(), Site::start());
    world.set("BATON_LEASE", "3s");
    let _server = world.server(ANY_PORT);
    let silent = world.runner("silent", &[]);
    let (defaults, wait) = (site.allowed(), site.fetch("gate"));
    let sop = world.sop(&format!(
        "
        defaults: {defaults}
        nodes:
          make: {{ run: echo started; {wait}; echo attempt $BATON_ATTEMPT | tee file }}
          accept: {{ needs: [make], approval: Go on? }}
          use: {{ needs: [accept], run: cat file }}
        "
    ));
    let run = world.start(&sop, &[]);
    world.until_logged(&run, "make", "started");
    silent.signal(Signal::SIGSTOP);
    site.open_gate();
    let _other = world.runner("other", &[]);
    world.until_node(&run, "accept", "waiting");

    silent.signal(Signal::SIGCONT);
    until("its result to be refused", || silent.stderr().contains("a result was not taken"));
    world.baton(&["approve", &run, "accept"]).ok();
    world.baton(&["watch", &run]).ok();
    assert_eq!(world.status(&run).outcomes("make"), ["lost", "passed"]);
    assert_eq!(world.baton(&["logs", &run, "make", "--attempt", "1"]).ok(), "started\n");
    assert_eq!(world.log(&run, "use"), "attempt 2\n");
}

#[test]
fn a_node_that_ran_at_down_runs_again_after_up_however_often() {
    let world = World::new();
    let sop = world.sop("nodes: { job: { run: echo try $BATON_ATTEMPT; test $BATON_ATTEMPT = 5 || sleep 600 } }");
    let run = world.start(&sop, &[]);
    for attempt in 1..5 {
        world.until_logged(&run, "job", &format!("try {attempt}"));
        world.baton(&["down"]).ok();
        world.baton(&["up"]).ok();
    }
    world.baton(&["watch", &run]).ok();
    assert_eq!(world.status(&run).outcomes("job"), ["lost", "lost", "lost", "lost", "passed"]);
}

#[test]
fn past_its_lease_a_sandbox_is_frozen_and_thaws_when_its_fence_holds() {
    let mut world = World::new();
    world.set("BATON_LEASE", "3s");
    let server = world.server(ANY_PORT);
    let runner = world.runner("only", &[]);
    let run = world.start(&world.sop(&format!("nodes: {{ job: {{ run: {TICKER}, workspace: read }} }}")), &[]);
    world.until_logged(&run, "job", "started");
    let ticks = in_workspace(&world, "only", "ticks");

    // Its connections stay open, and nothing answers on them.
    server.signal(Signal::SIGSTOP);
    let written = until_frozen(&ticks);
    until("the runner to notice", || runner.stderr().contains("has gone silent"));
    assert_eq!(fs::metadata(&ticks).unwrap().len(), written);
    server.signal(Signal::SIGCONT);
    until("the sandbox to go on", || fs::metadata(&ticks).unwrap().len() > written);
    fs::write(ticks.with_file_name("stop"), "").unwrap();
    world.baton(&["watch", &run]).ok();
    assert_eq!((world.status(&run).outcomes("job"), &*world.log(&run, "job")), (vec!["passed"], "1 started\nended\n"));
}

#[test]
fn the_sandbox_of_a_stalled_runner_freezes_before_its_node_runs_again_and_never_thaws() {
    let mut world = World::new();
    world.set("BATON_LEASE", "3s");
    let _server = world.server(ANY_PORT);
    let stalled = world.runner("stalled", &[]);
    let run = world.start(&world.sop(&format!("nodes: {{ job: {{ run: {TICKER}, workspace: read }} }}")), &[]);
    world.until_logged(&run, "job", "started");
    let ticks = in_workspace(&world, "stalled", "ticks");
    let still_open = until_some("a tick", || fs::File::open(&ticks).ok());

    stalled.signal(Signal::SIGSTOP);
    world.until_runner("stalled", "away");
    let _other = world.runner("other", &[]);
    world.until_logged(&run, "job", "2 started");
    let written = still_open.metadata().unwrap().len();
    assert_eq!(until_frozen(&ticks), written);
    stalled.signal(Signal::SIGCONT);
    until("the attempt's files to be removed", || !ticks.exists());
    assert_eq!(still_open.metadata().unwrap().len(), written);
}

#[test]
fn a_log_waits_out_an_outage_in_a_spool_of_bounded_size() {
    const LINES: usize = 80_000;
    let (world, site) = (World::new(), Site::start());
    let server = world.server(ANY_PORT);
    let _runner = world.runner("only", &[]);
    let (defaults, wait) = (site.allowed(), site.fetch("gate"));
    let script = format!("echo started; {wait}; seq -f %01000.0f {LINES}; touch printed");
    let run = world.start(&world.sop(&format!("defaults: {defaults}\nnodes: {{ job: {{ run: {script} }} }}")), &[]);
    world.until_logged(&run, "job", "started");
    let printed = in_workspace(&world, "only", "printed");
    let spool = printed.parent().unwrap().with_file_name("LOG_KIND_OUTPUT");
    let spool = fs::File::open(spool).unwrap();

    drop(server);
    site.open_gate();
    until("the spool to fill", || spool.metadata().unwrap().len() > 63 << 20);
    assert!(!printed.exists());
    let _server = world.server(&world.login().server);
    world.baton(&["watch", &run]).ok();
    assert_eq!(spool.metadata().unwrap().len(), 64 << 20);
    let expected: String = (1..=LINES).map(|number| format!("{number:01000}\n")).collect();
    assert!(world.log(&run, "job") == format!("started\n{expected}"));
}

mod as_root {
    use nix::mount::{MntFlags, MsFlags, mount, umount2};
    use nix::sched::{CloneFlags, unshare};

    use super::*;

    /// A file system that only this thread and its children see.
    struct SmallDisk(PathBuf);

    impl SmallDisk {
        fn at(folder: PathBuf, options: &str) -> Self {
            unshare(CloneFlags::CLONE_NEWNS).unwrap();
            mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>).unwrap();
            fs::create_dir_all(&folder).unwrap();
            mount(Some("tmpfs"), &folder, Some("tmpfs"), MsFlags::empty(), Some(options)).unwrap();
            Self(folder)
        }

        fn fill(&self) {
            let error = std::io::copy(&mut std::io::repeat(0), &mut fs::File::create(self.0.join("ballast")).unwrap());
            assert_eq!(error.unwrap_err().kind(), std::io::ErrorKind::StorageFull);
        }

        fn free(&self) {
            fs::remove_file(self.0.join("ballast")).unwrap();
        }
    }

    impl Drop for SmallDisk {
        fn drop(&mut self) {
            umount2(&self.0, MntFlags::MNT_DETACH).unwrap();
        }
    }

    #[test]
    fn a_control_plane_with_a_full_disk_says_so_and_loses_nothing() {
        let (mut world, site) = (World::new(), Site::start());
        world.set("BATON_LEASE", "3s");
        world.set("BATON_DATABASE", "");
        let disk = SmallDisk::at(world.path("home"), "size=32m");
        let server = world.server(ANY_PORT);
        let runner = world.runner("only", &[]);
        let (defaults, wait) = (site.allowed(), site.fetch("gate"));
        let script = format!("echo started; {wait}; seq 100000; echo x > file; {TICKER}");
        let sop = world.sop(&format!("defaults: {defaults}\nnodes: {{ job: {{ run: {script} }} }}"));
        let run = world.start(&sop, &[]);
        world.until_logged(&run, "job", "started");

        disk.fill();
        site.open_gate();
        assert_has(&world.baton(&["run", &sop, "--detach"]).fails(1), "disk is full: free some space");
        until("a whole lease to pass", || runner.stderr().contains("frozen"));
        assert_has(&server.stderr(), "disk is full");
        assert_eq!(world.log(&run, "job"), "started\n");
        drop(server);
        let _server = world.server(&world.login().server);

        disk.free();
        fs::write(in_workspace(&world, "only", "stop"), "").unwrap();
        world.baton(&["watch", &run]).ok();
        assert_eq!(world.status(&run).outcomes("job"), ["passed"]);
        let numbers: String = (1..=100_000).map(|number| format!("{number}\n")).collect();
        assert!(world.log(&run, "job") == format!("started\n{numbers}1 started\nended\n"));
    }

    #[test]
    fn a_runner_short_of_space_or_inodes_says_so_and_takes_work_again_when_it_has_some() {
        let mut world = World::new();
        world.set("BATON_LEASE", "6s");
        let disk = SmallDisk::at(world.path("only"), "size=32m,nr_inodes=2000");
        let _server = world.server(ANY_PORT);
        let runner = world.runner("only", &[]);
        let status = world.finish(&world.sop("nodes: { job: { run: cat /dev/zero > file } }"), &[]);
        assert_has(&status.node("job").attempts[0].warnings.join(" "), "its runner's disk was full");

        let sop = world.sop("nodes: { job: { run: 'true', runs_on: { late: 'yes' } } }");
        drop(runner);
        let run = world.start(&sop, &[]);
        disk.fill();
        let _runner = world.runner_in("only", &["--label", "late=yes"]);
        world.until_reason(&run, "job", "no fitting runner has enough free disk");
        let crumbs = world.path("only/crumbs");
        fs::create_dir(&crumbs).unwrap();
        (0..).find(|number| fs::File::create(crumbs.join(number.to_string())).is_err());
        disk.free();
        world.until_reason(&run, "job", "short of inodes (`only`)");
        fs::remove_dir_all(crumbs).unwrap();
        world.baton(&["watch", &run]).ok();
    }
}
