//! `baton stop`, and its undo.

use crate::harness::{Model, Site, Step, World, assert_has, assert_lacks};

const JOB: &str = "nodes: { job: { run: 'true' } }";

#[test]
fn a_stopped_agent_goes_on_with_its_files_and_its_conversation() {
    let world = World::up();
    let repo = world.repo(&[]);
    let steps = [
        Step::shell("echo half > draft.txt"),
        Step::Say("Never said.").gated(),
        Step::shell("git status --short"),
        Step::Say("Done."),
    ];
    let model = Model::start(steps);
    model.add_account(&world, &[]);
    let run = world.start(&world.sop("nodes: { implement: { agent: developer, prompt: Go. } }"), &repo.as_source());
    model.until_turns(2);

    assert_eq!(world.json(&["stop", "--all", "--reason", "A bad prompt"])["running"], 0);
    let stopped = world.status(&run);
    assert_eq!(stopped.outcomes("implement"), ["cancelled"]);
    assert_has(&stopped.node("implement").reason, "(A bad prompt): `baton stop --all --undo`");
    assert_has(&world.baton(&["diff", &run, "implement"]).ok(), "+half");
    assert_eq!(model.turns().len(), 2);
    for overview in ["status", "board"] {
        assert_has(&world.baton(&[overview]).stderr, "`baton stop --all --undo`");
    }

    assert_has(&world.baton(&["stop", "--undo"]).fails(1), "`baton stop --all --undo`");
    world.baton(&["stop", "--all", "--undo"]).ok();
    assert_eq!(world.watch(&run).outcomes("implement"), ["cancelled", "passed"]);
    assert_has(&model.turns()[2].body, "echo half > draft.txt");
    assert_has(&model.turns()[3].body, "?? draft.txt");
    assert!(world.audit().contains(&"user:admin work_stopped ".to_owned()), "{:?}", world.audit());
}

#[test]
fn a_script_starts_over_and_one_that_is_not_repeatable_finishes() {
    let mut world = World::new();
    world.set("BATON_SLOTS", "2");
    let (site, repo) = (Site::start(), world.repo(&[]));
    let script = format!("test ! -e mark; touch mark; echo waiting; {}", site.fetch("gate"));
    let keys = format!(
        r#"
        defaults: {}
        nodes:
          again: {{ run: "{script}" }}
          once: {{ run: "{script}", repeatable: false }}
          next: {{ run: 'true', needs: once }}
        "#,
        site.allowed()
    );
    let run = world.start(&world.sop(&keys), &repo.as_source());
    ["again", "once"].iter().for_each(|node| world.until_logged(&run, node, "waiting"));
    assert_eq!(world.json(&["stop"])["finishing"], 1);
    site.open_gate();
    world.until_reason(&run, "next", "stopped the project `default`");

    world.baton(&["stop", "--undo"]).ok();
    let status = world.watch(&run);
    assert_eq!([status.outcomes("again"), status.outcomes("once")], [vec!["cancelled", "passed"], vec!["passed"]]);
}

#[test]
fn a_stop_does_not_run_a_call_into_its_timeout_and_needs_no_valid_project_file() {
    let world = World::up();
    world.write("child.yaml", format!("name: child\n{JOB}"));
    let sop = world.sop("nodes: { child: { call: ./child.yaml, timeout: 5s }, clock: { wait: 6s } }");
    world.write(".baton/project.yaml", "hourz: 1");
    world.baton(&["stop", "--all"]).ok();
    world.write(".baton/project.yaml", "");
    let run = world.start(&sop, &[]);
    world.until_node(&run, "clock", "succeeded");
    world.baton(&["stop", "--all", "--undo"]).ok();
    world.watch(&run);
}

#[test]
fn a_stop_holds_its_project_alone_outlives_a_restart_and_leaves_a_pause_as_it_was() {
    let world = World::up();
    let paused = world.start(&world.sop("nodes: { ask: { approval: Go on? } }"), &[]);
    world.baton(&["pause", &paused]).ok();
    world.baton(&["stop"]).ok();
    world.baton(&["down"]).ok();
    let held = world.start(&world.sop(JOB), &[]);
    world.succeed(&world.sop(JOB), &["--project", "other"]);
    assert_eq!(world.status(&held).outcomes("job"), [""; 0]);
    assert_has(&world.baton(&["digest"]).ok(), "admin stopped the project `default`");

    world.baton(&["stop", "--undo"]).ok();
    world.watch(&held);
    assert_eq!(world.status(&paused).status, "paused");
    assert_lacks(&world.baton(&["digest"]).ok(), "stopped");
    assert_has(&world.baton(&["stop", &paused]).fails(2), "`baton pause");
    assert_has(&world.baton(&["stop", "--project", "defualt"]).fails(1), "nothing was stopped");
}
