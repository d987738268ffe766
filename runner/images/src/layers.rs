//! Lays an image's layers over each other. Nothing is written or removed outside the root.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::{Component, Path, PathBuf};

use tar::{Archive, EntryType};

const WHITEOUT_PREFIX: &str = ".wh.";
/// Empties its folder.
const OPAQUE_WHITEOUT: &str = ".wh..wh..opq";

pub(crate) fn apply(layer: &Path, root: &Path, (uid, gid): (u32, u32)) -> io::Result<()> {
    let root = &root.canonicalize()?;
    // Whiteouts are about the layers below, wherever in this one they stand, so they go first.
    for entry in open(layer)?.entries()? {
        remove_whited_out(root, &entry?.path()?)?;
    }
    for entry in open(layer)?.entries()? {
        let mut entry = entry?;
        let (name, kind) = (entry.path()?.into_owned(), entry.header().entry_type());
        let is_kept = matches!(kind, EntryType::Regular | EntryType::Directory | EntryType::Symlink | EntryType::Link);
        if !is_kept || whiteout_name(&name).is_some() || name.file_name().is_none() {
            continue;
        }
        if let Some(older) = locate(root, &name).filter(|older| !(kind.is_dir() && is_folder(older))) {
            remove(&older)?;
        }
        entry.unpack_in(root)?;
        let Some(path) = locate(root, &name) else { continue };
        lchown(&path, Some(uid), Some(gid))?;
        if kind.is_dir() {
            // A runner that is not root must still be able to add to it, and to remove it.
            fs::set_permissions(&path, Permissions::from_mode(entry.header().mode()? & 0o777 | 0o700))?;
        }
    }
    Ok(())
}

fn open(layer: &Path) -> io::Result<Archive<Box<dyn Read>>> {
    let mut file = BufReader::new(File::open(layer)?);
    Ok(Archive::new(match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(file)?),
        _ => Box::new(file),
    }))
}

fn whiteout_name(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()?.strip_prefix(WHITEOUT_PREFIX)
}

fn remove_whited_out(root: &Path, name: &Path) -> io::Result<()> {
    let Some(hidden) = whiteout_name(name).filter(|hidden| !matches!(*hidden, "" | "." | "..")) else { return Ok(()) };
    let Some(marker) = locate(root, name) else { return Ok(()) };
    if !name.ends_with(OPAQUE_WHITEOUT) {
        return remove(&marker.with_file_name(hidden));
    }
    fs::read_dir(marker.parent().unwrap_or(root))?.try_for_each(|entry| remove(&entry?.path()))
}

/// Where an entry is on disk; `None` if its folder is missing, or a link leads it out of the root.
fn locate(root: &Path, name: &Path) -> Option<PathBuf> {
    let relative: PathBuf = name.components().filter(|part| *part != Component::RootDir).collect();
    let folder = root.join(relative.parent()?).canonicalize().ok().filter(|folder| folder.starts_with(root))?;
    Some(folder.join(relative.file_name()?))
}

fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir())
}

fn remove(path: &Path) -> io::Result<()> {
    match if is_folder(path) { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use tempfile::TempDir;

    use super::*;

    /// An entry is a file, a `folder/`, or a `link -> target`.
    fn apply_layer(folder: &TempDir, entries: &[&str]) -> io::Result<()> {
        let layer = folder.path().join("layer");
        let mut builder = tar::Builder::new(zstd::Encoder::new(File::create(&layer)?, 1)?.auto_finish());
        for entry in entries {
            let mut header = tar::Header::new_gnu();
            header.set_size(0);
            header.set_mode(0o555);
            if let Some((link, target)) = entry.split_once(" -> ") {
                header.set_entry_type(EntryType::Symlink);
                builder.append_link(&mut header, link, target)?;
            } else {
                header.set_entry_type(if entry.ends_with('/') { EntryType::Directory } else { EntryType::Regular });
                builder.append_data(&mut header, entry, io::empty())?;
            }
        }
        drop(builder);
        fs::create_dir_all(folder.path().join("root"))?;
        let own = folder.path().metadata()?;
        apply(&layer, &folder.path().join("root"), (own.uid(), own.gid()))
    }

    #[test]
    fn a_later_layer_replaces_and_removes() {
        let folder = TempDir::new().unwrap();
        apply_layer(&folder, &["./", "etc/", "etc/gone", "etc/kept", "opt/old", "turned/inner"]).unwrap();
        apply_layer(&folder, &["etc/", "etc/.wh.gone", "opt/new", "opt/.wh..wh..opq", "turned"]).unwrap();
        let is_file = |name| folder.path().join("root").join(name).is_file();
        let found = ["etc/gone", "etc/.wh.gone", "opt/old", "etc/kept", "opt/new", "turned"].map(is_file);
        assert_eq!(found, [false, false, false, true, true, true]);
    }

    #[test]
    fn a_link_leads_no_write_and_no_removal_out_of_the_root() {
        let folder = TempDir::new().unwrap();
        let outside = folder.path().join("outside");
        fs::create_dir(&outside).unwrap();
        fs::write(outside.join("file"), "kept").unwrap();
        apply_layer(&folder, &[&format!("link -> {}", outside.display())]).unwrap();

        apply_layer(&folder, &["link/.wh.file", "link/.wh..wh..opq", ".wh..."]).unwrap();
        assert!(apply_layer(&folder, &["link/file"]).is_err());
        assert_eq!(fs::read_to_string(outside.join("file")).unwrap(), "kept");
    }
}
