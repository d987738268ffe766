//! A version that deploys cleanly and does not hold is taken back.

use serde_json::{Value, json};

use super::site::{SERVICE, Site, profile_for};
use super::text;
use crate::harness::{Model, Step, World, assert_has};

/// Releases a good version, and then one with this sum. Returns the incident.
fn incident_for(world: &World, profile: &Value, sum: &str) -> Value {
    let repo = world.service();
    world.apply_profile(profile);
    world.succeed("release", &["--yes", "--repo", &repo.path]);
    repo.commit(&[("service.py", &SERVICE.replace("2 + 2", sum))]);
    let said = world.baton(&["run", "release", "--yes", "--repo", &repo.path]).fails(1);
    assert_has(&said, "The incident: baton task show T-1");
    assert_eq!(world.count_of(&["task", "list"]), 1);
    world.task("T-1")
}

#[track_caller]
fn assert_is_rolled_back(world: &World, site: &Site, incident: &Value) {
    assert_eq!(site.answers(), "0.1.0 sum=4");
    assert_eq!(world.deployments(), ["production 0.1.1 rolled_back", "production 0.1.0 verified"]);
    assert_eq!(
        [&incident["type"], &incident["title"]],
        ["incident", "0.1.1 failed in production, and was rolled back"]
    );
    assert_has(text(&incident["description"]), "After the rollback");
}

#[test]
fn a_version_that_answers_wrongly_is_rolled_back_and_the_old_one_answers_again() {
    let (world, site) = (World::up(), Site::start());
    let incident = incident_for(&world, &profile_for(&site), "2 + 3");
    assert_is_rolled_back(&world, &site, &incident);
    assert_has(text(&incident["description"]), "`verify` failed");
    assert_has(text(&incident["description"]), "its body was: sum=5");
}

#[test]
fn so_is_one_that_turns_slow_during_the_soak() {
    let (world, site) = (World::up(), Site::start());
    let mut profile = profile_for(&site);
    profile["environments"]["production"]["smoke"][1]["latency"] = "2s".into();
    let incident = incident_for(&world, &profile, "next(counter) and __import__('time').sleep(2.1) or 4");
    assert_is_rolled_back(&world, &site, &incident);
    assert_has(text(&incident["description"]), "`monitor` failed");
    assert_has(text(&incident["description"]), "and may take 2000");
}

#[test]
fn so_is_one_that_keeps_a_command_waiting_and_the_rebuild_sees_nothing_of_production() {
    let (world, site) = (World::up(), Site::start());
    let mut profile = profile_for(&site);
    let api = &mut profile["components"]["api"];
    api["install"] = r#"test -z "$HOST""#.into();
    api["verify"] = format!("{} || test -z $RELEASE_VERSION || sleep 1000", site.check_of_sum()).into();
    profile["environments"]["production"]["smoke"].as_array_mut().unwrap().pop();
    profile["environments"]["production"]["timeout"] = "5s".into();
    let incident = incident_for(&world, &profile, "2 + 3");
    assert_is_rolled_back(&world, &site, &incident);
    assert_has(text(&incident["description"]), "did not end within");
}

#[test]
fn so_is_one_whose_deployment_fails_half_way() {
    let (world, site) = (World::up(), Site::start());
    let mut profile = profile_for(&site);
    profile["components"]["web"] = json!({ "deploy": "grep -q '2 + 2' service.py", "rollback": "true" });
    let incident = incident_for(&world, &profile, "2 + 3");
    assert_is_rolled_back(&world, &site, &incident);
    assert_has(text(&incident["description"]), "the `deploy` command of `web` failed");
}

#[test]
fn a_rollback_that_changes_nothing_is_found_out() {
    let (world, site) = (World::up(), Site::start());
    let mut profile = profile_for(&site);
    let api = &mut profile["components"]["api"];
    (api["rollback"], api["verify"]) = ("test $PREVIOUS_VERSION = 0.1.0 -a -d dist".into(), site.check_of_sum().into());
    profile["environments"]["production"]["smoke"] = json!({ "url": site.url("sum") });
    let incident = incident_for(&world, &profile, "2 + 3");
    assert_eq!(
        [&incident["priority"], &incident["title"]],
        ["urgent", "0.1.1 failed in production, and still fails after its rollback"]
    );
    assert_has(text(&incident["description"]), r#"`recheck` failed: the check "verify api" failed"#);
    assert_eq!(world.deployments()[0], "production 0.1.1 failed");
}

#[test]
fn agent_that_rejects_a_version_has_it_rolled_back() {
    let (world, site) = (World::up(), Site::start());
    let rejection = Step::Verdict(json!({ "decision": "reject", "reason": "It is ten times slower." }));
    let judges = |verdict| [Step::shell("cat /baton/inputs/*/evidence.json"), verdict, Step::Say("Done.")];
    let model = Model::start([judges(Step::pass(json!({}))), judges(rejection)].concat());
    model.add_account(&world, &[]);
    let mut profile = profile_for(&site);
    profile["engineer"] = true.into();
    let incident = incident_for(&world, &profile, "1 + 3");
    assert_is_rolled_back(&world, &site, &incident);
    assert_has(text(&incident["description"]), "It is ten times slower.");
}

#[test]
fn agent_that_would_pass_anything_is_not_asked_about_a_version_that_the_checks_have_failed() {
    let (world, site) = (World::up(), Site::start());
    let model = Model::by_rule(|_| vec![Step::shell("cat /baton/inputs/*/evidence.json"), Step::pass(json!({}))]);
    model.add_account(&world, &[]);
    let mut profile = profile_for(&site);
    profile["engineer"] = true.into();
    let incident = incident_for(&world, &profile, "2 + 3");
    assert_is_rolled_back(&world, &site, &incident);
    let was_asked_about =
        |version| model.turns().iter().any(|turn| turn.body.contains(&format!("{version} is deployed")));
    assert_eq!(["0.1.0", "0.1.1"].map(was_asked_about), [true, false]);
}

#[test]
fn a_first_release_has_nothing_to_go_back_to() {
    let (world, site) = (World::up(), Site::start());
    let repo = world.repo(&[("service.py", &SERVICE.replace("2 + 2", "5"))]);
    world.apply_profile(&profile_for(&site));
    assert_has(&world.baton(&["run", "release", "--yes", "--repo", &repo.path]).fails(1), "could NOT be rolled back");
    assert_has(text(&world.task("T-1")["description"]), "no earlier version is known");
}
