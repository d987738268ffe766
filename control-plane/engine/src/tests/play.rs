//! Random graphs under random events, from fixed seeds.

use fastrand::Rng;

use super::bench::{Bench, conflicted, exited, files, judged, lost, pushed};
use crate::*;

const SEEDS: u64 = 1500;
const MAX_EVENTS: usize = 5000;
/// Of one run. Each may start it all over.
const MAX_ACTS: usize = 4;

#[rustfmt::skip]
const KINDS: [&str; 18] = [
    "run: x", "run: x, retry: 1", "run: x, workspace: read", "run: x, repeatable: false", "agent: developer",
    "approval: x", "approval: x, timeout: 1h", "deliver: branch", "deliver: branch", "call: child", "wait: 1s",
    "wait: { signal: go }", "run: x, workspace: read", "run: x, workspace: read", "deliver: merge", "deliver: merge",
    "deliver: pull_request", "wait: { checks: pull_request, grace: 1ms }",
];

fn random_keys(node: usize, ancestors: &[usize], random: &mut Rng) -> Vec<String> {
    let chain = format!(
        "for_each: [a, b, c], from: \"'n{node}[' ~ (index - 1) ~ ']' if index\", if: index != {}",
        random.u8(..5)
    );
    let fan =
        random.choice(["for_each: []", "for_each: [a, b]", "for_each: [a, b, c], max_parallel: 1", &chain]).unwrap();
    let origin = random.choice(ancestors).map_or("base".to_owned(), |ancestor| format!("n{ancestor}"));
    let from = format!("from: {origin}");
    let choices: [&[&str]; 6] = [
        &[fan, fan, "if: 1 > 2", &from],
        &["join: any", "join: 2"],
        &["after: failure", "after: always"],
        &["on_failure: continue", "on_failure: ask"],
        &["lock: one", "lock: two"],
        &["column: Review", "column: Acceptance"],
    ];
    let chosen = choices.iter().filter_map(|keys| random.choice(*keys).filter(|_| random.u8(..4) == 0));
    chosen.map(ToString::to_string).collect()
}

fn random_sop(random: &mut Rng) -> String {
    let mut text = String::new();
    // For each node, those at or before it that can mend something.
    let mut menders: Vec<Vec<usize>> = Vec::new();
    for node in 0..random.usize(1..9) {
        let kind = random.choice(KINDS).unwrap();
        let needs: Vec<_> = (0..node).filter(|_| random.u8(..5) < 2).collect();
        let mut targets: Vec<_> = needs.iter().flat_map(|&need| menders[need].clone()).collect();
        let mut keys = random_keys(node, &targets, random);
        if let Some(target) = random.choice(&targets).filter(|_| random.bool()) {
            keys.push(format!(
                "on_reject: {{ to: n{target}, max: 2, then: {} }}",
                random.choice(["fail", "ask"]).unwrap()
            ));
        }
        let needs: Vec<_> = needs.iter().map(|need| format!("n{need}")).collect();
        text += &format!("  n{node}: {{ {kind}, needs: {needs:?}, {} }}\n", keys.join(", "));
        targets.extend((!kind.starts_with("deliver")).then_some(node));
        menders.push(targets);
    }
    text
}

/// Few names, so that trees often repeat.
fn random_files(random: &mut Rng) -> Workspace {
    files(&random.u8(..4).to_string())
}

