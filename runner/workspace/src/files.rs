//! Files that a node wrote. No link among them is ever followed.
//!
//! The checks and the reads are separate steps, which is sound because no process of the sandbox
//! runs by then.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

/// Completes a sentence about a path: "report.txt does not exist".
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("does not exist")]
    Missing,
    #[error("is or goes through a symbolic link (`{}`), and links are not followed: copy the file instead", .0.display())]
    Link(PathBuf),
    #[error("is or holds something that is not a regular file (`{}`)", .0.display())]
    Special(PathBuf),
    #[error("is larger than {} MiB", .0 >> 20)]
    TooLarge(u64),
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
}

/// A file or folder that is safe to open.
#[derive(Debug)]
pub struct Found {
    pub path: PathBuf,
    pub is_folder: bool,
}

/// Finds `relative` beneath `root`. A folder may hold only folders and regular files.
pub fn find(root: &Path, relative: &Path, max_bytes: u64) -> Result<Found, FileError> {
    let mut path = root.to_owned();
    for component in relative.components() {
        match component {
            Component::CurDir => continue,
            Component::Normal(name) => path.push(name),
            _ => return Err(FileError::Missing),
        }
        match fs::symlink_metadata(&path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Err(FileError::Missing);
            }
            metadata => check_kind(root, &path, &metadata?)?,
        }
    }
    let mut bytes = 0;
    for entry in WalkDir::new(&path) {
        let entry = entry.map_err(io::Error::from)?;
        let metadata = entry.metadata().map_err(io::Error::from)?;
        check_kind(root, entry.path(), &metadata)?;
        bytes += metadata.len();
        if bytes > max_bytes {
            return Err(FileError::TooLarge(max_bytes));
        }
    }
    Ok(Found { is_folder: path.is_dir(), path })
}

fn check_kind(root: &Path, path: &Path, metadata: &Metadata) -> Result<(), FileError> {
    let shown = || path.strip_prefix(root).unwrap_or(path).to_owned();
    match metadata.file_type() {
        kind if kind.is_file() || kind.is_dir() => Ok(()),
        kind if kind.is_symlink() => Err(FileError::Link(shown())),
        _ => Err(FileError::Special(shown())),
    }
}

pub fn read(root: &Path, relative: &Path, max_bytes: u64) -> Result<Vec<u8>, FileError> {
    Ok(fs::read(find(root, relative, max_bytes)?.path)?)
}

/// Writes a folder that [`find`] has passed as a tar archive. The same files give the same bytes.
pub fn pack(folder: &Path, archive: &Path) -> io::Result<()> {
    let mut builder = tar::Builder::new(io::BufWriter::new(File::create(archive)?));
    builder.mode(tar::HeaderMode::Deterministic);
    builder.follow_symlinks(false);
    builder.sparse(false);
    for entry in WalkDir::new(folder).min_depth(1).sort_by_file_name() {
        let entry = entry?;
        builder.append_path_with_name(entry.path(), entry.path().strip_prefix(folder).unwrap_or(entry.path()))?;
    }
    io::Write::flush(&mut builder.into_inner()?)
}

pub fn unpack(archive: &Path, folder: &Path) -> io::Result<()> {
    create_shared_folder(folder)?;
    tar::Archive::new(io::BufReader::new(File::open(archive)?)).unpack(folder)
}

/// Creates a folder that a sandbox can read, whichever user it is and whatever the umask.
pub fn create_shared_folder(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::set_permissions(folder, Permissions::from_mode(0o755))
}

/// Removes a folder, even one with read-only folders in it, such as Go's module cache.
pub fn remove_tree(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            unlock_folders(folder)?;
            fs::remove_dir_all(folder)
        }
        removed => removed,
    }
}

fn unlock_folders(top: &Path) -> io::Result<()> {
    let mut locked = vec![top.to_owned()];
    while let Some(folder) = locked.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                locked.push(entry.path());
            }
        }
    }
    Ok(())
}
