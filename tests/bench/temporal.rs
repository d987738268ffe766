//! Temporal's development server on SQLite. Its SDK is in Python, so `temporal_driver.py` drives it.

use std::process::Command;
use std::time::Duration;

use serde::Deserialize;

use crate::harness::{Background, World, tool};
use crate::nodes::CHAIN;
use crate::site::LANES;
use crate::table::Figure;

const PATIENCE: Duration = Duration::from_secs(600);
const ADDRESS: &str = "127.0.0.1:7233";

#[derive(Deserialize)]
pub struct Figures {
    alone_seconds: f64,
    chain_seconds: f64,
    per_second: f64,
}

pub fn measure() -> Figures {
    let world = World::new();
    let mut server = world.program(tool("peers/bin/temporal").to_str().unwrap());
    server.args(["server", "start-dev", "--headless", "--ip=127.0.0.1", "--db-filename=temporal.db"]);
    server.args(["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]);
    // As Baton has it, and quicker than its default.
    server.args(["--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=FULL"]);
    let _server = world.background(server);
    let driver = |role: &str| -> Background {
        let mut python = Command::new(tool("python/bin/python"));
        python.args(["-c", include_str!("temporal_driver.py"), role, ADDRESS, &CHAIN.to_string(), &LANES.to_string()]);
        world.background(python)
    };
    let _worker = driver("worker");
    serde_json::from_str(&driver("client").wait_up_to(PATIENCE).ok()).unwrap()
}

impl Figures {
    pub fn alone(&self) -> Figure {
        Figure::Time(Duration::from_secs_f64(self.alone_seconds))
    }

    pub fn linked(&self) -> Figure {
        Figure::Time(Duration::from_secs_f64(self.chain_seconds) / CHAIN)
    }

    pub fn many(&self) -> Figure {
        Figure::PerSecond(self.per_second)
    }
}
