//! `.baton/packs.json`: which pack each file came from.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};

use crate::definitions::Library;
use crate::exit::usage;
use crate::files::write;

const FILE: &str = "packs.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    pub packs: BTreeMap<String, Installed>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Installed {
    pub source: String,
    pub commit: Option<String>,
    /// Their digests, by their paths in `.baton/`.
    pub files: BTreeMap<String, String>,
}

/// Line ends do not count, since git may change them.
pub fn digest_of(content: &[u8]) -> String {
    let content: Vec<_> = content.iter().copied().filter(|byte| *byte != b'\r').collect();
    hex::encode(ring::digest::digest(&ring::digest::SHA256, &content))
}

impl Lock {
    pub fn of(library: &Library) -> anyhow::Result<Self> {
        let unusable =
            |problem: String| usage(format!("cannot read .baton/{FILE}: {problem}; git may have a sound one"));
        let lock: Self = match fs::read(library.folder.join(FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Self::default(),
            read => serde_json::from_slice(&read?).map_err(|error| unusable(error.to_string()))?,
        };
        let leads_out = |path: &&String| !Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        match lock.packs.values().flat_map(|pack| pack.files.keys()).find(leads_out) {
            Some(path) => Err(unusable(format!("{path} is outside .baton/"))),
            None => Ok(lock),
        }
    }

    pub fn save(&self, library: &Library) -> anyhow::Result<()> {
        let path = library.folder.join(FILE);
        match self.packs.is_empty() {
            true => Ok(fs::remove_file(path)?),
            false => write(&path, format!("{}\n", serde_json::to_string_pretty(self)?).as_bytes()),
        }
    }
}

impl Installed {
    pub fn edited(&self, library: &Library) -> Vec<&str> {
        let differs =
            |path: &str, digest: &str| fs::read(library.folder.join(path)).is_ok_and(|it| digest_of(&it) != digest);
        self.files.iter().filter(|(path, digest)| differs(path, digest)).map(|(path, _)| path.as_str()).collect()
    }
}
