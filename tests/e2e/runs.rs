//! SOPs of scripts and approvals, from start to end.

use serde_json::json;

use crate::harness::{Site, World, assert_has};

#[test]
fn branches_run_at_the_same_time_and_are_merged_at_the_join() {
    let (world, site) = (World::new(), Site::start());
    let (defaults, wait) = (site.allowed(), site.fetch("gate"));
    let sop = world.sop(&format!(
        "
        defaults: {defaults}
        nodes:
          left: {{ run: echo left | tee left; {wait} }}
          right: {{ run: echo right | tee right; {wait} }}
          both: {{ needs: [left, right], run: cat left right; git show refs/baton/nodes/left:left }}
        "
    ));
    let run = world.start(&sop, &[]);
    world.until_logged(&run, "left", "left");
    world.until_logged(&run, "right", "right");
    site.open_gate();
    world.baton(&["watch", &run]).ok();
    assert_eq!(world.log(&run, "both"), "left\nright\nleft\n");
}

#[test]
fn a_conflict_at_a_join_names_the_file() {
    let world = World::new();
    let sop = world.sop(
        "
        nodes:
          left: { run: echo left > shared.txt }
          right: { run: echo right > shared.txt }
          both: { needs: [left, right], run: 'true' }
    ",
    );
    assert_has(&world.finish(&sop, &[]).node("both").reason, "shared.txt");
}

#[test]
fn inputs_and_outputs_travel_as_values_and_never_as_code() {
    let world = World::new();
    let sop = world.sop(
        r#"
        inputs:
          word: { type: string }
          count: { type: number, default: 2 }
        outputs:
          doubled: "{{ nodes.double.outputs.value }}"
        nodes:
          double:
            env: { COUNT: "{{ inputs.count }}" }
            run: |
              echo "{\"value\": $((COUNT * 2))}" > "$BATON_OUTPUT"
          show:
            needs: [double]
            env: { TEXT: "{{ inputs.word }} {{ nodes.double.outputs.value }}" }
            run: echo "$TEXT {{ inputs.count }}"
    "#,
    );
    let status = world.succeed(&sop, &["--input", "word=$(id) {{ 1 }}", "--input", "count=21"]);
    assert_eq!(world.log(&status.id, "show"), "$(id) {{ 1 }} 42 {{ inputs.count }}\n");
    assert_eq!(status.node("double").outputs, json!({ "value": 42 }));
    assert_eq!(status.outputs, json!({ "doubled": 42 }));
}

#[test]
fn a_rejection_sends_the_work_back_with_feedback() {
    let world = World::new();
    let sop = world.sop(
        r#"
        nodes:
          make: { run: echo try >> tries; cat "$BATON_FEEDBACK" }
          test:
            needs: [make]
            workspace: read
            run: touch litter; test "$(wc -l < tries)" = 2 || { echo wanted-two; exit 1; }
            on_reject: { to: make }
          list: { needs: [test], run: ls }
    "#,
    );
    let status = world.succeed(&sop, &[]);
    assert_eq!(status.outcomes("test"), ["rejected", "passed"]);
    assert_has(&world.log(&status.id, "make"), "wanted-two");
    assert_eq!(world.baton(&["logs", &status.id, "make", "--attempt", "1"]).ok(), "");
    assert_eq!(world.log(&status.id, "list"), "tries\n");
}

#[test]
fn a_failure_is_retried_and_a_timeout_is_named() {
    let world = World::new();
    let sop = world.sop(
        "
        nodes:
          flaky: { run: test $BATON_ATTEMPT = 2, retry: 1 }
          slow: { run: sleep 600, timeout: 200ms }
          after: { needs: [slow], run: 'true' }
    ",
    );
    let status = world.finish(&sop, &[]);
    assert_eq!(status.status, "failed");
    assert_eq!(status.outcomes("flaky"), ["failed", "passed"]);
    assert_has(&status.node("slow").reason, "timeout of 200ms");
    assert_eq!(status.node("after").status, "skipped");
}

#[test]
fn setup_shares_the_sandbox_and_its_failure_is_no_rejection() {
    let world = World::new();
    let sop = world.sop(
        "
        nodes:
          served:
            setup: mkfifo /tmp/pipe; echo from-setup > /tmp/pipe &
            run: cat /tmp/pipe
          judge: { needs: [served], setup: exit 3, run: 'true', on_reject: { to: served } }
    ",
    );
    let status = world.finish(&sop, &[]);
    assert_eq!(world.log(&status.id, "served"), "from-setup\n");
    assert_eq!(status.outcomes("judge"), ["failed"]);
    assert_has(&status.node("judge").reason, "setup script exited with code 3");
}

