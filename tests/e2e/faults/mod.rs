//! The fault run: real daemons on hosts of their own, under a steady load and one fault after another.
//!
//! `BATON_FAULT_RUNS` says how many runs, and `BATON_FAULT_SEED` in which order the faults come.

mod audit;
mod load;
mod storm;

const LEASE_SECONDS: u64 = 4;

mod as_root {
    use super::{LEASE_SECONDS, audit, load, storm};
    use crate::cluster::{Cluster, Terms, assert_nothing_is_left};
    use crate::harness::{number_from, until};

    const QUICK_RUNS: u64 = 40;
    /// S3 refuses a control plane whose clock is off by a quarter of an hour.
    const SKEWS: [Option<&str>; 5] = [None, Some("+10m"), None, Some("-2d"), Some("+3h")];

    #[test]
    fn no_fault_loses_a_run_a_result_or_a_log_byte() {
        let wanted = number_from("BATON_FAULT_RUNS").unwrap_or(QUICK_RUNS) as usize;
        let seed = number_from("BATON_FAULT_SEED").unwrap_or(1);
        let (began, mut cluster) =
            (std::time::Instant::now(), Cluster::start(Terms { lease_seconds: LEASE_SECONDS, slots: 4, skews: SKEWS }));
        let (login, progress) = (cluster.login(), load::Progress::default());
        let runs = std::thread::scope(|scope| {
            let load = scope.spawn(|| load::apply(&login, wanted, &progress));
            let faults = storm::rage(&mut cluster, seed, &progress, || load.is_finished());
            println!("Faults of seed {seed}: {faults:?}");
            load.join().unwrap()
        });
        let audited = audit::runs(&login, &runs);
        assert_eq!(cluster.count("runs WHERE caller IS NULL"), runs.len());
        for unfinished in ["runs WHERE status NOT IN ('succeeded', 'failed')", "mailbox"] {
            until(&format!("no {unfinished}"), || cluster.count(unfinished) == 0);
        }
        assert_nothing_is_left(&mut cluster);
        println!("{} runs in {:.0?}: {audited:?}", runs.len(), began.elapsed());
    }
}
