//! Whole files, as users write them.

use std::time::Duration;

use serde_json::json;

use crate::{Access, Budget, Callee, Known, Loaded, Lookup, Network, NodeKind, Project, Report, Role, Skill, Sop};

fn load(bytes: impl AsRef<[u8]>) -> Result<Sop, Report> {
    load_in(&Project::default(), bytes).map(|loaded| loaded.value)
}

fn load_in(project: &Project, bytes: impl AsRef<[u8]>) -> Result<Loaded<Sop>, Report> {
    let sops = |callee: &Callee| match callee {
        Callee::Name(name) if name == "count" => Lookup::in_file(b"inputs: { n: { type: number } }"),
        _ => Lookup::Missing { remedy: "did you mean `count`?".into() },
    };
    Sop::load("test.yaml", bytes.as_ref(), Known { roles: &["developer"], project, sops: &sops })
}

/// Each problem as `line:column message; remedy`.
fn listed(report: &Report) -> Vec<String> {
    let describe = |diagnostic| {
        let (line, column) = report.position(diagnostic);
        format!("{line}:{column} {}; {}", diagnostic.message, diagnostic.remedy)
    };
    report.diagnostics().iter().map(describe).collect()
}

fn script_of(sop: &Sop) -> &str {
    match &sop.node(0).kind {
        NodeKind::Run { script, .. } => &script.text,
        other => panic!("{other:?} is no script"),
    }
}

#[test]
fn a_mistake_in_a_node_has_its_column_its_cause_and_a_remedy() {
    let mistakes = [
        ("{ run: ls, neds: [a] }", 17, "no key `neds`; did you mean `needs`?"),
        ("{ run: ls, needs: [c] }", 25, "there is no node `c`"),
        ("{ run: ls, needs: [b] }", 25, "go round in a circle"),
        ("{ run: ls, agent: developer }", 17, "both `run` and `agent`"),
        ("{ needs: [a] }", 3, "does not say what it does"),
        ("{ agent: develper }", 15, "did you mean `developer`?"),
        ("{ run: ls, timeout: 10 }", 26, "with a unit; write it like `90s`"),
        ("{ run: ls, retry: -1 }", 24, "a whole number"),
        ("{ run: ls, on_reject: { to: a } }", 34, "does not come before it"),
        ("{ run: ls, on_reject: a }", 28, "write `on_reject: { to: a }`"),
        ("{ run: ls, prompt: hi }", 17, "belongs to `agent` nodes"),
        ("{ run: ls, sandbox: { memory: 512 } }", 36, "a size with a unit"),
        ("{ run: ls, sandbox: { network: all } }", 37, "write `none`, `open`"),
        ("{ run: ls, sandbox: { image: ./root } }", 35, "an absolute path on the runner"),
        ("{ run: ls, cache: [/var/cache] }", 25, "a folder below the workspace or HOME"),
        ("{ run: ls, secrets: [my-token] }", 27, "cannot be a variable's name"),
        ("{ run: ls, artifacts: { key: ../key } }", 35, "without `..`"),
        ("{ run: ls, env: { BATON_RUN: x } }", 24, "Baton's own"),
        ("{ approval: '{{ inputs.goal }}' }", 18, "templates know no `inputs.goal`"),
        ("{ approval: '{{ nodes.a.status }}' }", 18, "add `a` to its `needs`"),
        ("{ approval: '{{ open' }", 18, "close each `{{`"),
        ("{ deliver: branch, branch: a b }", 33, "git allows no branch"),
        ("{ run: ls, run: pwd }", 17, "given twice"),
        ("{ run: ls, if: 'a ==' }", 21, "this expression has a"),
        ("{ run: ls, if: item }", 21, "there is no `item` here"),
        ("{ run: ls, for_each: item.parts }", 27, "there is no `item` here"),
        ("{ run: ls, for_each: ['{{ run.id }}'] }", 27, "are not templates"),
        ("{ run: ls, join: most }", 23, "`all`, `any` or a number"),
        ("{ run: ls, from: bsae }", 23, "did you mean `base`?"),
        ("{ run: ls, from: a }", 23, "does not come before it"),
        ("{ run: ls, needs: a, from: 'a[1]' }", 33, "`a` has no instances"),
        ("{ run: ls, outputs: { n: number } }", 31, "write `n: { type: number }`"),
        ("{ run: ls, outputs: { n: { default: [1] } } }", 42, "change the default, or the `type`"),
        ("{ wait: soon }", 14, "with a unit"),
        ("{ call: cuont }", 14, "did you mean `count`?"),
        ("{ call: count }", 14, "needs the input `n`"),
        ("{ call: count, with: { n: many } }", 32, "must be a number"),
        ("{ call: count, with: { n: 1, m: 2 } }", 14, "has no input `m`"),
    ];
    for (node, column, words) in mistakes {
        let problems = listed(&load(format!("name: x\nnodes:\n  a: {{ run: ls }}\n  b: {node}\n")).unwrap_err());
        let is_expected = |problem: &String| problem.starts_with(&format!("4:{column} ")) && problem.contains(words);
        assert!(matches!(&problems[..], [only] if is_expected(only)), "{node}: {problems:?}");
    }
}

