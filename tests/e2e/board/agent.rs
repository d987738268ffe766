//! Role agents on tasks: real agent CLIs, and a scripted model.

use serde_json::{Value, json};

use crate::harness::{Model, Step, World, assert_has, assert_lacks, until, until_some};

const DONE: Step = Step::Say("Done.");

fn tool(name: &'static str, arguments: Value) -> Step {
    Step::Mcp("baton", name, arguments)
}

/// With a verdict on each of these criteria.
fn judges(decision: &str, criteria: &[u32]) -> Step {
    let verdict = |number| json!({ "criterion": number, "met": decision == "pass", "evidence": "I ran it." });
    let criteria: Vec<_> = criteria.iter().map(verdict).collect();
    Step::Verdict(json!({ "decision": decision, "reason": "It lacks a heading.", "criteria": criteria }))
}

fn part(title: &str, blocked_by: &[&str]) -> Step {
    let criteria = [format!("{title} works.")];
    tool("propose_task", json!({ "relation": "part", "title": title, "criteria": criteria, "blocked_by": blocked_by }))
}

fn designs(role: &str, design: &str) -> Vec<Step> {
    vec![Step::pass(json!({ "role": role, "design": design })), DONE]
}

/// A file, and a test that fails without it.
fn builds(file: &str, needed: &str) -> Step {
    Step::shell(&format!("test -e {needed} && touch {file} && echo 'test -e {file}' > tests/{file}.sh"))
}

#[test]
fn a_requirement_is_split_in_three_and_all_ship_with_nobody_acting_but_at_the_approvals() {
    let world = World::new();
    let makefile = "test:\n\tfor test in tests/*.sh; do sh $$test || exit; done\n";
    let repo = world.repo(&[("Makefile", makefile), ("tests/old.sh", "true\n")]);
    let split = vec![part("Store", &[]), part("Serve", &["T-2"]), part("Show", &[]), Step::pass(json!({})), DONE];
    let model = Model::by_prompt(vec![
        ("You are the product manager", split),
        (r"who implements it.\n\nStore", designs("backend-developer", "Design one.")),
        (r"who implements it.\n\nServe", designs("backend-developer", "Design two.")),
        (r"who implements it.\n\nShow", designs("frontend-developer", "Design three.")),
        ("Design one.", vec![builds("store", "Makefile"), Step::Limit(3), DONE]),
        ("Design two.", vec![builds("serve", "store"), DONE]),
        ("Design three.", vec![builds("show", "Makefile"), DONE, Step::shell("echo Heading > show"), DONE]),
        (r"test`.\n\nShow", vec![judges("reject", &[1]), DONE, judges("pass", &[1]), DONE]),
        ("You review a change", [[judges("pass", &[1]), DONE], [judges("pass", &[1]), DONE]].concat()),
        ("You are the tester", vec![Step::shell("make test"), judges("pass", &[1]), DONE]),
    ]);
    model.add_account(&world, &[]);
    let whole = world.add_task("Keep notes", &["--repo", &repo.path, "--start"]);

    for _ in 0..3 {
        let item = until_some("something in the inbox", || world.json(&["inbox"]).get(0).cloned());
        let key = item["task"].as_str().unwrap();
        let shown = world.baton(&["task", "show", key]).ok();
        assert_eq!(item["kind"], "approval", "{shown}");
        for part in ["1. [met]", "With the change's tests, the base fails.", "Nothing is flagged.", "Cost: $0."] {
            assert_has(&shown, part);
        }
        world.accept(key);
    }
    world.until_column(&whole, "Done");
    assert_eq!(
        repo.git(&["diff", "--name-only", "main", "baton/T-3"]),
        "serve\nstore\ntests/serve.sh\ntests/store.sh\n"
    );
    assert_eq!(repo.show("baton/T-4:show"), "Heading\n");
    assert_eq!(world.status(&world.run_of("T-2")).outcomes("implement"), ["limited", "passed"]);
    assert_has(
        &world.baton(&["task", "show", "T-2"]).ok(),
        "In progress → Blocked: `implement`: the account `scripted`",
    );
    // The limit may hold it up too, wherever it is by then.
    let mut moves = world.moves_of("T-4");
    moves.retain(|column| column != "Blocked");
    moves.dedup();
    assert_eq!(moves, ["Analysis", "In progress", "Review", "In progress", "Review", "QA", "Acceptance", "Done"]);

    let turns = model.turns();
    let rework =
        turns.iter().find(|turn| turn.body.contains("`review` sent the work back: It lacks a heading.")).unwrap();
    assert_has(&rework.body, "You are a frontend developer");
    assert_has(&rework.body, "/baton/skills/accessible-interfaces/SKILL.md");
    the_report_adds_up(&world);
}

