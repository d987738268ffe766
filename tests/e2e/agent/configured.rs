//! Runtimes that an operator defines.

use serde_json::json;

use crate::harness::{Model, Step, World, assert_has, assert_lacks};

const OPENCODE: &str = r#"
[runtimes.over-acp]
acp = ["opencode", "acp", "--pure"]
providers = ["openai-compatible"]
conversation = [".local/share/opencode/opencode.db{,-wal}"]

[runtimes.over-acp.env]
OPENCODE_DISABLE_MODELS_FETCH = "1"
OPENCODE_CONFIG_CONTENT = """{"permission": {"bash": "ask"}, "agent": {"title": {"disable": true}}, "provider": {"own": {
  "npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "{env:OPENAI_BASE_URL}", "apiKey": "none"}, "models": {"small": {}}}}}"""
"#;

#[test]
fn an_acp_agent_works_gives_a_verdict_and_resumes_after_a_limit() {
    let world = World::new();
    world.write("home/baton.toml", OPENCODE);
    let steps = [
        Step::shell("echo half > draft.txt; echo $((6 * 7))-done"),
        Step::Limit(1),
        Step::pass(json!({ "n": 1 })),
        Step::Say("Done."),
    ];
    let model = Model::start(steps);
    model.add_account_as(&world, "local", "openai-compatible", &["--model", "own/small"]);
    let sop = "nodes: { implement: { agent: developer, runtime: over-acp, outputs: { n: { type: number } } } }";
    let status = world.succeed(&world.sop(sop), &[]);

    assert_eq!(
        (status.outcomes("implement"), status.warnings("implement")),
        (vec!["limited", "passed"], String::new())
    );
    assert_has(&model.turns()[0].body, "You are a developer on this repository");
    assert_has(&model.turns()[2].body, "42-done");
    assert_has(&world.baton(&["logs", &status.id, "implement", "--attempt", "1"]).ok(), "│ 42-done");
    assert_lacks(&world.log(&status.id, "implement"), "42-done");
    assert_has(&world.baton(&["diff", &status.id]).ok(), "+half");
}

#[test]
fn a_plain_command_reads_its_prompt_on_stdin_and_needs_no_account() {
    let world = World::new();
    let script = r#"cat > prompt.txt; echo working; echo '{"decision": "pass", "reason": "Fine.", "outputs": {"n": 1}}' > $BATON_VERDICT"#;
    world.write("home/baton.toml", format!("[runtimes.own]\ncommand = ['sh', '-c', {script:?}]"));
    let sop =
        "nodes: { implement: { agent: developer, runtime: own, prompt: Count., outputs: { n: { type: number } } } }";
    let status = world.succeed(&world.sop(sop), &[]);

    assert_eq!(
        (&status.node("implement").outputs, world.log(&status.id, "implement").as_str()),
        (&json!({ "n": 1 }), "working\n")
    );
    let diff = world.baton(&["diff", &status.id]).ok();
    assert!(["You are a developer", "+Count.", "BATON_VERDICT"].iter().all(|words| diff.contains(words)), "{diff}");
    assert_has(&world.baton(&["status", &status.id]).ok(), "is not metered");
}

#[test]
fn a_mistake_in_a_runtimes_table_stops_the_runner_with_its_remedy() {
    let world = World::new();
    world.write("home/baton.toml", "[runtimes.own]\ncommand = ['my-agent --go']");
    assert_has(&world.baton(&["up"]).fails(1), "`runtimes.own` in baton.toml has a command that no shell reads");
}
