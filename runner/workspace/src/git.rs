//! Running git.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{Output, Stdio};

use tokio::process::Command;

use crate::process::{Group, Process};
use crate::{Error, Result};

/// The first whose `merge-tree` merges without a checkout.
const OLDEST_VERSION: [u32; 2] = [2, 38];
const MAX_COMPLAINT_CHARS: usize = 600;

/// They name a repository. Baton may have inherited them, when it is run from a hook.
const LOCATION_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

pub(crate) struct Git {
    command: Command,
    name: &'static str,
    group: Group,
    input: Vec<u8>,
}

/// Whose configuration git reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Settings {
    /// Only the repository's. With no filter or driver configured, `.gitattributes` can name none.
    None,
    /// The user's too, as the user's own repositories need.
    Users,
}

impl Git {
    pub fn new(settings: Settings, name: &'static str) -> Self {
        let mut command = Command::new("git");
        match settings {
            Settings::None => {
                command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
                command
                    .env("GIT_CONFIG_NOSYSTEM", "1")
                    .env("GIT_CONFIG_GLOBAL", "/dev/null")
                    .env("GIT_ATTR_NOSYSTEM", "1");
            }
            Settings::Users => {
                for variable in LOCATION_VARIABLES {
                    command.env_remove(variable);
                }
            }
        }
        // Without optional locks, `git status` does not rewrite the user's index.
        command.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        command.arg(name).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let group = if settings == Settings::Users { Group::Inherited } else { Group::Own };
        Self { command, name, group, input: Vec::new() }
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// The last arguments. No character in them is a pattern.
    pub fn paths(self, paths: &[PathBuf]) -> Self {
        self.env("GIT_LITERAL_PATHSPECS", "1").arg("--").args(paths)
    }

    /// For an index that no other git will read. Hashing a large one takes longer than writing it.
    pub fn without_index_hash(self) -> Self {
        self.setting("index.skipHash", "true")
    }

    /// A command has at most one.
    pub fn setting(self, key: &str, value: &str) -> Self {
        self.env("GIT_CONFIG_COUNT", "1").env("GIT_CONFIG_KEY_0", key).env("GIT_CONFIG_VALUE_0", value)
    }

    pub fn in_folder(mut self, folder: &std::path::Path) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.command.stdin(Stdio::piped());
        self.input = bytes.into();
        self
    }

    pub fn input_from(mut self, file: File) -> Self {
        self.command.stdin(file);
        self
    }

    pub fn output_to(mut self, file: File) -> Self {
        self.command.stdout(file);
        self
    }

    /// Runs it to its end, whatever its exit code.
    pub async fn finish(&mut self) -> Result<Output> {
        let process = Process::start(&mut self.command, self.group).map_err(Error::NoGit)?;
        process.finish(&self.input).await.map_err(Error::NoGit)
    }

    pub async fn bytes(self) -> Result<Vec<u8>> {
        let name = self.name;
        match self.answer().await? {
            (true, stdout) => Ok(stdout),
            (false, _) => Err(Error::Git { command: name.to_owned(), complaint: "it exited with code 1".to_owned() }),
        }
    }

    pub async fn text(self) -> Result<String> {
        Ok(text_of(&self.bytes().await?))
    }

    pub async fn run(self) -> Result<()> {
        self.bytes().await.map(drop)
    }

    /// For commands that say "no" by exiting with 1 and no complaint.
    pub async fn answer(mut self) -> Result<(bool, Vec<u8>)> {
        let output = self.finish().await?;
        match output.status.code() {
            Some(0) => Ok((true, output.stdout)),
            Some(1) if output.stderr.is_empty() || !output.stdout.is_empty() => Ok((false, output.stdout)),
            _ => Err(Error::Git { command: self.name.to_owned(), complaint: complaint_in(&output.stderr) }),
        }
    }

    /// The output of a command that may answer "no".
    pub async fn optional_text(self) -> Result<Option<String>> {
        let (found, stdout) = self.answer().await?;
        Ok(found.then(|| text_of(&stdout)))
    }
}

pub async fn check_version() -> Result<()> {
    let version = Git::new(Settings::None, "version").text().await?;
    let numbers =
        version.split(|character: char| !character.is_ascii_digit()).filter_map(|part| part.parse::<u32>().ok());
    if numbers.take(2).lt(OLDEST_VERSION.iter().copied()) { Err(Error::OldGit(version)) } else { Ok(()) }
}

pub(crate) fn text_of(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end_matches('\n').to_owned()
}

pub(crate) fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

pub(crate) fn complaint_in(stderr: &[u8]) -> String {
    let text = text_of(stderr);
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("hint:"));
    let lines: Vec<_> = lines.map(|line| line.trim_start_matches("fatal: ").trim_start_matches("error: ")).collect();
    lines.join("; ").chars().take(MAX_COMPLAINT_CHARS).collect()
}

/// The fields of output that was asked for with `-z`.
pub(crate) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}
