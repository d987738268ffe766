//! A real service is released.

use serde_json::{Value, json};

use super::site::{SERVICE, Site, profile_for};
use super::text;
use crate::harness::{Model, Step, Terminal, World, assert_has, until};

fn approve(world: &World, item: &Value) {
    world.baton(&["approve", text(&item["run"]), text(&item["node"])]).ok();
}

#[test]
fn one_build_goes_through_staging_and_production_waits_for_a_maintainer() {
    let (world, staging, production) = (World::up(), Site::start(), Site::start());
    let (repo, mut profile) = (world.service(), profile_for(&production));
    profile["environments"] = json!({ "canary": staging.environment(), "production": production.environment() });
    world.apply_profile(&profile);
    let ada = world.colleague("ada", &[]);
    let run = ada.start("release", &repo.as_source());

    let asked = world.until_asked_to_release();
    assert_has(text(&asked["text"]), "Release 0.1.0 to production?");
    assert_eq!([staging.answers(), production.answers()], ["0.1.0 sum=4", ""]);
    assert_has(&ada.baton(&["approve", text(&asked["run"]), "approve"]).fails(1), "maintainer");
    approve(&world, &asked);
    assert_eq!(world.watch(&run).tokens, 0);
    assert_eq!(production.answers(), "0.1.0 sum=4");
    assert_eq!(world.deployments(), ["production 0.1.0 verified", "canary 0.1.0 verified"]);
    assert_has(&world.log(&run, "security"), "scanned");

    assert_has(&world.baton(&["run", "release", "--repo", &repo.path]).stderr, "Nothing was released: 0.1.0 is there");
}

#[test]
fn whoever_follows_it_is_asked_on_a_terminal_and_given_the_command_in_a_pipe() {
    let (world, site) = (World::up(), Site::start());
    let repo = world.service();
    world.apply_profile(&profile_for(&site));
    let release = ["run", "release", "--repo", &repo.path];
    let mut follower = world.background(world.command(&release));
    let command = format!("baton approve {} approve", text(&world.until_asked_to_release()["run"]));
    until("the command", || follower.stderr().contains(&command));
    approve(&world, &world.until_asked_to_release());
    assert_has(&follower.wait().stderr, "0.1.0 is verified in production.");

    repo.commit(&[("more", "")]);
    let mut terminal = Terminal::open(&world, &release);
    terminal.expect("[a]pprove");
    terminal.type_in("a\n");
    assert_eq!((terminal.exit_code(), site.answers()), (Some(0), "0.1.1 sum=4".into()));
}

#[test]
fn a_stage_that_fails_skips_the_rest() {
    let (world, site) = (World::up(), Site::start());
    let repo = world.repo(&[("service.py", SERVICE), ("broken", "")]);
    assert_has(&world.finish("release", &repo.as_source()).node("plan").reason, "add `release` to .baton/project.yaml");

    world.apply_profile(&profile_for(&site));
    let status = world.finish("release", &["--yes", "--repo", &repo.path]);
    let stages = ["build", "test", "lint", "security", "promote"].map(|node| &status.node(node).status);
    assert_eq!(stages, ["succeeded", "failed", "skipped", "skipped", "skipped"]);
    assert_has(&status.node("test").reason, "the `test` command of `api` failed");

    let mut misspelt = profile_for(&site);
    misspelt["components"]["api"]["test"] = "true".into();
    misspelt["environments"]["production"]["smoke"][0]["body"] = "${VERSOIN}".into();
    world.apply_profile(&misspelt);
    assert_has(
        &world.baton(&["run", "release", "--yes", "--repo", &repo.path]).fails(1),
        "${VERSOIN}, which is not set",
    );
    assert_eq!((site.answers(), world.deployments()), (String::new(), vec![]));
}