fn random_report(job: &Job, random: &mut Rng) -> Report {
    let workspace = random_files(random);
    match (job, random.u8(..24)) {
        (_, 0) => lost(),
        (_, 1) => Report::Failed { reason: "broken".into(), artifacts: Vec::new() },
        (Job::Merge { .. }, 2) => Report::Merged { workspace, conflicts: vec!["file".into()] },
        (Job::Merge { .. }, _) => Report::Merged { workspace, conflicts: Vec::new() },
        (Job::Deliver(DeliverJob { act: Act::Merge { verified: Some(_) }, .. }), 12..) => Report::Overtaken(workspace),
        (Job::Deliver(_), 2..5) => conflicted("markers"),
        (Job::Deliver(job), roll) => {
            let left_to_forge = (roll < 8 && matches!(job.act, Act::Merge { .. })).then(|| ".".to_owned());
            Report::Delivered(Delivered {
                left_to_forge: Vec::from_iter(left_to_forge),
                ..pushed(&workspace.0[0].tree)
            })
        }
        (_, 2..5) => exited(1, None),
        (_, 5) => judged(Decision::Reject),
        (_, 6 | 7) => {
            use Interruption::*;
            let causes = [
                OutOfTime,
                OutOfBudget,
                AccountHeld("held".into()),
                Question("Which?".into()),
                RunnerStopped,
                Recalled,
            ];
            let checkpoint = Checkpoint { workspace: Some(workspace), conversation: None };
            Report::Interrupted { checkpoint, cause: random.choice(causes).unwrap() }
        }
        (_, _) => exited(0, Some(workspace)),
    }
}

fn random_news(child: &ChildRun, random: &mut Rng) -> News {
    let mut handover = child.inheritance.handing_on(random_files(random));
    handover.workspaces.extend(random.bool().then(|| files("second")));
    match random.u8(..10) {
        0 => News::failed("broken"),
        1 => News::rejected(Rejection::bare("because", random_files(random))),
        2 => News::Waiting,
        3 => News::Working,
        _ => News::Succeeded(Returned { handover, ..Returned::default() }),
    }
}

fn random_reply(run: &Bench, ticket: Ticket, random: &mut Rng) -> ForgeReply {
    let request = run.requests.iter().find_map(|(asked, request)| (*asked == ticket).then_some(request)).unwrap();
    let known_head = run.nodes[&ticket.node].round.input.as_ref().unwrap().0[0].commit.clone();
    let mut pull = Sighting { path: ".".into(), head: known_head.clone(), known_head, ..Sighting::default() };
    match (request, random.u8(..12)) {
        (_, 0) => return ForgeReply::Failed("refused".into()),
        (_, 1) => return ForgeReply::Delayed("it is down".into()),
        (ForgeRequest::Merge { .. }, 2..5) => return ForgeReply::NotYet("it is still checking".into()),
        (ForgeRequest::Watch { .. }, 2) => pull.head = "theirs".into(),
        (ForgeRequest::Watch { .. }, 3 | 4) => {
            pull.checks.push(Check { name: "ci".into(), state: CheckState::Failed, details: String::new() });
        }
        (ForgeRequest::Watch { .. }, 5) => {
            pull.objections.push(Objection { id: "1".into(), author: "reviewer".into(), text: String::new() });
        }
        (ForgeRequest::Watch { .. }, _) => {}
        _ => return ForgeReply::Done { url: "url".into(), commit: None },
    }
    ForgeReply::Sighted(vec![pull])
}

