//! A checkout on one machine, and a control plane on another.

use crate::harness::{Model, Terminal, World, assert_has, assert_lacks};

const WRITE_AND_DELIVER: &str = "
    nodes:
      write: { run: cp unpushed.txt copy.txt }
      ship: { needs: write, deliver: branch }
";

#[test]
fn unpushed_commits_go_up_and_the_result_comes_home() {
    let admin = World::up();
    let ada = admin.colleague("ada", &[]);
    let (repo, sop) = (ada.repo(&[("unpushed.txt", "mine\n")]), ada.sop(WRITE_AND_DELIVER));
    let followed = ada.baton(&["run", &sop, "--repo", &repo.path]);
    assert_has(&followed.stderr, "Uploading commits: ");
    let branch = repo.git(&["branch", "--list", "baton/*", "--format=%(refname:short)"]);
    assert_eq!(repo.show(&format!("{}:copy.txt", branch.trim())), "mine\n");

    let detached = ada.baton(&["run", &sop, "--repo", &repo.path, "--detach"]);
    assert_lacks(&detached.stderr, "Uploading");
    let run = detached.ok().trim().to_owned();
    assert_has(&ada.baton(&["watch", &run]).ok(), &format!("baton pull {run}"));
    assert_has(&ada.baton(&["digest"]).ok(), &format!("baton/{run} (to get it: baton pull {run})"));
    ada.baton(&["pull", &run, "--repo", &repo.path]).ok();
    assert_eq!(repo.show(&format!("baton/{run}:copy.txt")), "mine\n");
    assert!(!ada.path("home/server").exists(), "a control plane was started on the laptop");
}

#[test]
fn a_terminal_shows_a_bar_for_the_upload() {
    let admin = World::up();
    let ada = admin.colleague("ada", &[]);
    let repo = ada.repo(&[]);
    ada.shell("head -c 8M /dev/urandom > repo/unpushed.txt").ok();
    repo.commit(&[]);
    let mut terminal = Terminal::open(&ada, &["run", &ada.sop(WRITE_AND_DELIVER), "--repo", &repo.path, "--detach"]);
    terminal.expect("Uploading commits");
    terminal.expect("MiB/8.00 MiB");
    assert_eq!(terminal.exit_code(), Some(0));
}

#[test]
fn a_reviewer_pulls_work_that_starts_from_commits_which_they_lack() {
    let admin = World::up();
    let (ada, vi) = (admin.colleague("ada", &[]), admin.colleague("vi", &["--role", "viewer"]));
    let repo = ada.repo(&[]);
    vi.shell(&format!("git clone -q {} repo", repo.path)).ok();
    repo.commit(&[("unpushed.txt", "mine\n")]);
    let run = ada.succeed(&ada.sop(WRITE_AND_DELIVER), &repo.as_source()).id;

    let stranger = admin.repo(&[("other", "")]);
    for _ in 0..2 {
        assert_has(&admin.baton(&["pull", &run, "--repo", &stranger.path]).fails(1), "shares no history");
    }
    let clone = vi.repo_at("repo");
    vi.baton(&["pull", &run, "--repo", &clone.path]).ok();
    assert_eq!(clone.show(&format!("baton/{run}:copy.txt")), "mine\n");
    assert_lacks(&admin.audit().join("\n"), "call_forbidden");
}

#[test]
fn a_key_in_the_environment_does_not_go_to_a_shared_control_plane() {
    let (admin, model) = (World::up(), Model::start([]));
    let mut maintainer = admin.colleague("max", &["--role", "maintainer"]);
    maintainer.set("ANTHROPIC_API_KEY", "dummy-key");
    maintainer.set("ANTHROPIC_BASE_URL", model.url());
    let sop = maintainer.sop("nodes: { work: { agent: developer } }");
    assert_has(&maintainer.baton(&["run", &sop]).fails(1), "baton account add");
    assert_eq!(admin.json(&["account", "list"]), serde_json::json!([]));
}
