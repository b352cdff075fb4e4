//! Opens a file on a server by its path, and keeps in the cache what opening it reads.
//!
//! Opening is a chain of small reads, each of which waits for the last, and a run opens each file several times. The
//! same version is always opened by the same reads, so they are noted once and answered from the cache from then on.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use cutflow_blocks::{Mount, ReadAt};
use parking_lot::Mutex;

use super::ServedFile;
use super::ranged::RangedFile;
use crate::copies::read_copy;
use crate::{Cache, Hash, OBJECTS};

const MAX_NOTED_BYTES: usize = 68 << 20;
/// How much of the columns is asked for at first. A job of a cluster mostly wants a small share of a file.
const FIRST_WINDOW_BYTES: u64 = 4 << 20;
const FIRST_WINDOW_BYTES_OF_A_JOB: u64 = 128 << 10;

/// The bytes of each read, by its position and length.
#[derive(Default)]
struct Notes {
    reads: BTreeMap<(u64, usize), Vec<u8>>,
    bytes: usize,
}

/// The notes of a file that is being opened.
#[derive(Default)]
pub struct PendingNotes(Mutex<Option<Notes>>);

impl Notes {
    fn add(&mut self, position: u64, bytes: &[u8]) {
        if self.bytes + bytes.len() <= MAX_NOTED_BYTES {
            self.bytes += bytes.len();
            self.reads.insert((position, bytes.len()), bytes.to_vec());
        }
    }

    fn encode(&self) -> Vec<u8> {
        let mut encoded = Vec::new();
        for (&(position, length), bytes) in &self.reads {
            encoded.extend(position.to_le_bytes());
            encoded.extend((length as u64).to_le_bytes());
            encoded.extend(bytes);
        }
        encoded
    }

    fn add_encoded(&mut self, mut encoded: &[u8]) {
        while let Some((position, rest)) = encoded.split_first_chunk()
            && let Some((length, rest)) = rest.split_first_chunk()
            && let Some((bytes, rest)) = rest.split_at_checked(u64::from_le_bytes(*length) as usize)
        {
            self.add(u64::from_le_bytes(*position), bytes);
            encoded = rest;
        }
    }
}

struct NotedFile {
    file: Arc<ServedFile>,
    notes: Notes,
    server: RangedFile,
}

impl ReadAt for NotedFile {
    fn length(&self) -> u64 {
        self.file.size()
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        if let Some(bytes) = self.notes.reads.get(&(position, buffer.len())) {
            buffer.copy_from_slice(bytes);
            return Ok(());
        }
        self.server.read_at(position, buffer)?;
        if let Some(draft) = &mut *self.file.notes.0.lock() {
            draft.add(position, buffer);
        }
        Ok(())
    }

    fn will_read(&self, ranges: &dyn Fn() -> Vec<Range<u64>>) {
        self.server.will_read(ranges);
    }

    fn fetch_ahead(&self) {
        self.server.fetch_ahead();
    }

    fn forget_ranges(&self) {
        self.server.forget_ranges();
    }
}

/// A file on a server, which readers can open at [`Self::path`].
pub struct Mounted {
    pub file: Arc<ServedFile>,
    mount: Mount,
    notes: Hash,
    /// Whether the notes in the cache may be believed. If not, they are once they have been written anew.
    trusts_notes: Arc<Mutex<bool>>,
}

impl Mounted {
    pub fn path(&self) -> &Path {
        self.mount.path()
    }
}

impl Cache {
    /// With `rehash`, nothing that an earlier run noted is trusted.
    pub fn mount(&self, file: Arc<ServedFile>, rehash: bool, is_job: bool) -> Mounted {
        let name = Hash::of(format!("notes of {}", file.state()).as_bytes());
        let place = self.path(OBJECTS, name);
        let trusts_notes = Arc::new(Mutex::new(!rehash));
        let window = if is_job { FIRST_WINDOW_BYTES_OF_A_JOB } else { FIRST_WINDOW_BYTES };
        let mount = Mount::new(file.shown(), {
            let file = file.clone();
            let trusts_notes = trusts_notes.clone();
            move || {
                let mut notes = Notes::default();
                if *trusts_notes.lock() {
                    notes.add_encoded(&read_copy(&place, name).unwrap_or_default());
                }
                Arc::new(NotedFile { file: file.clone(), notes, server: RangedFile::new(file.clone(), window) })
            }
        });
        Mounted { file, mount, notes: name, trusts_notes }
    }

    /// Runs `open`, and keeps what it reads of the file.
    pub fn noting<T>(&self, mounted: &Mounted, open: impl FnOnce() -> T) -> T {
        let draft = &mounted.file.notes.0;
        draft.lock().get_or_insert_default();
        let opened = open();
        let notes = draft.lock().take();
        if let Some(mut notes) = notes.filter(|notes| notes.bytes > 0)
            && mounted.file.confirm().is_ok()
        {
            let mut trusts_notes = mounted.trusts_notes.lock();
            if *trusts_notes {
                notes.add_encoded(&self.copy(mounted.notes).unwrap_or_default());
            }
            // Without them, the server is asked again.
            *trusts_notes |= self.put_copy(mounted.notes, &[notes.encode()]).is_ok();
        }
        opened
    }
}
