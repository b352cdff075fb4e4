//! What a job does on its node: it reads its orders from a file, and writes how they went to another.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use cutflow_api::{Program, secrets};
use cutflow_cache::{Cache, Damaged, Draft, Hash};
use fs_err::os::unix::fs::OpenOptionsExt;
use serde::{Deserialize, Serialize};

use crate::engine::data::store::Store;
use crate::engine::data::value::encode;
use crate::engine::{Done, RemoteBatch};
use crate::panics::caught;

pub const ORDERS: &str = "orders";
pub const REPLY: &str = "reply";

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub cache: PathBuf,
    pub distrusts: bool,
    pub same_software: bool,
    pub orders: Vec<RemoteBatch>,
}

#[derive(Serialize, Deserialize)]
enum Failure {
    Damaged(Hash),
    Other(String),
}

impl Orders {
    /// Only its owner may read the file, since it holds the secrets of URLs and lies on a shared file system.
    pub fn write(&self, program: &Program, path: &Path) -> Result<()> {
        let mut file = fs_err::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?;
        file.write_all(program.fingerprint.as_bytes())?;
        Ok(file.write_all(&encode(&(self, secrets::all())))?)
    }
}

/// A stage's failure is part of the reply. The job itself fails only if it cannot reply.
pub fn work(program: &Program, path: &Path) -> Result<()> {
    let bytes = fs_err::read(path)?;
    ensure!(
        bytes.starts_with(program.fingerprint.as_bytes()),
        "this is another build of cutflow than the one that submitted the job"
    );
    let (Orders { cache, distrusts, same_software, orders }, hidden) =
        postcard::from_bytes(&bytes[program.fingerprint.len()..])
            .with_context(|| format!("{} is damaged", path.display()))?;
    secrets::adopt(hidden);
    let store = Store::new(program.fingerprint, Cache::at(&cache).distrusting(distrusts), false);
    let fulfil = |order: RemoteBatch| {
        let result = caught(|| cutflow_table::pool().install(|| order.fulfil(program, &store, same_software)));
        result.map_err(|error| match error.downcast_ref() {
            Some(Damaged(hash)) => Failure::Damaged(*hash),
            None => Failure::Other(format!("{error:#}")),
        })
    };
    let reply: Vec<Result<Done, Failure>> = orders.into_iter().map(fulfil).collect();
    Ok(Draft::replace(&path.with_extension(REPLY), &encode(&reply)).map(drop)?)
}

/// One result for each order, if the reply can be read.
pub fn read_reply(path: &Path) -> Option<Vec<Result<Done>>> {
    let reply: Vec<Result<Done, Failure>> = postcard::from_bytes(&std::fs::read(path).ok()?).ok()?;
    let error = |failure| match failure {
        Failure::Damaged(hash) => Damaged(hash).into(),
        Failure::Other(message) => anyhow!(message),
    };
    Some(reply.into_iter().map(|result| result.map_err(error)).collect())
}
