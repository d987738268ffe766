//! A sandbox with all that a runner puts around one: writable folders, limits, and ways out.
//!
//! Attempts, `baton exec` and `baton doctor` all come through here.

mod disk;
mod running;
mod terminal;

use std::collections::BTreeMap;
use std::fs;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::fs::lchown;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use baton_agents::{BATON_PROGRAM, PROGRAMS_FOLDER};
use baton_gateway::{Egress, Policy};
use baton_proto::v1::SandboxSpec;
use baton_sandbox::{Command, HOME, MAX_LISTENERS, Mount, Plan, Sandbox};

pub(crate) use self::running::Running;
pub(crate) use self::terminal::open_terminal;
use crate::error::{Error, Result, blocking};
use crate::host::{Host, InUse};

/// Above the ports that the kernel hands out, and far from those that programs choose.
const PROXY_PORT: u16 = 61_080;
pub(crate) const MODEL_PORT: u16 = 61_081;
pub(crate) const TOOLS_PORT: u16 = 61_082;
pub(crate) const API_PORT: u16 = 61_083;

/// A writable folder: its name in the cell's folder, and its path in the sandbox.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    name: &'static str,
    pub inside: &'static str,
}

pub(crate) const WORKSPACE: Place = Place { name: "workspace", inside: "/workspace" };
pub(crate) const HOME_FOLDER: Place = Place { name: "home", inside: HOME };
pub(crate) const OUT: Place = Place { name: "out", inside: "/baton/out" };
/// For the files in which a node answers Baton.
pub(crate) const ANSWERS: Place = Place { name: "answers", inside: "/baton/answers" };
const TMP: Place = Place { name: "tmp", inside: "/tmp" };
const PLACES: [Place; 5] = [WORKSPACE, HOME_FOLDER, OUT, ANSWERS, TMP];

/// The sockets for what only an agent gets.
pub(crate) struct AgentPorts {
    pub model: tokio::net::TcpListener,
    pub tools: tokio::net::TcpListener,
}

pub(crate) struct Cell {
    host: Arc<Host>,
    /// Holds the places. No sandbox sees this folder itself.
    folder: PathBuf,
    spec: SandboxSpec,
    _image: Option<InUse>,
    pub policy: Policy,
    pub mounts: Vec<Mount>,
    pub env: BTreeMap<String, String>,
    /// Its address, for a node that may call it.
    pub control_plane: Option<String>,
}

impl Cell {
    /// Makes the places in `folder`, and fetches the image if there is one.
    pub async fn prepare(
        host: Arc<Host>,
        folder: &Path,
        project: &str,
        spec: SandboxSpec,
        image_credentials: &str,
    ) -> Result<Self> {
        let (view, image) = match spec.image.as_str() {
            "" => (host.view.clone(), None),
            image => {
                let view = host.view_of_image(project, image, image_credentials, spec.allows_any_path).await;
                view.map_err(|problem| Error::Failed(format!("the image `{image}` {problem}")))?
            }
        };
        let policy = Policy {
            node: spec.network.clone().unwrap_or_default(),
            project: spec.project_network.clone(),
            operator: host.settings.network.clone(),
            is_from_flags: false,
        };
        let folder = folder.to_owned();
        let (mounts, control_plane) = Default::default();
        let mut cell = Self { host, folder, spec, _image: image, policy, mounts, env: view.env, control_plane };
        for place in PLACES {
            fs::create_dir_all(cell.path_of(place))?;
            cell.host.user.give(&cell.path_of(place))?;
            cell.mounts.push(Mount::writable(cell.path_of(place), place.inside));
        }
        // After the places, which may have toolchains and the operator's mounts in them.
        cell.mounts.extend(view.mounts);
        // The program's file is gone if it was replaced while the runner ran.
        if let Some(program) = std::env::current_exe().ok().filter(|program| program.exists()) {
            cell.mounts.push(Mount::read_only(program, BATON_PROGRAM));
        }
        cell.env.entry("PATH".to_owned()).or_default().insert_str(0, &format!("{PROGRAMS_FOLDER}:"));
        cell.env.extend(proxy_variables());
        Ok(cell)
    }

    pub fn path_of(&self, place: Place) -> PathBuf {
        self.folder.join(place.name)
    }

    /// In bytes, of all its writable folders.
    pub async fn disk_use(&self) -> Result<u64> {
        disk::use_of(self.folders()).await
    }

    fn folders(&self) -> Vec<PathBuf> {
        PLACES.map(|place| self.path_of(place)).into()
    }

    pub fn egress(&self) -> Egress {
        Egress::new(self.policy.clone(), self.host.outside.clone())
    }

    pub fn has_image(&self) -> bool {
        !self.spec.image.is_empty()
    }

