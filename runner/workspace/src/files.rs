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

/// The path of a regular file or a folder beneath `root`, with no link at any level.
pub fn beneath(root: &Path, relative: &Path) -> Result<PathBuf, FileError> {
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
    Ok(path)
}

/// Creates the folders on the way to a path beneath `root`, and removes a file or link that is at it.
pub fn make_way(root: &Path, relative: &Path) -> Result<PathBuf, FileError> {
    let name = relative.file_name().ok_or(FileError::Missing)?;
    let mut folder = root.to_owned();
    for part in relative.parent().into_iter().flat_map(Path::components) {
        folder = match beneath(&folder, part.as_ref()) {
            Err(FileError::Missing) => fs::create_dir(folder.join(part)).map(|()| folder.join(part))?,
            found => found?,
        };
    }
    match fs::remove_file(folder.join(name)) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(folder.join(name)),
    }
}

/// Whether a path beneath `root` is a regular file or a link, with no link on the way to it.
pub(crate) fn is_storable(root: &Path, relative: &Path) -> bool {
    let (Some(parent), Some(name)) = (relative.parent(), relative.file_name()) else { return false };
    let metadata = beneath(root, parent).ok().and_then(|folder| fs::symlink_metadata(folder.join(name)).ok());
    metadata.is_some_and(|metadata| metadata.is_file() || metadata.is_symlink())
}

/// Like [`beneath`]. A folder may hold only folders and regular files.
pub fn find(root: &Path, relative: &Path, max_bytes: u64) -> Result<Found, FileError> {
    let path = beneath(root, relative)?;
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

/// Keeps only whether a file is a program.
pub fn plain_permissions(of: &Permissions) -> Permissions {
    Permissions::from_mode(if of.mode() & 0o100 == 0 { 0o644 } else { 0o755 })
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
            tidy(folder)?;
            fs::remove_dir_all(folder)
        }
        removed => removed,
    }
}

/// Lets a runner that is not root read a file, or enter and move a folder.
pub fn open_to_owner(path: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    let (mode, needed) = (metadata.permissions().mode(), if metadata.is_dir() { 0o700 } else { 0o400 });
    if metadata.is_symlink() || mode & needed == needed {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(mode | needed))
}

/// As [`tidy`], for a path that may be anything, or gone.
pub(crate) fn tidy_path(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path).map(|metadata| metadata.file_type()) {
        Ok(kind) if kind.is_dir() => tidy(path),
        Ok(kind) if !kind.is_file() && !kind.is_symlink() => fs::remove_file(path),
        _ => Ok(()),
    }
}

/// Readies a folder for git, which would skip a folder that it may not read, and wait for ever on a
/// named pipe that is called `.gitignore`. Pipes and sockets are removed.
pub(crate) fn tidy(top: &Path) -> io::Result<()> {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        open_to_owner(&folder)?;
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            match entry.file_type()? {
                kind if kind.is_dir() => folders.push(entry.path()),
                kind if kind.is_file() || kind.is_symlink() => {}
                _ => fs::remove_file(entry.path())?,
            }
        }
    }
    Ok(())
}
