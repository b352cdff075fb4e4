//! `cutflow gc`.

use anyhow::Result;
use cutflow_cache::{Cache, Limits};

use super::Exit;
use crate::cli::arguments::{Gc, cache_folder};
use crate::cli::terminal::{print, usage};
use cutflow_core::pipeline::DEFAULT_FILE;

pub fn gc(gc: &Gc) -> Result<Exit> {
    // A folder stands for any pipeline in it.
    let pipeline = if gc.pipeline.is_dir() { gc.pipeline.join(DEFAULT_FILE) } else { gc.pipeline.clone() };
    let folder = cache_folder(gc.cache.as_deref(), &pipeline);
    anyhow::ensure!(
        folder.is_dir(),
        "there is no cache in {}. If it lies elsewhere, name its pipeline or give --cache",
        folder.display()
    );
    let limits = Limits { max_size: gc.max_size.map(|size| size.0), older_than: gc.older_than.map(Into::into) };
    let (freed, left) = Cache::at(&folder).collect(limits, gc.dry_run)?;
    let verb = if gc.dry_run { "Would free" } else { "Freed" };
    print(format!("{verb} {} from {}, leaving {}.\n", usage(freed), folder.display(), usage(left)))
        .map(|()| Exit::Success)
}
