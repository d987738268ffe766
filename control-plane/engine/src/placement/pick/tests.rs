use std::time::Duration;

use super::*;
use crate::Provider::{Anthropic, Google, Openai};
use crate::Trouble;
use crate::account::tests::{account, rebuff};
use crate::placement::tests::{queues, runner, script};
use crate::placement::{Fleet, ProviderUse};

const RESET: Timestamp = Timestamp(60_000);

fn runtime(name: &str, rank: u32, providers: &[Provider]) -> Runtime {
    let way = |&provider| ProviderUse { provider, automatic: true, subscription: name != "api" };
    Runtime { name: name.into(), version: "1".into(), rank, providers: providers.iter().map(way).collect() }
}

fn on(runtime: &str, accounts: &[&str]) -> Choice {
    let accounts = accounts.iter().map(ToString::to_string).collect();
    Choice { runtime: Some(runtime.to_owned()).filter(|name| !name.is_empty()), accounts, ..Choice::default() }
}

fn held(name: &str) -> Account {
    let mut account = account(name, Anthropic);
    account.close(rebuff(Trouble::Limit, Some(Duration::from_secs(60))), Timestamp(0));
    account
}

/// What each of some equal jobs is given as `runtime/account@runner`, or last why it waits.
fn place(accounts: Vec<Account>, choices: &[Choice], jobs: usize, now: Timestamp) -> Vec<String> {
    let [mut first, mut second] = [runner("first", 50), runner("second", 9)];
    first.profile.runtimes = vec![runtime("codex", 1, &[Openai]), runtime("api", 9, &[Anthropic, Openai])];
    second.profile.runtimes = vec![runtime("claude", 0, &[Anthropic]), runtime("own", 20, &[])];
    let mut fleet = Fleet::new(vec![first, second], BTreeMap::new(), &BTreeMap::new());
    fleet.accounts = Accounts::at(now);
    fleet.accounts.add_project("web", accounts.into_iter());

    let demand = Demand { choices: choices.to_vec(), ..script("web", "admin") };
    let placement = fleet.place(queues(&[("a", demand, jobs)]));
    let picks = placement.offers.into_iter().map(|offer| {
        let pick = offer.pick.unwrap();
        format!("{}/{}@{}", pick.runtime, pick.account.unwrap_or_default(), offer.runner)
    });
    picks.chain(placement.obstacles.values().map(Obstacle::to_string)).collect()
}

fn place_one(accounts: Vec<Account>, choices: &[Choice]) -> String {
    place(accounts, choices, 1, Timestamp(0)).remove(0)
}

#[test]
fn with_none_named_the_first_runtime_that_has_an_account_and_a_runner_is_used() {
    let both = || vec![account("gpt", Openai), account("work", Anthropic)];
    assert_eq!(place_one(both(), &[on("", &[])]), "claude/work@second");
    assert_eq!(place_one(vec![account("gpt", Openai)], &[on("", &[])]), "codex/gpt@first");
    assert_eq!(place_one(both(), &[Choice { model: Some("gpt-5.5".into()), ..on("", &[]) }]), "codex/gpt@first");
    assert_eq!(place_one(both(), &[on("api", &[])]), "api/gpt@first");
    assert_eq!(place_one(Vec::new(), &[on("own", &[])]), "own/@second");
}

#[test]
fn a_held_account_is_left_only_for_one_that_was_named() {
    let accounts = || vec![held("work"), account("spare", Anthropic), account("gpt", Openai)];
    let waits = "the account `work` has reached its usage limit, and is held until 1970-01-01T00:01:00Z";
    assert_eq!(place_one(accounts(), &[on("", &[])]), waits);
    assert_eq!(place_one(accounts(), &[on("gone", &[]), on("claude", &["work"])]), waits);
    assert_eq!(place_one(accounts(), &[on("", &["work", "spare"])]), "claude/spare@second");
    assert_eq!(place_one(accounts(), &[on("claude", &[]), on("codex", &[])]), "codex/gpt@first");
}

#[test]
fn a_pool_is_filled_evenly_up_to_its_caps_and_then_waited_for() {
    let pooled = |account, cap| Account { pool: Some("team".into()), max_running: Some(cap), ..account };
    let team = [pooled(held("a"), 9), pooled(account("b", Anthropic), 2), pooled(account("c", Anthropic), 1)];
    for names in [&["team", "spare"][..], &[]] {
        let accounts = [&team[..], &[account("spare", Anthropic)]].concat();
        let placed = place(accounts, &[on("", names)], 5, Timestamp(0));
        assert_eq!(placed[..3], ["claude/b@second", "claude/c@second", "claude/b@second"]);
        assert_eq!(placed[3..], ["the account `b` is at its cap of 2 agents at once"]);
    }
}

#[test]
fn at_the_reset_one_goes_first() {
    let placed = place(vec![held("work")], &[on("", &[])], 50, RESET);
    assert_eq!(placed, ["claude/work@second", "another node tries first whether the account `work` works again"]);
}

#[test]
fn what_cannot_be_paired_is_named() {
    let subscription = |owner: &str| Account { subscription: true, owner: owner.into(), ..account("mine", Anthropic) };
    let cases = [
        (subscription("other"), on("", &["mine"]), "no account or pool `mine`"),
        (subscription("admin"), on("api", &[]), "it takes anthropic (no subscription), openai (no subscription)"),
        (account("g", Google), on("", &[]), "no fitting runner has a runtime for any of the project's accounts"),
        (account("g", Google), on("gemini", &[]), "no fitting runner has the agent runtime `gemini`"),
    ];
    for (account, choice, words) in cases {
        let reason = place_one(vec![account], &[choice]);
        assert!(reason.contains(words), "{reason}");
    }
}
