//! `baton exec` and `baton doctor`, which need no control plane.

use nix::sys::signal::Signal;

use crate::harness::{Terminal, World, assert_has, until};

#[test]
fn exec_works_on_a_copy_of_the_checkout_as_it_is_now() {
    for world in [World::new(), World::unprivileged()] {
        let repo = world.repo(&[("app/tracked", "old\n"), ("gone", ""), (".gitignore", ".env\n")]);
        for (path, content) in [("app/tracked", "edited\n"), ("app/new", ""), (".env", "private")] {
            repo.write(path, content);
        }
        let script =
            "cat - tracked; git status --porcelain --ignored; git log --format=%s; echo $WORD >&2; rm tracked; exit 7";
        let finished = world.shell(&format!(
            "cd repo/app; rm ../gone; echo piped | {} exec --env WORD=said -- sh -c '{script}'",
            world.binary()
        ));
        assert_eq!(finished.stdout, "piped\nedited\n M app/tracked\n D gone\n?? app/new\nChange\n");
        assert_eq!(finished.fails(7), "said\n");
        assert_eq!(world.shell("cat repo/app/tracked; ls home").ok(), "edited\nexec\n");
    }
}

#[test]
fn exec_has_the_history_of_a_private_clone_and_of_one_that_borrows_it() {
    let world = World::new();
    world.repo(&[]);
    for clone in ["umask 077; git clone -q --no-local", "git clone -q --shared"] {
        let script = format!("rm -rf copy; {clone} repo copy; cd copy; {} exec -- git log --format=%s", world.binary());
        assert_eq!(world.shell(&script).ok(), "Change\n");
    }
}

#[test]
fn a_shell_in_exec_has_job_control() {
    let world = World::new();
    let mut terminal = Terminal::open(&world, &["exec", "--", "bash", "--norc"]);
    terminal.expect("$ ");
    terminal.type_in("(echo $((6 * 7)) > /dev/stderr; exec sleep 600)\n");
    terminal.expect("42");
    terminal.type_in("\x03");
    terminal.expect("$ ");
    terminal.type_in("stty size < /dev/tty; exit 3\n");
    terminal.expect("40 120");
    assert_eq!(terminal.exit_code(), Some(3));
}

#[test]
fn exec_takes_a_terminal_and_stops_at_an_interrupt() {
    let world = World::new();
    let mut terminal =
        Terminal::open(&world, &["exec", "--", "sh", "-c", "test -t 0 && echo ask; read word; echo got-$word"]);
    terminal.expect("ask");
    terminal.type_in("it\n");
    terminal.expect("got-it");
    assert_eq!(terminal.exit_code(), Some(0));

    let mut sleeper = world.background(world.command(&["exec", "--", "sh", "-c", "echo asleep >&2; sleep 600"]));
    until("it to start", || sleeper.stderr().contains("asleep"));
    assert_eq!(world.baton(&["exec", "--", "echo", "beside"]).ok(), "beside\n");
    sleeper.signal(Signal::SIGINT);
    sleeper.wait().fails(130);
}

#[test]
fn the_operators_mounts_appear_and_the_data_folder_in_them_does_not() {
    let world = World::unprivileged();
    world.write("shared/readme", "shared\n");
    let mounts = format!(
        "[{{ source = {:?}, target = '/all' }}, {{ source = {:?}, writable = true }}]",
        world.path(""),
        world.path("shared")
    );
    world.write("home/baton.toml", format!("[sandbox]\nmounts = {mounts}"));
    let script = format!("ls /all/home; cp /all/shared/readme {}", world.path("shared/copy").display());
    assert_eq!(world.baton(&["exec", "--", "sh", "-c", &script]).ok(), "");
    assert_eq!(world.shell("cat shared/copy").ok(), "shared\n");
}

#[test]
fn a_toolchain_and_a_mount_may_lie_in_var_tmp_which_stays_writable() {
    let mut world = World::new();
    let outside = tempfile::tempdir_in("/var/tmp").unwrap();
    let (tools, data) = (outside.path().join("bin"), outside.path().join("data"));
    world.shell(&format!("cd {:?}; mkdir bin; cp /bin/cat bin/show; echo shared > data", outside.path())).ok();
    world.write("home/baton.toml", format!("[sandbox]\nmounts = [{{ source = {data:?} }}]"));
    let script = format!("cp {data:?} /var/tmp/copy");
    world.baton(&["exec", "--", "sh", "-c", &script]).ok();

    world.add_to_path("/var/tmp".into());
    world.add_to_path(tools);
    assert_eq!(world.baton(&["exec", "--", "sh", "-c", &format!("{script}; show /tmp/copy")]).ok(), "shared\n");
}

#[test]
fn a_failure_in_setting_up_names_its_step() {
    let world = World::new();
    assert_has(&world.baton(&["exec", "--", "nonesuch"]).fails(1), "could not run `nonesuch`");
    assert_has(&world.baton(&["exec", "--memory", "4", "--", "ls"]).fails(2), "a size with a unit");
    world.write(
        "home/baton.toml",
        format!("[sandbox]\nmounts = [{{ source = {:?}, target = '/usr/added' }}]", world.path("user")),
    );
    let said = world.baton(&["exec", "--", "ls"]).fails(1);
    assert_has(&said, "could not create /usr/added");
    assert_has(&said, "Check `sandbox.mounts`");
}

#[test]
fn doctor_tries_a_real_sandbox_and_the_programs_in_it() {
    let mut world = World::new();
    world.write("user/bin/go", format!("#!/bin/sh\ncat {}\n", world.write("user/hidden", "go version 1")));
    world.set_mode("user/bin/go", 0o755);
    world.add_to_path(world.path("user/bin"));
    let report = world.baton(&["doctor"]).ok();
    for line in ["✓ sandbox", "✓ git      git version", "! go       fails in the sandbox", "`sandbox.mounts`"] {
        assert_has(&report, line);
    }
}

#[test]
fn doctor_and_a_runner_name_the_remedy_where_namespaces_are_off() {
    let world = World::unprivileged();
    for command in ["doctor", "runner"] {
        // The setting is that of the test's own user namespace.
        let script = format!("echo 0 > /proc/sys/user/max_user_namespaces; exec {} {command} 2>&1", world.binary());
        let finished = world.shell(&format!("unshare --map-root-user sh -c '{script}'"));
        assert_has(&finished.stdout, "could not create its namespaces");
        assert_has(&finished.stdout, "sysctl -w user.max_user_namespaces=");
        finished.fails(1);
    }
}
