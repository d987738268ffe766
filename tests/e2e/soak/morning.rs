//! What the team must find.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;

use serde_json::Value;

use super::evening::{Office, name_of};
use super::vitals::median;
use super::work::{Budget, Kind};
use crate::cluster::assert_nothing_is_left;
use crate::harness::{Model, assert_has, assert_lacks};

const TASKS_FOR_A_MEDIAN: usize = 50;

pub fn inspect(office: &mut Office) {
    let listed = office.cluster.world.json(&["task", "list", "--all"]);
    let card_of = |key: &str| listed.as_array().unwrap().iter().find(|card| card["key"] == key).unwrap().clone();
    let cards: Vec<_> = office.tasks.iter().map(|task| card_of(&task.key)).collect();
    let merged = check_endings(office, &cards);
    check_repository(office, &merged);
    check_digests(office, &merged);
    check_spend(office, &cards);
    check_fairness(office);
    assert_nothing_is_left(&mut office.cluster);
    let outcomes = "SELECT result -> 'ending' ->> 'outcome' AS outcome, COUNT(*) FROM attempts
        WHERE result IS NOT NULL GROUP BY outcome ORDER BY outcome";
    println!("Attempts: {}", office.cluster.world.database().query(outcomes).replace('|', " ").replace('\n', ", "));
}

/// Returns the numbers of those that are merged.
fn check_endings(office: &Office, cards: &[Value]) -> BTreeSet<usize> {
    let mut endings = BTreeMap::<_, u32>::new();
    for (number, card) in cards.iter().enumerate() {
        let (column, reason) = (card["column"].as_str().unwrap(), card["block"]["reason"].as_str().unwrap_or_default());
        let is_right = match Kind::of(number) {
            Kind::Plain | Kind::Clashing => column == "Done",
            Kind::Delicate => column == "Acceptance",
            Kind::Broken => reason.contains("the script exited with code 1"),
            Kind::Endless => reason.contains("the budget `usd: 0.02` is used up"),
        };
        assert!(
            is_right,
            "{card:#}\n{}",
            office.cluster.world.baton(&["events", card["run"].as_str().unwrap()]).stdout
        );
        *endings.entry((Kind::of(number), column)).or_default() += 1;
    }
    println!("Endings: {endings:?}");
    (0..cards.len()).filter(|&number| cards[number]["column"] == "Done").collect()
}

fn check_repository(Office { team, tasks, cluster, .. }: &mut Office, merged: &BTreeSet<usize>) {
    let number_of = |file: &Value| file["name"].as_str().unwrap().parse().unwrap();
    assert_eq!(&team.list("contents/chores").iter().map(number_of).collect::<BTreeSet<usize>>(), merged);
    for pair in 0..=(tasks.len() - 2) / 10 {
        assert_lacks(&team.get(&format!("raw/shared-{pair}.txt")).to_string(), "<<<");
    }
    let pages = (1..).map(|page| team.list(&format!("pulls?state=all&limit=50&page={page}")));
    let pulls: Vec<_> = pages.take_while(|page| !page.is_empty()).flatten().collect();
    let delicate = (0..tasks.len()).filter(|&number| Kind::of(number) == Kind::Delicate).count();
    let count = |key: &str, value: Value| pulls.iter().filter(|pull| pull[key] == value).count();
    assert_eq!(count("state", "closed".into()), merged.len());
    assert_eq!(pulls.len(), merged.len() + delicate);

    let conflicts = cluster.count("attempts WHERE result -> 'ending' ->> 'reason' LIKE '%shared-%.txt%'");
    assert!(conflicts > 0);
    println!(
        "Gitea has {} pull requests. It merged {}, and {} more half-way. {conflicts} conflicts went back to their agents.",
        pulls.len(),
        count("merged", true.into()),
        merged.len() - count("merged", true.into())
    );
}

fn check_digests(Office { people, tasks, .. }: &Office, merged: &BTreeSet<usize>) {
    let keys_in = |list: &Value| -> BTreeSet<_> {
        list.as_array().unwrap().iter().map(|entry| entry["task"].as_str().unwrap().to_owned()).collect()
    };
    for (person, laptop) in people.iter().enumerate() {
        let digest = laptop.json(&["digest"]);
        assert_eq!(keys_in(&digest["shipped"]), merged.iter().map(|&number| tasks[number].key.clone()).collect());
        assert_has(digest["shipped"][0]["detail"].as_str().unwrap(), "/pulls/");
        let own = tasks.iter().enumerate().filter(|(number, task)| task.person == person && !merged.contains(number));
        assert_eq!(keys_in(&digest["waiting"]), own.map(|(_, task)| task.key.clone()).collect(), "{digest:#}");
    }
}

fn check_spend(Office { cluster, counts, .. }: &mut Office, cards: &[Value]) {
    let costs: Vec<_> = cards.iter().map(|card| card["usd"].as_f64().unwrap()).collect();
    let (highest, total) = (costs.iter().copied().fold(0.0, f64::max), costs.iter().sum::<f64>());
    for (number, (card, cost)) in cards.iter().zip(&costs).enumerate() {
        let sql = format!(
            "SELECT MAX(nano_usd) / 1e9 FROM model_requests WHERE family = '{}'",
            card["run"].as_str().unwrap()
        );
        let dearest_request: f64 = cluster.world.database().query(&sql).parse().unwrap();
        assert!(cost - dearest_request < Budget::of(number).usd, "{card:#}");
    }
    assert!((cluster.world.json(&["digest"])["usd"].as_f64().unwrap() - total).abs() < 1e-6);

    let (answers, limits) = (counts.answers.load(Ordering::Relaxed), counts.limits.load(Ordering::Relaxed));
    let metered = cluster.count(&format!("model_requests WHERE output = {}", Model::OUTPUT_TOKENS)) as u64;
    // A runner that is killed takes the record of an answer in flight with it.
    let was_cut_off = "result -> 'ending' ->> 'outcome' IN ('lost', 'cancelled', 'failed')";
    let lost = cluster.count(&format!("attempts WHERE pick IS NOT NULL AND {was_cut_off}")) as u64;
    assert!(limits > 0 && (answers.saturating_sub(lost)..=answers).contains(&metered), "{metered} of {answers}");
    println!("${total:.2} in all, and ${highest:.4} at most for a task.");
    println!("{metered} of {answers} answers were metered. {limits} usage limits.");
}

/// The others must not wait behind the first person's half.
fn check_fairness(Office { cluster, people, tasks, .. }: &mut Office) {
    let database = cluster.world.database();
    let starts = database.query(
        "SELECT started_by FROM attempts JOIN runs ON runs.id = run WHERE pick IS NOT NULL AND start_time IS NOT NULL
        ORDER BY start_time",
    );
    let first_start = |person| starts.lines().position(|name| name == name_of(person)).unwrap() + 1;
    let latest = (0..people.len()).map(first_start).max().unwrap();
    assert!(latest <= 2 * people.len(), "someone's first agent was number {latest}");

    let ends_of = |whose: &str| {
        let sql = format!(
            "SELECT (end_time - (SELECT MIN(start_time) FROM attempts WHERE pick IS NOT NULL)) / 1000
            FROM tasks WHERE stage = 'done' AND owner {whose} 'user-0'"
        );
        median(database.query(&sql).lines().map(|seconds| seconds.parse().unwrap()).collect())
    };
    let (first, others) = (ends_of("="), ends_of("<>"));
    println!("Everyone had an agent among the first {latest}.");
    println!("The median task was merged after {first} s for the first person, and {others} s for the others.");
    assert!(tasks.len() < TASKS_FOR_A_MEDIAN || others < first);
}
