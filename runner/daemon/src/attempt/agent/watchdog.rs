//! Ends an agent that has gone silent, or that stays on after its result.

use std::time::Duration;

use super::desk::{Desk, Story, Turn};
use crate::attempt::Error;
use crate::attempt::term::Term;
use crate::cell::Running;

/// Enough for a runtime to close its MCP servers and to write its conversation.
const LINGER: Duration = Duration::from_secs(30);

/// Returns if the agent has neither printed nor heard from its model for `silence`.
pub(in crate::attempt) async fn watch_over(desk: &Desk, silence: Duration, term: &Term, running: &Running) -> Error {
    let (mut story, mut heard) = (desk.story.subscribe(), desk.heard.subscribe());
    let lingers = |story: &Story| story.turn == Turn::Running && story.progress.result.is_some();
    loop {
        let (is_running, is_lingering) = {
            let story = story.borrow_and_update();
            (story.turn == Turn::Running, lingers(&story))
        };
        let moved_on = async {
            // What it prints after its result does not buy it more time.
            if is_lingering { story.wait_for(|story| !lingers(story)).await.map(drop) } else { story.changed().await }
        };
        tokio::select! {
            _ = moved_on => {}
            _ = heard.changed() => {}
            () = term.sleep(silence), if is_running && !is_lingering => return Error::Silent(silence),
            () = term.sleep(silence.min(LINGER)), if is_lingering => {
                desk.story.send_modify(|story| story.turn = Turn::Reaped);
                running.end_command();
            }
        }
    }
}
