//! The result that each of a pipeline's stages had last. It gives the reasons, and is what `gc` keeps.

use std::path::Path;

use anyhow::Result;
use cutflow_cache::Hash;
use foldhash::HashMap;

use crate::engine::data::store::Store;
use crate::engine::data::value::{digest, encode};

pub struct History {
    root: Hash,
    pub keys: HashMap<String, Hash>,
}

impl History {
    pub fn load(store: &Store, pipeline: &Path, cache: &Path) -> Self {
        let resolved = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_default();
        let pipeline = resolved(pipeline);
        let cache = resolved(cache);
        // Named from beside the cache, so that the two can move together.
        let name = cache.parent().and_then(|beside| pipeline.strip_prefix(beside).ok()).unwrap_or(&pipeline);
        let root = digest(&name.to_string_lossy());
        let keys = store.cache.root(root).and_then(|record| postcard::from_bytes(record.body()).ok());
        Self { root, keys: keys.unwrap_or_default() }
    }

    /// `stages` has every instance's name, with its key if it is up to date.
    pub fn save<'a>(&self, store: &Store, stages: impl Iterator<Item = (&'a str, Option<Hash>)>) -> Result<()> {
        let mut changed = false;
        let mut entries: Vec<(&str, Hash)> = Vec::new();
        for (name, key) in stages {
            let old = self.keys.get(name).copied();
            changed |= key.is_some() && key != old;
            if let Some(latest) = key.or(old) {
                entries.push((name, latest));
            }
        }
        if changed || entries.len() != self.keys.len() {
            let mut links = store.downloads();
            links.records.extend(entries.iter().map(|(_, key)| *key));
            store.cache.put_root(self.root, &links, &encode(&entries))?;
        }
        Ok(())
    }
}
