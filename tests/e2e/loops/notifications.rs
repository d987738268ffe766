//! Who is told what, and what becomes of a notice that cannot be sent.

use axum::http::StatusCode;
use serde_json::Value;

use super::receiver::{Receiver, Request};
use super::{ASKS, FAILS, PASSES, text};
use crate::harness::{ANY_PORT, World, assert_has, assert_lacks, until, until_some};

/// The scheme's own library, which raises an error for a wrong signature.
const VERIFY: &str = "
    import sys, standardwebhooks
    secret, body, *values = sys.argv[1:]
    headers = dict(zip(['webhook-id', 'webhook-timestamp', 'webhook-signature'], values))
    print(standardwebhooks.Webhook(secret).verify(body, headers)['event'])
";

/// Oldest first.
pub fn until_notices(world: &World, name: &str, states: &[&str]) -> Vec<Value> {
    until_some(&format!("the notices of `{name}` to be {states:?}"), || {
        let notices: Vec<_> = world.json(&["notify", "log", name]).as_array().unwrap().iter().rev().cloned().collect();
        notices.iter().map(|notice| text(&notice["state"])).eq(states.iter().copied()).then_some(notices)
    })
}

fn events(requests: &[Request]) -> Vec<String> {
    requests.iter().map(|request| text(&request.json()["event"]).to_owned()).collect()
}

#[test]
fn a_webhook_is_signed_and_says_how_to_act() {
    let mut world = World::new();
    let receiver = Receiver::of(&mut world);
    let added = receiver.subscribe(&world, "hook", "webhook", &[]);
    let run = world.start(&world.sop(ASKS), &[]);
    let request = &receiver.until("hook", 1)[0];
    let signed = ["webhook-id", "webhook-timestamp", "webhook-signature"].map(|name| request.header(name));
    assert_eq!(world.python(VERIFY, &[&[text(&added["secret"]), &request.body], &signed[..]].concat()), "approval\n");

    let notice = request.json();
    assert_eq!([&notice["text"], &notice["link"]], ["Go on?", &format!("http://{}/runs/{run}", world.login().server)]);
    world.baton(&text(&notice["command"]).split(' ').skip(1).collect::<Vec<_>>()).ok();
    world.watch(&run);
    assert_eq!(world.files_holding(&receiver.url("hook")), [""; 0]);
}

#[test]
fn a_notice_outlives_its_receiver_being_down_and_the_control_plane_being_killed() {
    let mut world = World::new();
    let mut receiver = Receiver::of(&mut world);
    let server = world.server(ANY_PORT);
    receiver.subscribe(&world, "hook", "webhook", &[]);
    receiver.go_down();
    let [decided, waiting] = [0; 2].map(|_| world.start(&world.sop(ASKS), &[]));
    until("the failure to show", || world.baton(&["notify", "list"]).ok().contains("cannot reach"));
    world.baton(&["approve", &decided, "ask"]).ok();

    drop(server);
    receiver.come_up();
    let _server = world.server(ANY_PORT);
    let notices = until_notices(&world, "hook", &["dropped", "sent"]);
    let [request] = &receiver.requests_to("hook")[..] else { panic!("it was not sent once") };
    assert_eq!([&request.json()["run"], &request.json()["id"]], [&waiting, text(&notices[1]["id"])]);
    assert_lacks(&world.baton(&["notify", "list"]).ok(), "cannot reach");
}

#[test]
fn the_maintainers_hear_of_one_that_keeps_failing_and_not_once_it_is_mended() {
    let mut world = World::new();
    let receiver = Receiver::of(&mut world);
    receiver.subscribe(&world, "broken", "webhook", &[]);
    receiver.subscribe(&world, "spare", "webhook", &["--on", "problem"]);
    (0..6).for_each(|_| receiver.reply(StatusCode::NOT_FOUND));
    world.start(&world.sop(ASKS), &[]);
    // Adding it again cuts the pause short.
    let add_again = || receiver.subscribe(&world, "broken", "webhook", &[]);
    until("the sixth failure", || {
        add_again();
        !receiver.requests_to("spare").is_empty()
    });
    assert_has(text(&receiver.requests_to("spare")[0].json()["text"]), "answered 404");
    add_again();
    until_notices(&world, "broken", &["sent", "dropped"]);
}

