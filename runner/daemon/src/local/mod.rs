//! One command in a sandbox on this machine, with no control plane: for `baton exec`.

mod once;
mod terminal;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use baton_proto::private_file;
use baton_proto::v1::{Footprint, SandboxSpec};
use baton_sandbox::Streams;
use baton_workspace::LocalRepository;

use self::once::execute_with;
pub(crate) use self::once::output_of;
use self::terminal::{Terminal, copy_of};
use crate::SandboxSettings;
use crate::host::Host;

/// This machine, set up as a runner would set it up.
pub struct Local {
    pub(crate) host: Arc<Host>,
    _lock: File,
}

#[derive(Default)]
pub struct Execution {
    pub project: String,
    pub spec: SandboxSpec,
    /// Without one, the workspace is empty.
    pub repository: Option<LocalRepository>,
    /// Where in the workspace the command starts.
    pub subfolder: PathBuf,
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
}

pub struct Executed {
    /// The command's exit code, or what kept it from one.
    pub code: anyhow::Result<i32>,
    pub footprint: Footprint,
}

impl Local {
    /// Takes the first numbered folder that no other command holds, and clears what was left there.
    pub fn open(data_folder: &Path, settings: SandboxSettings) -> anyhow::Result<Self> {
        let mut number = 0;
        loop {
            let folder = data_folder.join("exec").join(number.to_string());
            private_file::create_folder(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
            let lock = File::create(folder.join("lock"))?;
            match lock.try_lock() {
                Ok(()) => {
                    return Ok(Self { host: Arc::new(Host::prepare(&folder, data_folder, settings)?), _lock: lock });
                }
                Err(std::fs::TryLockError::WouldBlock) => number += 1,
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// The command has this process's streams, and is stopped when `interruption` completes.
    pub async fn execute(
        &self,
        execution: Execution,
        interruption: impl Future<Output = ()>,
    ) -> anyhow::Result<Executed> {
        let Some((terminal, streams)) = Terminal::open(self.host.user)? else {
            let [stdin, stdout, stderr] =
                [copy_of(io::stdin())?, copy_of(io::stdout())?, copy_of(io::stderr())?].map(Into::into);
            return execute_with(&self.host, execution, Streams { stdin, stdout, stderr }, interruption).await;
        };
        let interruption = async {
            tokio::select! {
                () = interruption => {}
                _ = terminal.follow_size() => {}
            }
        };
        execute_with(&self.host, execution, streams, interruption).await
    }
}
