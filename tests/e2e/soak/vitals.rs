//! The memory and the descriptors of the daemons that are never killed.

use std::fs;

use crate::cluster::{Cluster, PLANES, RUNNERS};

const WATCHED: [(&str, usize); 2] = [("control plane", PLANES.start), ("runner", RUNNERS.start)];
/// A shorter night is over before the pools and the caches have filled.
const SAMPLES_NEEDED: usize = 100;
const MEMORY_GROWTH: f64 = 1.2;
/// A pool of connections may have a few more.
const SPARE_DESCRIPTORS: u64 = 10;

#[derive(Default)]
pub struct Vitals(Vec<[Sample; 2]>);

#[derive(Clone, Copy)]
struct Sample {
    /// What it has allocated, without the pages of its program.
    memory_mib: u64,
    descriptors: u64,
}

impl Vitals {
    pub fn sample(&mut self, cluster: &Cluster) {
        self.0.push(WATCHED.map(|(_, position)| Sample::of(cluster.daemons[position].process_id())));
    }

    pub fn is_of_a_long_night(&self) -> bool {
        self.0.len() >= SAMPLES_NEEDED
    }

    /// The first quarter of the night is for warming up, and the last is held against the second.
    pub fn assert_flat(&self, cluster: &Cluster) {
        for (index, (name, position)) in WATCHED.into_iter().enumerate() {
            let medians = |of: fn(Sample) -> u64| -> Vec<_> {
                let quarters = self.0.chunks(self.0.len().div_ceil(4));
                quarters.map(|quarter| median(quarter.iter().map(|samples| of(samples[index])).collect())).collect()
            };
            let (memory, descriptors) = (medians(|sample| sample.memory_mib), medians(|sample| sample.descriptors));
            let idle = Sample::of(cluster.daemons[position].process_id()).descriptors;
            println!("The {name}, by quarter: {memory:?} MiB, {descriptors:?} descriptors, and {idle} when idle");
            if self.is_of_a_long_night() {
                assert!(memory[3] as f64 <= memory[1] as f64 * MEMORY_GROWTH, "the {name}'s memory grows");
                assert!(
                    descriptors[3].max(idle) <= descriptors[1] + SPARE_DESCRIPTORS,
                    "the {name}'s descriptors grow"
                );
            }
        }
    }
}

impl Sample {
    fn of(process: u32) -> Self {
        let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        let kib: u64 = line.trim_end_matches("kB").trim().parse().unwrap();
        Self { memory_mib: kib >> 10, descriptors: fs::read_dir(format!("/proc/{process}/fd")).unwrap().count() as u64 }
    }
}

pub fn median(mut values: Vec<u64>) -> u64 {
    values.sort_unstable();
    values[values.len() / 2]
}
