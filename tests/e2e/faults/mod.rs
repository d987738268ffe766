//! The fault run: real daemons on hosts of their own, under a steady load and one fault after another.
//!
//! `BATON_FAULT_RUNS` says how many runs, and `BATON_FAULT_SEED` in which order the faults come.

mod audit;
mod cluster;
mod hosts;
mod load;
mod storm;

mod as_root {
    use super::cluster::Cluster;
    use super::{audit, load, storm};

    const QUICK_RUNS: u64 = 40;

    fn number_from(variable: &str) -> Option<u64> {
        std::env::var(variable).ok().map(|text| text.parse().unwrap())
    }

    #[test]
    fn no_fault_loses_a_run_a_result_or_a_log_byte() {
        let wanted = number_from("BATON_FAULT_RUNS").unwrap_or(QUICK_RUNS) as usize;
        let seed = number_from("BATON_FAULT_SEED").unwrap_or(1);
        let (began, mut cluster) = (std::time::Instant::now(), Cluster::start());
        let (login, progress) = (cluster.login(), load::Progress::default());
        let runs = std::thread::scope(|scope| {
            let load = scope.spawn(|| load::apply(&login, wanted, &progress));
            let faults = storm::rage(&mut cluster, seed, &progress, || load.is_finished());
            println!("Faults of seed {seed}: {faults:?}");
            load.join().unwrap()
        });
        let audited = audit::runs(&login, &runs);
        audit::leftovers(&mut cluster, runs.len());
        println!("{} runs in {:.0?}: {audited:?}", runs.len(), began.elapsed());
    }
}
