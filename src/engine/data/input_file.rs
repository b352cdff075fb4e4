//! The files that stages read, and what each is known by.
//!
//! Most files are known by the hash of all their bytes. A ROOT, Parquet or Arrow file that is read as a table is known
//! by its description, and each of its columns by its stored bytes, which are hashed when a stage first needs them. So
//! a cut on 3 of 500 branches reads three branches. A file that a histogram is read from is known by that one record.
//! Timestamps only save reading those again. [`super::served`] says what differs for a file on a server.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cutflow_api::Stage;
use cutflow_api::paths::is_address;
use cutflow_cache::served::{Download, Mounted, Ticket, with_waiting_threads};
use cutflow_cache::{Cache, Hash, Links, Stamp};
use cutflow_table::read::{ColumnarFile, View, open_bytes, stored_histogram};
use foldhash::HashMap;
use parking_lot::Mutex;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ahead::Ahead;
use super::friends::Member;
use super::recent::Recent;
use super::role::Role;
use super::served::ServedFiles;
use super::store::Store;
use super::value::{digest, encode};

const OPEN_FILES_PER_THREAD: usize = 2;
/// A description alone is the same for any two uncompressed files of one shape, so a few bytes from all over are added.
const PROBES: u64 = 8;
const PROBE_BYTES: u64 = 256;

#[derive(Clone, Serialize, Deserialize)]
pub struct InputFile(Arc<FileData>);

#[derive(Serialize, Deserialize)]
pub struct FileData {
    /// What to call it, which may be a URL. [`InputFile::local`] is what to open.
    pub path: PathBuf,
    /// Of all its bytes, or with a `view` of its description.
    pub hash: Hash,
    /// What enters the key of the stage that names it: `hash`, and the columns that the stage itself decodes.
    pub key: Hash,
    /// The table that is described.
    pub view: Option<View>,
    pub(super) place: Place,
    /// The hash of each column's stored bytes, once it has been asked for.
    columns: std::sync::Mutex<BTreeMap<String, Hash>>,
    /// Those that a stage's key or a published file depends on.
    #[serde(skip)]
    used: Mutex<BTreeSet<String>>,
    /// If it has friends, the file itself and then theirs. It then only stands for them.
    pub(super) members: Vec<Member>,
}

/// Where a file's bytes are.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Place {
    /// At its path, as long as it has this stamp.
    Local(Stamp),
    /// In its members.
    Members,
    /// On a server, as another machine is told.
    Sent(Arc<Ticket>),
    /// On a server, from which it is read by ranges.
    #[serde(skip)]
    Server(Arc<Mounted>),
    /// On a server, and whole in the cache when it is needed.
    #[serde(skip)]
    Download(Arc<Download>),
}

/// How a stage takes its files as tables.
pub struct Reader<'a> {
    /// `None` for one of several files that make a table, of which the stage decodes nothing alone.
    pub stage: Option<&'a dyn Stage>,
    pub view: View,
    /// The hash of its settings.
    pub settings: Hash,
}

impl Reader<'_> {
    /// Whether the stage too will fail on a file that could not be described.
    pub(super) fn fails_on(&self, path: &Path) -> bool {
        self.view.histogram.is_some() || ColumnarFile::open(path, &self.view).is_err()
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Description {
    pub hash: Hash,
    /// The columns that the reader decodes itself.
    pub decoded: Vec<(String, Hash)>,
}

/// A path or a URL, with the hash of its reader's settings.
type Naming = (PathBuf, Option<Hash>);

/// What of a file is open.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Opened {
    Tree(Option<String>),
    /// By the hash of them all.
    WithFriends(Hash),
}

pub(super) struct InputFiles {
    named: Mutex<HashMap<Naming, Vec<InputFile>>>,
    /// Those with friends, by their keys.
    pub(super) joined: Mutex<HashMap<Hash, InputFile>>,
    pub(super) served: ServedFiles,
    pub(super) ahead: Ahead,
    /// By path and tree, since neighbouring tasks mostly read one file.
    open: Recent<(PathBuf, Opened), Arc<ColumnarFile>>,
}