/// The answers to all that the run waits for.
fn possible_events(run: &Bench, random: &mut Rng) -> Vec<Event> {
    let mut events = Vec::new();
    for (&ticket, job) in &run.jobs {
        events.push(match run.nodes[&ticket.node].status {
            NodeStatus::Queued if random.u8(..30) == 0 => {
                Event::OutOfBudget { ticket, reason: "none left".into(), until: None }
            }
            NodeStatus::Queued | NodeStatus::Parked => Event::JobAccepted { ticket, pick: None },
            _ => Event::JobEnded { ticket, report: random_report(job, random) },
        });
    }
    for (&node, state) in &run.nodes {
        let ticket = Ticket { node, number: state.ticket };
        let is_first_in_line =
            |name: &str| run.locks.iter().find(|(_, lock)| lock == name).is_some_and(|(first, _)| *first == ticket);
        let opinion = Opinion::bare(if random.u8(..4) == 0 { Decision::Reject } else { Decision::Pass }, "because");
        events.extend(match &state.wait {
            _ if state.asks_for_reply() => {
                Some(Event::Answered { node, question: Some(ticket.number), text: "This.".into() })
            }
            Some(Wait::Person(_)) => Some(Event::Decided(Ballot {
                node,
                question: Some(ticket.number),
                voter: Default::default(),
                opinion,
                to: None,
                lapsed: Vec::new(),
            })),
            Some(Wait::Signal(name)) => Some(Event::Signalled { name: name.clone(), request: None }),
            Some(Wait::Resume) => Some(Event::Resumed { raised: Vec::new() }),
            Some(Wait::Lock) => {
                run.locks.iter().any(|(_, name)| is_first_in_line(name)).then_some(Event::LockGranted { ticket })
            }
            Some(Wait::Forge { .. } | Wait::PullRequest { .. }) => {
                Some(Event::ForgeReplied { ticket, reply: random_reply(run, ticket, random) })
            }
            Some(Wait::Child { heard }) => {
                let news = random_news(&run.children[&ticket], random);
                Some(Event::ChildMoved { ticket, run: "r2".into(), sequence: heard + 1, news })
            }
            _ => None,
        });
    }
    events
}

fn random_act(run: &Bench, random: &mut Rng) -> Event {
    let node = random.choice(run.nodes.keys()).copied();
    let retry = |node, reason: &str| Event::Retried { node, reason: reason.into() };
    let column = random.choice(["In progress", "Review", "Acceptance", "Done"]).unwrap().to_owned();
    let overrides = random.u8(..4) > 0;
    let proposed = run.requests.iter().rfind(|(_, request)| matches!(request, ForgeRequest::Propose { .. }));
    if let Some((ticket, _)) = proposed.filter(|_| random.bool()) {
        let landing = Landing { node: ticket.node, workspace: files("0"), into: "main".into(), ..Landing::default() };
        return Event::Landed(landing.into());
    }
    random
        .choice([
            Event::Moved { column, reason: "because".into(), overrides },
            Event::Cancelled,
            Event::Withdrawn,
            Event::Paused,
            retry(None, ""),
            retry(node, ""),
            retry(node, "again"),
        ])
        .unwrap()
}

/// Plays each seed's run until nothing more can happen. `check` sees it after every event.
pub fn play(mut check: impl FnMut(&mut Bench, &str, &mut Rng)) {
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let sop = random_sop(&mut random);
        let (mut run, mut acts) = (Bench::start(&sop), 0);
        loop {
            let events = possible_events(&run, &mut random);
            let is_act = acts < MAX_ACTS && random.u8(..if run.state.status.has_ended() { 2 } else { 25 }) == 0;
            let event = match random.choice(events) {
                _ if is_act => random_act(&run, &mut random),
                Some(event) if run.timers.is_empty() || random.u8(..4) > 0 => event,
                None if run.timers.is_empty() => break,
                _ => Event::TimeCame { ticket: run.timers.remove(0).0 },
            };
            acts += usize::from(is_act);
            let applied = run.send(event);
            assert!(is_act || matches!(applied, Ok(_) | Err(Halt::Stale)), "seed {seed}: {applied:?}\n{sop}");
            assert!(run.log.len() < MAX_EVENTS, "seed {seed} never ends:\n{sop}");
            check(&mut run, &sop, &mut random);
        }
        assert!(run.state.status.has_ended(), "seed {seed} is stuck:\n{}", story(&run, &sop));
    }
}

pub fn story(run: &Bench, sop: &str) -> String {
    let events = run.log.iter().map(|entry| format!("{:.150}\n", serde_json::to_string(&entry.event).unwrap()));
    let nodes =
        run.nodes.iter().map(|(&key, node)| format!("{} {} {}\n", run.procedure.name(key), node.status, node.reason));
    [sop.to_owned()].into_iter().chain(events).chain(nodes).collect()
}
