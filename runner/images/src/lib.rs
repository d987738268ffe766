//! Root folders for sandboxes: a folder as it is, or an OCI image that is verified and unpacked once.

mod layers;
mod layout;
mod registry;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use oci_client::client::current_platform_resolver;
use oci_client::manifest::{OciImageManifest, OciManifest};
use ring::digest::{Context, SHA256};
use serde::Deserialize;

use self::layout::Layout;
use self::registry::Registry;
pub use self::registry::Route;

/// An index may name another index.
const MAX_INDEX_DEPTH: usize = 4;
const MAX_DOCUMENT_BYTES: u64 = 4 << 20;

/// Completes "the image NAME …".
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot be pulled: {0}")]
    Registry(String),
    #[error("does not match its digest {0}")]
    Digest(String),
    #[error("is not a usable OCI image: {0}")]
    Format(String),
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
}

type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone)]
pub struct Image {
    pub root: PathBuf,
    pub env: BTreeMap<String, String>,
}

pub struct Request<'a> {
    /// An absolute path or a registry reference, with an optional `@sha256:…`.
    pub name: &'a str,
    /// `user:password`, or a bearer token.
    pub credentials: Option<&'a str>,
    pub route: &'a Route,
    /// Where unpacked images are kept. Whoever shares it can use them without credentials.
    pub cache: &'a Path,
    /// The user and group that the files are given to.
    pub owner: (u32, u32),
}

enum Source {
    Layout(Layout),
    Registry(Box<Registry>),
}

#[derive(Default, Deserialize)]
struct ImageConfig {
    config: Option<ProcessConfig>,
}

#[derive(Default, Deserialize)]
struct ProcessConfig {
    #[serde(rename = "Env")]
    env: Option<Vec<String>>,
}

/// An image's name as a path or a repository, and the digest that it is pinned to.
pub fn split_digest(name: &str) -> (&str, Option<&str>) {
    match name.rsplit_once('@') {
        Some((place, digest)) if digest.starts_with("sha256:") => (place, Some(digest)),
        _ => (name, None),
    }
}

pub async fn fetch(request: Request<'_>) -> Result<Image> {
    let (place, pinned) = split_digest(request.name);
    let path = Path::new(place);
    if path.is_absolute() && path.is_dir() && !Layout::is_at(path) {
        return match pinned {
            None => Ok(Image { root: path.to_owned(), env: BTreeMap::new() }),
            Some(_) => Err(Error::Format("a plain folder has no digest".into())),
        };
    }
    let source = match path.is_absolute() {
        true => Source::Layout(Layout::open(path)?),
        false => Source::Registry(Box::new(Registry::new(&request)?)),
    };
    // A tag may have moved, so only a digest finds an image without asking.
    let digest = match pinned {
        Some(digest) => digest.to_owned(),
        None => source.current_digest().await?,
    };
    let folder = request.cache.join(hex_of(&digest)?);
    if !folder.exists() {
        source.unpack(&digest, &folder, request.owner).await?;
    }
    let config: ImageConfig = parse(&fs::read(folder.join("config.json"))?)?;
    let variables = config.config.unwrap_or_default().env.unwrap_or_default();
    let env = variables.iter().filter_map(|line| line.split_once('=')).map(|(name, value)| (name.into(), value.into()));
    Ok(Image { root: folder.join("root"), env: env.collect() })
}

impl Source {
    async fn current_digest(&self) -> Result<String> {
        match self {
            Self::Layout(layout) => layout.image_digest(),
            Self::Registry(registry) => registry.tagged_digest().await,
        }
    }

    /// The folder appears whole or not at all.
    async fn unpack(&self, digest: &str, folder: &Path, owner: (u32, u32)) -> Result<()> {
        let cache = folder.parent().unwrap_or(folder);
        fs::create_dir_all(cache)?;
        let draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempdir_in(cache)?;
        let manifest = self.manifest(digest).await?;
        self.download(&manifest.config.digest, &draft.path().join("config.json")).await?;

        let (root, blob) = (draft.path().join("root"), draft.path().join("layer"));
        fs::create_dir(&root)?;
        for layer in &manifest.layers {
            self.download(&layer.digest, &blob).await?;
            let (root, blob) = (root.clone(), blob.clone());
            blocking(move || layers::apply(&blob, &root, owner).and_then(|()| fs::remove_file(blob))).await?;
        }
        match fs::rename(draft.path(), folder) {
            // Another process was quicker.
            Err(_) if folder.exists() => Ok(()),
            renamed => Ok(renamed?),
        }
    }

    /// Follows indexes to the manifest for this machine.
    async fn manifest(&self, digest: &str) -> Result<OciImageManifest> {
        let mut digest = digest.to_owned();
        for _ in 0..MAX_INDEX_DEPTH {
            let bytes = match self {
                Self::Layout(layout) => layout.read(&blob_path(&digest)?)?,
                Self::Registry(registry) => registry.manifest(&digest).await?,
            };
            verify(&bytes[..], &digest)?;
            match parse(&bytes)? {
                OciManifest::Image(manifest) => return Ok(manifest),
                OciManifest::ImageIndex(index) => digest = entry_for_this_machine(&index)?,
            }
        }
        Err(Error::Format("its indexes are nested too deeply".into()))
    }

    async fn download(&self, digest: &str, file: &Path) -> Result<()> {
        let (name, path) = (blob_path(digest)?, file.to_owned());
        match self {
            Self::Layout(layout) => {
                let mut blob = layout.open_file(&name)?;
                blocking(move || io::copy(&mut blob, &mut fs::File::create(path)?)).await?;
            }
            Self::Registry(registry) => registry.download(digest, file).await?,
        }
        let (file, digest) = (fs::File::open(file)?, digest.to_owned());
        blocking(move || Ok(verify(file, &digest))).await?
    }
}

/// Starts the name of a folder in a cache that is not yet whole.
pub const DRAFT_PREFIX: &str = "draft-";

fn entry_for_this_machine(index: &oci_client::manifest::OciImageIndex) -> Result<String> {
    match &index.manifests[..] {
        [only] if only.platform.is_none() => Ok(only.digest.clone()),
        entries => current_platform_resolver(entries)
            .ok_or_else(|| Error::Format(format!("it must hold one image for Linux on {}", std::env::consts::ARCH))),
    }
}

fn verify(mut content: impl io::Read, digest: &str) -> Result<()> {
    let (mut hasher, mut buffer) = (Context::new(&SHA256), vec![0; 1 << 16]);
    while let count @ 1.. = content.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
    }
    if hex::encode(hasher.finish()) == hex_of(digest)? { Ok(()) } else { Err(Error::Digest(digest.to_owned())) }
}

/// A digest becomes part of a path, so it is checked first.
fn hex_of(digest: &str) -> Result<&str> {
    let hex = digest.strip_prefix("sha256:").filter(|hex| hex::decode(hex).is_ok_and(|bytes| bytes.len() == 32));
    hex.ok_or_else(|| Error::Format(format!("`{digest}` is not a SHA-256 digest")))
}

fn blob_path(digest: &str) -> Result<PathBuf> {
    Ok(Path::new("blobs/sha256").join(hex_of(digest)?))
}

fn parse<T: serde::de::DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| Error::Format(error.to_string()))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
