//! Nodes in a repository of 50,000 files.

use baton_proto::v1::{GetRunRequest, RunSource};

use crate::harness::World;
use crate::site::{Site, chain};
use crate::table::Figure::Time;
use crate::table::{Goal, Table, median_time};

const FOLDERS: usize = 1000;
const FILES_IN_EACH: usize = 50;

pub async fn measure(table: &mut Table, is_alone: bool) {
    let site = Site::start(World::new());
    let repo = site.world.repo(&[]);
    for (folder, file) in (0..FOLDERS).flat_map(|folder| (0..FILES_IN_EACH).map(move |file| (folder, file))) {
        let path = site.world.path(&format!("repo/src/part{}/module{folder}/file{file}.txt", folder % 25));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("This is the file {file} of the module {folder}.\n").repeat(10)).unwrap();
    }
    repo.git(&["config", "gc.auto", "0"]);
    repo.commit(&[]);
    repo.git(&["repack", "-adq"]);
    let mut number = 0;
    let add_worktree = async || {
        number += 1;
        repo.git(&["worktree", "add", "--detach", &format!("../worktree{number}")])
    };
    let worktree = if is_alone { None } else { Some(Time(median_time(3, add_worktree).await)) };

    // The CLI uploads the commit, and the first run warms the runner.
    let run = site.world.succeed(&site.world.write("warm.yaml", chain(1, "true", "")), &repo.as_source()).id;
    let run = site.runs.clone().get_run(GetRunRequest { run, ..Default::default() }).await.unwrap().into_inner().run;
    let base = run.unwrap().base.unwrap().checkouts.remove(0);
    let source = RunSource { repository: base.repository, commit: base.commit, ..RunSource::default() };
    nix::unistd::sync();

    let time_for = async |length, script| {
        let sop = chain(length, script, "secrets: [TOKEN]");
        let run = async || site.until_succeeded(&site.submit(&sop, Some(source.clone())).await).await;
        Time(median_time(15, run).await / length as u32)
    };
    let change = r#"echo "$BATON_RUN $BATON_NODE" >> src/part0/module500/file7.txt"#;
    let (beside, goal) = (("`git worktree add`", worktree), Goal::Faster(10.0, 50.0));
    table.against("A node that changes one file of 50,000", time_for(1, change).await, beside, goal);
    table.against("The same, in a chain of 5", time_for(5, change).await, beside, goal);
    table.against("A node that changes none of them", time_for(1, "/bin/true").await, beside, goal);
}
