//! Restoring a backup into an empty database. It is one transaction, so a restore that fails can simply be repeated.

use std::io::{self, BufRead, BufReader, Read};
use std::time::Duration;

use baton_engine::Timestamp;
use baton_store::{SCHEMA_VERSION, Store};

use super::{BLOBS, FORMAT, MANIFEST, Manifest, TABLES, TableEntry};
use crate::audit::Act;
use crate::work::Work;
use crate::{Ca, Config, ControlPlane, Error, Result, StoreError};

/// The transaction stands still while the blobs are written.
const LONGEST_STALL: Duration = Duration::from_secs(7 * 24 * 3600);
const ROWS_PER_STATEMENT: usize = 200;
const BYTES_PER_STATEMENT: usize = 4 << 20;
const PIECE_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Restored {
    /// When the backup was taken.
    pub time: Timestamp,
    pub rows: u64,
    pub blobs: u64,
    pub blob_bytes: u64,
}

/// With `new_ca`, the installation gets that, and none of its tokens or runners counts any more.
/// It blocks on the archive, so it is for a process that does nothing else.
pub async fn restore(config: Config, archive: impl Read, new_ca: Option<Ca>) -> Result<Restored> {
    let mut archive = tar::Archive::new(zstd::Decoder::new(archive).map_err(damaged)?);
    let mut files = archive.entries().map_err(damaged)?;
    let manifest = read_manifest(next_file(&mut files, MANIFEST)?)?;
    let mut restored = Restored { time: manifest.time, ..Restored::default() };

    let plane = ControlPlane::on(Store::connect(&config.database, LONGEST_STALL).await?, config)?;
    let mut work = plane.begin().await?;
    if work.db.schema_version().await? > 0 {
        let remedy = "name an empty one with `--database`, or restore into a new BATON_HOME";
        return Err(Error::Refused(format!(
            "the database is in use by an installation, and was left untouched: {remedy}"
        )));
    }
    work.db.migrate(manifest.schema_version).await?;
    for table in &manifest.tables {
        work.load_table(table, next_file(&mut files, &format!("{TABLES}{}", table.name))?).await?;
        restored.rows += table.rows;
    }
    work.db.migrate(SCHEMA_VERSION).await?;
    work.take_over(new_ca).await?;

    for file in files {
        restored.blob_bytes += plane.load_blob(file.map_err(damaged)?).await?;
        restored.blobs += 1;
    }
    // The checksum is at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(damaged)?;
    work.record_own(Act::BackupRestored, &format!("taken at {}", manifest.time)).await?;
    work.commit().await?;
    plane.close().await;
    Ok(restored)
}

impl Work<'_> {
    async fn load_table(&mut self, entry: &TableEntry, file: impl Read) -> Result<()> {
        let table = self.db.table(&entry.name).await?.filter(|table| table.column_names() == entry.columns);
        let table = table.ok_or_else(|| StoreError::UnknownTable(entry.name.clone()))?;
        let (mut lines, mut count) = (BufReader::new(file).lines(), 0);
        loop {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while batch.len() < ROWS_PER_STATEMENT && bytes < BYTES_PER_STATEMENT {
                let Some(line) = lines.next().transpose().map_err(damaged)? else { break };
                bytes += line.len();
                batch.push(line);
            }
            if batch.is_empty() {
                break;
            }
            self.db.load(&table, &batch).await?;
            count += batch.len() as u64;
        }
        if count != entry.rows {
            return Err(damaged(format!("`{}` has {count} of its {} rows", entry.name, entry.rows)));
        }
        Ok(self.db.finish_loading(&table).await?)
    }

    async fn take_over(&mut self, new_ca: Option<Ca>) -> Result<()> {
        let installation = self.db.installation().await?.ok_or_else(|| damaged("it has no installation"))?;
        if let Some(ca) = new_ca {
            self.db.update_installation(&self.plane.with_ca(installation.id.clone(), ca)?).await?;
            self.db.revoke_all_credentials().await?;
        } else if self.plane.open_ca_key(&installation).is_err() {
            return Err(Error::OtherKey(
                "the backup was made under another key: set BATON_VAULT_KEY to the text of that installation's \
                 server/vault.key. If the key is lost, `--new-ca` restores all but secrets, accounts, tokens and runners"
                    .into(),
            ));
        }
        self.db.void_leases().await?;
        self.plane.mark_blobs(&installation).await
    }
}

impl ControlPlane {
    /// Returns its size.
    async fn load_blob(&self, mut file: tar::Entry<'_, impl Read>) -> Result<u64> {
        let path = String::from_utf8_lossy(&file.path_bytes()).into_owned();
        let key = path.strip_prefix(BLOBS).ok_or_else(|| damaged(format!("`{path}` is no blob")))?;
        let (mut upload, mut size) = (self.blobs.upload(key), 0);
        // Never less than all of it: the store may be one that the old installation still uses.
        while size < file.size() {
            let mut piece = Vec::new();
            match file.by_ref().take(PIECE_BYTES).read_to_end(&mut piece).map_err(damaged)? {
                0 => return Err(damaged("it ends early")),
                count => size += count as u64,
            }
            upload.write(piece.into()).await?;
        }
        Ok(upload.finish_unchecked().await.map(|()| size)?)
    }
}

fn next_file<'a, R: Read>(files: &mut tar::Entries<'a, R>, path: &str) -> Result<tar::Entry<'a, R>> {
    let file = files.next().transpose().map_err(damaged)?;
    file.filter(|file| *file.path_bytes() == *path.as_bytes()).ok_or_else(|| damaged(format!("it lacks {path}")))
}

fn read_manifest(file: impl Read) -> Result<Manifest> {
    let json: serde_json::Value = serde_json::from_reader(file).map_err(damaged)?;
    let is_newer = |field: &str, known: u32| json[field].as_u64().is_some_and(|number| number > known.into());
    if is_newer("format", FORMAT) || is_newer("schema_version", SCHEMA_VERSION) {
        return Err(Error::Refused("the backup was taken by a newer Baton: restore it with that one".into()));
    }
    serde_json::from_value(json).map_err(damaged)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("this is not a whole archive of `baton backup` ({cause}), so nothing was restored"))
}
