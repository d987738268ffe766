//! Two control planes behind HAProxy, on PostgreSQL and S3, and three runners.

mod hosts;
mod leftovers;

use std::path::PathBuf;

use baton_proto::token::Login;
use nix::sys::signal::Signal;

pub use self::hosts::HUB;
use self::hosts::{Host, become_hub};
pub use self::leftovers::assert_nothing_is_left;
use crate::harness::{Background, Postgres, S3, World, debian_libraries, skew_clock, tool, until};

pub const PLANES: std::ops::Range<usize> = 0..2;
pub const RUNNERS: std::ops::Range<usize> = 2..5;
const PORT: u16 = 7433;

pub struct Terms {
    pub lease_seconds: u64,
    /// Of each runner.
    pub slots: u32,
    /// How wrong each daemon's clock is.
    pub skews: [Option<&'static str>; 5],
}

pub struct Cluster {
    /// The control planes, and then the runners.
    pub daemons: Vec<Daemon>,
    _balancer: Background,
    pub s3: S3,
    pub world: World,
    /// Whether PostgreSQL has ever had to break a deadlock.
    has_deadlocked: bool,
}

pub struct Daemon {
    process: Option<Background>,
    pub host: Host,
    pub home: PathBuf,
    arguments: Vec<String>,
    skew: Option<&'static str>,
    /// Of its earlier processes.
    log: String,
}

impl Cluster {
    pub fn start(Terms { lease_seconds, slots, skews }: Terms) -> Self {
        let mut world = World::new();
        become_hub(&world);
        let s3 = S3::start_on(HUB);
        world.use_database(Postgres::start_on(HUB));
        world.set("BATON_BLOBS", s3.url());
        S3::KEYS.into_iter().for_each(|(name, value)| world.set(name, value));
        world.set("BATON_VAULT_KEY", "7".repeat(64));
        world.set("BATON_LEASE", format!("{lease_seconds}s"));
        // Gitea checks a pull request anew when it is asked for it, and the soak has 180 open. The fault run has none.
        world.set("BATON_POLL_INTERVAL", "1h");

        let front = format!("{HUB}:{PORT}");
        let listen = ["server", "--listen", &format!("0.0.0.0:{PORT}"), "--advertise", &front].map(str::to_owned);
        // Both at once, on a database that is still empty.
        let mut daemons: Vec<_> =
            PLANES.map(|number| Daemon::start(&world, number, listen.to_vec(), skews[number])).collect();
        until("the control planes", || daemons.iter().all(|plane| plane.log().contains("listening")));
        let _balancer = balance(&world, &daemons);
        let token = world.login_in("daemon-0").token;
        until("the balancer", || {
            let mut list = world.command(&["fleet", "list"]);
            list.env("BATON_SERVER", &front).env("BATON_TOKEN", &token);
            world.background(list).wait().code == Some(0)
        });
        world.set("BATON_SERVER", front);
        world.set("BATON_TOKEN", token);

        let join =
            ["runner", "--join", &world.invite(&["--reusable"]), "--slots", &slots.to_string()].map(str::to_owned);
        daemons.extend(RUNNERS.map(|number| Daemon::start(&world, number, join.to_vec(), skews[number])));
        until("the runners", || {
            // A runner tries to join once, and a busy machine can miss the balancer's timeout.
            daemons[RUNNERS].iter_mut().for_each(|runner| runner.restart_if_it_has_ended(&world));
            world.baton(&["fleet", "list"]).ok().matches("connected").count() == RUNNERS.len()
        });
        Self { daemons, _balancer, s3, world, has_deadlocked: false }
    }

    pub fn login(&self) -> Login {
        Login { server: format!("{HUB}:{PORT}"), ..self.world.login_in("daemon-0") }
    }

    /// `rows` are a table, perhaps with a condition.
    pub fn count(&mut self, rows: &str) -> usize {
        self.world.database().query(&format!("SELECT COUNT(*) FROM {rows}")).parse().unwrap()
    }

    pub fn crash_database(&mut self) {
        self.has_deadlocked = self.has_deadlocked();
        self.world.database().crash();
    }

    pub fn has_deadlocked(&mut self) -> bool {
        self.has_deadlocked || self.world.database().log().contains("deadlock detected")
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("== {}\n{}", self.home.display(), self.log());
        }
    }
}

/// In turn and with no affinity, for each new connection.
fn balance(world: &World, planes: &[Daemon]) -> Background {
    let server = |plane: &Daemon| format!("  server {0} {0}:{PORT} check inter 1s rise 1\n", plane.host.address);
    let servers: String = planes.iter().map(server).collect();
    let timeouts = "  timeout connect 1s\n  timeout client 1m\n  timeout server 1m\n";
    let config = format!(
        "global\n  maxconn 500\nlisten baton\n  mode tcp\n  bind {HUB}:{PORT}\n  balance roundrobin\n{timeouts}{servers}"
    );
    let mut haproxy = world.program(tool("debian/usr/sbin/haproxy").to_str().unwrap());
    haproxy.args(["-f", &world.write("haproxy.cfg", config)]).env("LD_LIBRARY_PATH", debian_libraries());
    world.background(haproxy)
}

impl Daemon {
    fn start(world: &World, number: usize, arguments: Vec<String>, skew: Option<&'static str>) -> Self {
        let (host, home) = (Host::new(world, 10 + number as u8), world.path(&format!("daemon-{number}")));
        let mut daemon = Self { process: None, host, home, arguments, skew, log: String::new() };
        daemon.start_again(world);
        daemon
    }

    pub fn start_again(&mut self, world: &World) {
        let mut command = self.host.command(world);
        command.args(&self.arguments).env("BATON_HOME", &self.home);
        if let Some(skew) = self.skew {
            skew_clock(&mut command, skew);
        }
        self.process = Some(world.background(command));
    }

    pub fn kill(&mut self) {
        self.log = self.log();
        self.process = None;
    }

    /// As a service manager would, for one that could not start during an outage.
    pub fn restart_if_it_has_ended(&mut self, world: &World) {
        if self.process.as_mut().is_some_and(Background::has_ended) {
            self.kill();
            self.start_again(world);
        }
    }

    pub fn process_id(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    pub fn signal(&self, signal: Signal) {
        self.process.as_ref().unwrap().signal(signal);
    }

    pub fn log(&self) -> String {
        self.log.clone() + &self.process.as_ref().map(Background::stderr).unwrap_or_default()
    }
}
