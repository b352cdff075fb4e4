//! Hashes of the software that a command runs on, and the check that it stays the same while cutflow runs.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::{Result, bail};
use cutflow_cache::Stamp;
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::script::RenderedScript;
use super::search::{Provided, Role, search};
use super::{process, python, salt};

const HASH_DIGITS: usize = 32;
/// A larger file of data is known by its size and time, since it would be read each time that cutflow starts.
const MAX_HASHED_DATA_BYTES: u64 = 64 << 20;
/// A smaller file may hold little but a password, which could be guessed from a plain hash.
const MAX_GUESSABLE_BYTES: u64 = 4096;

/// What a command uses besides its files and inputs.
#[derive(Default)]
pub struct Software {
    /// The hashes have names such as `executable fit`, none of which is a machine's path.
    pub hashes: IndexMap<String, String>,
    /// Only executables and scripts are stamped.
    stamps: Vec<(PathBuf, Stamp)>,
    /// The names of its files of data, which the command itself may change.
    data: Vec<String>,
}

/// A script, the files that its stage declares, and what its environment has.
type Question = (RenderedScript, Vec<PathBuf>, Provided);

impl Software {
    /// As it was when this process first asked, which is what entered the key.
    pub fn in_key(source: &RenderedScript, declared: &[PathBuf], provided: &Provided) -> Result<Arc<Self>> {
        static FIRST: Mutex<BTreeMap<Question, Arc<Software>>> = Mutex::new(BTreeMap::new());
        let question = (source.clone(), declared.to_vec(), provided.clone());
        if let Some(software) = FIRST.lock().get(&question) {
            return Ok(software.clone());
        }
        let software = Arc::new(Self::now(source, declared, provided)?);
        Ok(FIRST.lock().entry(question).or_insert(software).clone())
    }

    pub fn now(source: &RenderedScript, declared: &[PathBuf], provided: &Provided) -> Result<Self> {
        let found = search(source, declared, provided);
        let mut software = Self::default();
        for (path, &role) in &found.files {
            let file_name = path.file_name().unwrap_or_default().to_string_lossy();
            let stamp = Stamp::of(path)?;
            let label = if role == Role::Executable { "executable" } else { "file" };
            let name = software.add(&format!("{label} {file_name}"), hash_file(path, stamp, role)?);
            if role == Role::Data {
                software.data.push(name);
            } else {
                software.stamps.push((path.clone(), stamp));
            }
            if role == Role::Executable && python::is_interpreter(path) {
                for (fact, value) in python::facts(path, &found)? {
                    software.add(&format!("Python {fact}"), value);
                }
            }
        }
        // An environment's own Python may not be built, so the machine's finds the modules in folders that scripts add.
        if *provided != Provided::Nothing && !found.module_folders.is_empty() {
            for (fact, value) in python::facts(Path::new("python3"), &found)? {
                if fact.starts_with("module ") {
                    software.add(&format!("Python {fact}"), value);
                }
            }
        }
        Ok(software)
    }

    /// Returns the name, which is numbered if another hash has it.
    fn add(&mut self, name: &str, hash: String) -> String {
        let mut unique = name.to_owned();
        let mut number = 1;
        while self.hashes.get(&unique).is_some_and(|other| *other != hash) {
            number += 1;
            unique = format!("{name} ({number})");
        }
        self.hashes.insert(unique.clone(), hash);
        unique
    }

    /// Fails if its programs are not those of `earlier`, since the result would be stored under their key.
    pub fn confirm_content(&self, earlier: &Self) -> Result<()> {
        let names = earlier.hashes.keys().chain(self.hashes.keys());
        let mut programs = names.filter(|name| !self.data.contains(name) && !earlier.data.contains(name));
        match programs.find(|name| self.hashes.get(*name) != earlier.hashes.get(*name)) {
            Some(name) => bail!("{name} changed while cutflow was running. Run again"),
            None => Ok(()),
        }
    }

    /// Fails if one of its programs has been replaced since, even if it was then put back.
    pub fn confirm_untouched(&self) -> Result<()> {
        for (path, stamp) in &self.stamps {
            stamp.confirm(path)?;
        }
        Ok(())
    }
}

fn hash_file(path: &Path, stamp: Stamp, role: Role) -> Result<String> {
    static HASHES: Mutex<BTreeMap<PathBuf, (Stamp, String)>> = Mutex::new(BTreeMap::new());
    let mut hashes = HASHES.lock();
    if let Some((_, hash)) = hashes.get(path).filter(|(known, _)| *known == stamp) {
        return Ok(hash.clone());
    }
    let metadata = fs_err::metadata(path)?;
    let is_large_data = role == Role::Data && metadata.len() > MAX_HASHED_DATA_BYTES;
    let hash = match std::fs::File::open(path) {
        Ok(file) if !is_large_data => shortened(blake3::Hasher::new().update_reader(file)?.finalize()),
        // A program may be executable and not readable.
        _ => {
            let modified = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
            format!("{} bytes, modified at {modified:?}", metadata.len())
        }
    };
    let is_private = metadata.permissions().mode() & 0o004 == 0;
    let may_be_secret = role != Role::Executable && (is_private || metadata.len() <= MAX_GUESSABLE_BYTES);
    let hash = if may_be_secret { salt::hash(hash.as_bytes())? } else { hash };
    hashes.insert(path.to_owned(), (stamp, hash.clone()));
    Ok(hash)
}

/// The hash of what a command prints. It runs once, since every instance asks.
pub fn versions(command: &str, folder: &Path) -> Result<String> {
    static HASHES: Mutex<BTreeMap<(PathBuf, String), String>> = Mutex::new(BTreeMap::new());
    let question = (folder.to_owned(), command.to_owned());
    let mut hashes = HASHES.lock();
    if let Some(hash) = hashes.get(&question) {
        return Ok(hash.clone());
    }
    let hash = shortened(blake3::hash(&process::output_of(command, folder)?));
    hashes.insert(question, hash.clone());
    Ok(hash)
}

pub fn shortened(hash: blake3::Hash) -> String {
    hash.to_hex()[..HASH_DIGITS].to_owned()
}
