//! Keeps secrets out of snapshots and artifacts.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use baton_secrets::Secrets;
use baton_workspace::Checkout;

use super::process::Process;
use super::{Error, Result, blocking};

pub(super) struct Leak {
    pub file: PathBuf,
    secret: String,
}

impl Process<'_> {
    /// Fails if one of the paths below `root` has a secret in its name, its content or its link.
    pub(super) async fn refuse_secrets(&self, root: &Path, paths: Vec<PathBuf>) -> Result<()> {
        self.leaks(root, paths).await?.into_iter().next().map_or(Ok(()), |leak| Err(leak.into()))
    }

    /// The paths that hold a secret, unless the file came with that value, as one may with the password `postgres`.
    pub(super) async fn new_leaks(&self, checkout: &Checkout, paths: Vec<PathBuf>) -> Result<Vec<Leak>> {
        let mut new = Vec::new();
        for leak in self.leaks(checkout.folder(), paths).await? {
            let before = checkout.original(&leak.file).await.unwrap_or_default();
            if !self.secrets.names_in(&before).contains(leak.secret.as_str()) {
                new.push(leak);
            }
        }
        Ok(new)
    }

    async fn leaks(&self, root: &Path, paths: Vec<PathBuf>) -> Result<Vec<Leak>> {
        if self.secrets.is_empty() {
            return Ok(Vec::new());
        }
        let (secrets, root) = (self.secrets.clone(), root.to_owned());
        blocking(move || {
            let mut leaks = Vec::new();
            for file in paths {
                let names = secrets_in(&secrets, &root, &file)?;
                leaks.extend(names.into_iter().map(|name| Leak { file: file.clone(), secret: name.to_owned() }));
            }
            Ok(leaks)
        })
        .await
    }
}

impl From<Leak> for Error {
    fn from(Leak { file, secret }: Leak) -> Self {
        Self::Leak { file, secret }
    }
}

fn secrets_in<'a>(secrets: &'a Secrets, root: &Path, relative: &Path) -> std::io::Result<Vec<&'a str>> {
    let path = root.join(relative);
    let mut names = secrets.names_in(relative.as_os_str().as_bytes());
    match fs::symlink_metadata(&path)?.file_type() {
        kind if kind.is_symlink() => names.extend(secrets.names_in(fs::read_link(path)?.as_os_str().as_bytes())),
        kind if kind.is_file() => names.extend(secrets.names_in_file(File::open(path)?)?),
        _ => {}
    }
    Ok(names.into_iter().collect())
}
