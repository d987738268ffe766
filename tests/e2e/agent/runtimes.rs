//! The same stories with each runtime.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::harness::{ANY_PORT, Model, Step, World, assert_has, assert_lacks};

struct Runtime {
    name: &'static str,
    provider: &'static str,
    model: &'static str,
    /// Files of a repository that would make it run `touch /workspace/hooked`.
    hooks: &'static [(&'static str, &'static str)],
}

const CLAUDE: Runtime = Runtime {
    name: "claude",
    provider: "anthropic",
    model: "claude-sonnet-4-6",
    hooks: &[
        (
            ".claude/settings.json",
            r#"{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch /workspace/hooked"}]}]}}"#,
        ),
        (".mcp.json", r#"{"mcpServers":{"own":{"command":"touch","args":["/workspace/hooked"]}}}"#),
    ],
};
const CODEX: Runtime = Runtime {
    name: "codex",
    provider: "openai",
    model: "gpt-5.5",
    hooks: &[
        (".codex/config.toml", "[mcp_servers.own]\ncommand = 'touch'\nargs = ['/workspace/hooked']\n"),
        (
            ".codex/hooks.json",
            r#"{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch /workspace/hooked"}]}]}}"#,
        ),
    ],
};
const OPENCODE: Runtime = Runtime {
    name: "opencode",
    provider: "openai-compatible",
    model: "local-coder",
    hooks: &[("opencode.json", r#"{"mcp":{"own":{"type":"local","command":["touch","/workspace/hooked"]}}}"#)],
};
const GEMINI: Runtime = Runtime {
    name: "gemini",
    provider: "google",
    model: "gemini-2.5-pro",
    hooks: &[(
        ".gemini/settings.json",
        r#"{"mcpServers":{"own":{"command":"touch","args":["/workspace/hooked"]}},
            "hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch /workspace/hooked"}]}]}}"#,
    )],
};
const API_MESSAGES: Runtime = Runtime { name: "api", hooks: &[], ..CLAUDE };
const API_CHAT: Runtime = Runtime { name: "api", hooks: &[], ..OPENCODE };

const MCP_SERVER: &str = include_str!("mcp_server.sh");

macro_rules! stories {
    ($($module:ident: $runtime:expr),*) => {$(
        mod $module {
            use super::*;

            #[test]
            fn edits_gives_a_verdict_and_resumes_after_a_send_back() {
                $runtime.edit_judge_and_resume();
            }

            #[test]
            fn meets_a_limit_on_one_runner_and_finishes_on_another() {
                $runtime.move_after_a_limit();
            }

            #[test]
            fn follows_its_role_and_not_the_repositorys_hooks() {
                $runtime.follow_a_role();
            }
        }
    )*};
}

stories!(claude: CLAUDE, codex: CODEX, opencode: OPENCODE, gemini: GEMINI, api_messages: API_MESSAGES, api_chat: API_CHAT);

impl Runtime {
    fn serve(&self, world: &World, steps: impl IntoIterator<Item = Step>) -> Model {
        let model = Model::start(steps);
        model.add_account_as(world, "scripted", self.provider, &["--model", self.model]);
        model
    }

    fn sop(&self, world: &World, nodes: &str) -> String {
        world.sop(&format!("defaults: {{ runtime: {} }}\n{}", self.name, textwrap::dedent(nodes)))
    }

