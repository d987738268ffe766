//! `baton run` on a terminal and in a pipe.

use nix::sys::signal::Signal;

use crate::harness::{Site, Terminal, World, assert_has, assert_lacks, until, until_some};

const GATED: &str = r#"
    nodes:
      make: { run: echo "try $BATON_ATTEMPT" > file; cat "$BATON_FEEDBACK" >> file }
      accept: { needs: [make], approval: Ship it?, on_reject: { to: make } }
"#;

#[test]
fn a_terminal_shows_the_change_and_then_asks() {
    let world = World::new();
    let mut terminal = Terminal::open(&world, &["run", &world.sop(GATED)]);
    terminal.expect("+try 1");
    terminal.expect("Ship it?");
    terminal.type_in("r\n");
    terminal.expect("What should change?");
    terminal.type_in("more salt\n");
    terminal.expect("+try 2");
    terminal.expect("more salt");
    terminal.expect("Ship it?");
    terminal.type_in("a\n");
    terminal.expect("succeeded");
    assert_eq!(terminal.exit_code(), Some(0));
}

#[test]
fn a_character_that_would_reorder_a_line_is_spelt_out_for_its_approver() {
    let world = World::new();
    let sop = world.sop(
        r"
        nodes:
          make:
            run: printf 'safe\342\200\256not\n' > file
          accept: { needs: [make], approval: Ship it? }
        ",
    );
    let mut terminal = Terminal::open(&world, &["run", &sop]);
    terminal.expect(r"+safe\u{202e}not");
    terminal.expect("Ship it?");
    terminal.type_in("a\n");
    assert_eq!(terminal.exit_code(), Some(0));
}

#[test]
fn a_terminal_shows_a_running_nodes_last_line_and_ctrl_c_leaves_it_running() {
    let (world, site) = (World::new(), Site::start());
    let (defaults, wait) = (site.allowed(), site.fetch("gate"));
    let sop = world.sop(&format!("defaults: {defaults}\nnodes: {{ job: {{ run: echo half way; {wait} }} }}"));
    let mut terminal = Terminal::open(&world, &["run", &sop]);
    terminal.expect("half way");
    terminal.type_in("\x03");
    terminal.expect("baton watch");
    terminal.expect("baton cancel");
    assert_eq!(terminal.exit_code(), Some(130));

    let listed = world.baton(&["status"]).ok();
    let run = listed.lines().nth(1).and_then(|line| line.split(' ').next()).unwrap();
    assert_eq!(world.status(run).status, "running");
    site.open_gate();
    world.baton(&["watch", run]).ok();
}

#[test]
fn a_pipe_gets_plain_lines_and_the_command_that_approves() {
    let world = World::new();
    let mut follower = world.background(world.command(&["run", &world.sop(GATED)]));
    let command = until_some("the command", || Some(follower.stderr().split_once("baton approve")?.1.to_owned()));
    let words: Vec<_> = command.split_whitespace().take(2).collect();
    world.baton(&["approve", words[0], words[1]]).ok();

    let finished = follower.wait();
    assert_has(&finished.stderr, "make: running\nmake: succeeded in ");
    assert_has(&finished.stderr, "accept: waiting: Ship it?\n");
    assert_lacks(&finished.stderr, "\x1b");
    assert_has(&finished.ok(), "succeeded");
}

#[test]
fn a_follower_outlasts_a_restart() {
    let world = World::new();
    let run = world.start(&world.sop(GATED), &[]);
    let mut follower = world.background(world.command(&["watch", &run]));
    until("the question", || follower.stderr().contains("baton approve"));
    world.baton(&["down"]).ok();
    until("it to notice", || follower.stderr().contains("away"));
    world.baton(&["up"]).ok();
    world.baton(&["approve", &run, "accept"]).ok();
    follower.wait().ok();
}

#[test]
fn an_interrupted_pipe_says_how_to_go_on() {
    let world = World::new();
    let mut follower = world.background(world.command(&["run", &world.sop(GATED)]));
    until("the question", || follower.stderr().contains("baton approve"));
    follower.signal(Signal::SIGINT);
    assert_has(&follower.wait().fails(130), "The run goes on.");
}

#[test]
fn yes_gives_the_approvals() {
    let world = World::new();
    assert_eq!(world.succeed(&world.sop(GATED), &["--yes"]).node("accept").verdicts[0].by, "user:admin");
}
