//! Real clients, on both transports.

use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use crate::harness::{Finished, Model, Step, World, assert_has, assert_lacks, tool};

impl World {
    fn client(&self, name: &str, variables: &[(&str, &str)], arguments: &[&str]) -> Finished {
        let mut client = self.program(tool(&format!("node_modules/.bin/{name}")).to_str().unwrap());
        client.args(arguments).envs(variables.iter().copied());
        self.background(client).wait()
    }

    /// With its header.
    fn mcp_url(&self) -> (String, String) {
        (format!("http://{}/mcp", self.login().server), format!("Authorization: Bearer {}", self.token(&[])))
    }
}

#[test]
fn the_inspector_lists_and_calls_tools_resources_and_prompts() {
    let world = World::up();
    let ((url, header), home) = (world.mcp_url(), format!("BATON_HOME={}", world.path("home").display()));
    let stdio = ["--cli", world.binary(), "mcp", "--", "-e", &home];
    for (transport, key) in [(&stdio[..], "T-1"), (&["--cli", &url, "--transport", "http", "--header", &header], "T-2")]
    {
        let inspect =
            |method: &[&str]| world.client("mcp-inspector", &[], &[transport, &["--method"], method].concat()).ok();
        let tools: Value = serde_json::from_str(&inspect(&["tools/list"])).unwrap();
        assert_eq!(tools["tools"].as_array().unwrap().len(), if transport == stdio { 24 } else { 18 });
        let added = inspect(&["tools/call", "--tool-name", "add_task", "--tool-arg", "title=Export as CSV"]);
        assert_has(&added, &format!("Added {key}"));
        assert_has(&inspect(&["resources/read", "--uri", &format!("baton://tasks/{key}")]), "Export as CSV");
        assert_has(
            &inspect(&["prompts/get", "--prompt-name", "work_on_task", "--prompt-args", "task=T-7"]),
            "for T-7.",
        );
    }
}

#[test]
fn claude_code_lists_and_calls_tools() {
    let world = World::up();
    world.add_task("Export as CSV", &[]);
    let model = Model::start([
        Step::Mcp("baton", "status", json!({})),
        Step::Mcp("far", "get_task", json!({ "task": "T-1" })),
        Step::Say("Seen."),
    ]);
    let (model_url, (url, header)) = (model.url(), world.mcp_url());
    let variables = [
        ("ANTHROPIC_BASE_URL", model_url.as_str()),
        ("ANTHROPIC_API_KEY", Model::KEY),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("ENABLE_TOOL_SEARCH", "false"),
    ];
    world.baton(&["mcp", "install", "claude-code"]).ok();
    world
        .client(
            "claude",
            &variables,
            &["mcp", "add", "--scope", "user", "--transport", "http", "far", &url, "--header", &header],
        )
        .ok();
    assert_has(
        &world.client("claude", &variables, &["-p", "Look.", "--allowedTools", "mcp__baton,mcp__far"]).ok(),
        "Seen.",
    );
    let turns = model.turns();
    ["mcp__baton__checkpoint", "mcp__far__checkpoint"]
        .iter()
        .for_each(|name| assert_has(&turns[0].tools().join(" "), name));
    assert_has(&turns[1].body, "Next: T-1 is first in the backlog");
    assert_has(&turns[2].body[turns[2].body.find("Next: T-1").unwrap()..], "T-1 [Backlog] Export as CSV");
}

#[test]
fn the_other_agents_find_what_was_installed() {
    let world = World::new();
    world.baton(&["mcp", "install", "codex", "gemini", "opencode"]).ok();
    assert_has(&world.client("codex", &[], &["mcp", "get", "baton"]).ok(), &format!("command: {}", world.binary()));
    let gemini = world.client("gemini", &[("GEMINI_CLI_TRUST_WORKSPACE", "true")], &["mcp", "list"]);
    assert_has(&(gemini.stdout + &gemini.stderr), "Connected");
    world.write("user/.config/opencode/.npmrc", "offline=true\n");
    let offline = ["OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_DEFAULT_PLUGINS"];
    let offline = offline.map(|variable| (variable, "1"));
    assert_has(&world.client("opencode", &offline, &["mcp", "list"]).ok(), "connected");
}

#[test]
fn over_tls_a_request_has_the_rights_of_its_token_and_none_without() {
    let world = World::up();
    let call = |token: &str, path: &str, method: &str, parameters: Value| {
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": parameters });
        let request = world.web().with_token(token).request(Method::POST, path).body(message.to_string());
        let request =
            request.header("content-type", "application/json").header("accept", "application/json, text/event-stream");
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let response = request.send().await.unwrap();
            (response.status(), response.text().await.unwrap())
        })
    };
    assert_eq!(call("none", "/mcp", "tools/list", json!({})).0, StatusCode::UNAUTHORIZED);
    let viewer = world.colleague("vic", &["--role", "viewer"]).saved_login().token;
    assert_lacks(&call(&viewer, "/mcp", "tools/list", json!({})).1, r#""name":"decide""#);
    assert_has(&call(&viewer, "/mcp?decide=true", "tools/list", json!({})).1, r#""name":"decide""#);
    assert_has(&call(&viewer, "/mcp", "tools/call", json!({ "name": "status" })).1, "as vic");
    assert_has(&call(&viewer, "/mcp?project=other", "tools/call", json!({ "name": "status" })).1, "no role");
    assert_has(
        &call(&viewer, "/mcp", "tools/call", json!({ "name": "add_task", "arguments": { "title": "A" } })).1,
        "a viewer",
    );
}