impl InputFiles {
    pub fn new(threads: usize) -> Self {
        Self {
            named: Mutex::default(),
            joined: Mutex::default(),
            served: ServedFiles::default(),
            ahead: Ahead::default(),
            open: Recent::new(OPEN_FILES_PER_THREAD * threads),
        }
    }
}

impl Deref for InputFile {
    type Target = FileData;

    fn deref(&self) -> &FileData {
        &self.0
    }
}

impl FileData {
    pub(super) fn whole(path: PathBuf, hash: Hash, place: Place) -> Self {
        Self {
            path,
            hash,
            key: hash,
            view: None,
            place,
            columns: Default::default(),
            used: Mutex::default(),
            members: Vec::new(),
        }
    }

    fn known_columns(&self) -> std::sync::MutexGuard<'_, BTreeMap<String, Hash>> {
        self.columns.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub(super) fn described(path: PathBuf, description: Description, view: &View, place: Place) -> Self {
        let Description { hash, decoded } = description;
        Self {
            key: digest(&(hash, &decoded)),
            view: Some(view.clone()),
            used: Mutex::new(decoded.iter().map(|(name, _)| name.clone()).collect()),
            columns: BTreeMap::from_iter(decoded).into(),
            ..Self::whole(path, hash, place)
        }
    }

    pub(super) fn moved(&self, path: PathBuf, place: Place) -> InputFile {
        let columns = self.known_columns().clone().into();
        InputFile(Arc::new(Self {
            key: self.key,
            view: self.view.clone(),
            columns,
            ..Self::whole(path, self.hash, place)
        }))
    }
}

impl From<FileData> for InputFile {
    fn from(data: FileData) -> Self {
        Self(Arc::new(data))
    }
}

impl InputFile {
    pub(super) fn with_members(members: Vec<Member>, hash: Hash, key: Hash) -> Self {
        let path = members[0].file.path.clone();
        Self(Arc::new(FileData { key, members, ..FileData::whole(path, hash, Place::Members) }))
    }

    fn with_each_member(&self, change: impl Fn(&Self) -> Result<Self>) -> Result<Self> {
        let changed = |member: &Member| Ok(Member { file: change(&member.file)?, ..member.clone() });
        Ok(Self::with_members(self.members.iter().map(changed).collect::<Result<_>>()?, self.hash, self.key))
    }

    /// The file itself, and then those of its friends.
    pub fn with_friends(&self) -> impl Iterator<Item = &Self> {
        let alone = self.members.is_empty().then_some(self);
        alone.into_iter().chain(self.members.iter().map(|member| &member.file))
    }

    /// The path at which readers open it. It is downloaded if need be.
    pub fn local(&self, cache: &Cache) -> Result<PathBuf> {
        if let Some(own) = self.members.first() {
            return own.file.local(cache);
        }
        match &self.place {
            Place::Download(download) => Ok(cache.local_copy(download)?),
            Place::Server(mounted) => Ok(mounted.path().to_owned()),
            _ => Ok(self.path.clone()),
        }
    }

