//! One command in a sandbox on this machine, with no control plane: for `baton exec`.

mod terminal;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use baton_proto::private_file;
use baton_proto::v1::{Footprint, SandboxSpec};
use baton_sandbox::{Mount, Streams};
use baton_workspace::{GitDir, LocalRepository, files};

use self::terminal::{Terminal, copy_of};
use crate::SandboxSettings;
use crate::cell::{Cell, WORKSPACE};
use crate::error::Error;
use crate::host::Host;

const OBJECTS: &str = "/baton/objects/0";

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
            return self.execute_with(execution, Streams { stdin, stdout, stderr }, interruption).await;
        };
        let interruption = async {
            tokio::select! {
                () = interruption => {}
                _ = terminal.follow_size() => {}
            }
        };
        self.execute_with(execution, streams, interruption).await
    }

    pub(crate) async fn execute_with(
        &self,
        execution: Execution,
        streams: Streams,
        interruption: impl Future<Output = ()>,
    ) -> anyhow::Result<Executed> {
        let executed = self.run_in_cell(execution, streams, interruption).await;
        files::remove_tree(&self.host.attempts())?;
        executed
    }

    async fn run_in_cell(
        &self,
        execution: Execution,
        streams: Streams,
        interruption: impl Future<Output = ()>,
    ) -> anyhow::Result<Executed> {
        let Execution { project, spec, repository, subfolder, argv, env } = execution;
        let mut cell = Cell::prepare(self.host.clone(), &self.host.attempts(), &project, spec, "").await?;
        let workspace = cell.path_of(WORKSPACE);
        if let Some(repository) = repository {
            repository.copy_files(&workspace).await?;
            repository.add_git_dir_to(&workspace, GitDir { objects: Path::new(OBJECTS), refs: &[] }).await?;
            let objects = repository.objects_to_lend(&self.host.attempts().join("objects")).await?;
            cell.mounts.push(Mount::read_only(objects, OBJECTS));
            std::fs::create_dir_all(workspace.join(&subfolder))?;
            cell.give(workspace).await?;
        }
        cell.policy.is_from_flags = true;
        cell.env.extend(env);
        let mut command = cell.command(argv);
        command.working_folder.extend(&subfolder);

        let (sandbox, running, _) = match cell.start("exec", false).await {
            // The trial fails too if the host is at fault, and knows the remedy.
            Err(error) => return self.host.try_a_sandbox().and(Err(error.into())),
            Ok(started) => started,
        };
        let interruption = async {
            interruption.await;
            Error::Stopped
        };
        let (exit, footprint) =
            running.supervise(sandbox, |sandbox| Ok(sandbox.run(command, streams)?), interruption).await;
        Ok(Executed { code: running.conclude(exit).map(|exit| exit.code()).map_err(Into::into), footprint })
    }
}
