//! The loop around a pull request, on mocks of GitHub and GitLab.

use std::time::Duration;

use super::{LOOP, polling_world};
use crate::harness::{World, assert_has, assert_lacks, until, until_some};
use crate::services::forge::{Dialect, MockForge, Outcome, Rules, Verdict};
use crate::services::mock::{Fault, TOKEN};

const WEB: [&str; 2] = ["--repo", "web"];

/// Returns the number and the head of the first pull request, once that is another than `old`.
fn until_head_after(forge: &MockForge, old: &str) -> (u64, String) {
    let pull = until_some("a new head", || forge.pulls().into_iter().next().filter(|pull| pull.head != old));
    (pull.number, pull.head)
}

fn a_red_check_and_a_review_send_the_work_back_and_the_forge_merges_it(dialect: Dialect) {
    let world = polling_world();
    let (forge, _) = world.with_mock(dialect);
    forge.set_page_size(2);
    forge.set_rules(Rules { needs_approval: true, needs_checks: true, squashes_only: true });
    let run = world.start("loop", &WEB);

    let (pull, first) = until_head_after(&forge, "");
    forge.edit_pull(pull, |pull| pull.body.insert_str(0, "A person's note.\n\n"));
    for name in ["a", "b", "c", "d"] {
        forge.job(&first, name, Outcome::Passed, "");
    }
    forge.review(pull, "passer-by", Verdict::RequestChanges, "Delete it all.", &[]);
    forge.job(&first, "unit", Outcome::Failed, "expected 4, got 5");
    let (_, second) = until_head_after(&forge, &first);
    forge.review(pull, "rita", Verdict::RequestChanges, "Nearly.", &[("rounds.txt", 1, "One more.")]);
    let (_, third) = until_head_after(&forge, &second);
    world.until_reason(&run, "ci", "another review by rita");
    forge.commit("main", "theirs.txt", "");
    forge.job(&third, "unit", Outcome::Passed, "");
    forge.review(pull, "rita", Verdict::Approve, "", &[]);

    let (status, pulls) = (world.watch(&run), forge.pulls());
    assert_eq!((pulls.len(), pulls[0].merged_as.clone()), (1, forge.head_of("main")));
    assert_eq!(status.node("ship").outputs["commit"], forge.head_of("main").unwrap());
    assert!(pulls[0].body.starts_with("A person's note."), "{}", pulls[0].body);
    // Once in each round, and once on what the merge would leave.
    assert_eq!(status.outcomes("test").len(), 4);
    let feedback = forge.git(&["show", "main:feedback.txt"]);
    assert_has(&feedback, "expected 4, got 5");
    assert_has(&feedback, "> rounds.txt:1: One more.");
    assert_lacks(&feedback, "Delete it all.");
}

#[test]
fn on_github_a_red_check_and_a_review_send_the_work_back_and_the_forge_merges_it() {
    a_red_check_and_a_review_send_the_work_back_and_the_forge_merges_it(Dialect::GitHub);
}

#[test]
fn on_gitlab_a_red_check_and_a_review_send_the_work_back_and_the_forge_merges_it() {
    a_red_check_and_a_review_send_the_work_back_and_the_forge_merges_it(Dialect::GitLab);
}

#[test]
fn a_limit_is_waited_out_and_a_lost_reply_opens_no_second_pull_request() {
    for (dialect, pulls) in [(Dialect::GitHub, "/pulls"), (Dialect::GitLab, "/merge_requests")] {
        let world = polling_world();
        let (forge, _) = world.with_mock(dialect);
        forge.fail(&format!("GET {pulls}"), 1, Fault::Exhausted(3));
        forge.fail(&format!("POST {pulls}"), 1, Fault::RetryAfter(429, 2));
        forge.fail(&format!("POST {pulls}"), 1, Fault::LostReply);
        let sop = world.sop(
            "
            nodes:
              make: { run: touch x }
              open: { needs: make, deliver: pull_request }
              ci: { needs: open, wait: { checks: pull_request, grace: 1s } }",
        );
        let status = world.succeed(&sop, &WEB);
        assert_has(&status.node("ci").reason, "no CI reported");
        assert_eq!(forge.pulls().len(), 1);

        let calls = forge.calls();
        let limited = calls.windows(2).filter(|pair| matches!(pair[0].status, 403 | 429));
        let pauses: Vec<_> = limited.map(|pair| pair[1].time.duration_since(pair[0].time).unwrap()).collect();
        assert!(pauses.len() == 2 && pauses.iter().all(|pause| *pause >= Duration::from_millis(1900)), "{pauses:?}");
    }
}

