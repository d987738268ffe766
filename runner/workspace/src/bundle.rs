//! Git bundles: a short header, then a pack.
//!
//! `git bundle` itself wants a ref for each commit that it packs, and walks the whole history
//! before it unpacks. Neither suits commits that have no name, so the pack is handled directly.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::Path;

use crate::{At, Repository, Result};

impl Repository {
    /// Bundles `commit` and its history, less all that the commits in `requires` have.
    pub async fn write_bundle(&self, commit: &str, requires: &[String], path: &Path) -> Result<()> {
        let prerequisites: String = requires.iter().map(|required| format!("-{required}\n")).collect();
        let mut file = File::create(path).at(path)?;
        write!(file, "# v2 git bundle\n{prerequisites}{commit} refs/baton/bundle\n\n").at(path)?;

        let exclusions: String = requires.iter().map(|required| format!("^{required}\n")).collect();
        let pack = self.git("pack-objects").args(["--quiet", "--revs", "--thin", "--delta-base-offset", "--stdout"]);
        pack.input(format!("{commit}\n{exclusions}")).output_to(file).run().await
    }

    /// Adds a bundle's objects, whole or not at all, and no ref. What it requires must be here.
    pub async fn apply_bundle(&self, path: &Path) -> Result<()> {
        let pack = open_at_pack(path).at(path)?;
        self.git("index-pack").args(["--stdin", "--fix-thin"]).input_from(pack).run().await
    }
}

fn open_at_pack(path: &Path) -> std::io::Result<File> {
    let mut reader = BufReader::new(File::open(path)?);
    // The header ends with an empty line.
    while reader.skip_until(b'\n')? > 1 {}
    let start = reader.stream_position()?;
    let mut file = reader.into_inner();
    file.seek(SeekFrom::Start(start))?;
    Ok(file)
}