#[test]
fn production_takes_one_release_at_a_time_and_never_an_older_one() {
    let (world, site, gate) = (World::up(), Site::start(), crate::harness::Site::start());
    let (repo, mut profile) = (world.service(), profile_for(&site));
    profile["components"]["api"]["monitor"] =
        format!("[[ $RELEASE_VERSION != 1.1.0 ]] || {}", gate.fetch("gate")).into();
    profile["environments"]["production"]["network"].as_array_mut().unwrap().push(gate.address().to_string().into());
    world.apply_profile(&profile);
    let older = world.start("release", &["--repo", &repo.path, "--input", "version=1.0.0"]);
    let asks_for_older = world.until_asked_to_release();

    repo.commit(&[("more", "")]);
    let newer = world.command(&["run", "release", "--yes", "--repo", &repo.path, "--input", "version=1.1.0"]);
    let mut newer = world.background(newer);
    until("the soak", || site.answers() == "1.1.0 sum=4");
    approve(&world, &asks_for_older);
    world.until_reason(text(&asks_for_older["run"]), "rollout", "release/production");

    gate.open_gate();
    newer.wait().ok();
    assert_has(&world.baton(&["watch", &older]).fails(1), "production has 1.1.0, which this commit lacks");
    assert_eq!((site.answers(), world.deployments()), ("1.1.0 sum=4".into(), vec!["production 1.1.0 verified".into()]));

    let forced = world.start("release", &["--repo", &repo.path, "--ref", "HEAD^", "--input", "force=true"]);
    let asked = world.until_asked_to_release();
    assert_has(text(&asked["text"]), &format!("It is the commit {}", repo.git(&["rev-parse", "HEAD^"]).trim()));
    assert_has(text(&asked["text"]), "by force?");
    approve(&world, &asked);
    world.watch(&forced);
}

#[test]
fn a_rollout_goes_on_through_a_stop_and_is_in_the_digest() {
    let (world, site, gate) = (World::up(), Site::start(), crate::harness::Site::start());
    let (repo, mut profile) = (world.service(), profile_for(&site));
    profile["components"]["api"]["monitor"] =
        format!("[[ $RELEASE_VERSION != 0.1.0 ]] || {}", gate.fetch("gate")).into();
    profile["environments"]["production"]["network"].as_array_mut().unwrap().push(gate.address().to_string().into());
    world.apply_profile(&profile);
    let run = world.start("release", &repo.as_source());
    approve(&world, &world.until_asked_to_release());
    until("the soak", || site.answers() == "0.1.0 sum=4");

    world.baton(&["stop"]).ok();
    gate.open_gate();
    until("the verdict", || world.deployments() == ["production 0.1.0 verified"]);

    world.baton(&["stop", "--undo"]).ok();
    world.watch(&run);
    assert_has(&world.json(&["digest"])["shipped"].to_string(), "0.1.0 in production");
}

#[test]
fn a_members_code_gets_a_protected_secret_only_with_a_maintainers_word() {
    let (world, site) = (World::up(), Site::start());
    world.baton_with_stdin(&["secret", "set", "TOKEN", "--protected"], "only-for-releases").ok();
    let (repo, mut profile) = (world.service(), profile_for(&site));
    profile["environments"] = json!({ "staging": site.environment() });
    (profile["environments"]["staging"]["production"], profile["environments"]["staging"]["secrets"]) =
        (false.into(), "TOKEN".into());
    profile["components"]["api"]["install"] = r#"test -z "$TOKEN""#.into();
    profile["components"]["api"]["verify"] = r#"test -n "$TOKEN""#.into();
    world.write(
        ".baton/sops/release-rollout.yaml",
        include_str!("../../../control-plane/catalog/sops/release-rollout.yaml"),
    );
    world.apply_profile(&profile);
    let ada = world.colleague("ada", &[]);
    assert_has(&ada.baton(&["run", "release-rollout", "--repo", &repo.path]).fails(1), "start the SOP that calls it");

    repo.git(&["switch", "--quiet", "--create", "trial"]);
    repo.commit(&[("mine", "")]);
    let run = ada.start("release", &["--repo", &repo.path, "--yes"]);
    let asked = world.until_asked_to_release();
    assert_eq!(site.answers(), "");
    approve(&world, &asked);
    world.watch(&run);

    // Nobody is asked about a maintainer's, and the trial does not hold it up.
    world.succeed("release", &["--repo", &repo.path, "--ref", "main"]);
    assert_eq!(world.deployments(), ["staging 0.1.1 verified", "staging 0.1.0 verified"]);

    repo.commit(&[(".baton/project.yaml", &json!({ "release": profile, "vars": {} }).to_string())]);
    assert_has(&ada.baton(&["run", "release", "--repo", &repo.path]).fails(1), "protected");
}

