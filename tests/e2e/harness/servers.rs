//! A real PostgreSQL and a real S3 server, each in a folder and on ports of its own.

use std::net::TcpListener;
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::{Background, tool, until};

const LOOPBACK: &str = "127.0.0.1";

/// Dropping it stops it.
pub struct Postgres {
    server: Option<Background>,
    host: String,
    port: u16,
    folder: TempDir,
}

/// SeaweedFS, with one bucket. Dropping it stops it.
pub struct S3 {
    pub server: Background,
    endpoint: String,
    _folder: TempDir,
}

pub fn free_ports<const N: usize>() -> [u16; N] {
    [(); N].map(|()| TcpListener::bind((LOOPBACK, 0)).unwrap()).map(|port| port.local_addr().unwrap().port())
}

impl Postgres {
    pub fn start() -> Self {
        Self::start_on(LOOPBACK)
    }

    pub fn start_on(host: &str) -> Self {
        let [port] = free_ports();
        let mut postgres = Self { server: None, host: host.to_owned(), port, folder: TempDir::new().unwrap() };
        let mut initdb = postgres.program("initdb");
        // A locale that sorts unlike SQLite.
        initdb.args(["--username=baton", "--no-sync", "--encoding=UTF8", "--locale-provider=icu", "--icu-locale=en"]);
        Background::start(initdb, postgres.folder.path()).wait().ok();
        std::fs::write(postgres.folder.path().join("data/pg_hba.conf"), "host all all samenet trust\n").unwrap();
        postgres.start_again();
        postgres
    }

    pub fn url(&self) -> String {
        format!("postgres://baton@{}:{}/postgres", self.host, self.port)
    }

    /// With no checkpoint, as in a crash: the next start replays the log.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.signal(Signal::SIGQUIT);
            server.wait();
        }
    }

    pub fn start_again(&mut self) {
        let mut server = self.program("postgres");
        server.args(["-h", &self.host, "-p", &self.port.to_string(), "-k", ""]);
        self.server = Some(Background::start(server, self.folder.path()));
        until("PostgreSQL", || self.log().contains("ready to accept connections"));
    }

    /// Since its last start.
    pub fn log(&self) -> String {
        self.server.as_ref().unwrap().stderr()
    }

    pub fn query(&self, sql: &str) -> String {
        let mut psql = self.program("psql");
        psql.args(["--no-psqlrc", "--tuples-only", "--no-align", "--command", sql, &self.url()]);
        Background::start(psql, self.folder.path()).wait().ok().trim().to_owned()
    }

    fn program(&self, name: &str) -> Command {
        let program = tool(&format!("conda/bin/{name}"));
        let mut command = Command::new(&program);
        // PostgreSQL refuses root, and no other user may be able to reach the checkout.
        if nix::unistd::geteuid().is_root() {
            command = Command::new(super::on_path("unshare"));
            command.args(["--map-user=nobody", "--map-group=65534"]).arg(program);
        }
        command.env_clear().env("PGDATA", self.folder.path().join("data")).env("LANG", "C.UTF-8").stdin(Stdio::null());
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

impl S3 {
    /// Dummies, which the server is given too.
    pub const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "test-id"), ("AWS_SECRET_ACCESS_KEY", "test-secret")];

    pub fn start() -> Self {
        Self::start_on(LOOPBACK)
    }

    pub fn start_on(host: &str) -> Self {
        let (folder, ports) = (TempDir::new().unwrap(), free_ports::<8>());
        let mut weed = Command::new(tool("conda/bin/weed"));
        weed.env_clear().envs(Self::KEYS).current_dir(folder.path()).stdin(Stdio::null());
        weed.args(["server", "-s3", "-dir=.", &format!("-ip={host}"), "-master.telemetry=false", "-s3.port.iceberg=0"]);
        weed.args(["-master.raftHashicorp", "-master.electionTimeout=1s", "-master.volumeSizeLimitMB=64"]);
        weed.args([
            "-volume.max=100",
            "-volume.minFreeSpace=0",
            "-filer.localSocket=filer.sock",
            "-s3.localSocket=s3.sock",
        ]);
        for (part, ports) in ["s3", "master", "volume", "filer"].into_iter().zip(ports.chunks(2)) {
            weed.args([format!("-{part}.port={}", ports[0]), format!("-{part}.port.grpc={}", ports[1])]);
        }
        let server = Background::start(weed, folder.path());
        let s3 = Self { server, endpoint: format!("http://{host}:{}", ports[0]), _folder: folder };
        until("a bucket", || s3.request(&["--request", "PUT"], "bucket").is_some());
        let takes_a_write = || s3.request(&["--request", "PUT", "--data", "x"], "bucket/ready").is_some();
        until("a volume to write to", takes_a_write);
        // With its first volume, SeaweedFS 4.18 starts a warm-up of 15 seconds, in which writes stall or fail.
        until("the end of SeaweedFS's warm-up", takes_a_write);
        s3
    }

    pub fn url(&self) -> String {
        format!("s3://bucket/some/prefix?endpoint={}", self.endpoint)
    }

    /// The keys of the first thousand objects below the URL.
    pub fn keys(&self) -> Vec<String> {
        let listing = self.request(&[], "bucket?list-type=2").unwrap();
        let keys = listing.split("<Key>some/prefix/").skip(1);
        keys.map(|rest| rest.split_once('<').unwrap().0.to_owned()).collect()
    }

    fn request(&self, options: &[&str], path: &str) -> Option<String> {
        let [(_, id), (_, secret)] = Self::KEYS;
        let mut curl = Command::new(super::on_path("curl"));
        curl.env_clear().args(["--silent", "--fail", "--max-time", "5", "--aws-sigv4", "aws:amz:us-east-1:s3"]);
        curl.args(["--user", &format!("{id}:{secret}"), "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        let output = curl.args(options).arg(format!("{}/{path}", self.endpoint)).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }
}

impl Drop for S3 {
    /// Its answers say only "internal error", so a failed test needs the causes from its log.
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.server.stderr();
            let errors: Vec<_> = log.lines().filter(|line| line.starts_with('E')).collect();
            eprintln!("== SeaweedFS\n{}", errors.join("\n"));
        }
    }
}
