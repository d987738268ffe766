//! Secrets reach the node that names them, and nothing else.

use serde_json::json;

use crate::harness::{Model, Step, World, assert_has, assert_lacks};

const TOKEN: &str = "dummy/secret+0a1b2c";

fn world_with_token() -> World {
    let world = World::new();
    world.baton_with_stdin(&["secret", "set", "TOKEN"], &format!("{TOKEN}\n")).ok();
    world
}

#[test]
fn secrets_are_set_listed_and_removed_for_each_project() {
    let world = world_with_token();
    let listed = world.baton(&["secret", "list", "--json"]).ok();
    assert_has(&listed, r#""name": "TOKEN""#);
    assert_lacks(&listed, TOKEN);
    assert_eq!(world.baton(&["secret", "list", "--json", "--project", "other"]).ok(), "[]\n");

    let sop = world.sop("nodes: { use: { secrets: TOKEN, run: 'true' } }");
    assert_has(&world.baton(&["run", &sop, "--project", "other"]).fails(1), "baton secret set TOKEN");
    world.baton(&["secret", "remove", "TOKEN"]).ok();
    assert_has(&world.baton(&["secret", "remove", "TOKEN"]).fails(1), "has no secret `TOKEN`");
    for (name, value, words) in [
        ("A", "\n", "is empty"),
        ("A", "1234\n", "cannot be masked"),
        ("my-key", TOKEN, "letters, digits"),
        ("PATH", TOKEN, "another name"),
    ] {
        assert_has(&world.baton_with_stdin(&["secret", "set", name], value).fails(2), words);
    }
}

#[test]
fn a_secret_reaches_only_its_node_and_is_masked_in_all_that_is_kept() {
    let world = world_with_token();
    let sop = world.sop(
        r#"
        nodes:
          use:
            secrets: [TOKEN]
            run: |
              echo "$TOKEN has ${#TOKEN} characters"
              for letter in $(echo "$TOKEN" | fold -w1); do printf %s "$letter"; sleep 0.01; done; echo
              printf %s "$TOKEN" | base64 >&2
              echo "{\"key\": \"Bearer $TOKEN\"}" > "$BATON_OUTPUT"
              printf dummy/
          other: { run: 'echo "${TOKEN:-nothing}"' }
    "#,
    );
    let status = world.succeed(&sop, &[]);
    assert_eq!(world.log(&status.id, "use"), "*** has 19 characters\n***\n***\ndummy/");
    assert_eq!(status.node("use").outputs, json!({ "key": "Bearer ***" }));
    assert_eq!(world.log(&status.id, "other"), "nothing\n");
    assert_eq!(world.files_holding(TOKEN), [""; 0]);
}

#[test]
fn the_spool_on_the_runner_is_masked_already() {
    let world = world_with_token();
    let run = world.start(&world.sop("nodes: { use: { secrets: TOKEN, run: echo before-$TOKEN; sleep 600 } }"), &[]);
    world.until_logged(&run, "use", "before");
    assert!(world.files_holding("before-***").iter().any(|file| file.contains("runner/attempts")));
    assert_eq!(world.files_holding(TOKEN), [""; 0]);
}

#[test]
fn a_snapshot_or_an_artifact_with_a_secret_fails_and_names_the_file() {
    let world = world_with_token();
    let sop = world.sop(
        "
        defaults: { secrets: [TOKEN] }
        nodes:
          file: { run: mkdir app; echo key=$TOKEN > app/.env }
          encoded: { run: echo user:$TOKEN | base64 > auth }
          link: { run: ln -s $TOKEN pointer }
          artifact:
            run: mkdir /baton/out/logs; env > /baton/out/logs/env.txt; exit 1
            artifacts: { logs: /baton/out/logs }
          thrown-away: { run: echo $TOKEN > scratch, workspace: read }
    ",
    );
    let status = world.finish(&sop, &[]);
    for (node, file) in [("file", "app/.env"), ("encoded", "auth"), ("link", "pointer"), ("artifact", "logs/env.txt")] {
        assert_has(&status.node(node).reason, &format!("`{file}` holds the secret TOKEN"));
    }
    assert_eq!(status.node("thrown-away").status, "succeeded");
    world.baton(&["artifact", &status.id, "artifact", "logs"]).fails(1);
    let objects = world.shell("git --git-dir home/runner/mirrors/default/scratch cat-file --batch-all-objects --batch");
    assert_lacks(&objects.ok(), TOKEN);
}

#[test]
fn a_file_that_came_with_the_value_may_be_edited() {
    let world = world_with_token();
    let repo = world.repo(&[("compose.yaml", TOKEN)]);
    world.succeed(&world.sop("nodes: { edit: { secrets: TOKEN, run: echo >> compose.yaml } }"), &repo.as_source());
}

mod agent {
    use super::*;

    #[test]
    fn a_secret_is_masked_in_events_in_the_raw_log_and_in_the_conversation() {
        let world = world_with_token();
        let model =
            Model::start([Step::shell("echo \"$TOKEN\"; printf '%50s%s' '' \"$TOKEN\" | base64"), Step::Say("Done.")]);
        model.add_account(&world, &[]);
        let run = world.succeed(&world.sop("nodes: { use: { agent: developer, secrets: [TOKEN] } }"), &[]).id;
        assert_has(&model.turns()[1].body, TOKEN);
        assert_eq!(world.log(&run, "use").matches("***").count(), 2);
        assert_has(&world.baton(&["logs", &run, "use", "--raw"]).ok(), r"***\nICAg");
        world.baton(&["down"]).ok();
        assert_eq!(world.files_holding(TOKEN).iter().find(|file| !file.contains("runner/attempts")), None);
    }
}
