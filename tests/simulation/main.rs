//! A fleet in memory, on virtual time, from a seed.
//!
//! The engine, placement, holds, presences, the lease watch and the runner's tenure are the real code.
//! Transactions, the network, clocks and sandboxes are modelled. `BATON_SEEDS=FIRST..END` picks the seeds.

#![allow(clippy::unwrap_used)]

mod checks;
mod database;
mod network;
mod plane;
mod runner;
mod world;

use std::ops::Range;

use self::world::{Safeguard, Tally, World};

const QUICK_SEEDS: Range<u64> = 0..200;

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("BATON_SEEDS") else { return QUICK_SEEDS };
    let (first, end) = range.split_once("..").expect("write BATON_SEEDS like 0..10000");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn no_seed_breaks_a_promise() {
    let mut tally = Tally::default();
    for seed in seeds() {
        // The real code may panic too, and that must name the seed as well.
        let played = std::panic::catch_unwind(|| World::new(seed, None).play());
        let played = played.unwrap_or_else(|_| Err("it panicked".into()));
        tally.add(played.unwrap_or_else(|broken| {
            panic!("seed {seed}: {broken}\nTo play it alone: BATON_SEEDS={seed}..{}", seed + 1)
        }));
    }
    println!("{} seeds: {tally}", seeds().count());
    if seeds().count() >= QUICK_SEEDS.count() {
        assert_eq!(tally.never_seen(), [], "the faults no longer reach these cases");
    }
}

#[test]
fn each_safeguard_is_missed_when_it_is_taken_out() {
    for (left_out, symptom) in [
        (Safeguard::Fence, "was started twice"),
        (Safeguard::Freezing, "runs without its lease"),
        (Safeguard::SessionCheck, "runs without its lease"),
    ] {
        let mut failures = QUICK_SEEDS.filter_map(|seed| World::new(seed, Some(left_out)).play().err());
        assert!(failures.any(|broken| broken.contains(symptom)), "no seed misses {left_out:?}");
    }
}
