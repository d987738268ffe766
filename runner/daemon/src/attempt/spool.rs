//! A log on its way to the control plane. It goes to disk first, so a process never waits for the
//! network, and an outage costs no memory.
//!
//! The file is a ring of the bytes that were not acknowledged yet. Once it is full, the process does wait.

use std::io::SeekFrom;
use std::path::Path;
use std::time::Duration;

use baton_proto::CHUNK_BYTES;
use baton_proto::v1::LogKind;
use bytesize::ByteSize;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use tokio::sync::watch;

use super::remote::Remote;
use super::{Error, Result};

/// How long bytes wait for company, unless a chunk is full or the log has ended.
const MAX_CHUNK_AGE: Duration = Duration::from_millis(100);
const RING_BYTES: u64 = 64 << 20;

/// The writing end. Dropping it ends the log.
pub(super) struct Spool {
    file: File,
    written: watch::Sender<Written>,
    sent: watch::Receiver<u64>,
    max_bytes: u64,
}

/// The sending end.
pub(super) struct Shipper {
    kind: LogKind,
    file: File,
    written: watch::Receiver<Written>,
    sent: watch::Sender<u64>,
}

#[derive(Default)]
struct Written {
    length: u64,
    last_line: String,
}

pub(super) async fn open(folder: &Path, kind: LogKind, max_bytes: u64) -> Result<(Spool, Shipper)> {
    let path = folder.join(kind.as_str_name());
    let (written, sent) = (watch::Sender::new(Written::default()), watch::Sender::new(0));
    let (written_so_far, sent_so_far) = (written.subscribe(), sent.subscribe());
    let spool = Spool { file: File::create(&path).await?, written, sent: sent_so_far, max_bytes };
    Ok((spool, Shipper { kind, file: File::open(&path).await?, written: written_so_far, sent }))
}

/// How many bytes from this offset of the log lie in one piece in the ring.
fn before_wrap(offset: u64) -> usize {
    (RING_BYTES - offset % RING_BYTES) as usize
}

impl Spool {
    pub async fn write(&mut self, bytes: &[u8], last_line: Option<String>) -> Result<()> {
        let length = self.written.borrow().length;
        let (bytes, excess) =
            bytes.split_at(bytes.len().min((self.max_bytes - length).try_into().unwrap_or(usize::MAX)));
        let end = length + bytes.len() as u64;
        // The shipper ends early only after an error of its own, which comes first.
        self.sent.wait_for(|sent| end <= sent + RING_BYTES).await.map(drop).map_err(|_| Error::Stopped)?;

        let (to_the_end, from_the_start) = bytes.split_at(bytes.len().min(before_wrap(length)));
        self.file.write_all(to_the_end).await?;
        if to_the_end.len() == before_wrap(length) {
            self.file.flush().await?;
            self.file.rewind().await?;
            self.file.write_all(from_the_start).await?;
        }
        self.file.flush().await?;
        self.written.send_modify(|written| {
            written.length = end;
            if let Some(line) = last_line {
                written.last_line = line;
            }
        });
        if excess.is_empty() {
            return Ok(());
        }
        let limit = ByteSize(self.max_bytes);
        Err(Error::Failed(format!("its log reached its limit of {limit}: print less, or raise `sandbox.log`")))
    }
}

impl Shipper {
    /// Returns once the log has ended and the control plane has acknowledged all of it.
    pub async fn ship(mut self, remote: &Remote) -> Result<()> {
        let mut sent = 0;
        // Both waits end early when the spool is dropped. The first then fails, if all is sent.
        while self.written.wait_for(|written| written.length > sent).await.is_ok() {
            let full_chunk = self.written.wait_for(|written| written.length - sent >= CHUNK_BYTES as u64);
            let _ = tokio::time::timeout(MAX_CHUNK_AGE, async { full_chunk.await.map(drop) }).await;

            let (length, last_line) = {
                let written = self.written.borrow();
                (written.length, written.last_line.clone())
            };
            let mut chunk = vec![0; CHUNK_BYTES.min((length - sent) as usize).min(before_wrap(sent))];
            self.file.seek(SeekFrom::Start(sent % RING_BYTES)).await?;
            self.file.read_exact(&mut chunk).await?;
            sent = remote.append_log(self.kind, sent, chunk.into(), last_line).await?;
            self.sent.send_replace(sent);
        }
        Ok(())
    }
}
