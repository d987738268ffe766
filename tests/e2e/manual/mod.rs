//! The README and the pages of docs/. Each example is taken from its page and run, so none can go stale.
//!
//! A test puts its own ids and loopback addresses in place of the page's. docs/testing.md lists what is left out.

mod administering;
mod code;
mod delivering;
mod example;
mod hosts;
mod learning;
mod procedures;
mod reader;
mod references;
mod working;

use std::path::PathBuf;

fn checkout() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// `page` is a path in the checkout.
fn read(page: &str) -> String {
    std::fs::read_to_string(checkout().join(page)).unwrap()
}