#[test]
fn artifacts_reach_people_and_later_nodes_and_a_missing_one_fails() {
    let world = World::new();
    let sop = world.sop(
        "
        nodes:
          make:
            run: seq 500000 > /baton/out/numbers; mkdir -p site/css; echo body > site/css/main.css
            artifacts: { numbers: /baton/out/numbers, site: site }
          use:
            needs: [make]
            run: tail -1 /baton/inputs/make/numbers; cat /baton/inputs/make/site/css/main.css
            artifacts: { report: report.txt }
    ",
    );
    let status = world.finish(&sop, &[]);
    let numbers = world.baton(&["artifact", &status.id, "make", "numbers"]).ok();
    assert!(numbers.lines().map(|line| line.parse::<u32>().unwrap()).eq(1..=500_000));
    assert_eq!(world.log(&status.id, "use"), "500000\nbody\n");
    assert_has(&status.node("use").reason, "`report` at `report.txt` does not exist");
}

#[test]
fn a_log_comes_back_byte_for_byte() {
    let world = World::new();
    let sop = world.sop(
        r"
        nodes:
          print: { run: printf '\377\000\r'; echo -n e >&2; head -c 3000000 /dev/zero }
    ",
    );
    let run = world.succeed(&sop, &[]).id;
    let mut logs = world.background(world.command(&["logs", &run, "print"]));
    logs.wait().ok();
    assert!(logs.stdout_bytes() == [&b"\xff\0\re"[..], &[0; 3_000_000]].concat());
}

#[test]
fn a_run_waiting_at_an_approval_survives_down_and_up() {
    let world = World::new();
    let sop = world.sop(
        "
        nodes:
          make: { run: echo kept > file }
          accept: { needs: [make], approval: Go on? }
          use: { needs: [accept], run: cat file; git log -1 --format=%T }
    ",
    );
    let run = world.start(&sop, &[]);
    assert_eq!(world.until_node(&run, "accept", "waiting").status, "waiting");
    world.baton(&["down"]).ok();
    assert_has(&world.baton(&["status", &run]).fails(1), "baton up");
    world.baton(&["up"]).ok();
    world.baton(&["approve", &run, "accept"]).ok();
    world.baton(&["watch", &run]).ok();

    let status = world.status(&run);
    let verdict = &status.node("accept").verdicts[0];
    assert_eq!((&*verdict.by, &*verdict.decision), ("user:admin", "pass"));
    assert_eq!(world.log(&run, "use"), format!("kept\n{}\n", verdict.workspace[0].tree));
}

#[test]
fn a_persons_rejection_reaches_the_next_try() {
    let world = World::new();
    let sop = world.sop(
        r#"
        nodes:
          make: { run: cp "$BATON_FEEDBACK" heard }
          accept: { needs: [make], approval: Good?, on_reject: { to: make } }
    "#,
    );
    let run = world.start(&sop, &[]);
    world.until_node(&run, "accept", "waiting");
    assert_has(&world.baton(&["approve", &run, "make"]).fails(1), "asks nothing of a person");
    world.baton(&["reject", &run, "accept", "--reason", "more salt"]).ok();
    world.until_node(&run, "accept", "waiting");
    assert_has(&world.baton(&["diff", &run]).ok(), "rejected by admin: more salt");
}

#[test]
fn cancel_ends_a_running_node() {
    let world = World::new();
    let run = world.start(&world.sop("nodes: { nap: { run: echo asleep; sleep 600 } }"), &[]);
    world.until_logged(&run, "nap", "asleep");
    world.baton(&["cancel", &run]).ok();
    world.baton(&["watch", &run]).fails(1);
    let status = world.status(&run);
    assert_eq!((&*status.status, status.outcomes("nap")), ("cancelled", vec!["cancelled"]));
}

#[test]
fn a_plan_that_no_runner_could_read_fails_its_node() {
    let world = World::new();
    let variables: Vec<_> = (0..300).map(|number| format!("V{number}: '{{{{ inputs.text }}}}'")).collect();
    let sop =
        format!("inputs: {{ text: {{}} }}\nnodes: {{ job: {{ run: env, env: {{ {} }} }} }}", variables.join(", "));
    let text = world.write("text", "x".repeat(120 << 10));
    let status = world.finish(&world.sop(&sop), &["--input", &format!("text=@{text}")]);
    assert_has(&status.node("job").reason, "pass 32 MiB together");
}
