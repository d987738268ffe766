use std::collections::BTreeMap;

use super::*;
use crate::Timestamp;

const GIB: u64 = 1 << 30;

pub(super) fn runner(name: &str, slots: u32) -> Candidate {
    Candidate {
        id: name.into(),
        name: name.into(),
        profile: Profile { slots, cpu_millis: 8000, memory_bytes: 16 * GIB, ..Profile::default() },
        disk: Disk { free_bytes: 100 * GIB, free_inodes: 1000, reserve_bytes: GIB, reserve_inodes: 10 },
        ..Candidate::default()
    }
}

fn fleet(runners: impl Into<Vec<Candidate>>) -> Fleet {
    Fleet::new(Into::<Vec<_>>::into(runners), BTreeMap::new(), &BTreeMap::new())
}

pub(super) fn script(project: &str, person: &str) -> Demand {
    Demand { owner: Owner { project: project.into(), person: person.into() }, sandboxed: true, ..Demand::default() }
}

fn sized(cpus: u64, memory_gib: u64, disk_gib: u64) -> Demand {
    let resources = Resources { cpu_millis: cpus * 1000, memory_bytes: memory_gib * GIB, disk_bytes: disk_gib * GIB };
    Demand { resources, ..script("web", "admin") }
}

/// Each job is named as its queue is. Queues that come first are older.
pub(super) fn queues(queues: &[(&str, Demand, usize)]) -> Vec<Queue> {
    let queue = |(age, (key, demand, jobs)): (i64, &(&str, Demand, usize))| {
        let job = Waiting { attempt: key.to_string(), since: Timestamp(age), ..Waiting::default() };
        Queue { key: key.to_string(), demand: demand.clone(), jobs: vec![job; *jobs].into() }
    };
    (0..).zip(queues).map(queue).collect()
}

fn served(placement: &Placement) -> String {
    placement.offers.iter().map(|offer| offer.attempt.as_str()).collect()
}

fn reason(runners: impl Into<Vec<Candidate>>, demand: Demand) -> String {
    fleet(runners).place(queues(&[("a", demand, 9)])).obstacles["a"].to_string()
}

#[test]
fn jobs_spread_over_free_slots_until_there_are_none() {
    let placement = fleet([runner("small", 1), runner("large", 3)]).place(queues(&[("a", script("web", "a"), 5)]));
    let runners: Vec<_> = placement.offers.iter().map(|offer| &offer.runner).collect();
    assert_eq!(runners, ["large", "large", "large", "small"]);
    assert_eq!(placement.obstacles["a"].to_string(), "waiting its turn: every slot is taken on `large`, `small`");
}

#[test]
fn the_warmest_runner_with_room_wins_and_is_not_waited_for() {
    let mut queues = queues(&[("a", script("web", "a"), 3)]);
    queues[0].jobs.iter_mut().for_each(|job| job.warmth = [("warm".into(), 1), ("hot".into(), 4)].into());
    let placement = fleet([runner("cold", 9), runner("warm", 1), runner("hot", 1)]).place(queues);
    assert_eq!(placement.offers.iter().map(|offer| &offer.runner).collect::<Vec<_>>(), ["hot", "warm", "cold"]);
}

#[test]
fn a_built_in_job_waits_for_no_slot_and_no_cap() {
    let quotas = [("web".to_owned(), Quota { max_running: Some(1), ..Quota::default() })].into();
    let mut fleet = Fleet::new(vec![runner("busy", 1)], quotas, &BTreeMap::new());
    fleet.add_load("busy", &script("web", "a"), 1);
    let merge = Demand { sandboxed: false, ..script("web", "a") };
    assert_eq!(served(&fleet.place(queues(&[("s", script("web", "a"), 1), ("m", merge, 1)]))), "m");
}

#[test]
fn projects_share_by_weight_and_people_equally() {
    let quotas = [("web".to_owned(), Quota { weight: 3, ..Quota::default() })].into();
    let waiting = [("a", script("web", "a"), 20), ("b", script("web", "b"), 20), ("c", script("api", "c"), 20)];
    let served = served(&Fleet::new(vec![runner("r", 8)], quotas, &BTreeMap::new()).place(queues(&waiting)));
    assert_eq!(['a', 'b', 'c'].map(|queue| served.matches(queue).count()), [3, 3, 2]);
}

#[test]
fn one_slot_goes_round() {
    let waiting = [("a", script("web", "a"), 9), ("b", script("web", "b"), 9), ("c", script("api", "c"), 9)];
    let (mut turns, mut order) = (BTreeMap::new(), String::new());
    for _ in 0..8 {
        let placement = Fleet::new(vec![runner("r", 1)], BTreeMap::new(), &turns).place(queues(&waiting));
        order += &served(&placement);
        turns.extend(placement.turns);
    }
    assert_eq!(order, "acbcacbc");
}

#[test]
fn priority_orders_a_project_and_takes_nothing_from_another() {
    let urgent = Demand { priority: Priority::Urgent, ..script("web", "b") };
    let low = Demand { priority: Priority::Low, ..script("api", "c") };
    let waiting = queues(&[("n", script("web", "a"), 9), ("l", low, 9), ("u", urgent, 2)]);
    assert_eq!(served(&fleet([runner("r", 6)]).place(waiting)), "ululnl");
}

