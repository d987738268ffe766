//! Nodes in a repository of 50,000 files.

use baton_proto::v1::{GetRunRequest, RunSource};

use crate::harness::{World, assert_has};
use crate::site::{Site, chain};
use crate::table::Figure::Time;
use crate::table::{Figure, Goal, NO_MARKS, Table, median_time, must};

const FOLDERS: usize = 1000;
const FILES_IN_EACH: usize = 50;
const ROUNDS: usize = 15;
const SLOW_ROUNDS: usize = 3;
const CHANGE: &str = r#"echo "$BATON_RUN $BATON_NODE" >> src/part0/module500/file7.txt"#;

/// A site whose runner has had a node in the repository.
struct Warm {
    site: Site,
    source: RunSource,
}

pub async fn measure(table: &mut Table, is_alone: bool) {
    let world = World::new();
    let repo = world.repo(&[]);
    for (folder, file) in (0..FOLDERS).flat_map(|folder| (0..FILES_IN_EACH).map(move |file| (folder, file))) {
        let path = world.path(&format!("repo/src/part{}/module{folder}/file{file}.txt", folder % 25));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("This is the file {file} of the module {folder}.\n").repeat(10)).unwrap();
    }
    repo.git(&["config", "gc.auto", "0"]);
    repo.commit(&[]);
    repo.git(&["repack", "-adq"]);
    nix::unistd::sync();
    let mut number = 0;
    let add_worktree = async || {
        number += 1;
        repo.git(&["worktree", "add", "--detach", &format!("../worktree{number}")])
    };
    let worktree = if is_alone { None } else { Some(Time(median_time(SLOW_ROUNDS, add_worktree).await)) };

    let (beside, goal) = (("`git worktree add`", worktree), Goal::Faster(must(10.0).aim(50.0)));
    let layered = Warm::start(&repo.path, "").await;
    table.against("A node that changes one file of 50,000", layered.time_changes(1, ROUNDS).await, beside, goal);
    table.against("The same, in a chain of 5", layered.time_changes(5, ROUNDS).await, beside, goal);
    let unchanged = Time(median_time(ROUNDS, async || layered.run(1, "/bin/true").await).await);
    table.against("A node that changes none of them", unchanged, beside, Goal::Faster(NO_MARKS));

    let plain = Warm::start(&repo.path, "sandbox.overlays = false").await.time_changes(1, SLOW_ROUNDS).await;
    table.against("A node that changes one, in a plain copy", plain, beside, Goal::Faster(NO_MARKS));
}

impl Warm {
    async fn start(repository: &str, settings: &str) -> Self {
        let world = World::new();
        world.write("runner/baton.toml", settings);
        let site = Site::start(world);
        // The CLI uploads the commit.
        let run = site.world.succeed(&site.world.write("warm.yaml", chain(1, "true", "")), &["--repo", repository]).id;
        let run =
            site.runs.clone().get_run(GetRunRequest { run, ..Default::default() }).await.unwrap().into_inner().run;
        let base = run.unwrap().base.unwrap().checkouts.remove(0);
        nix::unistd::sync();
        Self {
            site,
            source: RunSource { repository_id: base.repository_id, commit: base.commit, ..RunSource::default() },
        }
    }

    async fn run(&self, length: usize, script: &str) -> String {
        let run = self.site.submit(&chain(length, script, "secrets: [TOKEN]"), Some(self.source.clone())).await;
        self.site.until_succeeded(&run).await;
        run
    }

    /// For each node of a chain.
    async fn time_changes(&self, length: usize, rounds: usize) -> Figure {
        let mut runs = Vec::new();
        let time = median_time(rounds, async || runs.push(self.run(length, CHANGE).await)).await;
        for run in runs {
            let diff = self.site.world.baton(&["diff", &run]).ok();
            (0..length).for_each(|node| assert_has(&diff, &format!("+{run} n{node}")));
        }
        Time(time / length as u32)
    }
}
