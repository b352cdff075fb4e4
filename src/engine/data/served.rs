//! Input files at URLs.
//!
//! A ROOT, Parquet or Arrow file is read by ranges. Its columns are known by the URL and the server's version of the
//! file, since hashing them would move them all, and to the machine that only plans the work. A URL with a query may
//! not enter a key, so its columns are hashed like a local file's. Any other file is downloaded, and known by its bytes.

use std::sync::Arc;

use anyhow::Result;
use cutflow_cache::served::{Download, Mounted, ServedFile, Ticket, with_waiting_threads};
use cutflow_cache::{Hash, Stamp};
use foldhash::HashMap;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::input_file::{Description, FileData, InputFile, Place, Reader};
use super::store::Store;

#[derive(Default)]
pub(super) struct ServedFiles {
    /// By pattern, so that all of a run's stages see one version of a file.
    found: Mutex<HashMap<String, Vec<Arc<Mounted>>>>,
    /// On a node, by their states.
    received: Mutex<HashMap<Hash, Arc<Mounted>>>,
    /// For nodes that cannot read them, by their URLs.
    copies: Mutex<HashMap<Hash, Arc<Download>>>,
}

impl InputFile {
    /// Whether it, or a friend, is read from a server by ranges.
    pub fn is_served(&self) -> bool {
        self.with_friends().any(|file| matches!(file.place, Place::Server(_)))
    }

    /// Whether the stage that names it has to decode some of its rows itself, as `explode` does.
    pub fn is_decoded_as_it_is_served(&self) -> bool {
        self.is_served() && self.with_friends().any(|file| !file.used_columns().is_empty())
    }
}

impl Store {
    pub fn has_served_files(&self) -> bool {
        !self.files.served.found.lock().is_empty()
    }

    pub(super) fn served_files(&self, pattern: &str, reader: Option<&Reader<'_>>) -> Result<Vec<InputFile>> {
        with_waiting_threads(|| {
            let identify = |file: &Arc<Mounted>| self.identify_served(file, reader).map(InputFile::from);
            self.find_served(pattern)?.par_iter().map(identify).collect()
        })
    }

    fn find_served(&self, pattern: &str) -> Result<Vec<Arc<Mounted>>> {
        let found = &self.files.served.found;
        if let Some(files) = found.lock().get(pattern) {
            return Ok(files.clone());
        }
        let files = ServedFile::find(pattern)?;
        let mount = |file: ServedFile| Arc::new(self.cache.mount(file.into(), self.rehash, false));
        Ok(found.lock().entry(pattern.to_owned()).or_insert_with(|| files.into_iter().map(mount).collect()).clone())
    }

    fn identify_served(&self, mounted: &Arc<Mounted>, reader: Option<&Reader<'_>>) -> Result<FileData> {
        let file = &mounted.file;
        if let Some(reader) = reader
            && file.suits_ranges()
        {
            let place = Place::Server(mounted.clone());
            let describe = || {
                let described = self.describe(mounted.path(), &place, reader);
                if file.lacks_ranges() {
                    return Ok(None);
                }
                file.confirm()?;
                described
            };
            let description = match self.fact(mounted.path(), &place, &reader.settings, describe) {
                Ok(description) => description,
                // The stage itself says what is wrong with the file, at the right place in the pipeline.
                Err(_) if file.confirm().is_ok() && reader.fails_on(mounted.path()) => {
                    Some(Description { hash: Hash::of(b"unreadable"), decoded: Vec::new() })
                }
                Err(error) => {
                    return Err(file.confirm().map_or_else(Into::into, |()| error.context(file.shown().to_owned())));
                }
            };
            if let Some(description) = description {
                return Ok(FileData::described(file.shown().into(), description, &reader.view, place));
            }
        }
        let download = self.cache.identify(file.clone(), self.rehash)?;
        Ok(FileData::whole(file.shown().into(), download.hash, Place::Download(download.into())))
    }

    /// Runs `open`. Of a file on a server, what it reads is kept for the next opening.
    pub(super) fn noting<T>(&self, place: &Place, open: impl FnOnce() -> T) -> T {
        if let Place::Server(mounted) = place { self.cache.noting(mounted, open) } else { open() }
    }

    pub(super) fn served_file_to_send(
        &self,
        file: &InputFile,
        mounted: &Mounted,
        has_network: bool,
    ) -> Result<InputFile> {
        if has_network && let Some(ticket) = mounted.file.ticket()? {
            return Ok(file.moved(file.path.clone(), Place::Sent(ticket.into())));
        }
        let copies = &self.files.served.copies;
        let known = copies.lock().get(&mounted.file.url()).cloned();
        let download = known.map_or_else(|| self.cache.copy_of_version(mounted.file.clone()).map(Arc::new), Ok)?;
        copies.lock().insert(mounted.file.url(), download.clone());
        let path = self.cache.local_copy(&download)?;
        let mut copy = FileData::whole(path.clone(), download.hash, Place::Local(Stamp::of(&path)?));
        copy.key = file.key;
        Ok(copy.into())
    }

    pub(super) fn mount_sent(&self, ticket: &Ticket) -> Arc<Mounted> {
        let mount = || Arc::new(self.cache.mount(Arc::new(ticket.clone().into()), false, true));
        self.files.served.received.lock().entry(ticket.state()).or_insert_with(mount).clone()
    }
}
