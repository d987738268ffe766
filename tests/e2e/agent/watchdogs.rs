//! Agents that misbehave. No real one does so on demand, so a script stands in for Claude Code.

use std::fs;

use crate::harness::{ANY_PORT, Model, Step, World, assert_has};

const SUCCESS: &str = r#"echo '{"type":"result","is_error":false}'"#;

fn world_with_agent(script: &str) -> World {
    let mut world = World::new();
    world.write("agents/claude", format!("#!/bin/bash\n[[ $1 == --version ]] && exit\n{script}\n"));
    world.set_mode("agents/claude", 0o755);
    world.add_to_path(world.path("agents"));
    world
}

fn peak_memory_of(process: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")).unwrap();
    kibibytes.parse::<u64>().unwrap() << 10
}

#[test]
fn an_agent_that_stays_on_after_its_result_is_ended_and_keeps_its_success() {
    let world = world_with_agent(&format!("touch made.txt; {SUCCESS}; while sleep 0.1; do echo still here >&2; done"));
    Model::start([]).add_account(&world, &[]);
    let status = world.succeed(&world.sop("nodes: { implement: { agent: developer, silence: 1s } }"), &[]);
    assert_has(&status.warnings("implement"), "stayed on after its result");
    assert_has(&world.baton(&["diff", &status.id]).ok(), "made.txt");
}

#[test]
fn a_silent_agent_fails_and_its_retry_goes_on_from_its_work() {
    let world = World::new();
    let model = Model::start([Step::shell("echo half > draft.txt; sleep 600"), Step::Say("Done.")]);
    model.add_account(&world, &[]);
    let status = world
        .succeed(&world.sop("nodes: { implement: { agent: developer, runtime: api, silence: 5s, retry: 1 } }"), &[]);
    assert_has(&status.node("implement").attempts[0].reason, "was silent for 5s");
    assert_has(&model.turns()[1].body, "You were interrupted during this call.");
    assert_has(&world.baton(&["diff", &status.id]).ok(), "+half");
}

#[test]
fn huge_and_stray_lines_stop_no_parser_and_swell_no_memory() {
    let script = r#"
        echo 'not JSON'
        for line in $(seq $LINES_OF_TEXT); do
          printf '{"type":"assistant","message":{"content":[{"type":"text","text":"'
          head -c $SIZE /dev/zero | tr '\0' x
          printf '"}]}}\n'
        done
        printf '{"result":"'; head -c $SIZE /dev/zero | tr '\0' y; printf '","type":"result","is_error":false}'
    "#;
    let world = world_with_agent(script);
    let _server = world.server(ANY_PORT);
    let runner = world.runner("only", &[]);
    Model::start([]).add_account(&world, &[]);
    let run_with = |lines: u32, size: u32| {
        let env = format!("{{ LINES_OF_TEXT: '{lines}', SIZE: '{size}' }}");
        let sop = world.sop(&format!("nodes: {{ implement: {{ agent: developer, env: {env} }} }}"));
        (world.succeed(&sop, &[]).id, peak_memory_of(runner.id()))
    };
    // As many bytes in all, so that both fill the buffers on the way to the control plane.
    let (_, before) = run_with(29, 2_000_000);
    let (run, after) = run_with(3, 15_000_000);

    assert!(after - before < 10 << 20, "from {before} to {after} bytes");
    let log = world.log(&run, "implement");
    assert!(log.starts_with("not JSON\nxxx") && log.matches(" more bytes]").count() == 3 && log.len() < 100_000);
    assert_eq!(world.baton(&["logs", &run, "implement", "--raw"]).ok().matches("xxxxx").count(), 9_000_000);
}

#[test]
fn a_runtimes_own_limit_event_parks_the_node() {
    let event = r#"echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected"}}'; exit 1"#;
    let world = world_with_agent(event);
    Model::start([]).add_account(&world, &[]);
    let run = world.start(&world.sop(super::ONE_AGENT), &[]);
    assert_has(&world.until_node(&run, "implement", "parked").node("implement").reason, "usage limit");
}
