//! The cache as the engine uses it, and the input files of this run.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result};
use cutflow_cache::{Cache, Hash, Links, Stamp};
use cutflow_table::read::{ColumnarFile, View};
use foldhash::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::value::{Stored, digest, encode};

/// The code that results depend on, hashed when the program was built.
pub const FINGERPRINT: &str = env!("CUTFLOW_FINGERPRINT");
const MAX_INLINE_BYTES: usize = 400;

#[derive(Clone)]
pub struct InputFile {
    pub path: PathBuf,
    pub hash: Hash,
    stamp: Stamp,
}

pub struct Store {
    pub cache: Cache,
    /// Whether remembered hashes of files are ignored.
    rehash: bool,
    files: Mutex<Files>,
    /// How much of input files' decoded columns this run has put in the cache.
    pub(super) kept_bytes: AtomicUsize,
}

#[derive(Default)]
struct Files {
    by_path: HashMap<PathBuf, InputFile>,
    by_hash: HashMap<Hash, InputFile>,
    /// The few opened last, since neighbouring tasks mostly read one file.
    open: VecDeque<(Hash, Option<String>, Arc<ColumnarFile>)>,
}

/// A task that panics is reported as failed, and what it guarded is still whole.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// The key of a record. `role` keeps records of different kinds apart.
pub fn key(role: &str, content: &impl Serialize) -> Hash {
    digest(&(FINGERPRINT, role, content))
}

impl InputFile {
    /// Runs `read`, and fails if the file is then no longer the one that was hashed.
    pub fn reading<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = read();
        self.stamp.confirm(&self.path)?;
        result.with_context(|| self.path.display().to_string())
    }
}

impl Store {
    pub fn new(cache: Cache, rehash: bool) -> Self {
        Self { cache, rehash, files: Mutex::default(), kept_bytes: AtomicUsize::new(0) }
    }

    pub fn put(&self, pieces: &[impl AsRef<[u8]>]) -> Result<Stored> {
        if pieces.iter().map(|piece| piece.as_ref().len()).sum::<usize>() <= MAX_INLINE_BYTES {
            return Ok(Stored::Inline(pieces.iter().flat_map(AsRef::as_ref).copied().collect()));
        }
        Ok(Stored::Object(self.cache.put(pieces)?))
    }

    pub fn get(&self, stored: &Stored) -> Result<Vec<u8>> {
        match stored {
            Stored::Object(hash) => Ok(self.cache.get(*hash)?),
            Stored::Inline(bytes) => Ok(bytes.clone()),
        }
    }

    pub fn recall<T: DeserializeOwned>(&self, key: Hash) -> Option<T> {
        postcard::from_bytes(self.cache.record(key)?.body()).ok()
    }

    pub fn remember(&self, key: Hash, links: &Links, value: &impl Serialize) -> Result<()> {
        Ok(self.cache.put_record(key, links, &encode(value))?)
    }

    /// What `compute` gave under this key, now or in an earlier run. It must name no object.
    pub fn memoised<T: Serialize + DeserializeOwned>(
        &self,
        key: Hash,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(value) = self.recall(key) {
            return Ok(value);
        }
        let value = compute()?;
        self.remember(key, &Links::default(), &value).map(|()| value)
    }

    pub fn hash_file(&self, path: &Path) -> Result<Hash> {
        Ok(self.cache.hash_file(path, self.rehash)?.0)
    }

    /// Hashes a file, once in a run, and notes where a file of that hash is.
    pub fn input_file(&self, path: &Path) -> Result<InputFile> {
        if let Some(file) = lock(&self.files).by_path.get(path) {
            return Ok(file.clone());
        }
        let (hash, stamp) = self.cache.hash_file(path, self.rehash)?;
        let mut files = lock(&self.files);
        let file =
            files.by_path.entry(path.to_owned()).or_insert(InputFile { path: path.to_owned(), hash, stamp }).clone();
        files.by_hash.insert(file.hash, file.clone());
        Ok(file)
    }

    pub fn input_files(&self) -> Vec<InputFile> {
        lock(&self.files).by_path.values().cloned().collect()
    }

    pub fn with_columnar<T>(
        &self,
        hash: Hash,
        view: &View,
        read: impl FnOnce(&ColumnarFile) -> Result<T>,
    ) -> Result<T> {
        let files = lock(&self.files);
        let input = files.by_hash.get(&hash).context("it was read from a file that has since changed")?.clone();
        let open =
            files.open.iter().find(|open| (open.0, &open.1) == (hash, &view.tree)).map(|(.., file)| file.clone());
        drop(files);
        input.reading(|| {
            let file = match open {
                Some(file) => file,
                None => {
                    let file = Arc::new(ColumnarFile::open(&input.path, view)?.context("it is not a columnar file")?);
                    let mut files = lock(&self.files);
                    files.open.push_front((hash, view.tree.clone(), file.clone()));
                    files.open.truncate(2 * rayon::current_num_threads());
                    file
                }
            };
            read(&file)
        })
    }
}