    /// Runs `read`, and fails if the file is then no longer the one that was identified.
    pub fn reading<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = read();
        for file in self.with_friends() {
            file.place.confirm(&file.path)?;
        }
        result.with_context(|| self.path.display().to_string())
    }

    /// The columns that this run's results depend on, with the hashes of their stored bytes. A file that is known by
    /// all its bytes has none.
    pub fn used_columns(&self) -> BTreeMap<String, Hash> {
        let used = self.used.lock();
        let mut columns = self.known_columns().clone();
        columns.retain(|name, hash| used.contains(name) && *hash != hash_of_absent());
        columns
    }

    pub fn note_use(&self, columns: Vec<String>) {
        for member in &self.members {
            member.note_use(&columns);
        }
        self.used.lock().extend(columns);
    }

    /// For a machine that shares the file system. Without a network, it gets a copy of what lies on a server.
    pub fn to_send(&self, store: &Store, has_network: bool) -> Result<Self> {
        match &self.place {
            Place::Members => self.with_each_member(|file| file.to_send(store, has_network)),
            Place::Local(_) | Place::Sent(_) => Ok(self.moved(self.path.clone(), self.place.clone())),
            Place::Server(mounted) => store.served_file_to_send(self, mounted, has_network),
            Place::Download(download) => {
                let path = store.cache.local_copy(download)?;
                Ok(self.moved(path.clone(), Place::Local(Stamp::of(&path)?)))
            }
        }
    }

    /// Makes sure that this machine sees the file that the sender saw.
    pub fn received(&self, store: &Store) -> Result<Self> {
        let sent = match &self.place {
            Place::Members => return self.with_each_member(|file| file.received(store)),
            Place::Sent(ticket) => return Ok(self.moved(self.path.clone(), Place::Server(store.mount_sent(ticket)))),
            Place::Server(_) | Place::Download(_) => return Ok(self.clone()),
            Place::Local(sent) => sent,
        };
        let stamp = store.cache.stamp(&self.path)?;
        let here = self.moved(self.path.clone(), Place::Local(stamp));
        if sent.agrees_with(&stamp) {
            return Ok(here);
        }
        let mut is_same = true;
        match &self.view {
            None => is_same = store.hash_file(&self.path)? == self.hash,
            Some(View { histogram: Some(name), .. }) => is_same = histogram_hash(&self.path, name)? == self.hash,
            Some(view) => store.with_columnar(&here, view, |open| {
                is_same = described(&self.path, open)? == self.hash;
                for (name, hash) in self.known_columns().clone() {
                    is_same &= stored_hash(open, &name)? == hash;
                }
                Ok(())
            })?,
        }
        ensure!(is_same, "{} changed while its job was waiting. Run again", self.path.display());
        Ok(here)
    }
}

impl Place {
    /// Fails if the file is no longer the one that was identified.
    fn confirm(&self, path: &Path) -> std::io::Result<()> {
        match self {
            Self::Local(stamp) => stamp.confirm(path),
            Self::Server(mounted) => mounted.file.confirm(),
            _ => Ok(()),
        }
    }

    /// What stands for all the file's bytes, so that none need be read to identify a column.
    fn version(&self) -> Option<Hash> {
        if let Self::Server(mounted) = self { mounted.file.public_state() } else { None }
    }

    /// What a column is known by.
    fn column_hash(&self, open: &ColumnarFile, column: &str) -> Result<Hash> {
        match self.version() {
            Some(version) if open.may_have(column) => Ok(digest(&(version, column))),
            _ => stored_hash(open, column),
        }
    }
}

fn described(path: &Path, open: &ColumnarFile) -> Result<Hash> {
    let file = open_bytes(path)?;
    let size = file.length();
    let mut bytes = open.description().to_vec();
    let is_small = size <= 32 * PROBES * PROBE_BYTES;
    let (count, length) = if is_small { (1, size) } else { (PROBES, PROBE_BYTES) };
    let probes = Vec::from_iter((0..count).map(|probe| size / PROBES * probe).map(|start| start..start + length));
    file.will_read(&|| probes.clone());
    for probe in probes {
        bytes.extend(file.read(probe)?);
    }
    Ok(Hash::of(&bytes))
}

fn histogram_hash(path: &Path, name: &str) -> Result<Hash> {
    Ok(Hash::of(&stored_histogram(path, name)?))
}

/// A column that only other files of the table have is an error only if it is decoded.
fn stored_hash(open: &ColumnarFile, column: &str) -> Result<Hash> {
    Ok(Hash::of(&open.stored_hash(column)?))
}

pub(super) fn hash_of_absent() -> Hash {
    Hash::of(&ColumnarFile::ABSENT)
}

