//! Drives `baton` as a user would.

mod daemons;
mod model;
mod people;
mod process;
mod programs;
mod repo;
mod servers;
mod site;
mod status;
mod tasks;
mod web;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use self::daemons::{ANY_PORT, connect};
pub use self::model::{Model, Step};
pub use self::process::{Background, Finished, Terminal, descendants};
pub use self::programs::{copy_file, copy_libraries, copy_program, debian_libraries, on_path, skew_clock, tool};
pub use self::repo::Repo;
pub use self::servers::{Postgres, S3, free_ports};
pub use self::site::{Server, Site};
pub use self::status::Status;
pub use self::web::Web;

pub const PATIENCE: Duration = Duration::from_secs(180);
/// Belongs to no user of the machine.
const UNPRIVILEGED_ID: u32 = 54_321;

/// One user's machine. Dropping it stops the daemons of `baton up` and removes the files.
pub struct World {
    folder: tempfile::TempDir,
    env: BTreeMap<String, OsString>,
    binary: String,
    /// Set if its user is not the test's own.
    user: Option<u32>,
    /// In place of SQLite.
    database: Option<Postgres>,
}

/// Polls until there is a value.
#[track_caller]
pub fn until_some<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    poll(PATIENCE, what, look)
}

#[track_caller]
fn poll<T>(patience: Duration, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = look() {
            return value;
        }
        assert!(began.elapsed() < patience, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    until_some(what, || holds().then_some(()));
}

/// For a test whose size can be chosen.
pub fn number_from(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().unwrap())
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "`{part}` is in:\n{text}");
}

impl World {
    pub fn new() -> Self {
        let mut world = Self::without_database();
        if std::env::var_os("BATON_TEST_POSTGRES").is_some() {
            world.use_database(Postgres::start());
        }
        world
    }

