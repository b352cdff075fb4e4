//! Hashes files outside the cache. Timestamps only save rehashing.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::{Cache, Hash, Links, RECORDS};

/// The coarsest step of any file system's clock.
const COARSE_TICK: Duration = Duration::from_secs(2);
/// The step of a clock that shows fractions of a second.
const FINE_TICK: Duration = Duration::from_millis(10);

/// What changes whenever a file does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    size: u64,
    inode: [u64; 2],
    modified: [i64; 2],
    changed: [i64; 2],
}

impl Stamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        let file = fs_err::metadata(path)?;
        Ok(Self {
            size: file.len(),
            inode: [file.dev(), file.ino()],
            modified: [file.mtime(), file.mtime_nsec()],
            changed: [file.ctime(), file.ctime_nsec()],
        })
    }

    /// Fails if the file is no longer as it was.
    pub fn confirm(&self, path: &Path) -> io::Result<()> {
        if Self::of(path).is_ok_and(|now| now == *self) {
            return Ok(());
        }
        Err(io::Error::other(format!("{} changed while it was being read. Run again", path.display())))
    }

    /// Whether it is the stamp that another machine saw. Each numbers a shared file system in its own way.
    pub fn agrees_with(&self, other: &Self) -> bool {
        *self == Self { inode: [self.inode[0], other.inode[1]], ..*other }
    }

    /// `None` for a file dated in the future.
    fn age(&self) -> Option<Duration> {
        let [seconds, nanoseconds] = self.changed;
        SystemTime::now().duration_since(UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds as u32)).ok()
    }

    fn key(&self) -> Hash {
        Hash::of(format!("{self:?}").as_bytes())
    }
}

impl Cache {
    /// The hash of a file's bytes, with the stamp that it holds for. With `rehash`, nothing remembered is trusted.
    pub fn hash_file(&self, path: &Path, rehash: bool) -> io::Result<(Hash, Stamp)> {
        let stamp = Stamp::of(path)?;
        let remembered =
            self.read_record(RECORDS, stamp.key()).and_then(|record| record.body().try_into().ok()).map(Hash);
        if let Some(hash) = remembered.filter(|_| !rehash) {
            return Ok((hash, stamp));
        }
        // A second write within one tick of the clock would leave the stamp as it is, so let the tick pass.
        let tick = if stamp.changed[1] == 0 { COARSE_TICK } else { FINE_TICK };
        let age = stamp.age();
        std::thread::sleep(age.map_or(Duration::ZERO, |age| tick.saturating_sub(age)));

        let hash = crate::content::hash(path, stamp.size);
        stamp.confirm(path)?;
        let hash = hash?;
        if age.is_some_and(|age| age > COARSE_TICK) && remembered != Some(hash) {
            // A cache that cannot be written still serves a run that is up to date.
            let _ = self.put_record(stamp.key(), &Links::default(), &hash.0);
        }
        Ok((hash, stamp))
    }
}
