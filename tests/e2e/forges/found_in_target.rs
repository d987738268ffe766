//! Pull requests whose work is in their target already, as after a merge that Gitea has pushed and not noted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::{Method, StatusCode};
use serde_json::Value;

use super::gitea::Team;
use super::proxy::{Call, proxy};
use crate::harness::{Server, World, assert_has, until};

const HELD: &str = "
name: held
nodes:
  make: { run: echo $BATON_RUN > $BATON_RUN }
  open: { needs: make, deliver: pull_request }
  accept: { needs: open, approval: Merge it?, column: Acceptance }
  ship: { needs: accept, deliver: merge }";

/// A team whose Gitea closes no pull request at first.
struct Stage {
    world: World,
    team: Team,
    takes_closes: Arc<AtomicBool>,
    _proxy: Server,
}

impl Stage {
    fn new() -> Self {
        let (team, world) = (Team::new(&[]), World::up());
        let takes_closes = Arc::new(AtomicBool::new(false));
        let proxy = proxy_that_fails_closes(&team.gitea.url, takes_closes.clone());
        world.register(&format!("http://{}/{}.git", proxy.address, team.repository), "gitea", &team.bot, &[]);
        world.write(".baton/sops/held.yaml", HELD);
        world.baton(&["apply"]).ok();
        let url = team.gitea.http_url(&team.repository).replace("://", &format!("://rita:{}@", team.rita));
        world.shell(&format!("git clone {url} clone")).ok();
        Self { world, team, takes_closes, _proxy: proxy }
    }

    /// Brings a new task's branch into `main` by this git command, and then accepts the task.
    /// Returns its key and the head of `main`.
    fn land_by_hand(&self, command: &str) -> (String, String) {
        let Self { world, team, .. } = self;
        let key = world.add_task("Chore", &["--sop", "held", "--repo", "web", "--start"]);
        world.until_column(&key, "Acceptance");
        let git = "git -C clone -c user.name=Rita -c user.email=rita@example.test";
        world.shell(&format!("{git} fetch; {git} {command} origin/baton/{key}; {git} push")).ok();
        let main = team.gitea.head_of(&team.repository, "main").unwrap();
        world.accept(&key);
        world.until_column(&key, "Done");
        (key, main)
    }

    fn is_failing(&self) -> bool {
        !self.world.json(&["repo", "list"])[0]["problem"].is_null()
    }
}

fn proxy_that_fails_closes(forge: &str, takes_closes: Arc<AtomicBool>) -> Server {
    proxy(forge, async move |call: Call| {
        let is_close = call.request.method == Method::PATCH && String::from_utf8_lossy(&call.body).contains("closed");
        if is_close && !takes_closes.load(Ordering::Relaxed) {
            return (StatusCode::SERVICE_UNAVAILABLE, Default::default(), Default::default());
        }
        call.forward().await
    })
}

#[test]
fn one_counts_as_merged_and_is_closed_once_gitea_allows() {
    let stage = Stage::new();
    let Stage { team, takes_closes, .. } = &stage;

    for (pull, command) in [(1, "merge --no-ff --no-edit"), (2, "cherry-pick -x")] {
        takes_closes.store(false, Ordering::Relaxed);
        let (_, main) = stage.land_by_hand(command);
        until("the close to fail", || stage.is_failing());

        takes_closes.store(true, Ordering::Relaxed);
        team.until_closed(pull);
        until("the problem to go", || !stage.is_failing());
        assert_has(&team.comments(pull)[0], &format!("`main` has all of this at {main}"));
        assert_eq!(team.gitea.head_of(&team.repository, "main"), Some(main));
    }
}

#[test]
fn the_close_is_given_up_if_gitea_gets_more_for_it_or_deletes_it() {
    let stage = Stage::new();
    let Team { gitea, repository, rita, .. } = &stage.team;

    let (key, _) = stage.land_by_hand("cherry-pick -x");
    until("the close to fail", || stage.is_failing());
    gitea.commit(repository, &format!("baton/{key}"), "more", "One more thing.");
    until("the close to be given up", || !stage.is_failing());
    assert_eq!(stage.team.get("pulls/1")["state"], "open");

    stage.land_by_hand("cherry-pick -x");
    until("the close to fail", || stage.is_failing());
    gitea.api(rita, "DELETE", &format!("repos/{repository}/issues/2"), Value::Null);
    until("the close to be given up", || !stage.is_failing());
}