#[test]
fn yaml_that_would_be_misread_is_refused() {
    let traps = [
        ("  a:\n    run: ! grep x file\n", "put the whole value in quotes"),
        ("  a:\n    approval: {{ inputs.goal }}\n", "starts with a template in quotes"),
        ("  a:\n    run:\u{a0}ls\n", "no-break space"),
        ("  a:\n\trun: ls\n", "not tabs"),
        ("  a:\n    run: echo a: b\n", "needs quotes or a `|` block"),
        ("  a: { run: ls }\n---\nname: y\n", "a second YAML document"),
    ];
    for (nodes, words) in traps {
        let report = load(format!("name: x\nnodes:\n{nodes}")).unwrap_err().to_string();
        assert!(report.contains(words), "{report}");
    }
}

#[test]
fn every_mistake_is_reported_in_one_pass_and_a_shared_one_once() {
    let text = "name: x\ncolour: red\ndefaults: { retry: often }\nnodes:\n  a: { run: ls }\n  b: { run: [ls] }\n  c: { agent: dev, prompt: '{{ x }}' }";
    let problems = listed(&load(text).unwrap_err());
    let places: Vec<_> = problems.iter().filter_map(|problem| problem.split(' ').next()).collect();
    assert_eq!(places, ["2:1", "3:20", "6:13", "7:15", "7:28"]);
}

#[test]
fn a_file_means_the_same_however_an_editor_saved_it() {
    let text = "name: x\nnodes:\n  a:\n    run: |\n      echo grüß\n      echo two\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let little_endian = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big_endian = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes().to_vec(), windows.into_bytes(), little_endian, big_endian] {
        assert_eq!(script_of(&load(bytes).unwrap()), "echo grüß\necho two\n");
    }
    assert!(listed(&load(b"name: gr\xfc\xdf\n").unwrap_err())[0].starts_with("1:9 this character is not UTF-8"));
}

#[test]
fn a_scalar_keeps_its_text() {
    let sop = load("name: x\nnodes:\n  no: { run: true, env: { PYTHON: 3.10, COUNTRY: NO, MODE: 0755 } }").unwrap();
    let values: Vec<_> = sop.node(0).process().unwrap().env.values().filter_map(|value| value.literal()).collect();
    assert_eq!((sop.id(0), script_of(&sop), &values[..]), ("no", "true", &["NO", "0755", "3.10"][..]));
}

#[test]
fn own_keys_win_over_anchors_and_defaults_and_maps_merge() {
    let text = "
name: x
x-judge: &judge { workspace: read, retry: 2 }
defaults: { retry: 5, timeout: 10m, sandbox: { memory: 1GiB, network: [example.test] } }
nodes:
  a: { <<: *judge, run: ls, timeout: 90s, sandbox: { network: open } }
  b: { approval: Fine? }
";
    let sop = load(text).unwrap();
    let (node, process) = (sop.node(0), sop.node(0).process().unwrap());
    assert_eq!((node.retry, node.timeout, node.workspace), (2, Some(Duration::from_secs(90)), Access::Read));
    assert_eq!(
        (process.sandbox.memory_bytes, &process.sandbox.network),
        (Some(1 << 30), &Network { open: true, hosts: Vec::new() })
    );
    assert_eq!(sop.node(1).retry, 0);
}

