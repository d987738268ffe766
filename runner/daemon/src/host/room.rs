//! How much a runner has to offer, and making room on its disk.

use std::sync::Arc;
use std::time::Duration;

use baton_proto::v1::{Disk, Resources};
use nix::sys::statvfs::statvfs;

use super::Host;
use crate::Offer;
use crate::error::blocking;

const DEFAULT_RESERVE_BYTES: u64 = 512 << 20;
const RESERVE_INODES: u64 = 10_000;
/// On a small disk, the default reserves are this part of it.
const RESERVE_SHARE: u64 = 20;
/// With less than this many reserves free, what is not in frequent use has to go.
const RESERVES_FOR_COMFORT: u64 = 8;
const FREQUENT_USE: Duration = Duration::from_secs(3600);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// The control plane gives such a runner no work.
pub(crate) fn is_short(disk: &Disk) -> bool {
    has_fewer_reserves(disk, 1)
}

fn has_fewer_reserves(disk: &Disk, reserves: u64) -> bool {
    disk.free_bytes / reserves < disk.reserve_bytes || disk.free_inodes / reserves < disk.reserve_inodes
}

impl Host {
    pub fn resources(&self, offer: &Offer) -> Resources {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
        Resources {
            cpu_millis: offer.cpu_millis.unwrap_or(cores * 1000),
            memory_bytes: offer.memory_bytes.unwrap_or(self.memory_bytes),
        }
    }

    /// A disk that cannot be measured counts as full.
    #[allow(clippy::useless_conversion, reason = "the fields are narrower on some machines")]
    pub fn disk(&self, offer: &Offer) -> Disk {
        let Ok(system) = statvfs(&self.folder) else { return Disk { reserve_bytes: 1, ..Disk::default() } };
        let bytes = |blocks| u64::from(blocks).saturating_mul(system.fragment_size().into());
        let default_reserve = DEFAULT_RESERVE_BYTES.min(bytes(system.blocks()) / RESERVE_SHARE);
        Disk {
            free_bytes: bytes(system.blocks_available()),
            free_inodes: system.files_available().into(),
            reserve_bytes: offer.disk_reserve_bytes.unwrap_or(default_reserve),
            reserve_inodes: RESERVE_INODES.min(u64::from(system.files()) / RESERVE_SHARE),
        }
    }

    pub fn reclaim(&self, offer: &Offer) -> std::io::Result<()> {
        self.shelf.reclaim(|unused_for| {
            let disk = self.disk(offer);
            let is_tight = has_fewer_reserves(&disk, RESERVES_FOR_COMFORT);
            unused_for >= offer.keep_unused || (is_tight && unused_for >= FREQUENT_USE) || is_short(&disk)
        })
    }

    pub async fn keep_reclaiming(self: Arc<Self>, offer: Offer) -> std::convert::Infallible {
        loop {
            let host = self.clone();
            if let Err(error) = blocking(move || Ok(host.reclaim(&offer)?)).await {
                tracing::warn!(%error, "cannot remove what is no longer kept warm");
            }
            tokio::time::sleep((offer.keep_unused / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    }
}
