//! A repository that is fetched from and pushed to: on this machine, or behind a URL.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use crate::git::{Git, Settings, complaint_in, text_of};
use crate::{At, Error, Repository, Result};

/// Whatever the repository's own settings say.
const RECEIVE_PACK: &str = "--receive-pack=git -c receive.denyCurrentBranch=refuse receive-pack";
/// Git asks it only for the URL's own host, wherever that redirects to.
const CREDENTIAL_HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$BATON_GIT_USER" "$BATON_GIT_TOKEN"; }; f"#;
/// No key, agent or setting of the runner's own user takes part.
const SSH: &str = "ssh -F none -o BatchMode=yes -o IdentitiesOnly=yes -o IdentityAgent=none -o ConnectTimeout=30 \
    -o ServerAliveInterval=30 -o GlobalKnownHostsFile=/dev/null -o HashKnownHosts=no -o UpdateHostKeys=no \
    -o CheckHostIP=no -o StrictHostKeyChecking=accept-new -o HostKeyAlias=origin -o LogLevel=ERROR";
const HOST_ALIAS: &str = "origin ";
const NETWORK_VARIABLES: [&str; 9] = [
    "http_proxy",
    "https_proxy",
    "HTTPS_PROXY",
    "no_proxy",
    "NO_PROXY",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

#[derive(Default)]
pub struct Credentials {
    pub user: String,
    pub token: String,
    pub ssh_key: String,
    /// If empty, the first that the server shows is taken.
    pub host_key: String,
}

pub enum Origin {
    Path(PathBuf),
    Url(Box<Remote>),
}

pub struct Remote {
    url: String,
    credentials: Credentials,
    ssh_key: File,
    known_hosts: File,
}

/// What a repository shows of its refs.
#[derive(Default)]
pub struct Listing {
    /// Commits by full name. An annotated tag has its commit under `NAME^{}` too.
    refs: Vec<(String, String)>,
    pub default_branch: Option<String>,
}

impl Origin {
    /// `place` is an absolute path or a URL.
    pub fn new(place: &str, credentials: Credentials) -> Result<Self> {
        if place.starts_with('/') {
            return Ok(Self::Path(place.into()));
        }
        let known_host = match credentials.host_key.trim() {
            "" => String::new(),
            key => format!("{HOST_ALIAS}{key}\n"),
        };
        let (ssh_key, known_hosts) =
            (in_memory(&format!("{}\n", credentials.ssh_key.trim()))?, in_memory(&known_host)?);
        Ok(Self::Url(Remote { url: place.to_owned(), credentials, ssh_key, known_hosts }.into()))
    }

    /// The SSH server's, once it has been reached. Empty for any other.
    pub fn host_key(&self) -> String {
        let Self::Url(remote) = self else { return String::new() };
        let known = std::fs::read_to_string(path_of(&remote.known_hosts)).unwrap_or_default();
        known.lines().find_map(|line| line.strip_prefix(HOST_ALIAS)).unwrap_or_default().to_owned()
    }

    pub fn place(&self) -> &Path {
        match self {
            Self::Path(path) => path,
            Self::Url(remote) => Path::new(&remote.url),
        }
    }
}

impl Remote {
    fn equip(&self, mut git: Git) -> Git {
        for (name, value) in NETWORK_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))) {
            git = git.env(name, value);
        }
        let (key, known_hosts) = (path_of(&self.ssh_key), path_of(&self.known_hosts));
        let site = self.url.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
        git.env("GIT_ALLOW_PROTOCOL", "https:http:ssh")
            .env("GIT_SSH_COMMAND", format!("{SSH} -i {key} -o UserKnownHostsFile={known_hosts}"))
            .env("GIT_HTTP_LOW_SPEED_LIMIT", "1")
            .env("GIT_HTTP_LOW_SPEED_TIME", "300")
            .env("BATON_GIT_USER", &self.credentials.user)
            .env("BATON_GIT_TOKEN", &self.credentials.token)
            .setting(&format!("credential.{site}.helper"), CREDENTIAL_HELPER)
    }
}

impl Listing {
    pub fn commit(&self, name: &str) -> Option<&str> {
        let named = |name: &str| self.refs.iter().find(|(listed, _)| listed == name).map(|(_, commit)| commit.as_str());
        named(&format!("{name}^{{}}")).or(named(name))
    }

    pub fn branch(&self, branch: &str) -> Option<&str> {
        self.commit(&format!("refs/heads/{branch}"))
    }
}

