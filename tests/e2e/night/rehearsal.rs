//! `baton rehearse`.

use serde_json::{Value, json};

use super::hours_from_now;
use crate::harness::{ANY_PORT, Model, Site, Step, World, assert_has, free_ports, until};
use crate::services::forge::{Dialect, MockForge};
use crate::services::mock::{Fault, TOKEN};

struct Rehearsal(Value);

impl World {
    #[track_caller]
    fn rehearse(&self, options: &[&str], code: i32) -> Rehearsal {
        let finished = self.baton(&[&["rehearse", "--json"], options].concat());
        assert_eq!(finished.code, Some(code), "{finished:#?}");
        Rehearsal(serde_json::from_str(&finished.stdout).unwrap())
    }

    /// Returns its key.
    #[track_caller]
    fn queue(&self, keys: &str, options: &[&str]) -> String {
        self.add_task("Tonight", &[&["--sop", &self.sop(keys), "--start"], options].concat())
    }
}

impl Rehearsal {
    #[track_caller]
    fn of(&self, aspect: &str) -> &Value {
        let report = self.0["aspects"].as_array().unwrap().iter().find(|report| report["aspect"] == aspect);
        report.unwrap_or_else(|| panic!("no `{aspect}` in {:#}", self.0))
    }

    /// The one that concerns this task.
    #[track_caller]
    fn problem(&self, aspect: &str, task: &str) -> &str {
        let problems = self.of(aspect)["problems"].as_array().unwrap();
        let own = problems.iter().find(|problem| problem["concerns"] == json!([task]));
        own.unwrap_or_else(|| panic!("no problem of {task} in {:#}", self.0))["text"].as_str().unwrap()
    }
}

#[test]
fn a_sound_queue_is_tried_on_each_runner_and_spends_no_token() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    let _runners = ["one", "two"].map(|name| world.runner(name, &[]));
    let (site, repo, model) = (Site::start(), world.repo(&[]), Model::start([]));
    model.add_account(&world, &[]);
    world.baton_with_stdin(&["secret", "set", "TOKEN"], "long enough").ok();
    world.apply_hours(&format!("work: {}", hours_from_now(10, 18)));
    world.baton(&["stop"]).ok();
    let keys = format!(
        r#"
        budget: {{ usd: 5, tokens: 1M }}
        defaults: {}
        nodes:
          implement: {{ agent: developer, setup: "test -f README.md; {}" }}
          publish: {{ needs: implement, run: 'true', secrets: TOKEN, setup: exit 1 }}
          accept: {{ needs: publish, approval: Fine? }}
          announce: {{ needs: accept, run: 'true', setup: exit 1 }}
        "#,
        site.allowed(),
        site.fetch("page")
    );
    let first = world.queue(&keys, &repo.as_source());
    let second = world.queue(&keys, &["--repo", &repo.path, "--blocked-by", &first]);
    world.add_task("Later", &["--sop", &world.sop(&keys)]);
    world.add_trigger(
        "often",
        "budget: { usd: 1, tokens: 1k }\nnodes: { job: { agent: developer } }",
        &["--every", "4h"],
    );
    world.add_trigger("seldom", "nodes: { job: { agent: developer } }", &["--every", "12h"]);
    world.baton(&["budget", "--usd", "8"]).ok();

    let rehearsal = world.rehearse(&[], 0);
    assert_eq!(rehearsal.0["queue"], json!([first, second, "trigger often"]));
    for (aspect, checked) in [
        ("sandbox", json!(["one", "two"])),
        ("setup", json!(["one", "two"])),
        ("disk", json!(["one", "two"])),
        ("checkout", json!(["an uploaded clone"])),
        ("secrets", json!(["TOKEN"])),
        ("accounts", json!(["scripted"])),
        ("runtimes", json!(["claude"])),
        ("network", json!([site.address().to_string()])),
        ("approvers", json!(["accept"])),
    ] {
        assert_eq!([&rehearsal.of(aspect)["checked"], &rehearsal.of(aspect)["warnings"]], [&checked, &json!([])]);
    }
    let worst_case = json!({ "usd": 12.0, "tokens": 2_002_000, "project_usd": 8.0, "project_tokens": null });
    assert_eq!(rehearsal.0["worst_case"], worst_case);
    assert_has(&world.baton(&["logs", rehearsal.0["runs"][0].as_str().unwrap()]).ok(), Site::PAGE);
    assert_has(&rehearsal.of("queue")["warnings"].to_string(), "--undo");
    assert!(model.turns().is_empty());
}

