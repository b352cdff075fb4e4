//! Input files at `s3://` and `https://` addresses. A file's hash is remembered under its server's tag for it, also in
//! a remote, so the file is downloaded only when something has to read it.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use object_store::ObjectMeta;
use object_store::path::Path;
use parking_lot::Mutex;

use crate::storage::{Storage, parse, split_bucket};
use crate::{Cache, Hash, HashedDraft, Links, OBJECTS};

/// A date counts in seconds, so a younger file could change again and keep it.
const SETTLED_SECONDS: i64 = 2;

/// A file on a server, as it was when it was looked for.
pub struct Address {
    /// Without any query, which may be a signature.
    pub shown: String,
    full: String,
    storage: Arc<Storage>,
    path: Path,
    meta: Option<ObjectMeta>,
}

pub struct Download {
    pub address: Address,
    pub hash: Hash,
    /// The record that remembers the hash.
    pub memo: Option<Hash>,
    /// Whether the cache is known to hold a sound copy.
    is_here: Mutex<bool>,
}

/// Making a client takes a while, so there is one for each server.
fn client(server: &str, make: impl FnOnce() -> io::Result<Storage>) -> io::Result<Arc<Storage>> {
    static CLIENTS: Mutex<BTreeMap<String, Arc<Storage>>> = Mutex::new(BTreeMap::new());
    let mut clients = CLIENTS.lock();
    if !clients.contains_key(server) {
        clients.insert(server.to_owned(), Arc::new(make()?));
    }
    Ok(clients[server].clone())
}

fn naming(address: &str, error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::NotFound => io::Error::new(error.kind(), format!("there is no file {address}")),
        _ => io::Error::new(error.kind(), format!("{address}: {error}")),
    }
}

impl Address {
    /// Tells it from other URLs, without showing a signature.
    pub fn identity(&self) -> Hash {
        Hash::of(self.full.as_bytes())
    }

    /// The files at an address. In a bucket it may be a glob, whose files come in the bytewise order of their paths.
    pub fn find(pattern: &str) -> io::Result<Vec<Self>> {
        let Some(rest) = pattern.strip_prefix("s3://") else { return Ok(vec![Self::on_the_web(pattern)?]) };
        let (bucket, key) = split_bucket(rest)?;
        let storage = client(bucket, || Storage::s3(bucket))?;
        let mut files = match key.find(['*', '?', '[']) {
            None => storage.head(&Path::parse(key).map_err(io::Error::other)?).map(|file| vec![file]),
            Some(wild) => {
                let folder = Path::parse(key[..wild].rsplit_once('/').unwrap_or_default().0);
                let glob = glob::Pattern::new(key).map_err(io::Error::other)?;
                let options = glob::MatchOptions {
                    require_literal_separator: true,
                    require_literal_leading_dot: true,
                    ..glob::MatchOptions::new()
                };
                let matches = |file: &ObjectMeta| glob.matches_with(file.location.as_ref(), options);
                storage.list(&folder.map_err(io::Error::other)?).map(|all| all.into_iter().filter(matches).collect())
            }
        }
        .map_err(|error| naming(pattern, error))?;
        if files.is_empty() {
            return Err(io::Error::other(format!("no file matches {pattern}")));
        }
        files.sort_by(|a, b| a.location.cmp(&b.location));
        let address = |file: ObjectMeta| {
            let (full, path) = (format!("s3://{bucket}/{}", file.location), file.location.clone());
            Self { shown: full.clone(), full, storage: storage.clone(), path, meta: Some(file) }
        };
        Ok(files.into_iter().map(address).collect())
    }

    fn on_the_web(address: &str) -> io::Result<Self> {
        let url = parse(address)?;
        let (server, path) = match (url.query(), Path::from_url_path(url.path())) {
            (None, Ok(path)) => (url.join("/").map_err(io::Error::other)?, path),
            _ => (url.clone(), Path::default()),
        };
        let (shown, storage) =
            (url[..url::Position::AfterPath].to_owned(), client(server.as_str(), || Storage::web(&server))?);
        // Some servers answer nothing but GET, which then says what is wrong.
        let meta = match storage.head(&path) {
            Err(error) if error.kind() == ErrorKind::TimedOut => return Err(naming(&shown, error)),
            other => other.ok(),
        };
        Ok(Self { shown, full: url.into(), storage, path, meta })
    }

    /// The key of the file in this state, if the server tells states apart. A date is trusted as a local file's is.
    fn memo(&self, meta: &ObjectMeta, rehash: bool) -> Option<Hash> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_secs() as i64;
        let state = match (meta.e_tag.as_deref().filter(|tag| !tag.starts_with("W/")), meta.last_modified.timestamp()) {
            (Some(tag), _) => tag.trim_matches('"').to_owned(),
            (None, date) if date != 0 && !rehash && now - date > SETTLED_SECONDS => date.to_string(),
            (None, _) => return None,
        };
        Some(Hash::of(format!("download {:?}", (&self.full, meta.size, state)).as_bytes()))
    }
}

impl Cache {
    /// Finds the file's hash, by downloading it if need be.
    pub fn identify(&self, address: Address, rehash: bool) -> io::Result<Download> {
        let memo = address.meta.as_ref().and_then(|meta| address.memo(meta, rehash));
        let remembered = memo.and_then(|memo| self.record(memo)?.body().try_into().ok()).map(Hash);
        let (hash, memo) = remembered.map_or_else(|| self.download(&address), |hash| Ok((hash, memo)))?;
        Ok(Download { address, hash, memo, is_here: Mutex::new(remembered.is_none()) })
    }

    fn download(&self, address: &Address) -> io::Result<(Hash, Option<Hash>)> {
        self.create()?;
        let mut out = HashedDraft::of(&self.scratch().join("download"))?;
        let meta =
            address.storage.get(&address.path, u64::MAX, &mut out).map_err(|error| naming(&address.shown, error))?;
        let ((draft, hash), memo) = (out.finish(), address.memo(&meta, false));
        self.tally.add(meta.size);
        draft.commit_as(&self.path(OBJECTS, hash))?;
        memo.map(|memo| self.put_record(memo, &Links::default(), &hash.0)).transpose()?;
        Ok((hash, memo))
    }

    /// The path of a sound copy.
    pub fn local_copy(&self, file: &Download) -> io::Result<PathBuf> {
        let path = self.path(OBJECTS, file.hash);
        // Hashing is parallel work, so no lock is held across it.
        let was_here = *file.is_here.lock() && path.exists();
        let is_sound = was_here || self.hash_file(&path, false).is_ok_and(|(hash, _)| hash == file.hash);
        let mut is_here = file.is_here.lock();
        if !(is_sound || *is_here && path.exists()) && self.download(&file.address)?.0 != file.hash {
            return Err(io::Error::other(format!("{} changed while it was being read. Run again", file.address.shown)));
        }
        *is_here = true;
        Ok(path)
    }
}
