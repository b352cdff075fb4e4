//! A cache that others share, laid out as the local one is. What is missing here is fetched when it is first needed.
//!
//! Only hashes name its files, so nothing in it can choose a path. Its first failure ends its use for the run.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use object_store::path::Path;
use parking_lot::Mutex;

use crate::storage::{Storage, parse, split_bucket};
use crate::{BUCKET, Cache, Hash, Name, OBJECTS, RECORDS, Record, Usage};

/// The most that S3 takes in one request.
const MAX_FILE_BYTES: u64 = 5 << 30;
/// Requests mostly wait, so more are in flight than there are cores.
const REQUESTS_IN_FLIGHT: usize = 16;

pub struct Remote {
    pub address: String,
    storage: Storage,
    prefix: Path,
    /// Whether each file that was asked for is there. A damaged one is not.
    known: Mutex<HashMap<Name, bool>>,
    /// Once one of its objects was damaged, no other is taken on trust.
    has_damage: AtomicBool,
    failure: OnceLock<String>,
    traffic: Mutex<Traffic>,
}

#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub fetched: Usage,
    pub pushed: Usage,
    /// Files that arrived damaged.
    pub damaged: u64,
}

impl Remote {
    /// Makes no request. A folder that is missing is created by the first push, and is otherwise a failure.
    pub fn open(address: &str, will_push: bool) -> io::Result<Self> {
        let failure = OnceLock::new();
        let local = |folder: PathBuf| {
            if !will_push && !folder.is_dir() {
                failure.get_or_init(|| "there is no such folder".to_owned());
            }
            let url = url::Url::from_file_path(std::path::absolute(folder)?).map_err(|()| ErrorKind::InvalidInput)?;
            // Parsing resolves any `..`.
            io::Result::Ok((Storage::local()?, Path::from_url_path(parse(url.as_str())?.path())))
        };
        let (storage, prefix) = match address.split_once("://") {
            Some(("s3", rest)) => {
                let (bucket, prefix) = split_bucket(rest)?;
                (Storage::s3(bucket)?, Path::parse(prefix))
            }
            Some(("file", folder)) => local(folder.into())?,
            None => local(address.into())?,
            Some(_) => return Err(io::Error::other("a remote is a folder, or s3://BUCKET/PATH")),
        };
        let address = address.to_owned();
        let prefix = prefix.map_err(io::Error::other)?;
        let (known, has_damage, traffic) = Default::default();
        Ok(Self { address, storage, prefix, known, has_damage, failure, traffic })
    }

    /// Why it was given up, if it was.
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    pub fn traffic(&self) -> Traffic {
        *self.traffic.lock()
    }

    /// `None` if the file is not there, or if this or an earlier request failed.
    fn request<T>(&self, name: Name, request: impl FnOnce(&Path) -> io::Result<T>) -> Option<T> {
        if self.failure().is_some() {
            return None;
        }
        let (shelf, hash) = name;
        let hex = hash.hex();
        let path = self.prefix.parts().chain([BUCKET, shelf, &hex[..2], &hex[2..]].map(Into::into)).collect();
        let result = request(&path);
        self.known.lock().insert(name, result.is_ok());
        if let Some(error) = result.as_ref().err().filter(|error| error.kind() != ErrorKind::NotFound) {
            self.failure.get_or_init(|| error.to_string());
        }
        result.ok()
    }

    fn known(&self, name: Name) -> Option<bool> {
        self.known.lock().get(&name).copied()
    }

    fn has(&self, name: Name) -> bool {
        self.failure().is_none()
            && self.known(name).unwrap_or_else(|| self.request(name, |path| self.storage.head(path)).is_some())
    }

    /// Whether it can be counted on for an object without fetching it.
    pub(crate) fn vouches_for(&self, object: Hash) -> bool {
        !self.has_damage.load(Relaxed) && self.has((OBJECTS, object))
    }

    /// `check` gives `None` for bytes that are not what their name says.
    fn get<T>(&self, name: Name, check: impl FnOnce(Vec<u8>) -> Option<T>) -> Option<T> {
        if self.known(name) == Some(false) {
            return None;
        }
        let mut bytes = Vec::new();
        self.request(name, |path| self.storage.get(path, MAX_FILE_BYTES, &mut bytes))?;
        self.traffic.lock().fetched.add(bytes.len() as u64);
        let checked = check(bytes);
        if checked.is_none() {
            self.known.lock().insert(name, false);
            self.traffic.lock().damaged += 1;
            self.has_damage.fetch_or(name.0 == OBJECTS, Relaxed);
        }
        checked
    }