#[test]
fn each_problem_names_its_task_and_its_remedy() {
    let world = World::up();
    let (site, repo, model) = (Site::start(), world.repo(&[]), Model::start([]));
    let (_ada, [closed_port]) = (world.colleague("ada", &[]), free_ports());
    let add = ["account", "add", "stale", "--provider", "anthropic", "--base-url", &model.url()];
    world.baton_with_stdin(&add, "an-old-key").ok();
    world.baton_with_stdin(&["secret", "set", "TOKEN"], "long enough").ok();
    repo.git(&["clone", "--quiet", "--bare", ".", "../origin.git"]);
    world.baton(&["repo", "add", "web", world.path("origin.git").to_str().unwrap()]).ok();
    world.baton(&["stop"]).ok();

    let job = |keys: &str| world.queue(&format!("nodes: {{ job: {{ {keys} }} }}"), &[]);
    let expected = [
        (job("run: 'true', runs_on: { gpu: yes }"), "sandbox", "start one with `--label`"),
        (job("run: 'true', sandbox: { image: /no/such/root }"), "sandbox", "mend the node's `sandbox`"),
        (job("run: 'true', secrets: TOKEN"), "secrets", "`baton secret set TOKEN`"),
        (job("agent: developer, runtime: api"), "accounts", "(invalid x-api-key): store another"),
        (job("agent: developer, runtime: cursor"), "runtimes", "runtime `cursor`: `baton fleet list` shows"),
        (job("approval: Fine?, approvers: ada"), "approvers", "a viewer cannot decide, and `baton project members`"),
        (job("run: 'true', setup: echo No such package; exit 4"), "setup", "code 4 (No such package): mend `setup`"),
        (
            job(&format!(r#"run: 'true', setup: "{} -f""#, site.fetch("page"))),
            "network",
            "give the node `sandbox: { network:",
        ),
        (
            job(&format!("run: 'true', sandbox: {{ network: ['127.0.0.1:{closed_port}'] }}")),
            "network",
            "(os error 111): check its name and port",
        ),
        (
            world.queue("nodes: { job: { run: 'true' } }", &["--repo", "web"]),
            "checkout",
            "exists: check it in `baton repo list`",
        ),
    ];
    world.baton(&["secret", "remove", "TOKEN"]).ok();
    world.baton(&["user", "remove", "ada"]).ok();
    until("its run", || !world.task(&expected[9].0)["run"].is_null());
    std::fs::remove_dir_all(world.path("origin.git")).unwrap();

    let rehearsal = world.rehearse(&[], 1);
    for (task, aspect, words) in &expected {
        assert_has(rehearsal.problem(aspect, task), words);
    }
    assert_has(&rehearsal.of("spend")["warnings"].to_string(), "`baton budget --daily-usd N`");
    assert_has(&world.baton(&["rehearse"]).stdout, &format!("✗ secrets    TOKEN\n    problem for {}\n", expected[2].0));
}

#[test]
fn dollars_that_are_used_up_hold_a_key_and_no_subscription() {
    let (world, model) = (World::up(), Model::start([Step::Say("Done.")]));
    model.add_account_as(&world, "key", "anthropic", &[]);
    model.add_account_as(&world, "mine", "anthropic", &["--subscription"]);
    let on = |account| format!("nodes: {{ job: {{ agent: developer, account: {account} }} }}");
    world.watch(&world.start(&world.sop(&on("key")), &[]));
    world.baton(&["budget", "--usd", "0.000001"]).ok();
    world.baton(&["stop"]).ok();

    world.queue(&on("mine"), &[]);
    assert_has(&world.rehearse(&[], 0).of("spend")["warnings"].to_string(), "`baton budget --daily-tokens N`");
    world.queue(&on("key"), &[]);
    assert_has(&world.rehearse(&[], 1).of("spend")["problems"].to_string(), "raise it with `baton budget --usd …`");
}

#[test]
fn a_token_that_the_forge_has_stopped_taking_is_a_problem() {
    let (world, forge) = (World::up(), MockForge::new(Dialect::GitHub));
    world.register(&forge.git_url(), "github", TOKEN, &[]);
    world.baton(&["stop"]).ok();
    // No probe stands for it, since it has no sandbox.
    let task = world.queue("nodes: { open: { deliver: pull_request } }", &["--repo", "web"]);
    world.rehearse(&[], 0);

    forge.fail("", usize::MAX, Fault::Bare(401, "Bad credentials"));
    assert_has(world.rehearse(&[], 1).problem("delivery", &task), "token");
}

#[test]
fn a_merge_into_a_registered_repository_is_judged_before_its_task_has_fetched() {
    let world = World::up();
    world.repo(&[]).git(&["clone", "--quiet", "--bare", ".", "../origin.git"]);
    world.baton(&["repo", "add", "web", world.path("origin.git").to_str().unwrap()]).ok();
    world.write(
        ".baton/sops/merges.yaml",
        "name: merges\nnodes: { job: { run: date > now }, ship: { needs: job, deliver: merge } }",
    );
    world.baton(&["apply"]).ok();
    let blocker = world.add_task("First", &[]);
    world.add_task("Applied", &["--sop", "merges", "--repo", "web", "--blocked-by", &blocker, "--start"]);
    assert_eq!(world.rehearse(&[], 0).of("checkout")["checked"], json!(["web"]));

    let own = world.queue("nodes: { ship: { deliver: merge } }", &["--repo", "web", "--blocked-by", &blocker]);
    assert_has(world.rehearse(&[], 1).problem("delivery", &own), "`main` is the default branch");
}

#[test]
fn the_built_in_board_has_its_install_its_implementers_and_its_delivery_tried() {
    let world = World::up();
    let model = Model::start([]);
    model.add_account(&world, &[]);
    let role = "---\ndescription: Builds.\nruntime: cursor\n---\nBuild it.\n";
    let repo = world.repo(&[(".baton/roles/mobile-developer.md", role)]);
    world.baton(&["stop"]).ok();
    let add = |inputs: &[&str]| {
        let inputs = inputs.iter().flat_map(|input| ["--input", input]);
        repo.baton(&["task", "add", "Tonight", "--start"].into_iter().chain(inputs).collect::<Vec<_>>())
            .ok()
            .trim()
            .to_owned()
    };
    let (uninstallable, untested) = (add(&["test=true", "install=echo No registry; exit 7"]), add(&[]));
    let (unmergeable, unproposable) =
        (add(&["test=true", "delivery=merge"]), add(&["test=true", "delivery=pull_request"]));
    let stuck = world.queue("nodes: { job: { run: 'true' } }", &["--blocked-by", &world.add_task("Some day", &[])]);

    let rehearsal = world.rehearse(&[], 1);
    assert_has(rehearsal.problem("setup", &uninstallable), "No registry");
    assert_has(rehearsal.problem("queue", &untested), "`detect` fails");
    assert_has(rehearsal.problem("queue", &untested), "mend its script or its inputs");
    assert_has(rehearsal.problem("queue", &unproposable), "A pull request needs a forge");
    assert_eq!(rehearsal.of("delivery")["checked"], json!(["checks", "merge", "ship"]));
    assert_has(&rehearsal.of("runtimes")["problems"].to_string(), &unmergeable);
    assert_has(&rehearsal.of("queue")["warnings"].to_string(), "which is in the backlog");
    assert_has(&world.baton(&["digest"]).ok(), &format!("{stuck}: it waits for"));
    assert!(model.turns().is_empty());
}

#[test]
fn an_opener_that_rejects_is_a_problem_of_its_task() {
    let world = World::up();
    world.baton(&["stop", "--all"]).ok();
    let keys = r#"
        nodes:
          triage:
            run: |
              echo '{"decision": "reject", "reason": "the goal is empty"}' > $BATON_VERDICT
            workspace: read
            outputs: { size: { type: string } }"#;
    let task = world.queue(keys, &[]);

    let rehearsal = world.rehearse(&[], 1);
    assert_has(rehearsal.problem("queue", &task), "the goal is empty");
    assert_has(rehearsal.problem("queue", &task), "mend its script or its inputs");
}

#[test]
fn a_full_runner_is_tried_too_and_a_probe_that_hangs_is_ended() {
    let mut world = World::new();
    world.set("BATON_SLOTS", "1");
    let busy = world.start(&world.sop("nodes: { job: { run: echo begun; sleep 1000 } }"), &[]);
    world.until_logged(&busy, "job", "begun");
    assert_eq!(world.rehearse(&[], 0).0["queue"], json!([format!("run {busy}")]));

    let slow = world.queue("nodes: { job: { run: 'true', setup: sleep 1000 } }", &[]);
    world.queue("nodes: { job: { run: 'true', setup: sleep 1001 } }", &[]);
    let rehearsal = world.rehearse(&["--timeout", "3s"], 1);
    assert_has(&rehearsal.of("sandbox")["problems"].to_string(), "if the runner is busy, rehearse after `baton stop`");
    assert_has(&rehearsal.of("sandbox")["problems"].to_string(), "raise `--timeout`");
    assert_has(&rehearsal.of("sandbox")["problems"].to_string(), &slow);
    assert_eq!(world.status(rehearsal.0["runs"][0].as_str().unwrap()).status, "cancelled");
}

#[test]
fn a_runner_that_is_short_of_disk_is_named() {
    let mut world = World::new();
    let _server = world.server(ANY_PORT);
    let _roomy = world.runner("roomy", &[]);
    world.set("BATON_DISK_RESERVE", "1000TiB");
    let _full = world.runner_with_token("full", &world.invite(&[]), &[]);
    until("its disk to show", || world.baton(&["rehearse"]).stdout.contains("✗ disk\n    problem on full\n"));
}

#[test]
fn a_runner_without_room_for_a_workspace_in_every_slot_is_warned_of() {
    let mut world = World::new();
    world.set("BATON_SLOTS", "65535");
    world.baton(&["up"]).ok();
    world.baton(&["stop", "--all"]).ok();
    world.queue("nodes: { job: { run: 'true', setup: head -c 200M /dev/zero > large } }", &[]);
    assert_has(&world.rehearse(&[], 0).of("disk")["warnings"].to_string(), "make room, or lower its `slots`");
}
