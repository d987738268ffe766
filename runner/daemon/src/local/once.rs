//! Runs one command in a sandbox, on a host that runs no attempt meanwhile.

use std::fs::File;
use std::io::{Read, Seek};
use std::sync::Arc;
use std::time::Duration;

use baton_proto::v1::SandboxSpec;
use baton_sandbox::{Mount, Streams};
use baton_workspace::{GitDir, files};

use super::{Executed, Execution};
use crate::cell::{Cell, WORKSPACE, objects_of};
use crate::error::Error;
use crate::host::Host;

const PATIENCE: Duration = Duration::from_secs(30);

/// What a command prints. If it fails, that or the reason is the error.
pub(crate) async fn output_of(host: &Arc<Host>, argv: &[&str], spec: SandboxSpec) -> Result<String, String> {
    let run = async {
        let mut printed = tempfile::tempfile()?;
        let streams = Streams {
            stdin: File::open("/dev/null")?.into(),
            stdout: printed.try_clone()?.into(),
            stderr: printed.try_clone()?.into(),
        };
        let execution =
            Execution { spec, argv: argv.iter().map(ToString::to_string).collect(), ..Execution::default() };
        let code = execute_with(host, execution, streams, tokio::time::sleep(PATIENCE)).await?.code?;
        let mut text = String::new();
        printed.rewind().and_then(|()| printed.read_to_string(&mut text))?;
        anyhow::Ok(if code == 0 { Ok(text) } else { Err(text) })
    };
    run.await.unwrap_or_else(|error| Err(format!("{error:#}")))
}

pub(super) async fn execute_with(
    host: &Arc<Host>,
    execution: Execution,
    streams: Streams,
    interruption: impl Future<Output = ()>,
) -> anyhow::Result<Executed> {
    let executed = run_in_cell(host, execution, streams, interruption).await;
    files::remove_tree(&host.shelf.attempts())?;
    executed
}

async fn run_in_cell(
    host: &Arc<Host>,
    execution: Execution,
    streams: Streams,
    interruption: impl Future<Output = ()>,
) -> anyhow::Result<Executed> {
    let Execution { project, spec, repository, subfolder, argv, env } = execution;
    let mut cell = Cell::prepare(host.clone(), &host.shelf.attempts(), &project, spec, "").await?;
    let workspace = cell.path_of(WORKSPACE);
    if let Some(repository) = repository {
        repository.copy_files(&workspace).await?;
        let inside = objects_of(0);
        repository.add_git_dir_to(&workspace, GitDir { objects: &inside, refs: &[] }).await?;
        let objects = repository.objects_to_lend(&host.shelf.attempts().join("objects")).await?;
        cell.mounts.push(Mount::read_only(objects, inside));
        std::fs::create_dir_all(workspace.join(&subfolder))?;
        cell.give(workspace).await?;
    }
    cell.policy.is_from_flags = true;
    cell.env.extend(env);
    let mut command = cell.command(argv);
    command.working_folder.extend(&subfolder);

    let (sandbox, running, _) = match cell.start(&format!("exec-{:x}", fastrand::u64(..)), false).await {
        // The trial fails too if the host is at fault, and knows the remedy.
        Err(error) => return host.try_a_sandbox().and(Err(error.into())),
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
