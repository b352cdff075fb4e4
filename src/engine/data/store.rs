//! The cache as the engine uses it, and what one run keeps in memory.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use anyhow::Result;
use cutflow_cache::{Cache, Hash, Links};
use cutflow_expr::Callable;
use cutflow_table::Column;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::input_file::InputFiles;
use super::load::{ColumnKey, Remembered};
use super::part::Stored;
use super::recent::Recent;
use super::role::Role;
use super::straddled::Straddled;
use super::value::{digest, encode};
use crate::engine::trace::Trace;

const MAX_INLINE_BYTES: usize = 400;
/// More than for a column, since no other record repeats a partial result.
const MAX_INLINE_PARTIAL_BYTES: usize = 8 << 10;
/// Inline results stay in memory until their stage ends, so a run has only so many bytes of them.
const ALL_INLINE_PARTIAL_BYTES: usize = 32 << 20;
const SMALL_COLUMN_BYTES: usize = 8 << 20;
const STRADDLED_BYTES_PER_THREAD: usize = 20 << 20;

pub struct Store {
    /// The hash of the code that computes.
    pub fingerprint: &'static str,
    pub cache: Cache,
    pub trace: Arc<Trace>,
    /// Whether the pipeline has a history in this cache.
    pub has_run_before: bool,
    /// Whether what is remembered of files is ignored.
    pub(super) rehash: bool,
    pub(super) files: InputFiles,
    pub(super) small_columns: Recent<Remembered, Column>,
    pub(super) straddled_columns: Straddled,
    pub(super) held_columns: Mutex<HashMap<ColumnKey, Weak<Column>>>,
    /// The inputs that definitions have called, by the hash of their content.
    pub(super) callables: Mutex<HashMap<Hash, Callable>>,
    /// How much of input files' decoded columns this run has put in the cache.
    pub(super) kept_bytes: AtomicUsize,
    inline_partial_bytes: AtomicUsize,
}

impl Store {
    pub fn new(fingerprint: &'static str, cache: Cache, rehash: bool) -> Self {
        let threads = cutflow_table::pool().current_num_threads();
        Self {
            fingerprint,
            cache,
            trace: Arc::default(),
            has_run_before: false,
            rehash,
            files: InputFiles::new(threads),
            small_columns: Recent::new(SMALL_COLUMN_BYTES),
            straddled_columns: Straddled::new(STRADDLED_BYTES_PER_THREAD * threads),
            held_columns: Mutex::default(),
            callables: Mutex::default(),
            kept_bytes: AtomicUsize::new(0),
            inline_partial_bytes: AtomicUsize::new(0),
        }
    }

    pub fn key(&self, role: Role, content: &impl Serialize) -> Hash {
        digest(&(self.fingerprint, role, content))
    }

    pub fn put(&self, pieces: &[impl AsRef<[u8]>]) -> Result<Stored> {
        if pieces.iter().map(|piece| piece.as_ref().len()).sum::<usize>() <= MAX_INLINE_BYTES {
            return Ok(Stored::Inline(pieces.iter().flat_map(AsRef::as_ref).copied().collect()));
        }
        Ok(Stored::Object(self.cache.put(pieces)?))
    }

    /// What a task leaves for its stage's merge. Its hash is the same wherever it lies.
    pub fn put_partial(&self, bytes: Vec<u8>) -> Result<Stored> {
        let is_inline = bytes.len() <= MAX_INLINE_PARTIAL_BYTES
            && self.inline_partial_bytes.fetch_add(bytes.len(), Relaxed) < ALL_INLINE_PARTIAL_BYTES;
        if is_inline { Ok(Stored::Inline(bytes)) } else { self.put(&[bytes]) }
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

    /// The hash of all of a file's bytes.
    pub fn hash_file(&self, path: &Path) -> Result<Hash> {
        Ok(self.cache.hash_file(path, self.rehash)?.0)
    }
}
