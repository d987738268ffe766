//! `baton exec`.

use baton_daemon::{Executed, Execution, Local};
use baton_proto::v1::RefusedHost;
use baton_sop::names::DEFAULT_PROJECT;
use baton_sop::{Network, Sandbox};
use tokio::signal::unix::{SignalKind, signal};

use crate::arguments::pair;
use crate::context::Context;
use crate::definitions::Library;
use crate::draft::source;
use crate::exit::{Quiet, usage};
use crate::{delegation, print};

#[derive(clap::Args)]
pub struct Arguments {
    /// `open`, or a host that the command may reach; may be repeated [default: none]
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    network: Vec<String>,
    /// A root folder, an OCI archive or a registry reference [default: this machine's programs]
    #[arg(long)]
    image: Option<String>,
    /// How many cores it may use
    #[arg(long, value_name = "CORES")]
    cpu: Option<String>,
    /// Such as 4GiB
    #[arg(long, value_name = "SIZE")]
    memory: Option<String>,
    /// How many processes and threads it may have
    #[arg(long, value_name = "N")]
    pids: Option<String>,
    /// Such as 10GiB
    #[arg(long, value_name = "SIZE")]
    disk: Option<String>,
    /// A variable; may be repeated
    #[arg(long, value_name = "K=V", value_parser = pair)]
    env: Vec<(String, String)>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<()> {
    delegation::move_into_own_cgroup()?;
    let here = std::env::current_dir()?;
    let project = Library::around(&here).project()?.settings;
    let spec = baton_server::sandbox_spec(sandbox_of(&arguments)?, project.network.clone());
    let local = Local::open(&context.home, context.settings.sandbox()?)?;

    let repository = source::repository(None).await?;
    let top = match &repository {
        Some(repository) => repository.top().await,
        None => None,
    };
    if top.is_none() {
        note!("There is no checkout here, so the workspace is empty.");
    }
    let execution = Execution {
        project: context.project_named_in(&project).unwrap_or(DEFAULT_PROJECT.to_owned()),
        spec,
        subfolder: top.as_ref().and_then(|top| here.strip_prefix(top).ok()).map(Into::into).unwrap_or_default(),
        repository: repository.filter(|_| top.is_some()),
        argv: arguments.command,
        env: std::env::var("TERM").map(|term| ("TERM".to_owned(), term)).into_iter().chain(arguments.env).collect(),
    };

    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut was_interrupted = false;
    let interruption = async {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        was_interrupted = true;
    };
    let Executed { code, footprint } = local.execute(execution, interruption).await?;
    for RefusedHost { host, remedy } in footprint.refused_hosts {
        note!("{}", print::one_line(&format!("Baton refused {host}. To allow it, {remedy}")));
    }
    for warning in footprint.warnings {
        note!("{}", print::one_line(&warning));
    }
    match code {
        _ if was_interrupted => Err(Quiet::INTERRUPTED.into()),
        Ok(0) => Ok(()),
        Ok(code) => Err(Quiet::passing_on(code).into()),
        Err(error) => Err(error),
    }
}

fn sandbox_of(arguments: &Arguments) -> anyhow::Result<Sandbox> {
    let Arguments { network, image, cpu, memory, pids, disk, .. } = arguments;
    let absolute = |name: &String| match name.starts_with('.') {
        true => std::path::absolute(name).map_or(name.clone(), |path| path.display().to_string()),
        false => name.clone(),
    };
    let options =
        [("image", &image.as_ref().map(absolute)), ("cpu", cpu), ("memory", memory), ("pids", pids), ("disk", disk)];
    let given: Vec<_> = options.into_iter().filter_map(|(key, value)| Some((key, value.as_deref()?))).collect();
    Ok(Sandbox {
        network: Network::from_words(network).map_err(usage)?,
        ..Sandbox::from_options(&given).map_err(usage)?
    })
}
