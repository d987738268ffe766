//! Starts the control plane and the runner of this data folder, in the background.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail, ensure};
use baton_daemon::Identity;
use baton_proto::v1::{CreateInviteRequest, Runner};

use super::daemon::{Daemon, POLL_INTERVAL};
use crate::client::{Client, new_request_id};
use crate::commands::account::credential_variables;
use crate::context::{Context, host_name};
use crate::{delegation, login};

const START_PATIENCE: Duration = Duration::from_secs(60);
const CGROUP_LIMITS: [&str; 3] = ["memory", "cpu", "pids"];
const ANY_FREE_PORT: &str = "127.0.0.1:0";

/// A daemon that this process has started, if it had to.
struct Starting {
    daemon: Daemon,
    child: Option<Child>,
    /// Where this start's part of the log begins.
    log_offset: u64,
}

/// Connects, doing `up` first if no control plane is configured or running.
pub async fn connect_or_start(context: &Context) -> anyhow::Result<Client> {
    if login::is_remote(context) {
        return Client::connect(context);
    }
    login::refuse_in_sandbox()?;
    let turn = take_turn(context)?;
    let runner_has_died = context.runner().log_file().exists() && !context.runner().is_running()?;
    if context.server().is_running()? && !runner_has_died {
        return Client::connect(context);
    }
    drop(turn);
    note!("Starting Baton in the background; `baton down` stops it.");
    start_both(context).await?;
    Client::connect(context)
}

/// Keeps other commands from starting daemons, or seeing them half started, until it is dropped.
fn take_turn(context: &Context) -> anyhow::Result<File> {
    context.server().create_folder()?;
    let turn = File::create(context.home.join("up.lock"))?;
    turn.lock()?;
    Ok(turn)
}

pub async fn start_both(context: &Context) -> anyhow::Result<Client> {
    let _turn = take_turn(context)?;
    let client = start_server(context).await?;
    let runner = start_runner(context, &client).await?;
    let limits = runner.capabilities.unwrap_or_default().limits;
    let lacking: Vec<_> =
        CGROUP_LIMITS.into_iter().filter(|limit| !limits.iter().any(|enforced| enforced == limit)).collect();
    if !lacking.is_empty() {
        note!("warning: this runner cannot limit {}: `baton doctor` says how to mend that", lacking.join(", "));
    }
    Ok(client)
}

async fn start_server(context: &Context) -> anyhow::Result<Client> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["server", "--listen", &address_to_listen_on(context)?]);
    let answering = async || {
        let client = Client::local(context).ok()?;
        client.runners().await.ok().map(|_| client)
    };
    Starting::unless_running(context, context.server(), command)?.until(answering).await
}

/// The last address if it is free, so that runners and followers find the control plane again.
fn address_to_listen_on(context: &Context) -> anyhow::Result<String> {
    let last = login::left_here(context)?.and_then(|login| login.server.parse::<SocketAddr>().ok());
    let free = last.filter(|address| address.ip().is_loopback() && TcpListener::bind(address).is_ok());
    Ok(context.settings.listen.clone().or(free.map(|address| address.to_string())).unwrap_or(ANY_FREE_PORT.to_owned()))
}

async fn start_runner(context: &Context, client: &Client) -> anyhow::Result<Runner> {
    let folder = context.runner().folder;
    let mut command = delegation::own_program()?;
    command.args(["runner", "--server", &client.server]);
    match Identity::load(&folder)? {
        Some(identity) => ensure!(
            identity.ca == client.ca,
            "the runner in {} belongs to another control plane: remove that folder, or choose another BATON_HOME",
            folder.display()
        ),
        None => {
            command.args(["--name", &free_name(context, client).await?]);
        }
    }
    // At each start, because the runner's certificate may have expired while it was down.
    if !context.runner().is_running()? {
        let lifetime = START_PATIENCE.try_into().ok();
        let request = CreateInviteRequest { request_id: new_request_id(), lifetime, ..CreateInviteRequest::default() };
        // In a variable, because anyone on the machine can read a command line.
        command.env("BATON_JOIN", client.fleet().create_invite(request).await?.into_inner().token);
    }
    let connected = async || {
        let identity = Identity::load(&folder).ok()??;
        client.runners().await.ok()?.into_iter().find(|runner| runner.id == identity.id && runner.connected)
    };
    Starting::unless_running(context, context.runner(), command)?.until(connected).await
}

async fn free_name(context: &Context, client: &Client) -> anyhow::Result<String> {
    let wanted = context.settings.runner_name.clone().unwrap_or_else(host_name);
    let taken = client.runners().await?;
    let mut names = std::iter::once(wanted.clone()).chain((2..).map(|number| format!("{wanted}-{number}")));
    Ok(names.find(|name| taken.iter().all(|runner| runner.name != *name)).unwrap_or(wanted))
}

impl Starting {
    fn unless_running(context: &Context, daemon: Daemon, mut command: Command) -> anyhow::Result<Self> {
        if daemon.is_running()? {
            return Ok(Self { daemon, child: None, log_offset: 0 });
        }
        daemon.create_folder()?;
        let log = File::options().create(true).append(true).open(daemon.log_file())?;
        let log_offset = log.metadata()?.len();
        command.arg("--background").env("BATON_HOME", &context.home).current_dir("/");
        for variable in credential_variables().chain(["BATON_TOKEN"]) {
            command.env_remove(variable);
        }
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let child = command.spawn().with_context(|| format!("cannot start the {}", daemon.name))?;
        Ok(Self { daemon, child: Some(child), log_offset })
    }

    async fn until<T>(mut self, is_ready: impl AsyncFn() -> Option<T>) -> anyhow::Result<T> {
        let began = Instant::now();
        loop {
            if let Some(ready) = is_ready().await {
                return Ok(ready);
            }
            let (name, log_file) = (self.daemon.name, self.daemon.log_file());
            if self.child.as_mut().map(Child::try_wait).transpose()?.flatten().is_some() {
                let log = fs::read(&log_file)?;
                let said = String::from_utf8_lossy(log.get(self.log_offset as usize..).unwrap_or_default());
                bail!("the {name} did not start: {}", said.trim().trim_start_matches("error: "));
            }
            ensure!(
                began.elapsed() < START_PATIENCE,
                "the {name} is not ready after a minute: see {}",
                log_file.display()
            );
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}