fn the_report_adds_up(world: &World) {
    let report = world.json(&["report"]);
    let figures = |name: &str| {
        let row = report.as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
        ["tasks", "send_back_rate", "first_passes"].map(|figure| row[figure].as_f64().unwrap())
    };
    assert_eq!(figures("board"), [4.0, 0.25, 3.0]);
    assert_eq!([figures("backend-developer"), figures("frontend-developer")], [[2.0, 0.0, 2.0], [1.0, 1.0, 0.0]]);

    let millionths = |rows: Value| {
        rows.as_array().unwrap().iter().map(|row| row["usd"].as_f64().unwrap() * 1e6).sum::<f64>().round()
    };
    let spent = millionths(world.json(&["status"]));
    assert!(spent > 0.0);
    for sums in [&["task", "list", "--all"], &["report", "--by", "sop"], &["report", "--by", "role"]] {
        assert_eq!(millionths(world.json(sums)), spent, "{sums:?}");
    }
}

const CHECKED: &str = "
    nodes:
      make: { column: Doing, run: echo $BATON_ATTEMPT > file }
      review: { needs: make, column: QA, agent: qa, workspace: read, on_reject: { to: make } }
      accept: { needs: review, column: Acceptance, approval: Accept? }";

#[test]
fn a_pass_needs_a_verdict_on_each_criterion_and_qa_must_have_run_something() {
    let world = World::new();
    let model = Model::start([
        judges("pass", &[1, 2]),
        Step::shell("cat file"),
        judges("pass", &[2]),
        Step::Verdict(json!({ "decision": "reject", "reason": " " })),
        judges("pass", &[1, 2]),
        DONE,
        // For the criterion that is added.
        Step::shell("cat file").gated(),
        judges("pass", &[1, 2, 3]),
        DONE,
    ]);
    model.add_account(&world, &[]);
    let key =
        world.add_task("It", &["--sop", &world.sop(CHECKED), "--criterion", "One", "--criterion", "Two", "--start"]);
    world.until_column(&key, "Acceptance");
    for refusal in ["you have run no command", "no verdict on number 1, `One`", "its `reason` is empty"] {
        assert_has(&model.turns()[5].body, refusal);
    }
    let verdicts = || [0, 1, 2].map(|number| world.task(&key)["criteria"][number]["met"].as_bool());

    world.baton(&["task", "edit", &key, "--criterion", "Three"]).ok();
    assert_eq!((world.task(&key)["column"].as_str(), verdicts()), (Some("QA"), [Some(true), Some(true), None]));
    model.open_gate();
    world.until_column(&key, "Acceptance");
    assert_eq!(verdicts(), [Some(true); 3]);

    world.baton(&["task", "move", &key, "Doing", "--reason", "Again."]).ok();
    world.until_blocked(&key, "failure");
    assert_eq!(verdicts(), [None; 3]);
}

#[test]
fn a_comment_reaches_the_working_agent_when_its_turn_ends() {
    let world = World::new();
    let model = Model::start([DONE.gated(), Step::shell("echo blue > colour"), DONE]);
    model.add_account(&world, &[]);
    let key = world.add_task("Paint it", &["--sop", &world.sop("nodes: { make: { agent: developer } }")]);
    world.baton(&["task", "comment", &key, "Use", "oil."]).ok();
    world.baton(&["task", "start", &key]).ok();
    model.until_turns(1);
    world.baton(&["task", "comment", &key, "Make it blue."]).ok();
    model.open_gate();

    world.until_column(&key, "Done");
    let turns = model.turns();
    assert!(turns[0].body.contains("> Use oil.") && !turns[0].body.contains("blue."));
    assert_eq!(["> Make it blue.", "> Use oil."].map(|comment| turns[1].body.matches(comment).count()), [1, 1]);
    assert_eq!(world.status(&world.run_of(&key)).outcomes("make"), ["passed"]);
}

