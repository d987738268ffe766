//! What `--repo` names: a folder, a registered repository, or a URL to clone.

use std::path::{Path, PathBuf};

use baton_integrations::identity_of;
use baton_proto::v1::Repository;
use baton_sop::names;
use baton_workspace::LocalRepository;
use ring::digest::{SHA256, digest};

use crate::context::Context;
use crate::exit::usage;
use crate::local::connect_or_start;
use crate::login;

pub enum Place {
    Folder(PathBuf),
    /// A bare copy of a repository that is not registered, which is no place to deliver to.
    Copy(PathBuf),
    Registered(String),
}

impl Place {
    pub async fn named(context: &Context, given: &Path) -> anyhow::Result<Self> {
        let text = given.to_string_lossy();
        let path = Path::new(text.strip_prefix("file://").unwrap_or(&text));
        if let Some(folder) = [given, path].into_iter().find(|folder| folder.is_dir()) {
            return Ok(Self::Folder(folder.to_owned()));
        }
        let identity = identity_of(&text);
        if identity.is_none() && !names::is_name(&text) {
            return Err(usage(format!("there is no folder {}", path.display())));
        }
        let remotes = registered(context).await?;
        let is_meant =
            |remote: &&Repository| remote.name == text || (identity.is_some() && identity_of(&remote.url) == identity);
        match (remotes.iter().find(is_meant), &identity) {
            (Some(remote), _) => Ok(Self::Registered(remote.name.clone())),
            (None, Some(identity)) => Ok(Self::Copy(copy(context, &text, identity).await?)),
            (None, None) if remotes.is_empty() => {
                Err(usage(format!("there is no folder {text}, and no repository is registered")))
            }
            (None, None) => {
                let suggestion = names::suggest(&text, remotes.iter().map(|remote| remote.name.as_str()));
                Err(usage(format!("there is no folder {text}, and no repository of that name: {suggestion}")))
            }
        }
    }

    /// A pull request is its forge's, so a checkout stands for the registered repository that it was cloned from.
    pub async fn for_pull_request(self) -> anyhow::Result<Self> {
        let url = match &self {
            Self::Registered(_) => return Ok(self),
            Self::Folder(folder) | Self::Copy(folder) => match LocalRepository::around(folder).await? {
                Some(repository) => public_origin(&repository).await,
                None => None,
            },
        };
        url.map(Self::Registered)
            .ok_or_else(|| usage("`--pull-request` needs a registered repository: name it with `--repo`"))
    }
}

/// A mistyped folder starts no daemon.
async fn registered(context: &Context) -> anyhow::Result<Vec<Repository>> {
    if !login::is_remote(context) && login::left_here(context)?.is_none() {
        return Ok(Vec::new());
    }
    Ok(connect_or_start(context).await?.repositories(&context.project()?).await?)
}

async fn copy(context: &Context, url: &str, identity: &str) -> anyhow::Result<PathBuf> {
    let digest = hex::encode(digest(&SHA256, identity.as_bytes()));
    // Its last part names its folder in a workspace of several.
    let name = identity.rsplit('/').next().unwrap_or_default();
    let folder = context.home.join(format!("clones/{digest:.16}/{name}.git"));
    note!("Fetching {identity}…");
    LocalRepository::mirror_of(url, &without_credentials(url), &folder).await?;
    Ok(folder)
}

/// Where it was cloned from.
pub async fn public_origin(repository: &LocalRepository) -> Option<String> {
    repository.origin_url().await.map(|url| without_credentials(&url))
}

/// For a URL that is stored or shown. An SSH user stays, since it is no secret and a fetch needs it.
pub fn without_credentials(text: &str) -> String {
    let Some(mut url) = url::Url::parse(text).ok().filter(url::Url::has_host) else { return text.to_owned() };
    // These fail only for a URL that can have none.
    let _ = url.set_password(None);
    if !url.scheme().contains("ssh") {
        let _ = url.set_username("");
    }
    url.into()
}
