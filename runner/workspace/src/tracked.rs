//! Which tracked files a node has changed or removed.

use std::io::Read;
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};

use crate::git::{fields, path_of};
use crate::{Changes, Checkout, Result, blocking, files, live};

const GITLINK_MODE: &str = "160000";
/// Larger ones are left to git, so that none is read twice.
const MAX_COMPARED_BYTES: u64 = 8 << 20;

/// A line of `git diff-files --raw`: a file whose times, size or kind are not those in the index.
struct Suspect<'a> {
    path: PathBuf,
    old_mode: &'a str,
    new_mode: &'a str,
    old_blob: &'a str,
    is_deleted: bool,
}

impl Checkout {
    /// An empty `scope` is the whole checkout.
    pub(crate) async fn tracked_changes(&self, scope: &[PathBuf]) -> Result<Changes> {
        // To see whether a submodule is dirty, git would run inside it, with the node's configuration.
        let list = self.git("diff-files").args(["-z", "--raw", "--ignore-submodules=dirty"]).paths(scope);
        let (listing, folder) = (list.bytes().await?, self.folder.clone());
        blocking(&self.folder, move || Ok(sort_out(&listing, &folder))).await
    }
}

fn sort_out(listing: &[u8], folder: &Path) -> Changes {
    let (listed, mut changes) = (Vec::from_iter(fields(listing)), Changes::default());
    for suspect in listed.as_chunks().0.iter().filter_map(|[change, path]| Suspect::parse(change, path)) {
        if files::is_storable(folder, &suspect.path) {
            if !suspect.is_as_committed(folder) {
                changes.present.push(suspect.path);
            }
        } else if suspect.old_mode != GITLINK_MODE || suspect.is_deleted {
            // A submodule that is still there keeps its commit, whatever the node's `.git` in it says.
            changes.gone.push(suspect.path);
        }
    }
    changes
}

impl<'a> Suspect<'a> {
    fn parse(change: &'a [u8], path: &[u8]) -> Option<Self> {
        let mut words = str::from_utf8(change).ok()?.strip_prefix(':')?.split(' ');
        let (old_mode, new_mode, old_blob) = (words.next()?, words.next()?, words.next()?);
        Some(Self { path: path_of(path), old_mode, new_mode, old_blob, is_deleted: words.next_back()? == "D" })
    }

    /// Git would convert a file that was committed against its attributes, such as with CRLF under `text`,
    /// though the node never touched it.
    fn is_as_committed(&self, folder: &Path) -> bool {
        self.old_mode == self.new_mode && blob_name(folder, &self.path).is_some_and(|name| name == self.old_blob)
    }
}

/// Git's name for the bytes of a regular file, unconverted.
fn blob_name(folder: &Path, path: &Path) -> Option<String> {
    let mut file = live::open(folder, path).ok().filter(|file| file.limit() <= MAX_COMPARED_BYTES)?;
    let mut content = Vec::new();
    file.read_to_end(&mut content).ok()?;
    let mut hasher = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    hasher.update(format!("blob {}\0", content.len()).as_bytes());
    hasher.update(&content);
    Some(hex::encode(hasher.finish()))
}
