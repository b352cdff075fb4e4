//! A file that a stage reads: on this machine, at an address, or as a cluster's node finds it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cutflow_cache::{Address, Cache, Download, Hash, Stamp};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct InputFile {
    /// What to call it, which may be an address. [`Self::local`] is what to open.
    pub path: PathBuf,
    pub hash: Hash,
    /// A download has none, since its copy is named by its content.
    stamp: Option<Stamp>,
    #[serde(skip)]
    pub download: Option<Arc<Download>>,
}

impl InputFile {
    pub fn at(cache: &Cache, path: &Path, rehash: bool) -> Result<Self> {
        let (hash, stamp) = cache.hash_file(path, rehash)?;
        Ok(Self { path: path.to_owned(), hash, stamp: Some(stamp), download: None })
    }

    pub fn at_address(cache: &Cache, address: Address, rehash: bool) -> Result<Self> {
        let file = cache.identify(address, rehash)?;
        Ok(Self { path: file.address.shown.clone().into(), hash: file.hash, stamp: None, download: Some(file.into()) })
    }

    /// Downloads it if need be.
    pub fn local(&self, cache: &Cache) -> Result<PathBuf> {
        Ok(self.download.as_ref().map_or_else(|| Ok(self.path.clone()), |file| cache.local_copy(file))?)
    }

    /// Runs `read`, and fails if the file is then no longer the one that was hashed.
    pub fn reading<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = read();
        self.stamp.map_or(Ok(()), |stamp| stamp.confirm(&self.path))?;
        result.with_context(|| self.path.display().to_string())
    }

    /// For a machine that shares the file system, and may reach no server.
    pub fn to_send(&self, cache: &Cache) -> Result<Self> {
        let path = self.local(cache)?;
        let stamp = self.stamp.map_or_else(|| Stamp::of(&path), Ok)?;
        Ok(Self { path, hash: self.hash, stamp: Some(stamp), download: None })
    }

    /// Makes sure that this machine sees the file that the sender saw.
    pub fn received(&self, cache: &Cache) -> Result<Self> {
        let stamp = Stamp::of(&self.path)?;
        if self.stamp.is_some_and(|sent| sent.agrees_with(&stamp)) {
            return Ok(Self { stamp: Some(stamp), ..self.clone() });
        }
        let here = Self::at(cache, &self.path, false)?;
        ensure!(here.hash == self.hash, "{} changed while its job was waiting. Run again", self.path.display());
        Ok(here)
    }
}
