//! Folders of installed software, which other programs fill and which cannot be moved.
//!
//! Each recipe has a folder. A run installs into a `build-…` of its own there, and then makes the link `current`, which
//! only the first can. So a killed build is never used, and nothing is locked.

use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::{Cache, Draft, Hash, Limits, Usage, entries};

const BUILD_PREFIX: &str = "build-";
const CURRENT: &str = "current";
/// Its time is that of the last use.
const USED: &str = "used";
/// What the builder said of the current build. `gc` leaves it, so that results keep their keys.
const NOTE: &str = "note";

/// The builds of one recipe.
pub struct Builds {
    folder: PathBuf,
}

impl Builds {
    /// `environments` is [`Cache::environments`].
    pub fn of(environments: &Path, recipe: Hash) -> Self {
        Self { folder: environments.join(&recipe.hex()[..16]) }
    }

    /// Keeps `gc` away from them for as long as this run has its lease. Call it before [`Self::current`].
    pub fn mark_used(&self) -> io::Result<()> {
        fs_err::create_dir_all(&self.folder)?;
        let mut draft = Draft::of(&self.folder.join(USED))?;
        io::Write::write_all(&mut draft, b"\n")?;
        draft.commit()
    }

    fn last_used(&self) -> SystemTime {
        self.folder.join(USED).metadata().and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH)
    }

    pub fn current(&self) -> Option<PathBuf> {
        Some(self.folder.join(self.folder.join(CURRENT).read_link().ok()?))
    }

    /// That of the current build, or else of the last one.
    pub fn note(&self) -> Option<Vec<u8>> {
        std::fs::read(self.folder.join(CURRENT).join(NOTE)).or_else(|_| std::fs::read(self.folder.join(NOTE))).ok()
    }

    /// An empty folder, by its real path. It is removed unless it is given to [`Self::adopt`].
    pub fn begin(&self) -> io::Result<tempfile::TempDir> {
        tempfile::Builder::new().prefix(BUILD_PREFIX).tempdir_in(fs_err::canonicalize(&self.folder)?)
    }

    /// Makes a finished build the current one, unless another run was quicker.
    pub fn adopt(&self, build: tempfile::TempDir, note: &[u8]) -> io::Result<()> {
        fs_err::write(build.path().join(NOTE), note)?;
        match symlink(build.path().file_name().unwrap_or_default(), self.folder.join(CURRENT)) {
            Ok(()) => _ = build.keep(),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(()),
            Err(error) => return Err(error),
        }
        Draft::replace(&self.folder.join(NOTE), note).map(drop)
    }

    /// Gives up a build that is unfit, and leaves it to `gc`.
    pub fn abandon(&self, build: &Path) {
        if self.current().as_deref() == Some(build) {
            // If it stays, the next build is not adopted, and its builder says so.
            let _ = std::fs::remove_file(self.folder.join(CURRENT));
        }
    }

    /// Says whether it is gone. A run that has just begun to use it keeps it.
    fn remove(&self, build: &Path, busy_since: SystemTime) -> io::Result<bool> {
        let was_current = self.current().as_deref() == Some(build);
        self.abandon(build);
        if self.last_used() < busy_since {
            return fs_err::remove_dir_all(build).map(|()| true);
        }
        if was_current {
            let _ = symlink(build.file_name().unwrap_or_default(), self.folder.join(CURRENT));
        }
        Ok(false)
    }
}

fn add_files(folder: &Path, usage: &mut Usage) {
    for entry in entries(folder) {
        match entry.metadata() {
            Ok(metadata) if metadata.is_dir() => add_files(&entry.path(), usage),
            Ok(metadata) => usage.add(metadata.size()),
            Err(_) => {}
        }
    }
}

impl Cache {
    /// A folder for [`Builds`].
    pub fn environments(&self) -> PathBuf {
        self.root.join("environments")
    }

    /// Adds to what was `freed` and what is `left`. Results come first, since an environment can be built again.
    pub(crate) fn collect_environments(
        &self,
        limits: Limits,
        busy_since: SystemTime,
        dry_run: bool,
        [freed, left]: [&mut Usage; 2],
    ) -> io::Result<()> {
        let mut recipes = Vec::from_iter(entries(&self.environments()).map(|entry| Builds { folder: entry.path() }));
        recipes.sort_by_cached_key(|builds| std::cmp::Reverse(builds.last_used()));
        for builds in recipes {
            let is_wanted = match limits.older_than {
                Some(limit) => builds.last_used().elapsed().unwrap_or_default() < limit,
                None => limits.max_size.is_some(),
            };
            let is_build = |entry: &std::fs::DirEntry| entry.file_name().to_string_lossy().starts_with(BUILD_PREFIX);
            for build in Vec::from_iter(entries(&builds.folder).filter(is_build).map(|entry| entry.path())) {
                let mut size = Usage::default();
                add_files(&build, &mut size);
                let fits = limits.max_size.is_none_or(|limit| left.bytes + size.bytes <= limit);
                let is_current = builds.current().as_ref() == Some(&build);
                let is_kept = builds.last_used() >= busy_since || (is_wanted && fits && is_current);
                let is_freed = !is_kept && (dry_run || builds.remove(&build, busy_since)?);
                let sum = if is_freed { &mut *freed } else { &mut *left };
                sum.files += size.files;
                sum.bytes += size.bytes;
            }
        }
        Ok(())
    }
}
