//! Frees the cache, keeping what was used last.

use std::collections::{HashMap, HashSet};
use std::io;
use std::time::{Duration, SystemTime};

use rayon::prelude::*;

use crate::{Cache, Hash, LEASES, Name, OBJECTS, RECORDS, ROOTS, entries, sweep_drafts};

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

impl Usage {
    pub(crate) fn add(&mut self, bytes: u64) {
        self.files += 1;
        self.bytes += bytes;
    }
}

struct Stored {
    bytes: u64,
    used: SystemTime,
}

impl<'a> FromIterator<&'a Stored> for Usage {
    fn from_iter<I: IntoIterator<Item = &'a Stored>>(files: I) -> Self {
        let mut sum = Self::default();
        for file in files {
            sum.add(file.bytes);
        }
        sum
    }
}

impl Cache {
    fn folders(&self) -> impl Iterator<Item = (&'static str, std::fs::DirEntry)> {
        let folders = |shelf| entries(&self.root.join(shelf)).map(move |folder| (shelf, folder));
        [ROOTS, RECORDS, OBJECTS].into_iter().flat_map(folders)
    }

    /// Only files named as the cache names them: nothing else is ever counted or removed.
    fn list(&self) -> HashMap<Name, Stored> {
        let in_folder = |(shelf, folder): (&'static str, std::fs::DirEntry)| {
            entries(&folder.path()).filter_map(move |file| {
                let hash = Hash::from_hex(&format!("{}{}", folder.file_name().to_str()?, file.file_name().to_str()?))?;
                let metadata = file.metadata().ok()?;
                Some(((shelf, hash), Stored { bytes: metadata.len(), used: metadata.modified().ok()? }))
            })
        };
        Vec::from_iter(self.folders()).into_par_iter().flat_map_iter(in_folder).collect()
    }

    /// Everything that `start` depends on and that is not in `kept` yet.
    fn closure(&self, start: Name, kept: &HashSet<Name>) -> HashSet<Name> {
        let mut found = HashSet::new();
        let mut waiting = vec![start];
        while let Some(name @ (shelf, hash)) = waiting.pop() {
            if !kept.contains(&name) && found.insert(name) && shelf != OBJECTS {
                let links = self.read_record(shelf, hash).map(|record| record.links()).unwrap_or_default();
                waiting.extend(links.objects.into_iter().map(|hash| (OBJECTS, hash)));
                waiting.extend(links.records.into_iter().map(|hash| (RECORDS, hash)));
            }
        }
        found
    }

    /// Removes the logs and temporary files of the runs that ended before `time`.
    fn sweep(&self, time: SystemTime) {
        let logs = entries(&self.logs()).map(|pipeline| pipeline.path());
        for entry in logs.chain([self.scratch(), self.root.join(LEASES)]).flat_map(|folder| entries(&folder)) {
            if entry.metadata().and_then(|file| file.modified()).is_ok_and(|modified| modified < time) {
                let _ = std::fs::remove_file(entry.path()).or_else(|_| std::fs::remove_dir_all(entry.path()));
            }
        }
        for (_, folder) in self.folders() {
            sweep_drafts(&folder.path());
        }
    }

    /// Returns what was freed and what is left. Whatever the limits, it spares what a run under way has written.
    pub fn collect(&self, limits: Limits, dry_run: bool) -> io::Result<(Usage, Usage)> {
        let busy_since = self.busy_since();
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

        let mut kept = HashSet::new();
        let mut bytes = 0;
        for (&name, _) in wanted {
            let group = self.closure(name, &kept);
            let size: Usage = group.iter().filter_map(|name| files.get(name)).collect();
            if limits.max_size.is_none_or(|limit| bytes + size.bytes <= limit) {
                bytes += size.bytes;
                kept.extend(group);
            }
        }

        for (&name, _) in files.iter().filter(|((shelf, _), file)| *shelf != ROOTS && file.used >= busy_since) {
            kept.extend(self.closure(name, &kept));
        }
        let mut left: Usage = kept.iter().filter_map(|name| files.get(name)).collect();

        let mut freed: Vec<_> = files.iter().filter(|(name, _)| !kept.contains(name)).collect();
        // Records go first, so that none names an object that is gone.
        freed.sort_by_key(|((shelf, _), _)| *shelf == OBJECTS);
        if !dry_run {
            for &(&(shelf, hash), _) in &freed {
                fs_err::remove_file(self.path(shelf, hash))
                    .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
            }
            self.sweep(busy_since);
            self.tally.set(left.bytes);
        }
        let mut freed: Usage = freed.into_iter().map(|(_, file)| file).collect();
        self.collect_environments(limits, busy_since, dry_run, [&mut freed, &mut left])?;
        Ok((freed, left))
    }
}
