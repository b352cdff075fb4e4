//! Spares decoding a column again: in memory if a run keeps asking for it, and in the cache if it was slow to decode.
//!
//! Nothing depends on these copies: one that is missing or damaged is decoded afresh, and `gc` frees them all.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use cutflow_cache::{Hash, Links};
use cutflow_table::Column;
use cutflow_table::read::View;
use rayon::prelude::*;

use super::recent::Recent;
use super::store::Store;
use super::value::digest;

/// What one run may add, so that a huge input is not copied into the cache.
const MAX_KEPT_BYTES: usize = 2 << 30;
const REUSED_BYTES_PER_THREAD: usize = 12 << 20;

/// A column, with the hash of its values if that is known already.
#[derive(Clone)]
pub struct Loaded {
    pub column: Column,
    pub hash: Option<Hash>,
}

impl From<Column> for Loaded {
    fn from(column: Column) -> Self {
        Self { column, hash: None }
    }
}

/// Columns that many stages read, as in a sweep of a cut. One that is only passed over takes no memory.
pub struct Reused {
    seen: Recent<Hash, ()>,
    columns: Recent<Hash, Loaded>,
}

impl Default for Reused {
    fn default() -> Self {
        Self { seen: Recent::new(REUSED_BYTES_PER_THREAD), columns: Recent::new(REUSED_BYTES_PER_THREAD) }
    }
}

impl Reused {
    pub fn get(&self, name: Hash) -> Option<Loaded> {
        self.columns.get(&name)
    }

    /// Holds it if it was offered lately.
    pub fn offer(&self, name: Hash, loaded: Loaded) -> Loaded {
        // A small column still costs its entry.
        let bytes = loaded.column.bytes().max(1 << 10);
        match self.seen.get(&name) {
            Some(()) => self.columns.put(name, loaded.clone(), bytes),
            None => self.seen.put(name, (), bytes),
        }
        loaded
    }
}

impl Store {
    /// Some columns of a file. Those that have to be decoded are kept if `keep`.
    pub(in crate::engine) fn decoded(
        &self,
        file: Hash,
        view: &View,
        rows: Range<usize>,
        names: &[&str],
        keep: bool,
    ) -> Result<Vec<Loaded>> {
        let record = self.key("decoded", &(file, view, &rows));
        let in_memory = |name: &str| digest(&(record, name));
        let held: Vec<Option<Loaded>> = names.iter().map(|name| self.reused.get(in_memory(name))).collect();
        if held.iter().all(Option::is_some) {
            return Ok(held.into_iter().flatten().collect());
        }
        let mut kept: Vec<(String, Hash)> = self.recall(record).unwrap_or_default();
        let fetch = |name: &str| {
            let (_, hash) = kept.iter().find(|(kept, _)| kept == name)?;
            let column = Column::decode(self.cache.get(*hash).ok()?).ok()?;
            Some(self.reused.offer(in_memory(name), Loaded { column, hash: Some(*hash) }))
        };
        let found: Vec<Option<Loaded>> =
            held.into_par_iter().zip(names).map(|(held, name)| held.or_else(|| fetch(name))).collect();
        let missing: Vec<&str> =
            names.iter().zip(&found).filter(|(_, found)| found.is_none()).map(|(name, _)| *name).collect();
        if missing.is_empty() {
            return Ok(found.into_iter().flatten().collect());
        }
        let (columns, is_slow) =
            self.with_columnar(file, view, |file| Ok((file.columns(view, &missing, rows)?, file.is_slow())))?;
        let load = |(column, name): (Column, &&str)| {
            self.reused.offer(in_memory(name), if keep && is_slow { self.keep(column) } else { column.into() })
        };
        let fresh: Vec<Loaded> = columns.into_par_iter().zip(&missing).map(load).collect();
        if fresh.iter().any(|loaded| loaded.hash.is_some()) {
            kept.retain(|(name, _)| !missing.contains(&name.as_str()));
            kept.extend(missing.iter().zip(&fresh).filter_map(|(&name, loaded)| Some((name.to_owned(), loaded.hash?))));
            let links = Links { objects: kept.iter().map(|(_, hash)| *hash).collect(), records: Vec::new() };
            self.remember(record, &links, &kept)?;
        }
        let mut fresh = fresh.into_iter();
        Ok(found.into_iter().filter_map(|found| found.or_else(|| fresh.next())).collect())
    }

    fn keep(&self, column: Column) -> Loaded {
        let pieces = column.encode();
        let has_room =
            self.kept_bytes.fetch_add(pieces.iter().map(|piece| piece.len()).sum(), Relaxed) < MAX_KEPT_BYTES;
        let hash = has_room.then(|| self.cache.put(&pieces).ok()).flatten();
        Loaded { column, hash }
    }
}
