//! Names for files that lie on servers, so that whatever opens a file by its path opens those too.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;

use crate::{LocalFile, SharedFile};

type Opener = Arc<dyn Fn() -> SharedFile + Send + Sync>;

static MOUNTED: RwLock<BTreeMap<PathBuf, Opener>> = RwLock::new(BTreeMap::new());

/// While it lives, [`open`] knows its path.
pub struct Mount(PathBuf);

impl Mount {
    /// The path is `name`, with a number if another file has that name.
    pub fn new(name: &str, opener: impl Fn() -> SharedFile + Send + Sync + 'static) -> Self {
        let mut mounted = MOUNTED.write();
        let mut path = PathBuf::from(name);
        let mut number = 1;
        while mounted.contains_key(&path) {
            number += 1;
            path = format!("{name} ({number})").into();
        }
        mounted.insert(path.clone(), Arc::new(opener));
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let opener = MOUNTED.write().remove(&self.0);
        drop(opener);
    }
}

/// A file on this machine, or a mounted one.
pub fn open(path: &Path) -> io::Result<SharedFile> {
    let opener = MOUNTED.read().get(path).cloned();
    match opener {
        Some(opener) => Ok(opener()),
        None => LocalFile::open(path),
    }
}
