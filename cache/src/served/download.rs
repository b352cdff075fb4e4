//! Whole copies of files on servers. A file's hash is remembered under its version, also in a remote, so the file is
//! downloaded only when something has to read it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use cutflow_blocks::{Mount, SharedFile};
use parking_lot::Mutex;

use super::ranged::RangedFile;
use super::retry::{Patience, with_retries};
use super::{Location, ServedFile};
use crate::{Cache, Hash, HashedDraft, Links, OBJECTS, RECORDS};

pub struct Download {
    pub file: Arc<ServedFile>,
    pub hash: Hash,
    /// The record that remembers the hash, if it may be shared.
    pub memo: Option<Hash>,
    /// Whether the cache is known to hold a sound copy.
    is_here: Mutex<bool>,
}

/// A look reads only the first rows.
const WINDOW_BYTES_OF_A_LOOK: u64 = 1 << 20;
const MAX_BYTES_IN_MEMORY: u64 = 1 << 30;

impl ServedFile {
    fn download(&self, out: &mut dyn Write) -> io::Result<()> {
        match &self.ticket.location {
            Location::Web(location) => location.download(&self.ticket.version, out),
            Location::Xrootd(location) => location.download(out),
        }
    }

    /// Lets readers open it for a first look, of which nothing is kept.
    pub fn mount_for_a_look(self) -> io::Result<Mount> {
        let file = Arc::new(self);
        let mut bytes: SharedFile = Arc::new(RangedFile::new(file.clone(), WINDOW_BYTES_OF_A_LOOK));
        let first_byte = if file.suits_ranges() { Some(bytes.read_at(0, &mut [0])) } else { None };
        if first_byte.is_none() || (file.lacks_ranges() && file.size() <= MAX_BYTES_IN_MEMORY) {
            let attempt = || {
                let mut whole = Vec::new();
                file.download(&mut whole).map(|()| whole)
            };
            bytes = Arc::new(with_retries(Patience::Much, attempt).map_err(|error| file.explain(error))?);
        } else {
            first_byte.transpose()?;
        }
        Ok(Mount::new(file.shown(), move || bytes.clone()))
    }
}

impl Cache {
    /// Finds the file's hash, by downloading it if need be. With `rehash`, a date alone is not trusted.
    pub fn identify(&self, file: Arc<ServedFile>, rehash: bool) -> io::Result<Download> {
        let version = &file.ticket.version;
        let is_trusted = version.tag.is_some() || version.checksum.is_some() || !rehash;
        let recall = |key| if file.ticket.has_query { self.read_record(RECORDS, key) } else { self.record(key) };
        let record = if version.tells_states_apart() && is_trusted { recall(file.state()) } else { None };
        if let Some(hash) = record.and_then(|record| record.body().try_into().ok()).map(Hash) {
            return Ok(Download { memo: file.public_state(), file, hash, is_here: Mutex::new(false) });
        }
        let hash = self.download(&file)?;
        let mut memo = None;
        if version.tells_states_apart() {
            if file.ticket.location.still_has(version).map_err(|error| file.explain(error))? {
                self.put_record(file.state(), &Links::default(), &hash.0)?;
                memo = file.public_state();
            } else if self.download(&file)? != hash {
                // Equal bytes twice mean that only the labels vary, as they do between mirrors.
                return Err(io::Error::other(file.changed()));
            }
        }
        Ok(Download { file, hash, memo, is_here: Mutex::new(true) })
    }

    fn download(&self, file: &ServedFile) -> io::Result<Hash> {
        self.create()?;
        let attempt = || {
            let mut out = HashedDraft::of(&self.scratch().join("download")).map_err(io::Error::other)?;
            file.download(&mut out)?;
            Ok(out.finish())
        };
        let (draft, hash) = with_retries(Patience::Much, attempt).map_err(|error| file.explain(error))?;
        let path = self.path(OBJECTS, hash);
        draft.commit_as(&path)?;
        self.tally.add(fs_err::metadata(path)?.len());
        Ok(hash)
    }

    /// The path of a sound copy.
    pub fn local_copy(&self, download: &Download) -> io::Result<PathBuf> {
        let path = self.path(OBJECTS, download.hash);
        // Hashing is parallel work, so no lock is held across it.
        let was_here = *download.is_here.lock() && path.exists();
        let is_sound = was_here || self.hash_file(&path, false).is_ok_and(|(hash, _)| hash == download.hash);
        let mut is_here = download.is_here.lock();
        if !(is_sound || *is_here && path.exists()) && self.download(&download.file)? != download.hash {
            return Err(io::Error::other(download.file.changed()));
        }
        *is_here = true;
        Ok(path)
    }

    /// A whole copy of the very version that is also read by ranges.
    pub fn copy_of_version(&self, file: Arc<ServedFile>) -> io::Result<Download> {
        let download = self.identify(file.clone(), false)?;
        // The record is written only for bytes that are known to be of this version.
        match self.read_record(RECORDS, file.state()) {
            Some(record) if record.body() == download.hash.0 => Ok(download),
            _ => Err(io::Error::other(file.changed())),
        }
    }
}
