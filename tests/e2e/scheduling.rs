//! What runs where and when, and what `status` says of the rest.

use crate::harness::{ANY_PORT, Site, World, assert_has, until};

#[test]
fn a_node_says_why_it_waits_and_its_input_follows_it_to_another_runner() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    let _office = world.runner("office", &[]);
    let sop = world.sop(
        "
        nodes:
          make: { run: echo carried > file }
          use: { needs: [make], run: cat file, runs_on: { zone: lab } }
    ",
    );
    let run = world.start(&sop, &[]);
    world.until_reason(&run, "use", "zone=lab");
    let follower = world.background(world.command(&["watch", &run]));
    until("a follower to hear it too", || follower.stderr().contains("use: queued: no connected runner"));
    let _lab = world.runner("lab", &["--label", "zone=lab"]);
    world.baton(&["watch", &run]).ok();
    assert_eq!(world.status(&run).node("use").attempts[0].runner, "lab");
    assert_eq!(world.log(&run, "use"), "carried\n");
}

/// An SOP whose one node waits at the site's gate, with these keys of `sandbox`.
fn gated(world: &World, site: &Site, sandbox: &str) -> String {
    let (address, wait) = (site.address(), site.fetch("gate"));
    world.sop(&format!("nodes: {{ job: {{ run: {wait}, sandbox: {{ network: ['{address}'], {sandbox} }} }} }}"))
}

#[test]
fn projects_take_turns_and_priority_orders_each() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    let sop = world.sop("nodes: { job: { run: date +%s%N } }");
    let queued = [("a1", "normal"), ("a2", "low"), ("a3", "normal"), ("a4", "urgent"), ("b1", "low"), ("b2", "low")];
    let runs = queued.map(|(name, level)| (name, world.start(&sop, &["--project", &name[..1], "--priority", level])));
    let _runner = world.runner("only", &["--slots", "1"]);
    let mut started = runs.map(|(name, run)| {
        world.baton(&["watch", &run]).ok();
        (world.log(&run, "job"), name)
    });
    started.sort();
    assert_eq!(started.map(|(_, name)| name), ["a4", "b1", "a1", "b2", "a3", "a2"]);
}

#[test]
fn a_node_says_which_cap_or_slot_it_waits_for() {
    let (world, site) = (World::new(), Site::start());
    let _server = world.server(ANY_PORT);
    let _runner = world.runner("only", &["--slots", "2"]);
    let quota = |options: &[&str]| world.baton(&[&["fleet", "quota"], options].concat()).ok();
    quota(&["--max-running", "1"]);
    let sop = gated(&world, &site, "");
    let runs = [(); 3].map(|()| world.start(&sop, &[]));
    world.until_reason(&runs[1], "job", "the project `default` is at its cap of 1");
    quota(&["--max-running", "none", "--max-per-person", "1"]);
    assert_has(&world.status(&runs[1]).node("job").reason, "`admin` is at the project's cap of 1");
    quota(&["--max-per-person", "none", "--weight", "3"]);
    world.until_node(&runs[1], "job", "running");
    assert_eq!(world.status(&runs[2]).node("job").reason, "waiting its turn: every slot is taken on `only`");
    assert!(quota(&[]).lines().nth(1).unwrap().split_whitespace().eq(["default", "2", "3", "none", "none"]));
    site.open_gate();
    world.baton(&["watch", &runs[2]]).ok();
}

#[test]
fn a_node_goes_to_the_runner_that_has_its_cache_or_its_repository() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    let repo = world.repo(&[]);
    let cached = world.sop("nodes: { job: { run: mkdir -p ~/kept, cache: [~/kept] } }");
    let plain = world.write("plain.yaml", "{ name: plain, nodes: { job: { run: 'true' } } }");
    let runner_of = |sop, options: &[&str]| world.succeed(sop, options).node("job").attempts[0].runner.clone();
    let _small = world.runner("small", &["--slots", "1"]);
    assert_eq!([runner_of(&cached, &[]), runner_of(&plain, &repo.as_source())], ["small", "small"]);
    let _large = world.runner("large", &["--slots", "9"]);
    assert_eq!([runner_of(&cached, &[]), runner_of(&plain, &repo.as_source())], ["small", "small"]);
    assert_eq!(runner_of(&plain, &[]), "large");
}

#[test]
fn a_runner_below_its_reserve_of_disk_is_given_nothing() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    world.write("full/baton.toml", "disk_reserve = '1000TiB'");
    let _full = world.runner("full", &[]);
    let run = world.start(&world.sop("nodes: { job: { run: 'true' } }"), &[]);
    assert_has(&world.status(&run).node("job").reason, "no fitting runner has enough free disk: `full` has");
    let _roomy = world.runner("roomy", &["--slots", "1"]);
    world.baton(&["watch", &run]).ok();
}

mod limits {
    use super::*;

    #[test]
    fn cores_and_memory_are_set_aside() {
        let (world, site) = (World::new(), Site::start());
        let _server = world.server(ANY_PORT);
        world.write("only/baton.toml", "runner_cpu = 3\nrunner_memory = '1GiB'");
        let _runner = world.runner("only", &[]);
        let start = |sandbox| world.start(&gated(&world, &site, sandbox), &[]);
        world.until_node(&start("cpu: 2, memory: 512MiB"), "job", "running");
        let waiting = [
            ("cpu: 4", "it needs 4 CPUs, and the largest fitting runner has 3"),
            ("memory: 2GiB", "it needs 2.0 GiB of memory"),
            ("cpu: 1.5", "other nodes have the CPUs that it needs on `only`"),
            ("memory: 768MiB", "other nodes have the memory that it needs on `only`"),
        ];
        let runs = waiting.map(|(sandbox, reason)| {
            let run = start(sandbox);
            assert_has(&world.status(&run).node("job").reason, reason);
            run
        });
        site.open_gate();
        runs[2..].iter().for_each(|run| drop(world.baton(&["watch", run]).ok()));
    }
}