    /// Puts a program of the host's first on the sandbox's PATH.
    pub fn add_program(&mut self, name: &str, file: PathBuf) {
        self.mounts.push(Mount::read_only(file, Path::new(PROGRAMS_FOLDER).join(name)));
    }

    pub fn command(&self, argv: Vec<String>) -> Command {
        Command { argv, env: self.env.clone(), working_folder: WORKSPACE.inside.into() }
    }

    /// Makes a folder that no sandbox has written to the sandbox's own.
    pub async fn give(&self, folder: PathBuf) -> Result<()> {
        let user = self.host.user;
        blocking(move || Ok(user.give(&folder)?)).await
    }

    /// The same for a path below `root` and the folders on the way to it, and nothing in them.
    pub fn give_path(&self, root: &Path, relative: &Path) -> std::io::Result<()> {
        let (uid, gid) = self.host.user.ids();
        relative.ancestors().try_for_each(|path| lchown(root.join(path), Some(uid), Some(gid)))
    }

    /// `name` is unique among the runner's sandboxes.
    pub async fn start(&self, name: &str, is_agent: bool) -> Result<(Sandbox, Running, Option<AgentPorts>)> {
        let mut ports = if is_agent { vec![PROXY_PORT, MODEL_PORT, TOOLS_PORT] } else { vec![PROXY_PORT] };
        ports.extend(self.control_plane.is_some().then_some(API_PORT));
        let own = ports.iter().map(|port| SocketAddr::new(Ipv4Addr::LOCALHOST.into(), *port));
        let (forwards, room) = (self.policy.forwards(), MAX_LISTENERS - own.len());
        if forwards.len() > room {
            return Err(Error::Failed(format!("`network` may list {room} hosts with a port: leave some ports out")));
        }

        let named = forwards.iter().filter(|forward| forward.host.parse::<IpAddr>().is_err());
        let hosts = baton_sandbox::hosts_file(named.map(|forward| (forward.inside.ip(), forward.host.as_str())));
        let plan = Plan {
            mounts: [hosts].into_iter().chain(self.mounts.iter().cloned()).collect(),
            listeners: own.chain(forwards.iter().map(|forward| forward.inside)).collect(),
            max_file_bytes: Some(self.spec.disk_bytes).filter(|&bytes| bytes > 0),
        };
        let (host, name, limits) = (self.host.clone(), name.to_owned(), self.host.limits(&self.spec));
        let (sandbox, listeners) = blocking(move || Ok(host.start_sandbox(plan, &name, limits)?)).await?;

        let mut listeners = listeners.into_iter();
        let mut next_listener = || {
            let listener = listeners.next().ok_or_else(|| std::io::Error::other("a listener is missing"))?;
            listener.set_nonblocking(true)?;
            tokio::net::TcpListener::from_std(listener)
        };
        let disk = disk::Allowance::new(self.spec.disk_bytes, self.folders());
        let egress = Arc::new(self.egress());
        let running = Running::new(sandbox.stopper(), egress.clone(), limits, disk);
        egress.clone().serve_proxy(&running.gateways, next_listener()?);
        let ports = if is_agent { Some(AgentPorts { model: next_listener()?, tools: next_listener()? }) } else { None };
        if let Some(address) = &self.control_plane {
            baton_gateway::serve_control_plane(&running.gateways, next_listener()?, address.clone());
        }
        for forward in forwards {
            egress.clone().serve_forward(&running.gateways, next_listener()?, forward);
        }
        Ok((sandbox, running, ports))
    }
}

/// Where a sandbox sees the objects of one of its repositories.
pub(crate) fn objects_of(number: usize) -> PathBuf {
    format!("/baton/objects/{number}").into()
}

fn proxy_variables() -> Vec<(String, String)> {
    let url = format!("http://127.0.0.1:{PROXY_PORT}");
    let usual = [("HTTP_PROXY", url.as_str()), ("HTTPS_PROXY", &url), ("NO_PROXY", "localhost,127.0.0.1,::1")];
    let in_both_cases = usual
        .into_iter()
        .flat_map(|(name, value)| [name.to_owned(), name.to_lowercase()].map(|name| (name, value.to_owned())));
    // Java reads none of those, and Node's own `fetch` only when told to.
    let java = ["http", "https"]
        .map(|scheme| format!("-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={PROXY_PORT}"))
        .join(" ");
    let others = [
        ("GRADLE_OPTS", java.clone()),
        ("MAVEN_OPTS", java + " -Daether.connector.http.useSystemProperties=true"),
        ("NODE_USE_ENV_PROXY", "1".to_owned()),
    ];
    in_both_cases.chain(others.map(|(name, value)| (name.to_owned(), value))).collect()
}
