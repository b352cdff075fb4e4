//! Frees the cache, keeping what was used last.

use std::collections::{HashMap, HashSet};
use std::io;
use std::time::{Duration, SystemTime};

use crate::{Cache, Hash, OBJECTS, RECORDS, ROOTS, sweep_drafts};

/// With neither limit, only what the roots link to is kept.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// Keep the most recently used results that fit, the roots' first.
    pub max_size: Option<u64>,
    /// Keep the roots' results, and whatever else was used within this time.
    pub older_than: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub files: u64,
    pub bytes: u64,
}

type Name = (&'static str, Hash);

struct Stored {
    bytes: u64,
    used: SystemTime,
}

impl<'a> FromIterator<&'a Stored> for Usage {
    fn from_iter<I: IntoIterator<Item = &'a Stored>>(files: I) -> Self {
        files
            .into_iter()
            .fold(Self::default(), |sum, file| Self { files: sum.files + 1, bytes: sum.bytes + file.bytes })
    }
}

impl Cache {
    fn folders(&self) -> impl Iterator<Item = (&'static str, std::fs::DirEntry)> {
        let entries =
            |shelf| self.root.join(shelf).read_dir().into_iter().flatten().flatten().map(move |folder| (shelf, folder));
        [ROOTS, RECORDS, OBJECTS].into_iter().flat_map(entries)
    }

    /// Only files named as the cache names them: nothing else is ever counted or removed.
    fn list(&self) -> HashMap<Name, Stored> {
        let in_folder = |(shelf, folder): (&'static str, std::fs::DirEntry)| {
            folder.path().read_dir().into_iter().flatten().flatten().filter_map(move |file| {
                let hash = Hash::from_hex(&format!("{}{}", folder.file_name().to_str()?, file.file_name().to_str()?))?;
                let metadata = file.metadata().ok()?;
                Some(((shelf, hash), Stored { bytes: metadata.len(), used: metadata.modified().ok()? }))
            })
        };
        self.folders().flat_map(in_folder).collect()
    }

    pub fn usage(&self) -> Usage {
        self.list().values().collect()
    }

    /// Everything that `start` leans on and that is not in `kept` yet.
    fn closure(&self, start: Name, kept: &HashSet<Name>) -> HashSet<Name> {
        let (mut found, mut waiting) = (HashSet::new(), vec![start]);
        while let Some(name @ (shelf, hash)) = waiting.pop() {
            if !kept.contains(&name) && found.insert(name) && shelf != OBJECTS {
                let links = self.read_record(shelf, hash).map(|record| record.links()).unwrap_or_default();
                waiting.extend(links.objects.into_iter().map(|hash| (OBJECTS, hash)));
                waiting.extend(links.records.into_iter().map(|hash| (RECORDS, hash)));
            }
        }
        found
    }

    /// Returns what was freed and what is left. A run beside it recomputes whatever it loses.
    pub fn collect(&self, limits: Limits, dry_run: bool) -> io::Result<(Usage, Usage)> {
        let files = self.list();
        let is_wanted = |file: &Stored| match limits.older_than {
            Some(limit) => file.used.elapsed().unwrap_or_default() < limit,
            None => limits.max_size.is_some(),
        };
        let mut wanted: Vec<_> = files
            .iter()
            .filter(|((shelf, _), file)| *shelf == ROOTS || (*shelf == RECORDS && is_wanted(file)))
            .collect();
        wanted.sort_by_key(|((shelf, hash), file)| (*shelf != ROOTS, std::cmp::Reverse(file.used), *hash));

        let (mut kept, mut left) = (HashSet::new(), Usage::default());
        for (&name, _) in wanted {
            let group = self.closure(name, &kept);
            let size: Usage = group.iter().filter_map(|name| files.get(name)).collect();
            if limits.max_size.is_none_or(|limit| left.bytes + size.bytes <= limit) {
                left = Usage { files: left.files + size.files, bytes: left.bytes + size.bytes };
                kept.extend(group);
            }
        }

        let mut freed: Vec<_> = files.iter().filter(|(name, _)| !kept.contains(name)).collect();
        // Records go first, so that none names an object that is gone.
        freed.sort_by_key(|((shelf, _), _)| *shelf == OBJECTS);
        if !dry_run {
            for &(&(shelf, hash), _) in &freed {
                fs_err::remove_file(self.path(shelf, hash))
                    .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
            }
            self.folders().for_each(|(_, folder)| sweep_drafts(&folder.path()));
        }
        Ok((freed.into_iter().map(|(_, file)| file).collect(), left))
    }
}