#[test]
fn aliases_of_aliases_are_bounded() {
    let levels =
        (1..12).map(|level| format!("x-{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(",")));
    let report = load(format!("x-0: &a0 text\n{}", levels.collect::<String>())).unwrap_err();
    assert!(report.to_string().contains("use fewer aliases"));
}

#[test]
fn inputs_take_their_types_from_text() {
    let inputs =
        "{ n: { type: number }, on: { type: boolean, default: no }, tags: { type: list }, v: { default: 1.10 } }";
    let sop = load(format!("name: x\ninputs: {inputs}\nnodes: {{ a: {{ run: ls }} }}")).unwrap();
    let resolved = sop.resolve_inputs(json!({ "n": "3", "tags": r#"["a"]"# }).as_object().unwrap()).unwrap();
    assert_eq!(json!(resolved), json!({ "n": 3, "on": false, "tags": ["a"], "v": "1.10" }));
}

#[test]
fn a_role_is_front_matter_and_a_prompt() {
    let role = |text: &str| Role::load("role.md", text.as_bytes()).map(|loaded| loaded.value);
    let full = role("---\r\nmodel: small\r\n---\r\nBe brief.\r\n\r\n---\r\nBe kind.\r\n").unwrap();
    assert_eq!((full.choice.model.as_deref(), &*full.prompt), (Some("small"), "Be brief.\n\n---\nBe kind."));
    assert_eq!(role("Be brief.\n").unwrap().prompt, "Be brief.");
    assert!(listed(&role("---\nmodle: small\n---\nHi").unwrap_err())[0].starts_with("2:1 "));
    assert!(role("---\nmodel: small\nBe brief.").unwrap_err().to_string().contains("never ends"));
}

#[test]
fn a_template_is_checked_against_the_outputs_that_a_node_declares() {
    let read = |keys: &str| {
        let text = format!(
            "name: x\nnodes:\n  a: {{ run: ls, {keys} }}\n  b: {{ needs: a, run: ls, if: nodes.a.outputs.szie }}"
        );
        load(text).unwrap_err().to_string()
    };
    assert!(read("outputs: { size: { type: number } }").contains("did you mean `size`?"));
    assert!(read("for_each: [1]").contains("its outputs are a list"));
}

#[test]
fn what_is_valid_and_doubtful_gets_a_warning() {
    let doubts = [
        ("a: { run: 'echo {{ run.id }}' }", Some(r#"add `env: { VALUE: "{{ run.id }}" }`"#)),
        ("a: { run: 'docker inspect -f {{ .Id }}' }", None),
        ("a: { approval: x }, b: { needs: a, run: x }, c: { needs: b, deliver: branch }", Some("`b` may change files")),
        ("a: { approval: x }, b: { needs: a, run: x, workspace: read }, c: { needs: b, deliver: branch }", None),
        (
            "a: { run: x, if: run.id }, b: { needs: a, run: x }, c: { needs: b, deliver: branch }",
            Some("`c` is skipped too"),
        ),
        ("a: { run: x, if: run.id }, b: { run: x }, c: { needs: [a, b], deliver: branch }", None),
        ("a: { run: x }, b: { needs: a, run: x, join: 2 }", Some("fewer needs than the 2")),
        (
            "a: { approval: x }, b: { run: x }, c: { needs: [a, b], join: any, deliver: branch }",
            Some("without the approval"),
        ),
        ("a: { run: x, after: failure }", Some("can never run")),
    ];
    for (nodes, words) in doubts {
        let warnings =
            listed(&load_in(&Project::default(), format!("name: x\nnodes: {{ {nodes} }}")).unwrap().warnings);
        assert_eq!(warnings.len(), words.iter().len(), "{nodes}: {warnings:?}");
        assert!(words.is_none_or(|words| warnings[0].contains(words)), "{warnings:?}");
    }
}

#[test]
fn a_node_wins_over_its_sop_and_that_over_the_project() {
    let text = "vars: { python: 3.10, api: 1.0, jobs: 4 }\ndefaults: { retry: 1, secrets: [A], env: { P: project, S: project } }";
    let project = Project::load("project.yaml", text.as_bytes()).unwrap().value;
    assert_eq!(json!(project.vars), json!({ "python": "3.10", "api": "1.0", "jobs": 4 }));
    let text =
        "name: x\ndefaults: { secrets: [B], env: { S: sop, N: sop } }\nnodes: { a: { run: ls, env: { N: node } } }";
    let sop = load_in(&project, text).unwrap().value;
    let process = sop.node(0).process().unwrap();
    let values: Vec<_> = process.env.values().filter_map(|value| value.literal()).collect();
    assert_eq!(
        (sop.node(0).retry, &process.secrets[..], &values[..]),
        (1, &["B".to_owned()][..], &["node", "project", "sop"][..])
    );
    assert!(listed(&Project::load("project.yaml", b"defaults:\n  timeout: 10").unwrap_err())[0].starts_with("2:12 "));
}

#[test]
fn a_budget_takes_amounts_as_people_write_them() {
    let budget = Budget::from_options(&[("usd", "$2.5"), ("tokens", "500k"), ("time", "1h30m")]).unwrap();
    assert_eq!((budget.usd, budget.tokens, budget.time), (Some(2.5), Some(500_000), Some(Duration::from_secs(5400))));
    assert!(Budget::from_options(&[("tiem", "1h")]).unwrap_err().contains("did you mean `time`?"));
}

#[test]
fn a_skill_needs_a_description_and_may_have_other_tools_keys() {
    assert_eq!(
        Skill::load("SKILL.md", b"---\ndescription: Use it\nlicense: MIT\n---\nDo so.").unwrap().value.instructions,
        "Do so."
    );
    assert!(Skill::load("SKILL.md", b"Do so.").unwrap_err().to_string().contains("needs `description`"));
}
