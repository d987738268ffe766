//! Random graphs under random events, from fixed seeds.

use fastrand::Rng;

use super::bench::{Bench, delivered, exited, files};
use crate::*;

const SEEDS: u64 = 1500;
const MAX_EVENTS: usize = 5000;

fn random_sop(random: &mut Rng) -> String {
    let kinds =
        ["run: x", "run: x, retry: 1", "run: x, workspace: read", "agent: developer", "approval: x", "deliver: branch"];
    let mut text = String::new();
    // For each node, those at or before it that can mend something.
    let mut menders: Vec<Vec<usize>> = Vec::new();
    for node in 0..random.usize(1..9) {
        let kind = random.choice(kinds).unwrap();
        let needs: Vec<_> = (0..node).filter(|_| random.u8(..5) < 2).collect();
        let mut targets: Vec<_> = needs.iter().flat_map(|&need| menders[need].clone()).collect();
        let on_reject = match random.choice(&targets).filter(|_| random.bool()) {
            Some(target) => format!("{{ to: {target}, max: 2, then: {} }}", random.choice(["fail", "ask"]).unwrap()),
            None => "null".to_owned(),
        };
        text += &format!("  {node}: {{ {kind}, needs: {needs:?}, on_reject: {on_reject} }}\n");
        targets.extend((!kind.starts_with("deliver")).then_some(node));
        menders.push(targets);
    }
    text
}

fn random_report(job: &Job, random: &mut Rng) -> Report {
    // Few names, so that trees often repeat.
    let workspace = files(&random.u8(..4).to_string());
    match (job, random.u8(..20)) {
        (_, 0) => Report::Lost { reason: "gone".into() },
        (_, 1) => Report::Failed { reason: "broken".into(), artifacts: Vec::new() },
        (Job::Merge { .. }, 2) => Report::Merged { workspace, conflicts: vec!["file".into()] },
        (Job::Merge { .. }, _) => Report::Merged { workspace, conflicts: Vec::new() },
        (Job::Deliver { .. }, 2..5) => {
            Report::Delivered(Delivered { conflicts: vec!["file".into()], ..Delivered::default() })
        }
        (Job::Deliver { .. }, _) => delivered(),
        (_, 2..6) => exited(1, None),
        (_, _) => exited(0, Some(workspace)),
    }
}

/// One of the things that can happen next; `None` if nothing can.
fn random_event(run: &mut Bench, random: &mut Rng) -> Option<Event> {
    let mut events = Vec::new();
    for (&ticket, job) in &run.jobs {
        events.push(match run.nodes[ticket.node].status {
            NodeStatus::Queued => Event::JobAccepted { ticket },
            _ => Event::JobEnded { ticket, report: random_report(job, random) },
        });
    }
    for node in (0..run.nodes.len()).filter(|&node| run.nodes[node].question().is_some()) {
        let decision = if random.u8(..4) == 0 { Decision::Reject } else { Decision::Pass };
        events.push(Event::Decided {
            node,
            question: Some(run.nodes[node].ticket),
            decision,
            reason: "because".into(),
        });
    }
    if !run.timers.is_empty() && (events.is_empty() || random.bool()) {
        return Some(Event::TimeCame { ticket: run.timers.remove(0).0 });
    }
    random.choice(events).map(|event| if random.u8(..100) == 0 { Event::Cancelled } else { event })
}

/// Plays each seed's run until nothing more can happen. `check` sees it after every event.
fn play(mut check: impl FnMut(&mut Bench, &str, &mut Rng)) {
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let sop = random_sop(&mut random);
        let mut run = Bench::start(&sop);
        while let Some(event) = random_event(&mut run, &mut random) {
            let applied = run.send(event);
            assert!(matches!(applied, Ok(_) | Err(Halt::Stale)), "seed {seed}: {applied:?}\n{sop}");
            assert!(run.log.len() < MAX_EVENTS, "seed {seed} never ends:\n{sop}");
            check(&mut run, &sop, &mut random);
        }
        assert!(run.state.status.has_ended(), "seed {seed} is stuck:\n{sop}");
    }
}

#[test]
fn every_run_ends_with_every_node_ended_and_no_job_left() {
    play(|run, sop, _| {
        if run.state.status.has_ended() {
            assert!(run.jobs.is_empty() && run.nodes.iter().all(|node| node.status.has_ended()), "{sop}");
        }
        if run.state.status == RunStatus::Succeeded {
            assert!(run.nodes.iter().all(|node| node.status == NodeStatus::Succeeded), "{sop}");
        }
    });
}

#[test]
fn an_event_that_comes_again_changes_nothing() {
    play(|run, sop, random| {
        let earlier = random.choice(&run.log[1..]).cloned();
        if let Some(entry) = earlier {
            assert!(run.apply(entry.clone()).is_err(), "{entry:?}\n{sop}");
        }
    });
}

#[test]
fn replaying_the_log_gives_the_same_state() {
    play(|run, sop, _| {
        if !run.state.status.has_ended() {
            return;
        }
        let mut replay = Bench::unstarted(sop);
        for entry in &run.log {
            replay.apply(serde_json::from_str(&serde_json::to_string(entry).unwrap()).unwrap()).unwrap();
        }
        assert_eq!((&replay.state, &replay.nodes), (&run.state, &run.nodes));
    });
}

#[test]
fn no_delivery_carries_files_that_its_approvals_did_not_pass() {
    let mut gated_deliveries = 0;
    play(|run, sop, _| {
        for (ticket, job) in &run.jobs {
            let Job::Deliver { input, .. } = job else { continue };
            for approval in run.procedure.nearest_approvals(ticket.node) {
                let is_pass = |verdict: &&Verdict| verdict.node == approval && verdict.decision == Decision::Pass;
                assert!(run.verdicts.iter().filter(is_pass).any(|verdict| verdict.workspace == *input), "{sop}");
                gated_deliveries += 1;
            }
        }
    });
    assert!(gated_deliveries > 100);
}