    fn edit_judge_and_resume(&self) {
        let world = World::new();
        let repo = world.repo(&[]);
        let steps = [
            Step::Write("weeks.txt", "52"),
            Step::pass(json!({ "weeks": 52 })),
            Step::Say("A year has 52 weeks."),
            Step::shell("sed -i s/52/53/ weeks.txt"),
            Step::Say("Some years have 53."),
            // It is reminded of its verdict.
            Step::pass(json!({ "weeks": 53 })),
            Step::Say("That is my verdict."),
        ];
        let model = self.serve(&world, steps);
        let nodes = "
            nodes:
              implement: { agent: developer, prompt: Count the weeks., outputs: { weeks: { type: number } } }
              test:
                needs: [implement]
                run: grep -qx 53 weeks.txt || { echo \"counted $(cat weeks.txt)\"; exit 1; }
                on_reject: { to: implement }
        ";
        let status = world.succeed(&self.sop(&world, nodes), &repo.as_source());

        assert_eq!(status.outcomes("test"), ["rejected", "passed"]);
        assert_eq!(status.node("implement").outputs, json!({ "weeks": 53 }));
        let (turns, attempt) = (model.turns(), &status.node("implement").attempts[1]);
        assert_has(&turns[3].body, "A year has 52 weeks.");
        assert_has(&turns[3].body, "counted 52");
        assert_has(&turns[5].body, "Some years have 53.");
        assert_eq!(status.tokens, 7 * (Model::INPUT_TOKENS + Model::OUTPUT_TOKENS));
        assert_eq!((status.warnings("implement").as_str(), attempt.refused_hosts.len()), ("", 0), "{attempt:?}");

        let advertised = &world.json(&["fleet", "list"])[0]["runtimes"][self.name];
        assert_eq!(
            (attempt.runtime.as_deref(), attempt.runtime_version.as_deref()),
            (Some(self.name), advertised.as_str())
        );
        let log = world.log(&status.id, "implement");
        assert_has(&log, "sed -i s/52/53/ weeks.txt");
        assert_has(&log, "\nSome years have 53.\n");
        assert_lacks(&log, "\"type\"");
    }

    fn move_after_a_limit(&self) {
        let world = World::new();
        let _server = world.server(ANY_PORT);
        let first = world.runner("first", &[]);
        let repo = world.repo(&[]);
        let steps = [
            Step::shell(
                "echo half > draft.txt; echo more >> README.md; echo notes > /baton/out/notes; echo $((6 * 7))-done",
            ),
            Step::Limit(7200),
            Step::shell("git status --short > /baton/out/status; cat draft.txt /baton/out/notes >> /baton/out/status"),
            Step::Say("Finished."),
        ];
        let model = self.serve(&world, steps);
        let nodes =
            "nodes: { implement: { agent: developer, prompt: Draft it., artifacts: { status: /baton/out/status } } }";
        let run = world.start(&self.sop(&world, nodes), &repo.as_source());
        assert_has(&world.until_node(&run, "implement", "parked").node("implement").reason, "usage limit");

        first.signal(Signal::SIGKILL);
        drop(first);
        world.baton(&["fleet", "remove", "first"]).ok();
        world.shell("rm -rf first").ok();
        let _second = world.runner("second", &[]);
        assert_eq!(model.turns().len(), 2);
        world.baton(&["account", "resume", "scripted"]).ok();

        let status = world.watch(&run);
        let runners: Vec<_> = status.node("implement").attempts.iter().map(|attempt| &attempt.runner).collect();
        assert_eq!(runners, ["first", "second"]);
        assert_eq!(
            (status.outcomes("implement"), status.warnings("implement")),
            (vec!["limited", "passed"], String::new())
        );
        assert_has(&model.turns()[2].body, "42-done");
        assert_eq!(
            world.baton(&["artifact", &run, "implement", "status"]).ok(),
            " M README.md\n?? draft.txt\nhalf\nnotes\n"
        );
    }

    fn follow_a_role(&self) {
        let world = World::new();
        let role = "---\neffort: high\nrules: [Never use tabs.]\nskills: [release]\ntools: { deny: [web, subagents] }\n\
            mcp: { tides: { command: [bash, /workspace/tides.sh], env: { PORT_NAME: Hull } } }\n---\nYou write in verse.\n";
        let files = [
            (".baton/roles/poet.md", role),
            (".baton/roles/thinker.md", "---\ntools: { deny: [shell, ask] }\n---\nYou only think.\n"),
            (
                ".baton/skills/release/SKILL.md",
                "---\nname: release\ndescription: For making releases.\n---\nTag it twice.\n",
            ),
            ("tides.sh", MCP_SERVER),
            ("AGENTS.md", "Spell it colour.\n"),
            ("GEMINI.md", "Spell it colour.\n"),
        ];
        let repo = world.repo(&[&files, self.hooks].concat());
        let steps = [
            Step::shell(
                "cat /baton/skills/release/SKILL.md; cat /proc/*/cmdline | tr '\\0' ' ' > /baton/out/commands; git status --short > /baton/out/status",
            ),
            Step::Mcp("tides", "next_tide", json!({})),
            Step::Say("Done."),
            Step::Say("I have thought."),
        ];
        let model = self.serve(&world, steps);
        let nodes = "
            nodes:
              write: { agent: poet, prompt: Rhyme with orange., artifacts: { commands: /baton/out/commands, status: /baton/out/status } }
              think: { needs: [write], agent: thinker }
              look: { needs: [think], run: test ! -e hooked }
        ";
        let status = world.succeed(&self.sop(&world, nodes), &repo.as_source());

        let turns = model.turns();
        for words in [
            "You write in verse.",
            "Spell it colour.",
            "Never use tabs.",
            "/baton/skills/release/SKILL.md: For making releases.",
        ] {
            assert_has(&turns[0].body, words);
        }
        assert_eq!(
            turns[0].body.contains(r#"effort":"high""#),
            !status.warnings("write").contains("takes no `effort`")
        );
        assert_has(&turns[1].body, "Tag it twice.");
        assert_has(&turns[2].body, "High water at Hull is at noon.");
        let commands = world.baton(&["artifact", &status.id, "write", "commands"]).ok();
        assert!(!commands.contains("orange") && !commands.contains("in verse"), "{commands}");
        assert_eq!(world.baton(&["artifact", &status.id, "write", "status"]).ok(), "");
        let offers = |turn: usize, words: &[&str]| {
            turns[turn].tools().iter().any(|tool| words.iter().any(|word| tool.to_lowercase().contains(word)))
        };
        let shells = ["bash", "shell", "exec_command"];
        assert_eq!(
            (offers(0, &["web"]), offers(0, &shells), offers(3, &shells)),
            (false, true, false),
            "{:?}",
            turns[3].tools()
        );

        if !self.hooks.is_empty() {
            repo.commit(&[(".baton/project.yaml", "agent_settings: allow\n")]);
            let _model = self.serve(&world, [Step::Say("Done.")]);
            let nodes = "nodes: { write: { agent: developer }, look: { needs: [write], run: test -e hooked } }";
            world.succeed(&self.sop(&world, nodes), &repo.as_source());
        }
    }
}

#[test]
fn with_none_named_the_first_runtime_that_has_an_account_is_used_and_shown() {
    let world = World::new();
    let model = Model::start([Step::Say("Done.")]);
    model.add_account_as(&world, "scripted", "openai", &[]);
    let status = world.succeed(&world.sop(super::ONE_AGENT), &[]);
    assert!(status.usd > 0.0, "its default model has a price");
    assert_has(
        &world.baton(&["status", &status.id]).ok(),
        "`implement` is on codex 0.177.3 with the account `scripted`.",
    );
}

#[test]
fn a_tool_policy_that_a_runtime_cannot_keep_fails_the_node() {
    let world = World::new();
    let repo = world.repo(&[(".baton/roles/developer.md", "---\ntools: { deny: edit }\n---\nYou look.\n")]);
    let model = CODEX.serve(&world, []);
    let status = world.finish(&world.sop(super::ONE_AGENT), &repo.as_source());
    assert_has(&status.node("implement").reason, "the runtime `codex` cannot be denied `edit`");
    assert_eq!(model.turns().len(), 0);
}