#[test]
fn the_task_tools_keep_to_the_role_the_node_and_the_state_of_the_work() {
    let world = World::new();
    let repo = world.repo(&[(".baton/roles/quiet.md", "---\ntools: { deny: comment }\n---\nYou say nothing.")]);
    let sop = world.sop(
        "
        defaults: { runtime: api }
        nodes:
          plan: { agent: product-manager, workspace: read, permissions: tasks }
          make: { needs: plan, agent: developer, permissions: tasks, secrets: TOKEN }
          rest: { needs: make, agent: quiet }",
    );
    let criteria = |text: &str| tool("set_criteria", json!({ "criteria": [text] }));
    let found =
        tool("propose_task", json!({ "relation": "discovered", "type": "bug", "title": "A leak of hush-hush-1234" }));
    let model = Model::start([
        tool("ask", json!({ "question": "Which colour?" })),
        criteria("It is blue."),
        Step::pass(json!({})),
        DONE,
        criteria("Any colour does."),
        part("Half of it", &[]),
        found.clone(),
        found,
        tool("comment", json!({ "text": "Blue is hard." })),
        tool("read_task", json!({})),
        DONE,
        DONE,
    ]);
    model.add_account(&world, &[]);
    world.baton_with_stdin(&["secret", "set", "TOKEN"], "hush-hush-1234").ok();
    let key = world.add_task("Paint it", &["--sop", &sop, "--repo", &repo.path, "--start"]);
    assert_has(world.until_blocked(&key, "question")["reason"].as_str().unwrap(), "Which colour?");
    world.baton(&["answer", &world.run_of(&key), "plan", "Blue."]).ok();
    world.until_column(&key, "Done");

    let turns = model.turns();
    for answer in [
        "only a person can change its criteria",
        "cannot be split once work",
        "T-2, which was there already",
        "> Blue is hard.",
    ] {
        assert_has(&turns[10].body, answer);
    }
    let offered = turns[11].tools().join(" ");
    assert!(
        offered.contains("read_task") && !offered.contains("comment") && !offered.contains("propose_task"),
        "{offered}"
    );
    assert_eq!(world.task(&key)["criteria"][0]["criterion"], "It is blue.");
    let proposed = world.task("T-2");
    assert_eq!(
        [&proposed["column"], &proposed["sop"], &proposed["links"][0]["kind"]],
        ["Backlog", "board", "discovered_from"]
    );
    assert_lacks(&proposed.to_string(), "hush-hush");
}

#[test]
fn a_card_whose_account_is_held_says_so_though_its_agent_never_ran() {
    let world = World::new();
    let model = Model::start([Step::Limit(7200), DONE, DONE]);
    model.add_account(&world, &[]);
    let sop = world.sop("nodes: { make: { agent: developer, runtime: api } }");
    for title in ["First", "Second"] {
        let block = world.until_blocked(&world.add_task(title, &["--sop", &sop, "--start"]), "usage_limit");
        assert_has(block["reason"].as_str().unwrap(), "`scripted` has reached its usage limit");
    }
    world.baton(&["account", "resume", "scripted"]).ok();
    world.until_column("T-2", "Done");
}

#[test]
fn a_design_that_a_person_passes_without_its_outputs_goes_on_to_a_developer() {
    let world = World::new();
    let repo = world.repo(&[("Makefile", "test:\n\ttrue\n")]);
    let model = Model::by_prompt(vec![
        ("You are the product manager", vec![Step::pass(json!({})), DONE]),
        ("who implements it", vec![Step::pass(json!({ "design": "Without a role." })), DONE, DONE]),
        ("a person passed that step", vec![DONE.gated()]),
    ]);
    model.add_account(&world, &[]);
    let key = world.add_task("Greet", &["--criterion", "It greets.", "--repo", &repo.path, "--start"]);
    let item = until_some("a plea for help", || world.json(&["inbox"]).get(0).cloned());
    assert_has(item["text"].as_str().unwrap(), "It has not given its outputs");
    assert_has(&model.turns().pop().unwrap().body, "`outputs.role` is missing");

    world.baton(&["approve", &key, "design"]).ok();
    until("the developer", || model.turns().pop().unwrap().body.contains("a person passed that step"));
}