fn merge_task(world: &World, title: &str, sort: &str) {
    let key = world.add_task(title, &["--type", sort, "--sop", "merges", "--repo", "web", "--start"]);
    world.until_column(&key, "Done");
}

#[test]
fn a_merge_is_released_by_itself() {
    let (world, site) = (World::with_origin(), Site::start());
    let mut profile = profile_for(&site);
    (profile["when"], profile["repo"]) = ("on_merge".into(), "web".into());
    world.apply_profile(&profile);
    merge_task(&world, "Add up right", "bug");

    approve(&world, &world.until_asked_to_release());
    assert_eq!(world.watch(&world.until_fired("release", 1)).outputs["tasks"], json!(["T-1"]));
    assert_has(&site.answers(), "sum=4");

    assert_has(&world.baton(&["trigger", "remove", "release"]).fails(1), "release.when");
    profile["when"] = "none".into();
    world.apply_profile(&profile);
    assert_eq!(world.json(&["trigger", "list"]), json!([]));
    assert_has(&world.finish("release", &["--repo", "web"]).node("plan").reason, "when: none");
}

#[test]
fn a_batch_gathers_the_tasks_that_were_merged_since_the_last() {
    let (world, site) = (World::with_origin(), Site::start());
    let mut profile = profile_for(&site);
    for (key, value) in [("when", "batched"), ("repo", "web"), ("cron", "0 9 29 2 *"), ("zone", "Asia/Tokyo")] {
        profile[key] = value.into();
    }
    world.apply_profile(&profile);
    assert_has(text(&world.json(&["trigger", "list"])[0]["next_time"]), "-02-29T09:00:00+09:00");
    let release = |number| {
        world.baton(&["trigger", "fire", "release"]).ok();
        approve(&world, &world.until_asked_to_release());
        world.watch(&world.until_fired("release", number)).outputs
    };

    merge_task(&world, "Count weeks", "feature");
    merge_task(&world, "Count to 53", "bug");
    assert_eq!(release(1)["version"], "1.3.0");
    let notes = world.baton(&["release", "notes", "1.3.0"]).ok();
    assert_eq!(notes, "## New\n\n- Count weeks (T-1)\n\n## Mended\n\n- Count to 53 (T-2)\n");

    merge_task(&world, "Begin on Monday", "bug");
    let outputs = release(2);
    assert_eq!([&outputs["version"], &outputs["tasks"]], [&json!("1.3.1"), &json!(["T-3"])]);
    assert_eq!(site.answers(), "1.3.1 sum=4");
}

#[test]
fn agent_drafts_a_batch_and_judges_by_the_evidence_after_the_soak() {
    let (world, site) = (World::with_origin(), Site::start());
    let draft = vec![
        Step::shell("git log"),
        Step::pass(json!({ "version": "2.0.0", "notes": "All new." })),
        Step::Say("Done."),
    ];
    let look = Step::shell(
        "grep -h median_ms /baton/inputs/{baseline,verify,monitor}/evidence.json | wc -l | sed s/^/found-/",
    );
    let verdicts = vec![look, Step::pass(json!({})), Step::Say("Done.")];
    let model = Model::by_prompt(vec![("Draft the version", draft), ("Judge whether it stays", verdicts)]);
    model.add_account(&world, &[]);
    let mut profile = profile_for(&site);
    for (key, value) in [("when", "batched"), ("repo", "web"), ("cron", "0 9 29 2 *"), ("zone", "UTC")] {
        profile[key] = value.into();
    }
    profile["engineer"] = true.into();
    world.apply_profile(&profile);

    let status = world.succeed("release", &["--yes", "--repo", "web"]);
    assert_eq!([site.answers(), world.baton(&["release", "notes", "2.0.0"]).ok()], ["2.0.0 sum=4", "All new.\n"]);
    assert_has(&model.turns().last().unwrap().body, "found-6");
    // The six answers above, and none during the soak.
    assert_eq!(status.tokens, 6 * (Model::INPUT_TOKENS + Model::OUTPUT_TOKENS));
}
