//! Replaces a file whole or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::{NamedTempFile, TempPath};

use crate::{Hash, entries};

const DRAFT_PREFIX: &str = ".cutflow-draft-";
/// A draft untouched for this long was left by a killed run.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// A file being written beside its target. Dropping it leaves the target as it was.
pub struct Draft {
    file: NamedTempFile,
    target: PathBuf,
}

/// A draft that is written in full, and no longer takes a file descriptor.
pub struct ClosedDraft {
    file: TempPath,
    target: PathBuf,
}

fn naming(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
}

/// As for any new file, only the umask narrows who may use it.
pub(crate) fn shareable(prefix: &str) -> tempfile::Builder<'_, '_> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(prefix).permissions(std::fs::Permissions::from_mode(0o666));
    builder
}

impl Draft {
    pub fn of(target: &Path) -> io::Result<Self> {
        let folder = target.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        // tempfile's own way to create it would name the draft in errors, which means nothing to a user.
        let create = || tempfile::Builder::new().prefix(DRAFT_PREFIX).make_in(folder, |path| File::create_new(path));
        let file = create().or_else(|_| std::fs::create_dir_all(folder).and_then(|()| create()));
        Ok(Self { file: file.map_err(|error| naming(target, error))?, target: target.to_owned() })
    }

    pub fn commit(self) -> io::Result<()> {
        self.close().commit()
    }

    pub fn close(self) -> ClosedDraft {
        ClosedDraft { file: self.file.into_temp_path(), target: self.target }
    }

    /// For a file whose name follows from its content.
    pub(crate) fn commit_as(self, target: &Path) -> io::Result<()> {
        target.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        Self { target: target.to_owned(), ..self }.commit()
    }

    /// Replaces a small file, unless it already has these bytes. Says whether it did.
    pub fn replace(target: &Path, bytes: &[u8]) -> io::Result<bool> {
        if std::fs::read(target).is_ok_and(|old| old == bytes) {
            return Ok(false);
        }
        let mut draft = Self::of(target)?;
        draft.write_all(bytes)?;
        draft.commit().map(|()| true)
    }
}

impl ClosedDraft {
    pub fn commit(self) -> io::Result<()> {
        self.file.persist(&self.target).map_err(|failure| naming(&self.target, failure.error))
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file().write(bytes).map_err(|error| naming(&self.target, error))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A draft that hashes what is written to it.
pub struct HashedDraft {
    draft: Draft,
    hasher: blake3::Hasher,
}

impl HashedDraft {
    pub fn of(target: &Path) -> io::Result<Self> {
        Ok(Self { draft: Draft::of(target)?, hasher: blake3::Hasher::new() })
    }

    pub fn finish(self) -> (Draft, Hash) {
        (self.draft, self.hasher.finalize().into())
    }
}

impl Write for HashedDraft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.draft.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Removes the drafts that killed runs left in a folder.
pub fn sweep_drafts(folder: &Path) {
    let drafts = entries(folder).filter(|entry| entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX));
    for draft in drafts {
        let age = draft.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > ABANDONED_AFTER) {
            let _ = std::fs::remove_file(draft.path());
        }
    }
}