impl Store {
    /// Identifies the files that some paths and URLs name.
    pub(super) fn files_of(&self, paths: &[PathBuf], reader: Option<&Reader<'_>>) -> Result<Vec<InputFile>> {
        let identify = || paths.par_iter().map(|path| self.files_at(path, reader)).collect::<Result<Vec<_>>>();
        let has_urls = paths.iter().any(|path| path.to_str().is_some_and(is_address));
        let mut files = if has_urls { with_waiting_threads(identify) } else { identify() }?.concat();
        // Two globs on a server may match one file.
        let mut urls = foldhash::HashSet::default();
        files.retain(|file| match &file.place {
            Place::Server(mounted) => urls.insert(mounted.file.url()),
            Place::Download(download) => urls.insert(download.file.url()),
            _ => true,
        });
        Ok(files)
    }

    /// Identifies the files that a path or a URL names, once in a run.
    pub fn files_at(&self, path: &Path, reader: Option<&Reader<'_>>) -> Result<Vec<InputFile>> {
        let name = (path.to_owned(), reader.map(|reader| reader.settings));
        if let Some(found) = self.files.named.lock().get(&name) {
            return Ok(found.clone());
        }
        let found = match path.to_str().filter(|path| is_address(path)) {
            Some(pattern) => self.served_files(pattern, reader)?,
            None => vec![InputFile(Arc::new(self.identify(path, reader)?))],
        };
        Ok(self.files.named.lock().entry(name).or_insert(found).clone())
    }

    fn identify(&self, path: &Path, reader: Option<&Reader<'_>>) -> Result<FileData> {
        if let Some(reader) = reader {
            let stamp = self.cache.stamp(path)?;
            let place = Place::Local(stamp);
            let description = match self.fact(path, &place, &reader.settings, || self.describe(path, &place, reader)) {
                Ok(description) => description,
                // The stage itself says what is wrong with the file, at the right place in the pipeline.
                Err(_) if stamp.confirm(path).is_ok() && reader.fails_on(path) => {
                    Some(Description { hash: digest(&stamp), decoded: Vec::new() })
                }
                Err(error) => return Err(error.context(path.display().to_string())),
            };
            if let Some(description) = description {
                return Ok(FileData::described(path.to_owned(), description, &reader.view, place));
            }
        }
        let (hash, stamp) = self.cache.hash_file(path, self.rehash)?;
        Ok(FileData::whole(path.to_owned(), hash, Place::Local(stamp)))
    }

    /// `None` for a text file.
    pub(super) fn describe(&self, path: &Path, place: &Place, reader: &Reader<'_>) -> Result<Option<Description>> {
        let _span = self.trace.span("describe", || path.display().to_string());
        if let Some(name) = &reader.view.histogram {
            let hash = self.noting(place, || histogram_hash(path, name))?;
            return Ok(Some(Description { hash, decoded: Vec::new() }));
        }
        let Some(open) = self.noting(place, || ColumnarFile::open(path, &reader.view))? else { return Ok(None) };
        let hash_column = |name: String| place.column_hash(&open, &name).map(|hash| (name, hash));
        let decoded = reader.stage.map_or_else(Vec::new, |stage| stage.decodes(open.schema()));
        let decoded = decoded.into_par_iter().map(hash_column).collect::<Result<_>>()?;
        let hash = match place.version() {
            Some(version) => digest(&(version, open.description())),
            None => described(path, &open)?,
        };
        self.files.open.put((path.to_owned(), Opened::Tree(reader.view.tree.clone())), Arc::new(open), 1);
        Ok(Some(Description { hash, decoded }))
    }

    /// What `find` gave for this question while the file was as it is now, in this run or an earlier one.
    pub(super) fn fact<T: Serialize + DeserializeOwned>(
        &self,
        path: &Path,
        place: &Place,
        question: &impl Serialize,
        find: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let question = self.key(Role::FileFact, question);
        let find = || find().map(|found| encode(&found));
        let answer = match place {
            Place::Local(stamp) => self.cache.file_fact(path, *stamp, question, self.rehash, find)?,
            Place::Server(mounted) => self.cache.served_fact(&mounted.file, question, self.rehash, find)?,
            _ => find()?,
        };
        Ok(postcard::from_bytes(&answer)?)
    }

