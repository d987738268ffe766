//! An OCI image layout on disk: a folder, or a tar archive of one, as `docker save` writes.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Take};
use std::path::{Path, PathBuf};

use crate::{Error, MAX_DOCUMENT_BYTES, Result, entry_for_this_machine, parse};

const INDEX: &str = "index.json";

pub(crate) enum Layout {
    Folder(PathBuf),
    /// With the offset and the size of each file in it.
    Archive(PathBuf, HashMap<PathBuf, (u64, u64)>),
}

impl Layout {
    pub fn is_at(folder: &Path) -> bool {
        folder.join("oci-layout").is_file()
    }

    pub fn open(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Ok(Self::Folder(path.to_owned()));
        }
        let not_an_archive = |_| Error::Format("it is no plain tar archive: decompress it first".into());
        let mut files = HashMap::new();
        for entry in tar::Archive::new(File::open(path)?).entries_with_seek()? {
            let entry = entry.map_err(not_an_archive)?;
            let name = entry.path()?;
            files.insert(name.strip_prefix(".").unwrap_or(&name).to_owned(), (entry.raw_file_position(), entry.size()));
        }
        Ok(Self::Archive(path.to_owned(), files))
    }

    pub fn image_digest(&self) -> Result<String> {
        entry_for_this_machine(&parse(&self.read(Path::new(INDEX))?)?)
    }

    pub fn read(&self, name: &Path) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open_file(name)?.take(MAX_DOCUMENT_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn open_file(&self, name: &Path) -> Result<Take<File>> {
        let missing = || Error::Format(format!("it has no {}", name.display()));
        match self {
            Self::Folder(folder) => Ok(File::open(folder.join(name)).map_err(|_| missing())?.take(u64::MAX)),
            Self::Archive(path, files) => {
                let &(offset, size) = files.get(name).ok_or_else(missing)?;
                let mut archive = File::open(path)?;
                archive.seek(SeekFrom::Start(offset))?;
                Ok(archive.take(size))
            }
        }
    }
}
