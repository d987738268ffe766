//! Folders that a runner keeps warm.

use crate::harness::{World, assert_has};

#[test]
fn ignored_folders_stay_warm_for_one_node_of_one_project() {
    let world = World::new();
    let repo = world.repo(&[(".gitignore", "node_modules/\n/build\n")]);
    let sop = world.sop(
        "
        x-count: &count
          cache: ['**/node_modules', ~/.cache/tool]
          run: |
            for folder in web/node_modules ~/.cache/tool build; do
              mkdir -p $folder; echo -n x >> $folder/uses; echo -n \"$(cat $folder/uses) \"
            done
            touch ~/.cache/other web/other
        nodes:
          first: *count
          second: { <<: *count, needs: [first] }
    ",
    );
    for (project, expected) in [("web", "x x x "), ("web", "xx xx x "), ("other", "x x x ")] {
        let run = world.succeed(&sop, &["--repo", &repo.path, "--project", project]).id;
        assert_eq!([world.log(&run, "first"), world.log(&run, "second")], [expected; 2]);
    }
}

#[test]
fn a_folder_that_is_not_ignored_is_handed_on_and_never_comes_back() {
    let world = World::new();
    let repo = world.repo(&[]);
    let sop = world.sop("nodes: { make: { cache: [site], run: mkdir site; touch site/page } }");
    assert_has(&world.baton(&["diff", &world.succeed(&sop, &repo.as_source()).id]).ok(), "site/page");
    let second = world.succeed(&sop, &repo.as_source());
    assert_has(&second.node("make").attempts[0].warnings[0], "`site` is not kept warm");
}

#[test]
fn a_link_in_a_cache_leads_nothing_to_the_host() {
    let world = World::unprivileged();
    let outside = world.path("outside");
    world.write("outside/file", "");
    let mount = format!("{{ source = {:?}, target = '/home/agent/.cargo/config/added' }}", outside.join("file"));
    let sop = world.sop(&format!(
        "nodes: {{ plant: {{ cache: [~/.cargo, ~/link], run: 'mkdir -p ~/.cargo; ln -sfn {0} ~/.cargo/config; ln -s {0} ~/link' }} }}",
        outside.display()
    ));
    world.succeed(&sop, &[]);
    world.baton(&["down"]).ok();
    world.write("home/baton.toml", format!("[sandbox]\nmounts = [{mount}]"));
    world.finish(&sop, &[]);
    assert_eq!(world.shell("ls outside").ok(), "file\n");
}

#[test]
fn closed_files_and_read_only_folders_stop_no_unprivileged_runner() {
    let world = World::unprivileged();
    let sop = world.sop(
        "
        nodes:
          fetch:
            cache: [~/go/pkg/mod/*]
            run: ls ~/go/pkg/mod || mkdir -p -m 555 ~/go/pkg/mod/weeks; touch closed; chmod 0 closed
    ",
    );
    assert_has(&world.baton(&["diff", &world.succeed(&sop, &[]).id]).ok(), "closed");
    assert_eq!(world.log(&world.succeed(&sop, &[]).id, "fetch"), "weeks\n");
}

#[test]
fn a_damaged_cache_costs_a_warning_and_not_the_attempt() {
    let world = World::new();
    let repo = world.repo(&[]);
    let sop = world.sop("nodes: { make: { cache: [~/.cache/tool], run: mkdir -p ~/.cache/tool ~/.cache/other } }");
    world.succeed(&sop, &repo.as_source());
    for damage in ["rm -r 0", "rm folders.json"] {
        world.shell(&format!("cd {}/*/*; {damage}", world.path("home/runner/caches").display())).ok();
        let run = world.succeed(&sop, &repo.as_source());
        assert_has(&run.node("make").attempts[0].warnings[0], "its cache was damaged");
    }
}