    fn put(&self, name: Name, bytes: Vec<u8>) {
        let size = bytes.len() as u64;
        // No error means a missing file here.
        if self.request(name, |path| self.storage.put(path, bytes).map_err(io::Error::other)).is_some() {
            self.traffic.lock().pushed.add(size);
        }
    }
}

fn concurrently<T: Copy + Sync>(items: impl IntoIterator<Item = T>, request: impl Fn(T) + Sync) {
    let items = Vec::from_iter(items);
    let next = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for _ in 0..items.len().min(REQUESTS_IN_FLIGHT) {
            scope.spawn(|| {
                while let Some(&item) = items.get(next.fetch_add(1, Relaxed)) {
                    request(item);
                }
            });
        }
    });
}

impl Cache {
    pub fn has_remote(&self) -> bool {
        self.remote.as_ref().is_some_and(|remote| remote.failure().is_none())
    }

    pub(crate) fn fetch_object(&self, hash: Hash) -> Option<Vec<u8>> {
        let bytes = self.remote.as_ref()?.get((OBJECTS, hash), |bytes| (Hash::of(&bytes) == hash).then_some(bytes))?;
        // If it cannot be kept, it is fetched again.
        let _ = self.write(&self.path(OBJECTS, hash), &[&bytes]);
        Some(bytes)
    }

    pub(crate) fn fetch_record(&self, key: Hash) -> Option<Record> {
        let record = self.remote.as_ref()?.get((RECORDS, key), |bytes| Record::decode(key, bytes))?;
        let _ = self.write(&self.path(RECORDS, key), &[record.bytes()]);
        Some(record)
    }

    /// Fetches at once those that are not here, which is quicker than one by one.
    pub fn prefetch_records(&self, keys: impl IntoIterator<Item = Hash>) {
        concurrently(self.lacking(RECORDS, keys), |key| drop(self.fetch_record(key)));
    }

    pub fn prefetch_objects(&self, hashes: impl IntoIterator<Item = Hash>) {
        concurrently(self.lacking(OBJECTS, hashes), |hash| drop(self.fetch_object(hash)));
    }

    fn lacking(&self, shelf: &str, hashes: impl IntoIterator<Item = Hash>) -> BTreeSet<Hash> {
        hashes.into_iter().filter(|&hash| self.has_remote() && !self.path(shelf, hash).exists()).collect()
    }

    /// Uploads records with all that they depend on, objects first. Those in `fresh` were just computed, and replace
    /// the remote's. One of the `others` that it has is taken to be whole. Gives how many lack an object.
    pub fn push(&self, fresh: &[Hash], others: &[Hash]) -> usize {
        let Some(remote) = &self.remote else { return 0 };
        let absent = |keys: BTreeSet<Hash>| {
            concurrently(&keys, |&key| _ = remote.has((RECORDS, key)));
            keys.into_iter().filter(|&key| !remote.has((RECORDS, key)))
        };
        let read = |key| Some((key, self.read_record(RECORDS, key)?));
        let tops = fresh.iter().copied().chain(absent(others.iter().copied().collect()));
        let tops: Vec<(Hash, Record)> = tops.filter_map(read).collect();
        let linked = tops.iter().flat_map(|(_, record)| record.links().records).collect();
        let linked: Vec<(Hash, Record)> = absent(linked).filter_map(read).collect();

        let objects: BTreeSet<Hash> =
            tops.iter().chain(&linked).flat_map(|(_, record)| record.links().objects).collect();
        concurrently(objects, |hash| {
            if self.has_remote()
                && !remote.vouches_for(hash)
                && let Some(bytes) = self.read_object(hash)
            {
                remote.put((OBJECTS, hash), bytes);
            }
        });
        let is_whole =
            |(_, record): &&(Hash, Record)| record.links().objects.into_iter().all(|hash| remote.has((OBJECTS, hash)));
        for records in [&linked, &tops] {
            let upload = |(key, record): &(Hash, Record)| remote.put((RECORDS, *key), record.bytes().to_vec());
            concurrently(records.iter().filter(is_whole), upload);
        }
        if self.has_remote() { tops.len() - tops.iter().filter(is_whole).count() } else { 0 }
    }
}
