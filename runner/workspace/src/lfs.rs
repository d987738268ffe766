//! Git LFS without its filter, which is a program that a repository's files could configure.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA256};
use tempfile::{NamedTempFile, TempDir, TempPath};

use crate::checkout::joined;
use crate::git::{Git, fields, path_of, text_of};
use crate::{At, Changes, Checkout, LocalRepository, Repository, Result, blocking};

/// In a git directory. Git-lfs has its own there too.
pub(crate) const DRAFTS: &str = "lfs/tmp";
const VERSION_LINE: &str = "version https://git-lfs.github.com/spec/v1\n";
const MAX_POINTER_BYTES: u64 = 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LfsFile {
    pub path: PathBuf,
    /// The SHA-256 of its content.
    pub digest: String,
}

impl Repository {
    pub async fn uses_lfs(&self, commit: &str) -> Result<bool> {
        let search = ["--quiet", "--fixed-strings", "-e", "filter=lfs", commit, "--", ":(top,glob)**/.gitattributes"];
        Ok(self.git("grep").args(search).answer().await?.0)
    }

    /// The files of a commit that are marked for LFS and hold a pointer.
    pub async fn lfs_files(&self, commit: &str) -> Result<Vec<LfsFile>> {
        let listing = self.git("ls-tree").args(["-r", "-z", "--long", "--full-tree", "--end-of-options", commit]);
        let listing = listing.bytes().await?;
        let mut small: Vec<_> = fields(&listing).filter_map(small_file).collect();

        let scratch = TempDir::new().at(&std::env::temp_dir())?;
        let with_index = |command| self.git(command).env("GIT_INDEX_FILE", scratch.path().join("index"));
        with_index("read-tree").args(["--end-of-options", commit]).run().await?;
        let marked =
            marked_for_lfs(with_index("check-attr").arg("--cached"), small.iter().map(|(path, _)| path)).await?;
        small.retain(|(path, _)| marked.binary_search(path).is_ok());

        let query: String = small.iter().map(|(_, object)| format!("{object}\n")).collect();
        let batch = self.git("cat-file").arg("--batch=%(objectsize)").input(query).bytes().await?;
        let with_digest = |((path, _), content)| Some(LfsFile { path, digest: digest_in(content)? });
        Ok(small.into_iter().zip(contents_in(&batch)).filter_map(with_digest).collect())
    }

    /// The contents that `commit` points to and `base` does not.
    pub async fn new_lfs_digests(&self, base: &str, commit: &str) -> Result<Vec<String>> {
        let before: std::collections::HashSet<_> =
            self.lfs_files(base).await?.into_iter().map(|file| file.digest).collect();
        let after = self.lfs_files(commit).await?.into_iter().map(|file| file.digest);
        Ok(after.filter(|digest| !before.contains(digest)).collect())
    }

    /// Where git-lfs keeps a content.
    pub fn lfs_object(&self, digest: &str) -> PathBuf {
        self.git_dir.join("lfs/objects").join(&digest[..2]).join(&digest[2..4]).join(digest)
    }

    /// A file to fill and then persist as [`Self::lfs_object`]; `None` if that is there already.
    pub fn lfs_draft(&self, digest: &str) -> Result<Option<TempPath>> {
        let object = self.lfs_object(digest);
        let Some(folder) = object.parent().filter(|_| !object.exists()) else { return Ok(None) };
        let drafts = self.git_dir.join(DRAFTS);
        for folder in [folder, &drafts] {
            fs::create_dir_all(folder).at(folder)?;
        }
        Ok(Some(NamedTempFile::new_in(&drafts).at(&drafts)?.into_temp_path()))
    }
}

impl LocalRepository {
    /// Has git-lfs download a commit's contents from the repository's own remote, if it can.
    pub async fn fetch_lfs(&self, commit: &str) {
        let remotes = self.git_here("remote").text().await.unwrap_or_default();
        if let Some(remote) = remotes.lines().find(|&remote| remote == "origin").or(remotes.lines().next()) {
            // The caller looks for what it needs, and says what is still missing.
            let _ = self.git_here("lfs").args(["fetch", "--", remote, commit]).run().await;
        }
    }
}

