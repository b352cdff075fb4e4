//! Objects and records by hash, local and remote. It knows nothing of tables or physics.
//!
//! An object is stored under the hash of its bytes. A record is stored under a key, and lists the objects and records
//! that it depends on. Every file is written under a temporary name and renamed, and checked when read, so there are no
//! locks, and damage costs only time.

mod atomic;
mod content;
mod copies;
mod environments;
mod facts;
mod files;
mod gc;
mod hash;
mod lease;
mod record;
mod remote;
pub mod served;
mod storage;
mod tally;
mod transport;

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use atomic::{ClosedDraft, Draft, HashedDraft, sweep_drafts};
pub use environments::Builds;
pub use files::Stamp;
pub use gc::{Limits, Usage};
pub use hash::Hash;
pub use lease::Lease;
use parking_lot::Mutex;
pub use record::{Links, Record};
pub use remote::{Remote, Traffic};
pub use storage::CREDENTIALS;

/// Everything lies in this folder, so the cache can share its parent with other files.
const BUCKET: &str = "cutflow-v1";
const OBJECTS: &str = "objects";
const RECORDS: &str = "records";
/// Records that keep what they link to from being collected.
const ROOTS: &str = "roots";
const LEASES: &str = "leases";

/// A file's shelf and hash.
type Name = (&'static str, Hash);

#[derive(Debug, thiserror::Error)]
#[error("the cached object {0} is missing or damaged")]
pub struct Damaged(pub Hash);

pub struct Cache {
    root: PathBuf,
    /// Present once damage has been met: the objects found sound since.
    verified: Option<Mutex<HashSet<Hash>>>,
    remote: Option<Arc<Remote>>,
    is_created: AtomicBool,
    tally: tally::SizeTally,
    facts: facts::Facts,
}

/// Those of a folder's entries that can be listed.
pub fn entries(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

impl Cache {
    /// Nothing is created until something is stored.
    pub fn at(folder: &Path) -> Self {
        let root = folder.join(BUCKET);
        Self {
            tally: tally::SizeTally::of(&root),
            facts: Default::default(),
            root,
            verified: None,
            remote: None,
            is_created: false.into(),
        }
    }

    pub fn backed_by(mut self, remote: Option<Arc<Remote>>) -> Self {
        self.remote = remote;
        self
    }

    /// In a cache that distrusts, a record counts only if all its objects are sound.
    /// Whatever made a damaged one then runs again.
    pub fn distrusting(mut self, distrusts: bool) -> Self {
        self.verified = distrusts.then(Mutex::default);
        self
    }

    pub fn distrusts(&self) -> bool {
        self.verified.is_some()
    }

    /// About how many bytes it holds. [`Self::collect`] counts them exactly.
    pub fn size(&self) -> u64 {
        self.tally.total()
    }

    /// The folder that the cache was opened at.
    pub fn folder(&self) -> &Path {
        self.root.parent().unwrap_or(&self.root)
    }

    /// A folder for the temporary folders of other programs, and of cluster jobs.
    pub fn scratch(&self) -> PathBuf {
        self.root.join("scratch")
    }

    /// A folder for what other programs print.
    pub fn logs(&self) -> PathBuf {
        self.root.join("logs")
    }

    fn path(&self, shelf: &str, hash: Hash) -> PathBuf {
        let name = hash.hex();
        [&self.root, Path::new(shelf), Path::new(&name[..2]), Path::new(&name[2..])].iter().collect()
    }

    fn create(&self) -> io::Result<()> {
        if !self.root.join("CACHEDIR.TAG").exists() {
            fs_err::create_dir_all(&self.root)?;
            fs_err::write(self.root.join(".gitignore"), "*\n")?;
            fs_err::write(self.root.join("CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n")?;
        }
        self.is_created.store(true, Relaxed);
        Ok(())
    }

    fn write(&self, path: &Path, pieces: &[impl AsRef<[u8]>]) -> io::Result<()> {
        if !self.is_created.load(Relaxed) {
            self.create()?;
        }
        let mut draft = Draft::of(path)?;
        for piece in pieces {
            draft.write_all(piece.as_ref())?;
        }
        self.tally.add(pieces.iter().map(|piece| piece.as_ref().len() as u64).sum());
        draft.commit()
    }

    /// Stores the pieces, end to end, as one object.
    pub fn put(&self, pieces: &[impl AsRef<[u8]>]) -> io::Result<Hash> {
        let hash = Hash::of_pieces(pieces);
        let path = self.path(OBJECTS, hash);
        let is_there = if self.distrusts() { self.is_sound_here(hash) } else { path.exists() };
        if !is_there {
            self.write(&path, pieces)?;
        }
        Ok(hash)
    }

    fn read_object(&self, hash: Hash) -> Option<Vec<u8>> {
        std::fs::read(self.path(OBJECTS, hash)).ok().filter(|bytes| Hash::of(bytes) == hash)
    }

    pub fn get(&self, hash: Hash) -> Result<Vec<u8>, Damaged> {
        self.read_object(hash).or_else(|| self.fetch_object(hash)).ok_or(Damaged(hash))
    }

    fn is_sound_here(&self, hash: Hash) -> bool {
        let Some(verified) = &self.verified else { return true };
        if verified.lock().contains(&hash) {
            return true;
        }
        let is_sound = self.read_object(hash).is_some();
        if is_sound {
            verified.lock().insert(hash);
        }
        is_sound
    }

    fn can_be_had(&self, hash: Hash) -> bool {
        // A damaged copy here is replaced at once, since cluster jobs cannot reach the remote.
        let is_promised = || {
            !self.path(OBJECTS, hash).exists() && self.remote.as_ref().is_some_and(|remote| remote.vouches_for(hash))
        };
        self.is_sound_here(hash) || is_promised() || self.fetch_object(hash).is_some()
    }

    fn read_record(&self, shelf: &str, key: Hash) -> Option<Record> {
        Record::decode(key, std::fs::read(self.path(shelf, key)).ok()?)
    }

    /// Anything unreadable is a miss.
    pub fn record(&self, key: Hash) -> Option<Record> {
        let record = self.read_record(RECORDS, key).or_else(|| self.fetch_record(key))?;
        (!self.distrusts() || record.links().objects.into_iter().all(|hash| self.can_be_had(hash))).then_some(record)
    }

    /// Store a record's objects first.
    pub fn put_record(&self, key: Hash, links: &Links, body: &[u8]) -> io::Result<()> {
        self.write(&self.path(RECORDS, key), &[Record::encode(key, links, body)])
    }

    pub fn root(&self, key: Hash) -> Option<Record> {
        self.read_record(ROOTS, key)
    }

    /// Replaces a root. What the old one linked to counts as used until now.
    pub fn put_root(&self, key: Hash, links: &Links, body: &[u8]) -> io::Result<()> {
        let kept: HashSet<&Hash> = links.records.iter().collect();
        for released in self.root(key).iter().flat_map(|old| old.links().records).filter(|old| !kept.contains(old)) {
            // Only the order of collection depends on it.
            let _ = std::fs::File::open(self.path(RECORDS, released))
                .and_then(|file| file.set_modified(std::time::SystemTime::now()));
        }
        self.write(&self.path(ROOTS, key), &[Record::encode(key, links, body)])
    }
}