    /// Any control plane on it has SQLite, whatever the suite runs on.
    pub fn without_database() -> Self {
        let folder = tempfile::Builder::new().prefix("baton-").tempdir().unwrap();
        let inherited = std::env::var_os("PATH").unwrap();
        let path = [programs::tools().join("node_modules/.bin")].into_iter().chain(std::env::split_paths(&inherited));
        let binary = std::env::var("BATON_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_baton").into());
        let mut world = Self { folder, env: BTreeMap::new(), binary, user: None, database: None };
        world.set("PATH", std::env::join_paths(path).unwrap());
        world.set("HOME", world.path("user"));
        world.set("BATON_HOME", world.path("home"));
        world.set("LANG", "C.UTF-8");
        world.write("user/.gitconfig", "[user]\nname = Test\nemail = test@example.test\n");
        world
    }

    pub fn use_database(&mut self, database: Postgres) {
        self.set("BATON_DATABASE", database.url());
        self.database = Some(database);
    }

    pub fn database(&mut self) -> &mut Postgres {
        self.database.as_mut().unwrap()
    }

    /// Its user is not root, even if the test's is.
    pub fn unprivileged() -> Self {
        let mut world = Self::new();
        if world.is_root() {
            // The build's own folder, and those on PATH, may be closed to that user.
            let binary = world.path("bin/baton");
            fs::create_dir(world.path("bin")).unwrap();
            fs::hard_link(&world.binary, &binary).unwrap_or_else(|_| copy_file(world.binary.as_ref(), &binary));
            world.binary = binary.display().to_string();
            world.set("PATH", "/usr/local/bin:/usr/bin:/bin");
            world.user = Some(UNPRIVILEGED_ID);
            world.give("user/.gitconfig");
        }
        world
    }

    pub fn is_root(&self) -> bool {
        self.user.is_none() && nix::unistd::geteuid().is_root()
    }

    /// Makes a file, and the folders above it, the user's.
    fn give(&self, name: &str) {
        for path in Path::new(name).ancestors() {
            lchown(self.folder.path().join(path), self.user, self.user).unwrap();
        }
    }

    pub fn binary(&self) -> &str {
        &self.binary
    }

    pub fn add_to_path(&mut self, folder: PathBuf) {
        let path = std::env::join_paths([folder].into_iter().chain(std::env::split_paths(&self.env["PATH"])));
        self.set("PATH", path.unwrap());
    }

    pub fn set(&mut self, variable: &str, value: impl Into<OsString>) {
        self.env.insert(variable.to_owned(), value.into());
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Returns the file's path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        self.give(name);
        path.into_os_string().into_string().unwrap()
    }

    /// Writes an SOP with these top-level keys, and returns its path.
    pub fn sop(&self, keys: &str) -> String {
        self.write("sop.yaml", format!("name: test\n{}", textwrap::dedent(keys)))
    }

    pub fn mode_of(&self, name: &str) -> u32 {
        fs::metadata(self.path(name)).unwrap().permissions().mode() & 0o777
    }

    pub fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    /// The files in `BATON_HOME` that have this text in them.
    pub fn files_holding(&self, text: &str) -> Vec<String> {
        let holds = |path: &PathBuf| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).contains(text);
        let paths = walkdir::WalkDir::new(self.path("home")).into_iter().flatten().map(|entry| entry.into_path());
        paths.filter(holds).map(|path| path.display().to_string()).collect()
    }

    pub fn shell(&self, script: &str) -> Finished {
        let mut bash = self.program("bash");
        bash.args(["-ec", script]);
        self.background(bash).wait()
    }

    /// A program with nothing of the test's own environment.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(self.folder.path()).stdin(Stdio::null());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(arguments);
        command
    }

    pub fn baton(&self, arguments: &[&str]) -> Finished {
        self.background(self.command(arguments)).wait()
    }

    pub fn baton_with_stdin(&self, arguments: &[&str], stdin: &str) -> Finished {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(stdin.as_bytes()).unwrap();
        drop(writer);
        let mut command = self.command(arguments);
        command.stdin(reader);
        self.background(command).wait()
    }

    pub fn background(&self, command: Command) -> Background {
        Background::start(command, self.folder.path())
    }

    /// Runs an SOP to its end, whichever that is.
    #[track_caller]
    pub fn finish(&self, sop: &str, options: &[&str]) -> Status {
        let finished = self.baton(&[&["run", sop, "--json"], options].concat());
        let status: Status = serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished:#?}"));
        assert_eq!(finished.code, Some(i32::from(status.status != "succeeded")), "{finished:#?}");
        status
    }

    #[track_caller]
    pub fn succeed(&self, sop: &str, options: &[&str]) -> Status {
        let status = self.finish(sop, options);
        assert_eq!(status.status, "succeeded", "{status:#?}\n{}", self.baton(&["logs", &status.id]).stdout);
        status
    }

    /// Follows a run that is to succeed.
    #[track_caller]
    pub fn watch(&self, run: &str) -> Status {
        let finished = self.baton(&["watch", run]);
        assert_eq!(finished.code, Some(0), "{}\n{}", finished.stderr, self.baton(&["logs", run]).stdout);
        self.status(run)
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> serde_json::Value {
        serde_json::from_str(&self.baton(&[arguments, &["--json"]].concat()).ok()).unwrap()
    }

    /// Returns the run's id.
    #[track_caller]
    pub fn start(&self, sop: &str, options: &[&str]) -> String {
        self.baton(&[&["run", sop, "--detach"], options].concat()).ok().trim().to_owned()
    }

    #[track_caller]
    pub fn status(&self, run: &str) -> Status {
        serde_json::from_str(&self.baton(&["status", run, "--json"]).ok()).unwrap()
    }

    #[track_caller]
    pub fn log(&self, run: &str, node: &str) -> String {
        self.baton(&["logs", run, node]).ok()
    }

    #[track_caller]
    pub fn until_node(&self, run: &str, node: &str, status: &str) -> Status {
        until_some(&format!("`{node}` to be {status}"), || {
            Some(self.status(run)).filter(|run| run.node(node).status == status)
        })
    }

    #[track_caller]
    pub fn until_reason(&self, run: &str, node: &str, words: &str) {
        until(&format!("`{node}` to say: {words}"), || self.status(run).node(node).reason.contains(words));
    }

    #[track_caller]
    pub fn until_logged(&self, run: &str, node: &str, text: &str) {
        until(&format!("`{node}` to print {text}"), || self.baton(&["logs", run, node]).stdout.contains(text));
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let _ = self.command(&["down"]).stderr(Stdio::null()).status();
    }
}