/// Returns a run that opens a pull request and merges it at once.
fn start_direct_merge(world: &World) -> String {
    let sop = "
        name: direct
        nodes:
          make: { run: touch x }
          open: { needs: make, deliver: pull_request }
          ship: { needs: open, deliver: merge }";
    world.write(".baton/sops/direct.yaml", sop);
    world.baton(&["apply"]).ok();
    world.start("direct", &WEB)
}

#[test]
fn a_merge_that_the_forge_has_yet_to_make_waits_out_a_stop() {
    let world = polling_world();
    let (forge, _) = world.with_mock(Dialect::GitHub);
    forge.fail("PUT /merge", usize::MAX, Fault::RetryAfter(429, 1));
    let run = start_direct_merge(&world);
    until("a try to merge", || forge.writes().iter().any(|call| call.method == "PUT"));
    let until_calls = |count: usize| {
        let before = forge.calls().len();
        until("calls to the forge", || forge.calls().len() >= before + count || !forge.pulls()[0].is_open);
    };

    world.baton(&["stop", "--all"]).ok();
    // The calls of a try that was under way.
    until_calls(3);
    forge.stop_failing();
    until_calls(5);
    assert_eq!(forge.pulls()[0].merged_as, None);

    world.baton(&["stop", "--all", "--undo"]).ok();
    assert_eq!(world.watch(&run).node("ship").outputs["commit"], forge.pulls()[0].merged_as.clone().unwrap());
}

#[test]
fn after_a_merge_that_broke_off_the_target_is_looked_at_again() {
    let world = polling_world();
    let (forge, _) = world.with_mock(Dialect::GitHub);
    forge.fail("PUT /merge", usize::MAX, Fault::Bare(500, "nothing to commit"));
    let run = start_direct_merge(&world);
    world.until_reason(&run, "ship", "nothing to commit");
    forge.commit("main", "x", "");
    assert_eq!(world.watch(&run).node("ship").outputs["commit"], forge.head_of("main").unwrap());
    until("the pull request to be closed", || !forge.pulls()[0].is_open);
}

/// Its second round does not end by itself.
fn in_its_second_round(world: &World, forge: &MockForge) -> (String, u64) {
    let sop = world.sop(
        "
        nodes:
          make: { run: 'if test -s $BATON_FEEDBACK; then echo waiting; sleep 600; fi; touch x' }
          open: { needs: make, deliver: pull_request }
          ci: { needs: open, wait: { checks: pull_request }, on_reject: { to: make } }
          tell: { needs: ci, run: 'ls; echo $URL', env: { URL: '{{ nodes.open.outputs.url }}' } }",
    );
    let key = world.add_task("Add x", &["--sop", &sop, "--repo", "web", "--start"]);
    let (pull, head) = until_head_after(forge, "");
    forge.status(&head, "ci", Outcome::Failed, "");
    world.until_logged(&world.run_of(&key), "make", "waiting");
    (key, pull)
}

#[test]
fn a_merge_on_the_forge_ends_the_loop_and_the_run_goes_on() {
    let world = polling_world();
    let (forge, _) = world.with_mock(Dialect::GitHub);
    let (key, pull) = in_its_second_round(&world, &forge);
    forge.merge_pull(pull);
    world.until_column(&key, "Done");
    assert_has(&world.log(&world.run_of(&key), "tell"), &format!("x\n{}/acme/web/pull/{pull}", forge.url));
}

#[test]
fn a_close_on_the_forge_ends_the_loop_and_drops_the_task() {
    let world = polling_world();
    let (forge, _) = world.with_mock(Dialect::GitLab);
    let (key, pull) = in_its_second_round(&world, &forge);
    let run = world.run_of(&key);
    forge.close_pull(pull);
    world.until_column(&key, "Dropped");
    world.until_reason(&run, "make", "cancelled by whoever closed");
    assert_eq!(forge.pulls().len(), 1);
}

#[test]
fn a_task_that_starts_anew_keeps_its_pull_request_and_a_persons_push() {
    let world = polling_world();
    let (forge, _) = world.with_mock(Dialect::GitHub);
    let key = world.add_task("Add a line", &["--sop", "loop", "--repo", "web", "--start"]);
    let (pull, _) = until_head_after(&forge, "");
    world.baton(&["task", "move", &key, "Backlog"]).ok();
    let theirs = forge.commit("baton/T-1", "theirs.txt", "");
    forge.commit("main", "rounds.txt", "older\n");
    world.baton(&["task", "start", &key]).ok();

    let (_, head) = until_head_after(&forge, &theirs);
    assert_eq!(forge.git(&["rev-parse", &format!("{head}^1")]).trim(), theirs);
    until("the text to name the new run", || forge.pulls()[0].body.contains(&world.run_of(&key)));
    forge.review(pull, "rita", Verdict::Approve, "", &[]);
    world.until_column(&key, "Done");
    assert_eq!(forge.git(&["show", "main:rounds.txt"]), "older\nround");
    assert_has(&forge.git(&["ls-tree", "main"]), "theirs.txt");
    assert_eq!(forge.pulls().len(), 1);
}

