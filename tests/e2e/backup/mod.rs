//! Backups, restores, upgrades and a change of key.

mod keys;
mod restoring;
mod upgrades;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use crate::harness::World;

const SECRET: &str = "dummy-secret-5e1f90";
const USES_SECRET: &str = "nodes: { job: { run: 'echo ${#TOKEN}', secrets: TOKEN } }";

/// A backup's files, by path.
fn unpack(file: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut archive = tar::Archive::new(zstd::Decoder::new(std::fs::File::open(file).unwrap()).unwrap());
    let read = |mut file: tar::Entry<'_, _>| {
        let mut content = Vec::new();
        file.read_to_end(&mut content).unwrap();
        (file.path().unwrap().display().to_string(), content)
    };
    archive.entries().unwrap().map(Result::unwrap).map(read).collect()
}

impl World {
    /// Returns the file's path.
    #[track_caller]
    fn back_up(&self, name: &str) -> String {
        self.baton(&["backup", name]).ok();
        self.path(name).display().to_string()
    }

    fn vault_key(&self) -> String {
        std::fs::read_to_string(self.path("home/server/vault.key")).unwrap()
    }

    /// Another machine, with this installation's key.
    fn successor(&self) -> Self {
        let mut world = Self::without_database();
        world.set("BATON_VAULT_KEY", self.vault_key());
        world
    }
}
