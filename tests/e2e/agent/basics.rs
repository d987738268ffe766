//! What every agent node does, shown with Claude Code.

use axum::http::StatusCode;

use super::ONE_AGENT;
use crate::harness::{Model, Step, World, assert_has, assert_lacks};

const BROKEN_PROJECT: [(&str, &str); 3] = [
    ("Makefile", "test:\n\tsh check.sh\n"),
    ("weeks.sh", "echo 51\n"),
    ("check.sh", "weeks=$(sh weeks.sh); test $weeks = 53 || { echo \"expected 53 weeks, counted $weeks\"; exit 1; }\n"),
];

#[test]
fn fix_sends_a_failing_change_back_and_delivers_the_one_that_passes() {
    let world = World::new();
    let repo = world.repo(&BROKEN_PROJECT);
    let model = Model::start([
        Step::shell("echo 'echo 52' > weeks.sh"),
        Step::Say("A year has 52 weeks."),
        Step::shell("sed -i s/52/53/ weeks.sh"),
        Step::Say("Some years have 53."),
    ]);
    model.add_account(&world, &[]);

    let run = world.start("fix", &["--repo", &repo.path, "--input", "goal=Count ISO weeks"]);
    let waiting = world.until_node(&run, "accept", "waiting");
    assert_eq!(waiting.outcomes("test"), ["rejected", "passed"]);
    assert_eq!(repo.git(&["branch", "--list", "baton/*"]), "");
    world.baton(&["approve", &run, "accept"]).ok();
    world.baton(&["watch", &run]).ok();

    assert_eq!(repo.show(&format!("baton/{run}:weeks.sh")), "echo 53\n");
    assert_eq!(repo.git(&["log", "--format=%an: %s", &format!("main..baton/{run}")]), "Test: Count ISO weeks\n");
    let turns = model.turns();
    assert_has(&turns[0].body, "Count ISO weeks");
    assert_has(&turns[0].body, "You are a developer on this repository");
    assert_lacks(&turns[1].body, "counted 52");
    assert_has(&turns[2].body, "expected 53 weeks, counted 52");
    // The conversation went on, in another sandbox.
    assert_has(&turns[2].body, "A year has 52 weeks.");
}

#[test]
fn fix_spends_nothing_on_a_repository_without_tests() {
    let world = World::new();
    let repo = world.repo(&[]);
    let model = Model::start([]);
    model.add_account(&world, &[]);
    let said = world.baton(&["run", "fix", "--repo", &repo.path, "--input", "goal=Anything"]).fails(1);
    assert_has(&said, "--input test=");
    assert_eq!(model.turns().len(), 0);
}

#[test]
fn the_key_is_added_outside_the_sandbox_and_usage_is_metered() {
    let world = World::new();
    let search = "cat /proc/*/environ /proc/*/cmdline 2>/dev/null | tr '\\0' '\\n' | grep -E 'KEY|dummy'";
    let model = Model::start([Step::shell(search), Step::Say("Nothing here.")]);
    model.add_account(&world, &[]);
    let status = world.succeed(&world.sop(ONE_AGENT), &[]);

    let turns = model.turns();
    assert_eq!(turns[0].headers["x-api-key"], Model::KEY);
    assert_has(&turns[1].body, "ANTHROPIC_API_KEY=added-by-the-gateway");
    assert_lacks(&turns[1].body, Model::KEY);
    assert_eq!(status.tokens, 2 * (Model::INPUT_TOKENS + Model::OUTPUT_TOKENS));
    // At $1 and $5 for a million tokens.
    assert_eq!(status.usd, 0.0025);
    assert_eq!(world.files_holding(Model::KEY), [""; 0]);
}

#[test]
fn an_agents_log_is_typed_events() {
    let world = World::new();
    let model = Model::start([Step::shell("echo $((6 * 7))"), Step::Say("That is all.")]);
    model.add_account(&world, &[]);
    let run = world.succeed(&world.sop(ONE_AGENT), &[]).id;

    assert_eq!(world.log(&run, "implement"), "→ Bash echo $((6 * 7))\n  │ 42\nThat is all.\n");
    let lines = world.baton(&["logs", &run, "implement", "--json"]).ok();
    let events: Vec<serde_json::Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let kinds: Vec<_> = events.iter().map(|event| &event["type"]).collect();
    assert_eq!(kinds, ["tool_call", "tool_result", "text"]);
    assert_has(&world.baton(&["logs", &run, "implement", "--raw"]).ok(), r#""type":"result""#);
}

#[test]
fn an_agent_gets_a_conflict_and_may_not_leave_it() {
    let world = World::new();
    let model = Model::start([Step::Say("Looks fine."), Step::shell("echo both > shared.txt"), Step::Say("Merged.")]);
    model.add_account(&world, &[]);
    let sop = world.sop(
        "
        nodes:
          left: { run: echo left > shared.txt }
          right: { run: echo right > shared.txt }
          merge: { needs: [left, right], agent: developer, retry: 1 }
    ",
    );
    assert_eq!(world.succeed(&sop, &[]).outcomes("merge"), ["failed", "passed"]);
    assert_has(&model.turns()[0].body, "shared.txt");
}

#[test]
fn a_repositorys_own_role_wins_over_the_built_in_one() {
    let world = World::new();
    let repo = world.repo(&[(".baton/roles/developer.md", "---\nmodel: claude-haiku-4-5\n---\nYou write in verse.\n")]);
    let model = Model::start([Step::Say("Roses are red.")]);
    model.add_account(&world, &[]);
    world.succeed(&world.sop(ONE_AGENT), &repo.as_source());
    assert_has(&model.turns()[0].body, "You write in verse.");
    assert_has(&model.turns()[0].body, r#""model":"claude-haiku-4-5"#);
}

#[test]
fn a_key_in_the_environment_becomes_the_account() {
    let mut world = World::new();
    let model = Model::start([Step::Say("Done.")]);
    world.set("ANTHROPIC_API_KEY", Model::KEY);
    world.set("ANTHROPIC_BASE_URL", model.url());
    let finished = world.baton(&["run", &world.sop(ONE_AGENT)]);
    assert_has(&finished.stderr, "ANTHROPIC_API_KEY is now stored");
    finished.ok();
    assert_eq!(model.turns()[0].headers["x-api-key"], Model::KEY);
}

#[test]
fn a_subscription_token_goes_as_a_bearer_and_costs_no_dollars() {
    let mut world = World::new();
    let model = Model::start([Step::Say("Done.")]);
    world.set("CLAUDE_CODE_OAUTH_TOKEN", Model::KEY);
    world.set("ANTHROPIC_BASE_URL", model.url());
    let status = world.succeed(&world.sop(ONE_AGENT), &[]);
    let headers = &model.turns()[0].headers;
    assert_eq!(headers["authorization"], format!("Bearer {}", Model::KEY));
    assert!(!headers.contains_key("x-api-key"));
    assert_eq!((status.usd, status.tokens), (0.0, Model::INPUT_TOKENS + Model::OUTPUT_TOKENS));
}

#[test]
fn a_bad_request_fails_the_node_with_the_providers_words() {
    let world = World::new();
    let model = Model::start(vec![Step::Refuse(StatusCode::BAD_REQUEST, "there is no such model"); 99]);
    model.add_account(&world, &[]);
    let status = world.finish(&world.sop(ONE_AGENT), &[]);
    assert_eq!(status.outcomes("implement"), ["failed"]);
    assert_has(&status.node("implement").reason, "the agent failed");
    assert_has(&status.node("implement").reason, "there is no such model");
}