impl Repository {
    fn git_at(&self, origin: &Origin, command: &'static str) -> Git {
        match origin {
            Origin::Path(_) => self.git_with(Settings::Users, command),
            Origin::Url(remote) => remote.equip(self.git_with(Settings::None, command)),
        }
    }

    /// The refs whose names end like these, and the default branch.
    pub async fn list(&self, origin: &Origin, names: &[&str]) -> Result<Listing> {
        let patterns = names.iter().flat_map(|name| [(*name).to_owned(), format!("{name}^{{}}")]);
        let list = self.git_at(origin, "ls-remote").args(["--symref", "--"]).arg(origin.place()).arg("HEAD");
        let text = list.args(patterns).text().await.map_err(|error| out_of_reach(origin, error))?;
        let mut listing = Listing::default();
        for (value, name) in text.lines().filter_map(|line| line.split_once('\t')) {
            match value.strip_prefix("ref: ") {
                None => listing.refs.push((name.to_owned(), value.to_owned())),
                Some(target) if name == "HEAD" => {
                    listing.default_branch = target.strip_prefix("refs/heads/").map(str::to_owned);
                }
                Some(_) => {}
            }
        }
        Ok(listing)
    }

    /// Brings a commit here. `common` are commits that both may have.
    pub(crate) async fn fetch_commit(&self, origin: &Origin, commit: &str, common: &[&str]) -> Result<()> {
        if self.has(commit).await? {
            return Ok(());
        }
        // Only refs tell the other side what it need not send.
        for known in common {
            self.git("update-ref").args([&format!("refs/bases/{known}"), *known]).run().await?;
        }
        self.fetch_refs(origin, &[commit]).await
    }

    pub(crate) async fn fetch_refs(&self, origin: &Origin, refspecs: &[&str]) -> Result<()> {
        let options = ["--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--"];
        let fetch = self.git_at(origin, "fetch").args(options).arg(origin.place()).args(refspecs);
        fetch.run().await.map_err(|error| out_of_reach(origin, error))
    }

    /// Succeeds only if the branch is new or `commit` descends from it, at the moment that it moves.
    pub(crate) async fn push(&self, origin: &Origin, branch: &str, commit: &str) -> Result<()> {
        let options = ["--porcelain", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no"];
        let receiver = matches!(origin, Origin::Path(_)).then_some(RECEIVE_PACK);
        let push = self.git_at(origin, "push").args(options).args(receiver).arg("--").arg(origin.place());
        let output = push.arg(format!("{commit}:refs/heads/{branch}")).finish().await?;
        if output.status.success() {
            return Ok(());
        }
        let (report, stderr) = (text_of(&output.stdout), text_of(&output.stderr));
        let summary = report.lines().find_map(|line| line.strip_prefix("!\t")?.split('\t').nth(1));
        let complaint = match summary {
            Some(summary) if summary.contains("checked out") => {
                "it is checked out; deliver to another branch, or check another out there".to_owned()
            }
            None if ["returned error: 403", "Authentication failed"].iter().any(|words| stderr.contains(words)) => {
                let remedy = "check that its token may write there, and give a new one with `baton repo add`";
                format!("{}; {remedy}", complaint_in(&output.stderr))
            }
            _ => complaint_in(&output.stderr),
        };
        Err(Error::Push { repository: origin.place().to_owned(), branch: branch.to_owned(), complaint })
    }
}

fn out_of_reach(origin: &Origin, error: Error) -> Error {
    let Error::Git { complaint, .. } = error else { return error };
    let complaint = match complaint.contains("HOST IDENTIFICATION HAS CHANGED") {
        true => "its SSH host key is not the one that was registered: if the change is meant, pass `--host-key`".into(),
        false => complaint,
    };
    Error::Unusable(format!("{} cannot be read: {complaint}", origin.place().display()))
}

/// A file that only this user's processes can open, and that never reaches the disk.
#[cfg(target_os = "linux")]
fn in_memory(content: &str) -> Result<File> {
    use rustix::fs::{MemfdFlags, Mode, fchmod, memfd_create};

    let create = || -> std::io::Result<File> {
        let mut file = File::from(memfd_create("ssh", MemfdFlags::CLOEXEC)?);
        fchmod(&file, Mode::RUSR | Mode::WUSR)?;
        file.write_all(content.as_bytes())?;
        Ok(file)
    };
    create().at(Path::new("a file in memory"))
}

#[cfg(not(target_os = "linux"))]
fn in_memory(_: &str) -> Result<File> {
    Err(Error::Unusable("only a runner on Linux can reach a registered repository".into()))
}

/// ssh closes the descriptors that it inherits, so it opens ours.
fn path_of(file: &File) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}