#[test]
fn a_setback_is_tried_again_with_the_same_id_and_a_refusal_holds_up_no_other() {
    let mut world = World::new();
    let receiver = Receiver::of(&mut world);
    receiver.subscribe(&world, "hook", "webhook", &[]);
    receiver.reply(StatusCode::BAD_GATEWAY);
    receiver.reply((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3")]));
    receiver.reply((StatusCode::BAD_REQUEST, "too long"));
    for _ in 0..2 {
        world.start(&world.sop(ASKS), &[]);
    }

    assert_has(text(&until_notices(&world, "hook", &["failed", "sent"])[0]["problem"]), "answered 400 too long");
    let requests = receiver.requests_to("hook");
    let is_first: Vec<_> =
        requests.iter().map(|it| it.header("webhook-id") == requests[0].header("webhook-id")).collect();
    assert_eq!(is_first, [true, true, true, false]);
    let second_of = |index: usize| requests[index].header("webhook-timestamp").parse::<i64>().unwrap();
    assert!(second_of(1) - second_of(0) >= 1 && second_of(2) - second_of(1) >= 3);
}

#[test]
fn each_hears_of_its_events_and_of_what_concerns_its_person() {
    let mut world = World::new();
    let receiver = Receiver::of(&mut world);
    receiver.subscribe(&world, "good", "webhook", &["--on", "run_succeeded,task_added"]);
    let [ada, bob] = ["ada", "bob"].map(|name| world.colleague(name, &[]));
    receiver.subscribe(&ada, "ada", "webhook", &["--mine"]);
    receiver.subscribe(&world, "bob", "webhook", &["--user", "bob"]);
    assert_has(&bob.baton(&["notify", "remove", "ada"]).fails(1), "maintainer");

    ada.finish(&ada.sop(FAILS), &[]);
    ada.succeed(&ada.sop(PASSES), &[]);
    ada.start(&ada.sop("nodes: { ask: { approval: Go on?, approvers: bob } }"), &[]);
    ada.add_task("More", &[]);
    until_notices(&world, "good", &["sent"; 2]);
    for name in ["ada", "bob"] {
        until_notices(&world, name, &["sent"]);
    }
    let heard = ["good", "ada", "bob"].map(|name| events(&receiver.requests_to(name)).join(" "));
    assert_eq!(heard, ["run_succeeded task_added", "run_failed", "approval"]);
}

#[test]
fn webhooks_go_only_where_the_operator_allows() {
    let mut world = World::new();
    let receiver = Receiver::of(&mut world);
    receiver.subscribe(&world, "hook", "webhook", &[]);
    receiver.reply((StatusCode::TEMPORARY_REDIRECT, [("location", receiver.url("elsewhere"))]));
    assert_has(&world.baton(&["notify", "test", "hook"]).fails(1), "No redirect is followed");

    for (hosts, words) in [("hooks.example.test", "may not go to"), ("open", "no public address")] {
        world.baton(&["down"]).ok();
        world.set("BATON_WEBHOOK_HOSTS", hosts);
        for url in [receiver.url("new"), receiver.url("new").replace("127.0.0.1", "localhost")] {
            assert_has(&world.baton_with_stdin(&["notify", "add", "new", "--medium", "slack"], &url).fails(1), words);
        }
        assert_has(&world.baton(&["notify", "test", "hook"]).fails(1), "to `webhook_hosts`");
    }
    assert_eq!(["hook", "elsewhere"].map(|name| receiver.requests_to(name).len()), [1, 0]);
}