    /// What `find` gives for this question about an input file, unless that is known already. `find` gets its local path.
    pub fn fact_of<T: Serialize + DeserializeOwned>(
        &self,
        file: &InputFile,
        question: &impl Serialize,
        find: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        let find = || file.reading(|| find(&file.local(&self.cache)?));
        match &file.place {
            Place::Local(_) | Place::Server(_) => self.fact(&file.path, &file.place, question, find),
            _ => self.memoised(self.key(Role::FileFact, &(file.hash, question)), find),
        }
    }

    /// The hashes of all the stored bytes that a column of the view is decoded from.
    pub fn stored_hashes(&self, file: &InputFile, view: &View, column: &str) -> Result<Vec<Hash>> {
        if !file.members.is_empty() {
            return self.stored_hashes_in(&file.members, &view.stored_columns(column));
        }
        if file.view.is_none() {
            return Ok(Vec::new());
        }
        let mut hashes = Vec::new();
        for name in view.stored_columns(column) {
            if let Some(&known) = file.known_columns().get(&name) {
                hashes.push(known);
                continue;
            }
            let hash = self.fact(&file.path, &file.place, &(&view.tree, &name), || {
                let _span = self.trace.span("hash", || format!("{}: {name}", file.path.display()));
                self.with_columnar(file, view, |open| file.place.column_hash(open, &name))
            })?;
            file.known_columns().insert(name, hash);
            hashes.push(hash);
        }
        Ok(hashes)
    }

    /// What the cache holds for the input files that have URLs.
    pub fn downloads(&self) -> Links {
        let mut links = Links::default();
        for file in self.files.named.lock().values().flatten() {
            if let Place::Download(download) = &file.place {
                links.objects.push(download.hash);
                links.records.extend(download.memo);
            }
        }
        links
    }

    pub fn has_more_files_than_stay_open(&self) -> bool {
        self.input_file_count() > OPEN_FILES_PER_THREAD * rayon::current_num_threads()
    }

    pub fn input_file_count(&self) -> usize {
        self.files.named.lock().values().map(Vec::len).sum()
    }

    /// Sorted. A file that several stages read with different settings is there once for each.
    pub fn input_files(&self) -> Vec<InputFile> {
        let mut files: Vec<InputFile> = self.files.named.lock().values().flatten().cloned().collect();
        files.sort_by(|a, b| (a.path.as_os_str(), a.key).cmp(&(b.path.as_os_str(), b.key)));
        files
    }

    pub(super) fn with_columnar<T>(
        &self,
        file: &InputFile,
        view: &View,
        read: impl FnOnce(&ColumnarFile) -> Result<T>,
    ) -> Result<T> {
        file.reading(|| read(&*self.open(file, view)?))
    }

    pub(super) fn open_already(&self, path: &Path, view: &View) -> Option<Arc<ColumnarFile>> {
        self.files.open.get(&(path.to_owned(), Opened::Tree(view.tree.clone())))
    }

    /// Called before a file is decoded. If it has been fetched ahead, that is how it is open from now on.
    pub(super) fn take_over_expected(&self, file: &InputFile, view: &View) {
        for member in &file.members {
            self.take_over_expected(&member.file, &member.view);
        }
        if let Place::Server(mounted) = &file.place
            && let Some(open) = self.take_expected(mounted.path(), view)
        {
            self.files.open.put((mounted.path().to_owned(), Opened::Tree(view.tree.clone())), open, 1);
        }
    }

    pub(super) fn open(&self, file: &InputFile, view: &View) -> Result<Arc<ColumnarFile>> {
        let is_alone = file.members.is_empty();
        let opened = if is_alone { Opened::Tree(view.tree.clone()) } else { Opened::WithFriends(file.hash) };
        // Two URLs that differ only in their queries have one `path`.
        let name = (if is_alone { file.local(&self.cache)? } else { file.path.clone() }, opened);
        if let Some(open) = self.files.open.get(&name) {
            return Ok(open);
        }
        let open = Arc::new(if is_alone {
            ColumnarFile::open(&name.0, view)?.context("it is not a columnar file")?
        } else {
            self.open_with_friends(&file.members)?
        });
        self.files.open.put(name, open.clone(), 1);
        Ok(open)
    }
}