#[test]
fn a_merge_takes_up_no_run_that_its_task_has_given_up() {
    let world = polling_world();
    let (forge, _) = world.with_mock(Dialect::GitHub);
    let sop = world.sop(
        "
        nodes:
          make: { run: touch x }
          open: { needs: make, deliver: pull_request }
          ci: { needs: open, wait: { checks: pull_request } }
          tell: { needs: ci, run: 'true' }",
    );
    let key = world.add_task("Add x", &["--sop", &sop, "--repo", "web", "--start"]);
    let ((pull, head), run) = (until_head_after(&forge, ""), world.run_of(&key));
    forge.status(&head, "ci", Outcome::Failed, "");
    world.until_blocked(&key, "failure");
    world.baton(&["task", "move", &key, "Backlog"]).ok();
    forge.merge_pull(pull);
    until("the merge to be seen", || world.task(&key)["pull_requests"][0]["state"] == "merged");
    assert_eq!(world.json(&["status", &run])["status"], "failed");

    world.baton(&["task", "start", &key]).ok();
    world.until_column(&key, "Done");
    assert_eq!(forge.pulls().len(), 1);
}

#[test]
fn a_file_of_ones_own_pushes_to_no_branch_of_another_run() {
    let world = polling_world();
    let (forge, _) = world.with_mock(Dialect::GitHub);
    world.write(".baton/sops/loop.yaml", LOOP.replace("deliver: pull_request", "deliver: pull_request, branch: topic"));
    world.baton(&["apply"]).ok();
    let (key, run) = (world.add_task("Later", &["--sop", "loop", "--repo", "web"]), world.start("loop", &WEB));
    let (_, head) = until_head_after(&forge, "");
    world.until_reason(&run, "ci", "an approving review");

    let deliveries = [
        "deliver: branch, branch: topic".to_owned(),
        "deliver: merge, into: topic".to_owned(),
        format!("deliver: branch, branch: baton/{key}"),
        format!("deliver: pull_request, branch: baton/{run}"),
    ];
    for keys in deliveries {
        let sop = world.sop(&format!("nodes: {{ make: {{ run: touch x }}, ship: {{ needs: make, {keys} }} }}"));
        assert_has(&world.finish(&sop, &WEB).node("ship").reason, "deliver to another branch");
    }
    assert_eq!(forge.head_of("topic"), Some(head));
}

#[test]
fn a_blocked_task_starts_from_the_branch_that_its_blocker_was_merged_into() {
    let world = polling_world();
    let (forge, _) = world.with_mock(Dialect::GitHub);
    forge.set_rules(Rules { squashes_only: true, ..Rules::default() });
    world.write(".baton/sops/loop.yaml", LOOP.replace("until: approved, ", ""));
    world.baton(&["apply"]).ok();
    let first = world.add_task("First", &["--sop", "loop", "--repo", "web"]);
    let second = world.add_task("Second", &["--sop", "loop", "--repo", "web", "--blocked-by", &first, "--start"]);
    world.baton(&["task", "start", &first]).ok();
    world.until_column(&second, "Done");
    assert_eq!(forge.git(&["show", "main:rounds.txt"]).lines().count(), 2);
    assert_eq!(world.task(&second)["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn a_checkout_of_a_registered_repository_delivers_there_and_each_repository_gets_its_own() {
    let world = polling_world();
    let ((web, _), api) = (world.with_mock(Dialect::GitHub), MockForge::new(Dialect::GitLab));
    // Ports are no part of a repository's identity.
    let url = api.git_url().replace("127.0.0.1", "localhost");
    world.baton_with_stdin(&["repo", "add", "api", &url, "--forge", "gitlab"], TOKEN).ok();
    let with_password = web.git_url().replace("://", &format!("://me:{}@", TOKEN));
    world.shell(&format!("git clone --quiet {with_password} own")).ok();
    let sop = world.sop("nodes: { make: { run: touch own/x api/y }, open: { needs: make, deliver: pull_request } }");
    world.succeed(&sop, &["--repo", "own", "--repo", "api"]);
    for (forge, file) in [(&web, "x"), (&api, "y")] {
        assert_eq!(forge.git(&["diff", "--name-only", "main", &forge.pulls()[0].head]).trim(), file);
    }
    assert_eq!(world.files_holding(TOKEN), [""; 0]);
}