#[test]
fn caps_count_what_runs_on_a_runner_that_is_away() {
    let quota = Quota { max_running: Some(4), max_per_person: Some(3), ..Quota::default() };
    let mut fleet = Fleet::new(vec![runner("r", 9)], [("web".to_owned(), quota)].into(), &BTreeMap::new());
    fleet.add_load("away", &script("web", "a"), 2);
    let alone = fleet.clone().place(queues(&[("a", script("web", "a"), 9)]));
    assert_eq!(
        (served(&alone), &alone.obstacles["a"]),
        ("a".into(), &Obstacle::PersonCap { person: "a".into(), cap: 3 })
    );
    let other = fleet.place(queues(&[("b", script("web", "b"), 9)]));
    assert_eq!(served(&other), "bb");
    assert_eq!(other.obstacles["b"], Obstacle::ProjectCap { project: "web".into(), cap: 4 });
}

#[test]
fn small_jobs_do_not_starve_a_large_one() {
    let mut fleet = fleet([runner("r", 9)]);
    fleet.add_load("r", &sized(1, 0, 0), 2);
    let waiting = queues(&[("L", sized(8, 0, 0), 1), ("s", sized(1, 0, 0), 5), ("u", sized(0, 0, 0), 1)]);
    let placement = fleet.place(waiting);
    assert_eq!(served(&placement), "u");
    assert!(placement.obstacles["s"].to_string().ends_with("room is kept for a larger node ahead of it on `r`"));
}

#[test]
fn a_limit_is_never_placed_where_it_would_be_ignored() {
    let demand = Demand { limits: ["memory".to_owned()].into(), ..script("web", "a") };
    assert!(reason([runner("loose", 8)], demand.clone()).contains("enforces the limit `memory`"));
    let mut strict = runner("strict", 1);
    strict.profile.limits.insert("memory".into());
    let placement = fleet([runner("loose", 8), strict]).place(queues(&[("a", demand, 2)]));
    assert_eq!(placement.offers, [Offer { attempt: "a".into(), runner: "strict".into(), pick: None }]);
}

#[test]
fn each_obstacle_is_named() {
    let (plain, job) = (|| runner("r", 9), || script("web", "a"));
    let disk = |disk| Candidate { disk, ..plain() };
    let foreign = Scope { projects: ["api".to_owned()].into(), ..Scope::default() };
    assert!(reason([], job()).starts_with("no runner is connected"));
    for (runner, demand, words) in [
        (plain(), Demand { runner: Some("laptop".into()), ..job() }, "can reach the repository"),
        (Candidate { scope: foreign, ..plain() }, job(), "serves the project `web`"),
        (plain(), Demand { labels: [("zone".into(), "lab".into())].into(), ..job() }, "the labels `zone=lab`"),
        (plain(), sized(12, 0, 0), "needs 12 CPUs, and the largest fitting runner has 8"),
        (plain(), sized(0, 32, 0), "needs 32.0 GiB of memory, and the largest fitting runner has 16.0 GiB"),
        (plain(), sized(0, 0, 100), "`r` has 100.0 GiB, and needs 101.0 GiB"),
        (disk(Disk { free_bytes: 5, ..plain().disk }), job(), "`r` has 5 B, and needs 1.0 GiB"),
        (disk(Disk { free_inodes: 5, ..plain().disk }), job(), "short of inodes (`r`)"),
        (Candidate { draining: true, ..plain() }, job(), "is drained (`r`)"),
        (plain(), sized(3, 0, 0), "other nodes have the CPUs that it needs on `r`"),
        (plain(), sized(0, 6, 0), "other nodes have the memory"),
        (plain(), sized(0, 0, 50), "other nodes have the disk space"),
    ] {
        let reason = reason([runner], demand);
        assert!(reason.contains(words), "{reason}");
    }
}

#[test]
fn an_invite_with_labels_fixes_them() {
    let labels = |pairs: &[(&str, &str)]| pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    let scope = Scope { labels: labels(&[("zone", "lab"), ("gpu", "no")]), ..Scope::default() };
    assert_eq!(scope.labels_for(labels(&[("zone", "lab")])), Ok(scope.labels.clone()));
    assert!(scope.labels_for(labels(&[("zone", "prod")])).unwrap_err().contains("drop `zone=prod`"));
    assert_eq!(Scope::default().labels_for(labels(&[("a", "b")])), Ok(labels(&[("a", "b")])));
}

#[test]
fn a_project_that_runs_less_cannot_starve_a_large_node_of_another() {
    let (large, small) = (sized(8, 0, 0), Demand { owner: script("api", "a").owner, ..sized(4, 0, 0) });
    let turns = [(large.owner.clone(), 1), (small.owner.clone(), 2)].into();
    let mut fleet = Fleet::new(vec![runner("one", 9)], BTreeMap::new(), &turns);
    fleet.add_load("one", &script("web", "admin"), 2);
    fleet.add_load("one", &small, 1);
    let placement = fleet.place(queues(&[("s", small, 9), ("l", large, 1)]));
    assert_eq!(
        placement.obstacles["s"].to_string(),
        "waiting its turn: room is kept for a larger node ahead of it on `one`"
    );
    assert_eq!(served(&placement), "");
}
