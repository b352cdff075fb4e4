//! The one way in which a user's file is written, moved or deleted. clippy.toml forbids the others.
//!
//! A gate knows the files that a pipeline reads, and refuses to touch them. With `path: data/*.csv` in any stage,
//! `gate.replace("data/out.csv", …)` fails, since the next run would read what this one wrote.

#![allow(clippy::disallowed_methods, reason = "this is the gate")]

mod inputs;
mod lock;

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cutflow_api::paths::NamedFiles;
use cutflow_cache::{ClosedDraft, Hash, HashedDraft};
pub use inputs::InputPatterns;
pub use lock::FolderLock;

use crate::engine::Engine;

const BUFFER_BYTES: usize = 1 << 16;

pub struct Gate {
    protected: NamedFiles,
}

/// A file that is written in full under a temporary name. Dropping it leaves its target as it was.
pub struct Draft {
    file: ClosedDraft,
    pub hash: Hash,
}

impl Draft {
    pub fn commit(self) -> Result<()> {
        Ok(self.file.commit()?)
    }
}

impl Gate {
    /// Protects the pipeline's own files, what its stages read, and what its checks compare with.
    pub fn of(engine: &Engine<'_>) -> Self {
        let mut protected = inputs::named_by(engine);
        for reference in engine.graph.checks.iter().filter_map(|check| check.spec.reference.as_ref()) {
            protected.add_path(&engine.pipeline.folder().join(reference));
        }
        Self { protected }
    }

    /// As [`Self::of`], but it lets the checks' references be replaced.
    pub fn for_references(engine: &Engine<'_>) -> Self {
        Self { protected: inputs::named_by(engine) }
    }

    /// For a command that has no pipeline, or one that cannot be read. Its caller must know whose files it replaces.
    pub fn without_pipeline() -> Self {
        Self { protected: NamedFiles::default() }
    }

    /// For one path that the user has typed. A new file may be made there even if the pipeline will then read it.
    pub fn for_chosen_file(self, path: &Path) -> Self {
        if path.exists() { self } else { Self::without_pipeline() }
    }

    pub fn protects(&self, path: &Path) -> bool {
        self.protected.contains(path)
    }

    /// Fails if the gate would not touch this path.
    pub fn admit(&self, path: &Path) -> Result<()> {
        let name = path.display();
        if self.protects(path) {
            let verb = if path.exists() { "is" } else { "would be" };
            bail!("{name} {verb} read by this pipeline, so it is not written. Choose another name or folder");
        }
        ensure!(!path.is_dir(), "cannot write {name}: it is a folder");
        ensure!(path.is_file() || !path.exists(), "cannot write {name}: it is not a regular file");
        Ok(())
    }

    /// Writes a file beside `path`. Nothing is replaced until the draft is committed.
    pub fn draft(&self, path: &Path, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<Draft> {
        self.admit(path)?;
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, HashedDraft::of(path)?);
        write(&mut out).with_context(|| path.display().to_string())?;
        let (file, hash) = out.into_inner().map_err(|failure| failure.into_error())?.finish();
        Ok(Draft { file: file.close(), hash })
    }

    /// Replaces a small file, unless it already has these bytes. Says whether it did.
    pub fn replace(&self, path: &Path, bytes: &[u8]) -> Result<bool> {
        self.admit(path)?;
        Ok(cutflow_cache::Draft::replace(path, bytes)?)
    }

    /// Fails if anything has that name already.
    pub fn create(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.admit(path)?;
        fs_err::create_dir_all(path.with_file_name(""))?;
        Ok(fs_err::File::create_new(path)?.write_all(bytes)?)
    }

    pub fn remove(&self, path: &Path) -> Result<()> {
        self.admit(path)?;
        Ok(fs_err::remove_file(path)?)
    }

    /// Renames `table.tex` to `table.tex.edited`, or else to `table.tex.edited-2` and so on. Gives the new path.
    ///
    /// The extension changes so that a glob such as `*.csv` does not take the file for one more result.
    pub fn set_aside(&self, path: &Path) -> Result<PathBuf> {
        self.admit(path)?;
        let mut aside = path.with_added_extension("edited");
        let mut number = 1;
        while aside.symlink_metadata().is_ok() {
            number += 1;
            aside = path.with_added_extension(format!("edited-{number}"));
        }
        self.admit(&aside)?;
        fs_err::rename(path, &aside)?;
        Ok(aside)
    }
}
