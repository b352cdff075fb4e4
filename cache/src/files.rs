//! Hashes files outside the cache. Timestamps only save rehashing.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::served::ServedFile;
use crate::{Cache, Hash};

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
}

impl Cache {
    /// A file's stamp, once no further write can leave it as it is.
    pub fn stamp(&self, path: &Path) -> io::Result<Stamp> {
        let stamp = Stamp::of(path)?;
        // A second write within one tick of the clock would not show, so let the tick pass.
        let tick = if stamp.changed[1] == 0 { COARSE_TICK } else { FINE_TICK };
        std::thread::sleep(stamp.age().map_or(Duration::ZERO, |age| tick.saturating_sub(age)));
        Ok(stamp)
    }

    /// The hash of a file's bytes, with the stamp that it holds for. With `rehash`, nothing remembered is trusted.
    pub fn hash_file(&self, path: &Path, rehash: bool) -> io::Result<(Hash, Stamp)> {
        let stamp = self.stamp(path)?;
        let hash = || crate::content::hash(path, stamp.size).map(|hash| hash.0.to_vec());
        let bytes = self.file_fact(path, stamp, Hash([0; 32]), rehash, hash)?;
        Ok((Hash(bytes.try_into().map_err(|_| io::ErrorKind::InvalidData)?), stamp))
    }

    /// What `find` answered to a question about a file that had this stamp, now or in an earlier run.
    pub fn file_fact<E: From<io::Error>>(
        &self,
        path: &Path,
        stamp: Stamp,
        question: Hash,
        rehash: bool,
        find: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Vec<u8>, E> {
        let remembered = self.recall_fact(path, stamp, question);
        if !rehash && let Some(answer) = remembered {
            return Ok(answer);
        }
        let is_settled = stamp.age().is_some_and(|age| age > COARSE_TICK);
        let answer = find();
        stamp.confirm(path)?;
        let answer = answer?;
        if is_settled && remembered.as_ref() != Some(&answer) {
            self.learn_fact(path, stamp, question, answer.clone());
        }
        Ok(answer)
    }

    /// As [`Self::file_fact`], for this version of a file on a server. `find` must confirm what it reads.
    pub fn served_fact<E>(
        &self,
        file: &ServedFile,
        question: Hash,
        rehash: bool,
        find: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Vec<u8>, E> {
        let path = Path::new(file.shown()).with_file_name(file.url().to_string());
        let state = file.state().0;
        let word = |index: usize| u64::from_le_bytes(state.as_chunks().0[index]);
        let stamp = Stamp { size: word(0), inode: [word(1), word(2)], modified: [0; 2], changed: [0; 2] };
        if !rehash && let Some(answer) = self.recall_fact(&path, stamp, question) {
            return Ok(answer);
        }
        let answer = find()?;
        self.learn_fact(&path, stamp, question, answer.clone());
        Ok(answer)
    }
}
