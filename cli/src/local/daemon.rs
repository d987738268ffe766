//! A daemon's place in the data folder. It holds a lock there while it lives, so the kernel, and no
//! stale file, says whether it runs and as which process.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use baton_proto::private_file;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

const STOP_PATIENCE: Duration = Duration::from_secs(45);
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct Daemon {
    /// Its subcommand, and its folder's name.
    pub name: &'static str,
    pub folder: PathBuf,
}

impl Daemon {
    pub fn new(home: &Path, name: &'static str) -> Self {
        Self { name, folder: home.join(name) }
    }

    /// Where `baton up` sends its output.
    pub fn log_file(&self) -> PathBuf {
        self.folder.join("log")
    }

    pub fn create_folder(&self) -> anyhow::Result<()> {
        private_file::create_folder(&self.folder).with_context(|| format!("cannot create {}", self.folder.display()))
    }

    /// Makes this process the daemon, until the returned file is closed.
    pub fn claim(&self) -> anyhow::Result<File> {
        self.create_folder()?;
        let path = self.folder.join("lock");
        let file = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
        match fcntl(&file, FcntlArg::F_SETLK(&whole_file())) {
            Err(Errno::EAGAIN | Errno::EACCES) => bail!(
                "a {} is already running in {}: stop it with `baton down`, or give this one its own BATON_HOME",
                self.name,
                self.folder.display()
            ),
            locked => locked.map(|_| file).with_context(|| format!("cannot lock {}", path.display())),
        }
    }

    pub fn is_running(&self) -> anyhow::Result<bool> {
        Ok(self.holder()?.is_some())
    }

    /// Returns whether it was running.
    pub async fn stop(&self) -> anyhow::Result<bool> {
        let Some(pid) = self.holder()? else { return Ok(false) };
        // A process of another PID namespace shows as 0, which to `kill` means our own group.
        if pid.as_raw() <= 0 {
            bail!("the {} runs in another container: stop it there", self.name);
        }
        let began = Instant::now();
        send(pid, Signal::SIGTERM)?;
        while self.holder()? == Some(pid) {
            if began.elapsed() > STOP_PATIENCE {
                send(pid, Signal::SIGKILL)?;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(true)
    }

    fn holder(&self) -> anyhow::Result<Option<Pid>> {
        let path = self.folder.join("lock");
        let file = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened.with_context(|| format!("cannot open {}", path.display()))?,
        };
        let mut lock = whole_file();
        fcntl(&file, FcntlArg::F_GETLK(&mut lock))?;
        Ok((lock.l_type != libc::F_UNLCK as libc::c_short).then_some(Pid::from_raw(lock.l_pid)))
    }
}

fn whole_file() -> libc::flock {
    libc::flock { l_type: libc::F_WRLCK as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 }
}

fn send(pid: Pid, signal: Signal) -> anyhow::Result<()> {
    match kill(pid, signal) {
        Ok(()) | Err(Errno::ESRCH) => Ok(()),
        Err(errno) => bail!("cannot stop process {pid}: {errno}"),
    }
}
