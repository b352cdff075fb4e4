//! The cache as the engine uses it, and the input files of this run.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use anyhow::{Context, Result};
use cutflow_api::paths::is_address;
use cutflow_cache::{Address, Cache, Hash, Links};
use cutflow_table::read::{ColumnarFile, View};
use foldhash::HashMap;
use parking_lot::Mutex;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::decoded::Reused;
use super::input_file::InputFile;
use super::recent::Recent;
use super::value::{Stored, digest, encode};

const MAX_INLINE_BYTES: usize = 400;
const OPEN_FILES_PER_THREAD: usize = 2;

pub struct Store {
    /// The hash of the code that computes.
    pub fingerprint: &'static str,
    pub cache: Cache,
    /// Whether remembered hashes of files are ignored.
    rehash: bool,
    files: Mutex<Files>,
    /// By hash and tree, since neighbouring tasks mostly read one file.
    open: Recent<(Hash, Option<String>), Arc<ColumnarFile>>,
    pub(in crate::engine) reused: Reused,
    /// How much of input files' decoded columns this run has put in the cache.
    pub(in crate::engine) kept_bytes: AtomicUsize,
}

#[derive(Default)]
struct Files {
    by_path: HashMap<PathBuf, Vec<InputFile>>,
    by_hash: HashMap<Hash, InputFile>,
}

impl Store {
    pub fn new(fingerprint: &'static str, cache: Cache, rehash: bool) -> Self {
        let (files, reused, kept_bytes) = Default::default();
        Self { fingerprint, cache, rehash, files, open: Recent::new(OPEN_FILES_PER_THREAD), reused, kept_bytes }
    }

    /// The key of a record. `role` keeps records of different kinds apart.
    pub fn key(&self, role: &str, content: &impl Serialize) -> Hash {
        digest(&(self.fingerprint, role, content))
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

    /// Hashes the files that a path or an address names, once in a run.
    pub fn files_at(&self, path: &Path) -> Result<Vec<InputFile>> {
        if let Some(found) = self.files.lock().by_path.get(path) {
            return Ok(found.clone());
        }
        let found: Vec<InputFile> = match path.to_str().filter(|path| is_address(path)) {
            Some(pattern) => {
                let identify = |address| InputFile::at_address(&self.cache, address, self.rehash);
                Address::find(pattern)?.into_par_iter().map(identify).collect::<Result<_>>()?
            }
            None => vec![InputFile::at(&self.cache, path, self.rehash)?],
        };
        let found = self.files.lock().by_path.entry(path.to_owned()).or_insert(found).clone();
        found.iter().for_each(|file| self.note(file.clone()));
        Ok(found)
    }

    /// Notes where a file of this hash is.
    pub fn note(&self, file: InputFile) {
        self.files.lock().by_hash.insert(file.hash, file);
    }

    pub fn file_of(&self, hash: Hash) -> Result<InputFile> {
        self.files.lock().by_hash.get(&hash).cloned().context("it was read from a file that has since changed")
    }

    /// What the cache holds for the input files that have addresses.
    pub fn downloads(&self) -> Links {
        let files = self.files.lock();
        let downloads = || files.by_path.values().flatten().filter_map(|file| file.download.as_ref());
        Links {
            objects: downloads().map(|file| file.hash).collect(),
            records: downloads().filter_map(|file| file.memo).collect(),
        }
    }

    pub fn input_files(&self) -> Vec<InputFile> {
        self.files.lock().by_path.values().flatten().cloned().collect()
    }

    pub fn with_columnar<T>(
        &self,
        hash: Hash,
        view: &View,
        read: impl FnOnce(&ColumnarFile) -> Result<T>,
    ) -> Result<T> {
        let (input, name) = (self.file_of(hash)?, (hash, view.tree.clone()));
        let open = || {
            let file = ColumnarFile::open(&input.local(&self.cache)?, view)?.context("it is not a columnar file")?;
            let file = Arc::new(file);
            self.open.put(name.clone(), file.clone(), 1);
            anyhow::Ok(file)
        };
        input.reading(|| read(&*self.open.get(&name).map_or_else(open, Ok)?))
    }
}
