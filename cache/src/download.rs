//! Input files at `s3://` and `https://` addresses. A file's hash is remembered under its server's tag for it, also in
//! a remote, so the file is downloaded only when something has to read it.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use object_store::ObjectMeta;
use object_store::path::Path;
use parking_lot::Mutex;

use crate::storage::{Storage, parse, split_bucket};
use crate::transport::ODD_SLASH;
use crate::{Cache, Hash, HashedDraft, Links, OBJECTS, RECORDS};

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
    /// The record that remembers the hash, if it may be shared.
    pub memo: Option<Hash>,
    /// Whether the cache is known to hold a sound copy.
    is_here: Mutex<bool>,
}

fn naming(address: &str, error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::NotFound => io::Error::new(error.kind(), format!("there is no file {address}")),
        _ => io::Error::new(error.kind(), format!("{address}: {error}")),
    }
}

/// In the bytewise order of their keys.
fn matching(storage: &Storage, pattern: &str, first_wildcard: usize) -> io::Result<Vec<ObjectMeta>> {
    let folder = pattern[..first_wildcard].rsplit_once('/').unwrap_or_default().0;
    let glob = glob::Pattern::new(pattern).map_err(io::Error::other)?;
    let options =
        glob::MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };
    let mut files = Vec::new();
    for file in storage.list(&Path::parse(folder).map_err(io::Error::other)?)? {
        let key = file.location.as_ref().replace(ODD_SLASH, "/");
        if key.ends_with('/') || !glob.matches_with(&key, options) {
            continue;
        }
        if key != file.location.as_ref() {
            return Err(io::Error::other(format!(
                "it matches `{key}`, and a key with `//`, `.` or `..` cannot be read"
            )));
        }
        files.push(file);
    }
    files.sort_by(|a, b| a.location.cmp(&b.location));
    Ok(files)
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
        let storage = Arc::new(Storage::s3(bucket)?);
        let files = match key.find(['*', '?', '[']) {
            None => storage.head(&Path::parse(key).map_err(io::Error::other)?).map(|file| vec![file]),
            Some(wildcard) => matching(&storage, key, wildcard),
        };
        let files = files.map_err(|error| naming(pattern, error))?;
        if files.is_empty() {
            return Err(io::Error::other(format!("no file matches {pattern}")));
        }
        let address = |file: ObjectMeta| {
            let full = format!("s3://{bucket}/{}", file.location);
            Self { shown: full.clone(), full, storage: storage.clone(), path: file.location.clone(), meta: Some(file) }
        };
        Ok(files.into_iter().map(address).collect())
    }

    fn on_the_web(address: &str) -> io::Result<Self> {
        let url = parse(address)?;
        let shown = url[..url::Position::AfterPath].to_owned();
        let storage = Arc::new(Storage::web(&url)?);
        let path = Path::default();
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
        // The key of a URL with a query would let others test guesses at the query, so no remote sees it.
        let is_public = address.full == address.shown;
        let record = memo.and_then(|memo| if is_public { self.record(memo) } else { self.read_record(RECORDS, memo) });
        let remembered = record.and_then(|record| record.body().try_into().ok()).map(Hash);
        let (hash, memo) = match remembered {
            Some(hash) => (hash, memo),
            None => self.download(&address)?,
        };
        let memo = if is_public { memo } else { None };
        Ok(Download { address, hash, memo, is_here: Mutex::new(remembered.is_none()) })
    }

    fn download(&self, address: &Address) -> io::Result<(Hash, Option<Hash>)> {
        self.create()?;
        let mut out = HashedDraft::of(&self.scratch().join("download"))?;
        let meta =
            address.storage.get(&address.path, u64::MAX, &mut out).map_err(|error| naming(&address.shown, error))?;
        let (draft, hash) = out.finish();
        let memo = address.memo(&meta, false);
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
