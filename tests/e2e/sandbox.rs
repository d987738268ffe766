//! What a node can and cannot reach.

use crate::harness::{Site, World, assert_has, assert_lacks};

#[test]
fn a_node_has_its_own_namespaces_and_sees_nothing_of_the_user() {
    let mut world = World::new();
    let private = world.write("private.txt", "host-file-text");
    world.set("HOST_ONLY", "host-variable-text");
    let sop = world.sop(&format!(
        "
        nodes:
          look:
            run: |
              cat {private} || true
              env
              readlink /proc/self/ns/*
              touch ~/writable
              touch /usr/file /file || true
              echo \"uid=$(id -u) in $PWD\"
        "
    ));
    let log = world.log(&world.succeed(&sop, &[]).id, "look");
    assert_lacks(&log, "host-file-text");
    assert_lacks(&log, "host-variable-text");
    assert_has(&log, "uid=1000 in /workspace");
    assert_eq!(log.matches("Read-only file system").count(), 2);
    for namespace in ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"] {
        assert_has(&log, &format!("{namespace}:["));
        assert_lacks(&log, std::fs::read_link(format!("/proc/self/ns/{namespace}")).unwrap().to_str().unwrap());
    }
}

#[test]
fn only_a_listed_host_is_reached_and_only_through_the_proxy() {
    let (world, site) = (World::new(), Site::start());
    let (address, fetch) = (site.address(), site.fetch("page"));
    let sop = world.sop(&format!(
        "
        nodes:
          closed: {{ run: {fetch} }}
          open: {{ run: {fetch}, sandbox: {{ network: open }} }}
          listed: {{ run: {fetch}; {fetch} --proxytunnel, sandbox: {{ network: ['{address}'] }} }}
          direct: {{ run: '! curl -s http://{address}/page', sandbox: {{ network: ['{address}'] }} }}
        "
    ));
    let run = world.succeed(&sop, &[]).id;
    assert_has(&world.log(&run, "closed"), "may not reach");
    assert_has(&world.log(&run, "open"), "may not reach");
    assert_eq!(world.log(&run, "listed"), Site::PAGE.repeat(2));
}

#[test]
fn a_program_on_the_runners_path_is_usable_and_read_only() {
    let mut world = World::new();
    let tool = world.write("user/tools/greet", "#!/bin/sh\necho greetings\n");
    std::fs::set_permissions(&tool, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    world.set("PATH", format!("{}:{}", world.path("user/tools").display(), std::env::var("PATH").unwrap()));
    let sop = world.sop(&format!("nodes: {{ use: {{ run: 'greet; ! echo > {tool}' }} }}"));
    assert_has(&world.log(&world.succeed(&sop, &[]).id, "use"), "greetings\n");
}

/// These need root, or a delegated cgroup.
mod limits {
    use super::*;

    #[test]
    fn the_limit_that_was_hit_is_named() {
        let world = World::new();
        let sop = world.sop(
            "
            defaults: { sandbox: { memory: 64MiB, pids: 16 } }
            nodes:
              small: { run: dd if=/dev/zero of=/dev/null bs=8M count=1 }
              large: { run: dd if=/dev/zero of=/dev/null bs=256M count=1 }
              many: { shell: sh, run: for _ in $(seq 32); do sleep 600 & done }
        ",
        );
        let status = world.finish(&sop, &[]);
        assert_eq!(status.node("small").status, "succeeded");
        assert_has(&status.node("large").reason, "out of memory at its limit of 64.0 MiB");
        assert_has(&status.node("many").reason, "limit of 16 processes");
    }

    #[test]
    fn a_busy_node_gets_no_more_than_its_share_of_a_core() {
        let world = World::new();
        let sop = world.sop(
            "
            nodes:
              spin:
                sandbox: { cpu: 0.1 }
                run: TIMEFORMAT=%P; time timeout 2 sh -c 'while :; do :; done' || true
        ",
        );
        let percent: f64 = world.log(&world.succeed(&sop, &[]).id, "spin").trim().parse().unwrap();
        assert!(percent < 20.0, "{percent}");
    }
}
