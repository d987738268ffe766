//! The control plane is killed after a call has reached a real Gitea, and before its reply has come back.

use std::collections::HashSet;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};

use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use nix::sys::signal::Signal;
use serde_json::json;
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use super::gitea::Team;
use super::proxy::{Call, proxy};
use super::{LOOP, polling_world};
use crate::harness::{ANY_PORT, Background, Server, World, assert_has, until};

const MERGE: &str = "POST /pulls/2/merge";

/// Asks for the control plane's death, and is told of it.
type Killing = oneshot::Sender<()>;

#[derive(Default)]
struct Trap {
    /// Set while calls are deadly.
    killer: Option<SyncSender<Killing>>,
    reads: HashSet<String>,
    /// Each as its method and path.
    writes: Vec<String>,
    /// Those before the merge that succeeds. They are no writes, and how many there are is up to Gitea.
    refused_merges: usize,
}

impl Trap {
    /// Every write is deadly, pushes too, and each read of the API the first time.
    fn spring(&mut self, request: &Parts, status: StatusCode) -> Option<oneshot::Receiver<()>> {
        let (killer, path) = (self.killer.clone()?, request.uri.path());
        if request.method != Method::GET && !path.ends_with("git-upload-pack") {
            self.note_write(format!("{} {}", request.method, path.rsplit_once("web").unwrap().1), status);
        } else if !path.starts_with("/api/") || !self.reads.insert(path.to_owned()) {
            return None;
        }
        let (killing, death) = oneshot::channel();
        killer.send(killing).unwrap();
        Some(death)
    }

    fn note_write(&mut self, write: String, status: StatusCode) {
        if write == MERGE && !status.is_success() && !self.writes.contains(&write) {
            self.refused_merges += 1;
        } else {
            self.writes.push(write);
        }
    }
}

/// Calls go in turn, and each to its end, so that the death which one causes does not cut another off uncounted.
fn deadly_proxy(forge: &str, trap: Arc<Mutex<Trap>>) -> Server {
    let (calls, turns) = (TaskTracker::new(), Arc::new(tokio::sync::Mutex::new(())));
    proxy(forge, async move |call: Call| {
        let whole_call = calls.spawn(async move {
            let _turn = turns.lock().await;
            let reply = call.forward().await;
            let death = trap.lock().unwrap().spring(&call.request, reply.0);
            if let Some(death) = death {
                death.await.unwrap();
            }
            reply
        });
        whole_call.await.unwrap()
    })
}

/// Returns the control plane that is left, and how many were killed.
fn kill_and_restart(world: &World, mut server: Background, killings: Receiver<Killing>) -> (Background, usize) {
    let (address, mut count) = (world.login().server, 0);
    for killing in killings {
        server.signal(Signal::SIGKILL);
        server.wait();
        let _ = killing.send(());
        server = world.background(world.command(&["server", "--listen", &address]));
        count += 1;
    }
    (server, count)
}

/// Disarms it even if the test fails, so that the thread which kills can end.
struct Armed(Arc<Mutex<Trap>>);

impl Drop for Armed {
    fn drop(&mut self) {
        self.0.lock().unwrap().killer = None;
    }
}

fn play(world: &World, team: &Team, trap: &Mutex<Trap>) -> u64 {
    let Team { gitea, repository, rita, .. } = team;
    let issue = gitea.add_issue(rita, repository, "Add a line", "", &["baton"]);
    let (pull, first) = team.until_head_after("");
    until("the comment to be taken", || world.baton(&["task", "comment", "T-1", "Keep it short."]).code == Some(0));
    team.check(&first, "failure", "one line is too few");
    let (_, second) = team.until_head_after(&first);
    gitea.review(rita, repository, pull, "REQUEST_CHANGES", "One more.", &[]);
    let (_, third) = team.until_head_after(&second);
    team.check(&third, "success", "");

    // Gitea merges no work in progress.
    let path = format!("repos/{repository}/pulls/{pull}");
    gitea.api(rita, "PATCH", &path, json!({ "title": "WIP: Add a line" }));
    gitea.review(rita, repository, pull, "APPROVED", "Good.", &[]);
    until("a refused merge", || trap.lock().unwrap().refused_merges > 0);
    gitea.api(rita, "PATCH", &path, json!({ "title": "Add a line" }));
    team.until_closed(issue);
    issue
}

#[test]
fn nothing_is_doubled_on_gitea_though_the_control_plane_dies_after_each_call() {
    let team = Team::new(&[(".baton/sops/loop.yaml", LOOP)]);
    let mut world = polling_world();
    world.set("BATON_LEASE", "6s");
    let trap = Arc::new(Mutex::new(Trap::default()));
    let proxy = deadly_proxy(&team.gitea.url, trap.clone());
    let (server, _runner) = (world.server(ANY_PORT), world.runner("far", &[]));
    world.register(&format!("http://{}/{}.git", proxy.address, team.repository), "gitea", &team.bot, &["--follow"]);
    world.baton(&["tracker", "add", "issues", "--repo", "web", "--sop", "loop"]).ok();
    let commits_before = team.list("commits?sha=main").len();

    let (killer, killings) = sync_channel(1);
    trap.lock().unwrap().killer = Some(killer);
    let (issue, (_server, kills)) = std::thread::scope(|scope| {
        let (armed, supervisor) = (Armed(trap.clone()), scope.spawn(|| kill_and_restart(&world, server, killings)));
        let issue = play(&world, &team, &trap);
        // Gitea shows a write before the proxy has its reply.
        until("the last write", || trap.lock().unwrap().writes.iter().any(|write| write == "PATCH /issues/1"));
        drop(armed);
        (issue, supervisor.join().unwrap())
    });
    until("the control plane", || world.baton(&["fleet", "list"]).code == Some(0));
    world.until_column("T-1", "Done");

    let writes = trap.lock().unwrap().writes.clone();
    let count = |call: &str| writes.iter().filter(|write| *write == call).count();
    let calls = ["POST /pulls", MERGE, "POST .git/git-receive-pack", "POST /issues/1/comments", "PATCH /issues/1"];
    assert_eq!(calls.map(count), [1, 1, 3, 2, 1], "{writes:#?}");
    assert!(kills > writes.len(), "{kills}");
    eprintln!("{kills} kills, {} of them after a write", writes.len());
    assert_eq!((world.until_tasks(1).len(), team.list("pulls?state=all").len(), team.comments(issue).len()), (1, 1, 2));
    assert_eq!(team.file("rounds.txt"), "round\n".repeat(3));
    assert_has(&team.file("feedback.txt"), "> one line is too few");
    // Three rounds, and the merge.
    assert_eq!(team.list("commits?sha=main").len(), commits_before + 4);
}