impl Checkout {
    /// Puts a content that the mirror has in the place of its pointer. No sandbox may have run yet.
    pub async fn fill(&self, file: &LfsFile) -> Result<()> {
        let (object, path) = (self.mirror.lfs_object(&file.digest), self.folder.join(&file.path));
        let copy = move || {
            let (mut content, mut pointer) = (File::open(&object).at(&object)?, File::create(&path).at(&path)?);
            io::copy(&mut content, &mut pointer).at(&path).map(drop)
        };
        blocking(&self.folder, copy).await
    }

    /// Moves the content of each changed LFS file to the mirror, and leaves a pointer in its place.
    /// Returns the digests.
    pub async fn leave_pointers(&self, changes: &Changes) -> Result<Vec<String>> {
        let marked = marked_for_lfs(self.git("check-attr"), &changes.present).await?;
        let (mirror, folder) = (self.mirror.clone(), self.folder.clone());
        let convert = move || {
            let mut digests = Vec::new();
            for path in marked.iter().map(|path| folder.join(path)) {
                digests.extend(leave_pointer(&mirror, &path).at(&path)?);
            }
            Ok(digests)
        };
        blocking(&self.folder, convert).await
    }
}

fn leave_pointer(mirror: &Repository, path: &Path) -> io::Result<Option<String>> {
    let metadata = fs::symlink_metadata(path)?;
    let is_pointer =
        || metadata.len() <= MAX_POINTER_BYTES && fs::read(path).is_ok_and(|bytes| digest_in(&bytes).is_some());
    if !metadata.is_file() || metadata.len() == 0 || is_pointer() {
        return Ok(None);
    }
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Context::new(&SHA256), vec![0; 1 << 16]);
    while let count @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
    }
    let digest = hex::encode(hasher.finish());
    if let Some(draft) = mirror.lfs_draft(&digest).map_err(io::Error::other)? {
        fs::copy(path, &draft)?;
        draft.persist(mirror.lfs_object(&digest))?;
    }
    fs::remove_file(path)?;
    fs::write(path, format!("{VERSION_LINE}oid sha256:{digest}\nsize {}\n", metadata.len()))?;
    fs::set_permissions(path, metadata.permissions())?;
    Ok(Some(digest))
}

/// Sorted.
async fn marked_for_lfs(check_attr: Git, paths: impl IntoIterator<Item = &PathBuf>) -> Result<Vec<PathBuf>> {
    let listing = check_attr.args(["-z", "--stdin", "filter"]).input(joined(paths)).bytes().await?;
    let answers: Vec<_> = listing.split(|&byte| byte == 0).collect();
    let mut marked: Vec<_> =
        answers.as_chunks().0.iter().filter(|[_, _, value]| value == b"lfs").map(|[path, ..]| path_of(path)).collect();
    marked.sort();
    Ok(marked)
}

/// The path and the object of a line of `ls-tree --long`, if it may be a pointer.
fn small_file(line: &[u8]) -> Option<(PathBuf, String)> {
    let tab = line.iter().position(|&byte| byte == b'\t')?;
    let facts = text_of(&line[..tab]);
    let ["100644" | "100755", _, object, size] = facts.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    (size.parse::<u64>().ok()? <= MAX_POINTER_BYTES).then(|| (path_of(&line[tab + 1..]), object.to_owned()))
}

/// Each object of a batch is a line with its size, its bytes, and a newline.
fn contents_in(mut batch: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let header = batch.split_off(..=batch.iter().position(|&byte| byte == b'\n')?)?;
        let size = text_of(header).parse::<usize>().ok()?;
        Some(&batch.split_off(..=size)?[..size])
    })
}

fn digest_in(pointer: &[u8]) -> Option<String> {
    let lines = str::from_utf8(pointer).ok()?.strip_prefix(VERSION_LINE)?.lines();
    let digest = lines.filter_map(|line| line.strip_prefix("oid sha256:")).next()?;
    hex::decode(digest).is_ok_and(|bytes| bytes.len() == 32).then(|| digest.to_ascii_lowercase())
}
