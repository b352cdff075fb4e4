//! Hashes values that may be secrets, so that nobody who sees a key or a record can test a guess.
//!
//! The hash is keyed with a random salt. That is kept outside every cache, and so is never pushed or shared with one.

use std::io::{ErrorKind, Read, Write};
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};

use super::software::shortened;

const VARIABLE: &str = "CUTFLOW_SALT";
const SHORTEST_SALT: usize = 16;

pub fn hash(secret: &[u8]) -> Result<String> {
    static KEY: OnceLock<Result<[u8; 32], String>> = OnceLock::new();
    let key = KEY.get_or_init(|| match salt() {
        Ok(salt) => Ok(blake3::derive_key("cutflow hashes of secrets", salt.trim_ascii())),
        Err(error) => Err(format!("{error:#}")),
    });
    let key = key.as_ref().map_err(|error| anyhow!("{error}"))?;
    Ok(shortened(blake3::keyed_hash(key, secret)))
}

fn salt() -> Result<Vec<u8>> {
    let salt = match std::env::var_os(VARIABLE).filter(|salt| !salt.is_empty()) {
        Some(salt) => salt.into_encoded_bytes(),
        None => users_salt()
            .with_context(|| format!("there is no salt to hash it with. Set {VARIABLE} to a random text"))?,
    };
    ensure!(salt.len() >= SHORTEST_SALT, "the salt ({VARIABLE}) must have {SHORTEST_SALT} characters or more");
    Ok(salt)
}

/// Made when it is first needed, and readable only by its owner.
fn users_salt() -> Result<Vec<u8>> {
    let given = std::env::var_os("XDG_STATE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let state =
        given.or_else(|| Some(std::env::home_dir()?.join(".local/state"))).context("there is no home folder")?;
    let folder = state.join("cutflow");
    let path = folder.join("salt");
    if !path.exists() {
        let mut random = [0; 32];
        fs_err::File::open("/dev/urandom")?.read_exact(&mut random)?;
        fs_err::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        writeln!(file, "{}", blake3::Hash::from(random))?;
        // Another run may have been quicker.
        if let Err(failure) = file.persist_noclobber(&path)
            && failure.error.kind() != ErrorKind::AlreadyExists
        {
            return Err(failure.error.into());
        }
    }
    Ok(fs_err::read(path)?)
}
