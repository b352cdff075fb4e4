//! What a job does on its node: it reads its orders from a file, and writes how they went to another.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use cutflow_cache::{Cache, Damaged, Draft, Hash};
use serde::{Deserialize, Serialize};

use crate::engine::store::{FINGERPRINT, Store};
use crate::engine::value::encode;
use crate::engine::{Done, Order};
use crate::panics::caught;

pub const ORDERS: &str = "orders";
pub const REPLY: &str = "reply";

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub cache: PathBuf,
    pub distrusts: bool,
    pub same_software: bool,
    pub orders: Vec<Order>,
}

#[derive(Serialize, Deserialize)]
enum Failure {
    Damaged(Hash),
    Other(String),
}

impl Orders {
    pub fn write(&self, path: &Path) -> Result<()> {
        Ok(fs_err::write(path, [FINGERPRINT.as_bytes(), &encode(self)].concat())?)
    }
}

/// A stage's failure is part of the reply. The job itself fails only if it cannot reply.
pub fn work(path: &Path) -> Result<()> {
    let bytes = fs_err::read(path)?;
    ensure!(
        bytes.starts_with(FINGERPRINT.as_bytes()),
        "this is another build of cutflow than the one that submitted the job"
    );
    let Orders { cache, distrusts, same_software, orders } =
        postcard::from_bytes(&bytes[FINGERPRINT.len()..]).with_context(|| format!("{} is damaged", path.display()))?;
    let store = Store::new(Cache::at(&cache).distrusting(distrusts), false);
    let fulfil = |order: Order| {
        let result = caught(|| cutflow_table::pool().install(|| order.fulfil(&store, same_software)));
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
