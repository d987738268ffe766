//! Changing the key that seals what is secret.

use super::{SECRET, USES_SECRET};
use crate::harness::{Model, Step, World, assert_has};
use crate::loops::receiver::Receiver;
use crate::services::forge::{Dialect, MockForge};
use crate::services::mock::TOKEN;

#[test]
fn a_new_key_takes_over_all_that_the_previous_one_sealed() {
    let (mut world, model) = (World::new(), Model::start([Step::Say("Done.")]));
    let receiver = Receiver::of(&mut world);
    receiver.subscribe(&world, "team", "slack", &[]);
    let hook = world.add_trigger("hook", "nodes: { job: { wait: 1ms } }", &["--webhook"]);
    model.add_account(&world, &[]);
    world.baton_with_stdin(&["secret", "set", "TOKEN"], SECRET).ok();
    let forge = MockForge::new(Dialect::GitHub);
    world.baton_with_stdin(&["repo", "add", "web", &forge.git_url(), "--forge", "github"], TOKEN).ok();
    let ada = world.colleague("ada", &[]);
    world.baton(&["down"]).ok();

    let previous = world.vault_key();
    std::fs::remove_file(world.path("home/server/vault.key")).unwrap();
    assert_has(&world.baton(&["up"]).fails(1), "another key");
    world.set("BATON_PREVIOUS_VAULT_KEY", &previous);
    world.baton(&["up"]).ok();
    world.baton(&["down"]).ok();
    world.set("BATON_PREVIOUS_VAULT_KEY", "");
    world.baton(&["up"]).ok();

    assert_eq!(ada.log(&ada.succeed(&ada.sop(USES_SECRET), &[]).id, "job"), format!("{}\n", SECRET.len()));
    ada.succeed(&ada.sop("nodes: { work: { agent: developer, runtime: api } }"), &["--repo", "web"]);
    world.baton(&["notify", "test", "team"]).ok();
    assert_eq!(world.send_webhook(&hook, "one", "{}"), 204);
    world.baton(&["down"]).ok();
    world.set("BATON_VAULT_KEY", previous);
    assert_has(&world.baton(&["up"]).fails(1), "another key");
}
