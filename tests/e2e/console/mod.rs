//! The console, by HTTP and in a real Chromium.

mod browser;
mod browsing;
mod chatting;
mod designing;
mod learning;
mod night;
mod provider;
mod scores;
mod signing_in;

use crate::harness::World;

const ENTER: &str = "\u{e007}";

impl World {
    #[track_caller]
    fn console_link(&self) -> String {
        self.baton(&["console", "--print"]).ok().trim().to_owned()
    }
}
