//! Files of a sandbox that still runs. Each folder on a path is opened from the one before and no link is
//! followed, so swapping one in at any moment leads nowhere.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Component, Path};

use rustix::fs::{AtFlags, Mode, OFlags, openat, readlinkat, unlinkat};

use crate::files;

/// Opening a named pipe would wait for a writer.
const READ: OFlags = OFlags::RDONLY.union(OFlags::NOFOLLOW).union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

/// A regular file beneath `root`, up to the length that it has now.
pub fn open(root: &Path, relative: &Path) -> io::Result<io::Take<File>> {
    let (folder, name) = folder_of(root, relative)?;
    let file = File::from(openat(folder, name, READ, Mode::empty())?);
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok(file.take(metadata.len())) } else { Err(ErrorKind::InvalidInput.into()) }
}

pub fn remove(root: &Path, relative: &Path) -> io::Result<()> {
    let (folder, name) = folder_of(root, relative)?;
    Ok(unlinkat(folder, name, AtFlags::empty())?)
}

/// Copies a file or a link to the same path below `to`. Returns false if there is neither by now.
pub(crate) fn copy(root: &Path, relative: &Path, to: &Path) -> io::Result<bool> {
    let link = folder_of(root, relative).and_then(|(folder, name)| Ok(readlinkat(folder, name, Vec::new())?));
    let source = match (&link, open(root, relative)) {
        (Ok(_), _) => None,
        (Err(_), Ok(file)) => Some(file),
        (Err(_), Err(_)) => return Ok(false),
    };
    // An earlier copy may be a link by the name of one of this path's folders.
    let target = files::make_way(to, relative).map_err(io::Error::other)?;
    match source {
        Some(mut source) => {
            io::copy(&mut source, &mut File::create(&target)?)?;
            fs::set_permissions(&target, files::plain_permissions(&source.get_ref().metadata()?.permissions()))?;
        }
        None => symlink(OsStr::from_bytes(link?.as_bytes()), target)?,
    }
    Ok(true)
}

fn folder_of<'a>(root: &Path, relative: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
    let mut folder = OwnedFd::from(File::open(root)?);
    for part in relative.parent().into_iter().flat_map(Path::components) {
        let Component::Normal(name) = part else { return Err(ErrorKind::InvalidInput.into()) };
        folder = openat(&folder, name, READ | OFlags::DIRECTORY, Mode::empty())?;
    }
    Ok((folder, relative.file_name().ok_or(ErrorKind::InvalidInput)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_copied_and_never_followed() {
        let [root, outside, to] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        fs::write(outside.path().join("key"), "private").unwrap();
        symlink(outside.path(), root.path().join("folder")).unwrap();
        symlink(outside.path().join("key"), root.path().join("file")).unwrap();

        assert!(["folder/key", "file", "../key"].iter().all(|path| open(root.path(), path.as_ref()).is_err()));
        assert!(!copy(root.path(), "folder/key".as_ref(), to.path()).unwrap());
        assert!(copy(root.path(), "file".as_ref(), to.path()).unwrap());
        assert_eq!(fs::read_link(to.path().join("file")).unwrap(), outside.path().join("key"));
    }
}
