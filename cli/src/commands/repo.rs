//! `baton repo`.

use std::path::{Path, PathBuf};

use baton_proto::v1::{self, PutRepositoryRequest, RemoveRepositoryRequest};
use serde::Serialize;

use crate::client::Client;
use crate::context::Context;
use crate::exit::usage;
use crate::local::connect_or_start;
use crate::view::{self, Word};
use crate::webhook::{Webhook, WithWebhook};
use crate::{definitions, hidden_input, print};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Register a repository, or change one; its token comes from stdin, and with none it keeps its own
    Add(Add),
    /// List the project's repositories, and what is wrong with any
    List,
    /// Remove one; its pull requests stay as they are
    Remove { name: String },
}

#[derive(clap::Args)]
pub struct Add {
    /// What `--repo` is to call it
    name: String,
    /// As git takes it, by HTTPS or SSH; or a path that every runner has
    url: String,
    /// What hosts it [default: known for github.com, gitlab.com and codeberg.org, else none]
    #[arg(long)]
    forge: Option<Forge>,
    /// The root of the forge's API, if it is not at the usual place on the URL's host
    #[arg(long, value_name = "URL")]
    api: Option<String>,
    /// A private key without a passphrase, for an SSH URL
    #[arg(long, value_name = "FILE")]
    ssh_key: Option<PathBuf>,
    /// The SSH server's public key, as `ssh-keyscan` prints it [default: the first that it shows]
    #[arg(long, value_name = "KEY")]
    host_key: Option<String>,
    /// Apply .baton/ of its default branch to the project, now and whenever that changes
    #[arg(long)]
    follow: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Forge {
    Github = v1::Forge::Github as isize,
    Gitlab = v1::Forge::Gitlab as isize,
    #[value(alias = "forgejo")]
    Gitea = v1::Forge::Gitea as isize,
}

#[derive(Serialize)]
struct Repository {
    name: String,
    url: String,
    forge: Option<String>,
    api: Option<String>,
    default_branch: Option<String>,
    host_key: Option<String>,
    follow: bool,
    followed_commit: Option<String>,
    problem: Option<String>,
    set_by: String,
    set_time: Option<String>,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let project = context.project()?;
    match command {
        Command::Add(arguments) => add(context, project, arguments).await,
        Command::List => list(context, &project).await,
        Command::Remove { name } => {
            let request = RemoveRepositoryRequest { project, name: name.clone() };
            Client::connect(context)?.integrations().remove_repository(request).await?;
            note!("Removed the repository `{name}`.");
            Ok(())
        }
    }
}

async fn add(context: &Context, project: String, arguments: Add) -> anyhow::Result<()> {
    let Add { name, mut url, forge, api, ssh_key, host_key, follow } = arguments;
    let is_path = Path::new(&url).is_dir();
    if is_path {
        url = std::fs::canonicalize(url)?.display().to_string();
    }
    let request = PutRepositoryRequest {
        project,
        name,
        url,
        forge: forge.map_or(0, |forge| forge as i32),
        api: api.unwrap_or_default(),
        ssh_key: ssh_key.as_deref().map(read_key).transpose()?.unwrap_or_default(),
        token: if is_path { String::new() } else { hidden_input::read("Token, or nothing: ")? },
        host_key: host_key.unwrap_or_default(),
        follow,
    };
    let put = connect_or_start(context).await?.integrations().put_repository(request).await?.into_inner();
    let (repository, webhook) = (Repository::from(put.repository.unwrap_or_default()), put.webhook.map(Webhook::from));
    if context.json {
        return print::json(&WithWebhook { added: repository, webhook });
    }
    note!("{} the repository `{}`.", if put.replaced { "Changed" } else { "Registered" }, repository.name);
    for remark in repository.remarks() {
        note!("{}", print::harmless(&remark));
    }
    webhook.map_or(Ok(()), |webhook| webhook.show())
}

fn read_key(path: &Path) -> anyhow::Result<String> {
    let file = definitions::read(path)?;
    let key = baton_sop::decode_text(&file.path, &file.content).ok().filter(|key| !key.trim().is_empty());
    key.ok_or_else(|| usage(format!("{} holds no SSH key: name the private key's file", file.path)))
}

async fn list(context: &Context, project: &str) -> anyhow::Result<()> {
    let repositories = Client::connect(context)?.repositories(project).await?;
    let repositories: Vec<_> = repositories.into_iter().map(Repository::from).collect();
    let row = |Repository { name, url, forge, default_branch, follow, followed_commit, .. }| {
        let followed = followed_commit.map_or("not yet".to_owned(), |commit| format!("{commit:.10}"));
        [
            name,
            url,
            forge.unwrap_or_default(),
            default_branch.unwrap_or_default(),
            if follow { followed } else { String::new() },
        ]
    };
    let if_none = "The project has no repositories. `baton repo add NAME URL` registers one.";
    let header = ["NAME", "URL", "FORGE", "BRANCH", "FOLLOWED"];
    print::list_with_problems(context.json, repositories, if_none, header, row, |it| (&it.name, &it.problem))
}

impl Repository {
    fn remarks(&self) -> impl Iterator<Item = String> {
        let remarks = [
            self.forge
                .is_none()
                .then(|| "It takes branches and merges. Pull requests need `--forge` and a token.".into()),
            self.host_key.as_ref().map(|key| format!("Its server must show this key: {key}")),
            self.followed_commit.as_ref().map(|commit| format!("The definitions of {commit:.10} are applied.")),
            self.problem.as_ref().map(|problem| format!("warning: {problem}")),
        ];
        remarks.into_iter().flatten()
    }
}

impl From<v1::Repository> for Repository {
    fn from(repository: v1::Repository) -> Self {
        let forge = Some(repository.forge()).filter(|forge| *forge != v1::Forge::Unspecified).map(|forge| forge.word());
        let v1::Repository {
            name, url, api, default_branch, host_key, follow, followed_commit, problem, set_by, ..
        } = repository;
        let [api, default_branch, host_key, followed_commit, problem] =
            [api, default_branch, host_key, followed_commit, problem].map(view::non_empty);
        let set_time = view::rfc3339(repository.set_time);
        Self { name, url, forge, api, default_branch, host_key, follow, followed_commit, problem, set_by, set_time }
    }
}
