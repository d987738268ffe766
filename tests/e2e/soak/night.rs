//! The hours in between: one mishap after another, until nothing moves by itself.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::evening::Office;
use super::vitals::Vitals;
use crate::cluster::{Cluster, PLANES, RUNNERS};
use crate::harness::descendants;

const STEP: Duration = Duration::from_secs(2);
const STEPS_PER_MISHAP: usize = 8;
/// The first control plane and the first runner live through the night, so that their growth would show.
const MISHAPS: [Mishap; 5] = [
    Mishap::KillRunner(RUNNERS.start + 1),
    Mishap::KillControlPlane(PLANES.start + 1),
    Mishap::KillAgent,
    Mishap::KillRunner(RUNNERS.start + 2),
    Mishap::StopAll,
];

#[derive(Debug, Clone, Copy)]
enum Mishap {
    KillRunner(usize),
    KillControlPlane(usize),
    KillAgent,
    /// And its undo.
    StopAll,
}

pub fn pass(Office { cluster, .. }: &mut Office, patience: Duration) -> Vitals {
    let (began, mut vitals) = (Instant::now(), Vitals::default());
    let (mut mishaps, mut counts) = (MISHAPS.into_iter().cycle(), BTreeMap::<_, u32>::new());
    // Agents run for seconds at a time, so a strike at one waits for the next that starts.
    let mut missed = None;
    for step in 1.. {
        std::thread::sleep(STEP);
        vitals.sample(cluster);
        let moving = count_moving(cluster);
        if moving == 0 {
            break;
        }
        assert!(began.elapsed() < patience, "it took too long:\n{}", cluster.world.baton(&["board"]).stdout);
        let due = if step % STEPS_PER_MISHAP == 2 { mishaps.next() } else { missed.take() };
        let Some(mishap) = due else { continue };
        let hits = counts.entry(mishap.name()).or_default();
        if mishap.strike(cluster) {
            *hits += 1;
            println!("{:>5.0?}: {moving} tasks move; {mishap:?}", began.elapsed());
        } else {
            missed = Some(mishap);
        }
    }
    println!("Mishaps: {counts:?}");
    assert!(!vitals.is_of_a_long_night() || counts.values().all(|&hits| hits > 0));
    vitals
}

/// The tasks that have not ended, and do not wait for a person or a budget.
fn count_moving(cluster: &mut Cluster) -> usize {
    let stands = "SELECT 1 FROM nodes WHERE nodes.run = tasks.run AND (status = 'failed' OR (status = 'waiting'
        AND CAST(state -> 'wait' AS TEXT) SIMILAR TO '%(person|resume)%'))";
    cluster.count(&format!("tasks WHERE end_time IS NULL AND NOT EXISTS ({stands})"))
}

impl Mishap {
    fn name(self) -> String {
        format!("{self:?}").split('(').next().unwrap().to_owned()
    }

    /// Returns false if there was nothing to hit.
    fn strike(self, cluster: &mut Cluster) -> bool {
        match self {
            Self::KillRunner(position) | Self::KillControlPlane(position) => {
                cluster.daemons[position].kill();
                cluster.daemons[position].start_again(&cluster.world);
            }
            Self::KillAgent => {
                let processes = cluster.daemons[RUNNERS].iter().flat_map(|runner| descendants(runner.process_id()));
                let is_agent = |id: &u32| {
                    std::fs::read_to_string(format!("/proc/{id}/comm")).is_ok_and(|it| it.starts_with("claude"))
                };
                let agent = processes.into_iter().find(is_agent).map(|id| Pid::from_raw(id.try_into().unwrap()));
                return agent.is_some_and(|agent| kill(agent, Signal::SIGKILL).is_ok());
            }
            Self::StopAll => {
                cluster.world.baton(&["stop", "--all"]).ok();
                assert_eq!(cluster.count("attempts WHERE sandboxed AND phase = 'running'"), 0);
                cluster.world.baton(&["stop", "--all", "--undo"]).ok();
            }
        }
        true
    }
}
