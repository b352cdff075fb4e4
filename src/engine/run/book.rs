//! The results of one instance's tasks, from this run and the last.
//!
//! A file for each task would make 60,000 files of 10,000 inputs, so they are kept in one pack for each instance. A small
//! pack lies in the stage's record. A large one has a record of its own, which is also written now and then while the
//! stage runs, so that a killed run keeps what it finished. That record is found by the instance's name. The name is only
//! a hint at where to look, since each result in the pack has its own key.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use cutflow_cache::{Hash, Links};
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::sink::TaskRecord;
use crate::engine::Engine;
use crate::engine::data::role::Role;
use crate::engine::data::store::Store;
use crate::engine::data::value::encode;
use crate::graph::Id;

const MAX_INLINE_PACK_BYTES: usize = 4 << 10;
/// The time between checkpoints is at least this, and this many times what the last one took.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);
const CHECKPOINT_SPACING: u32 = 50;

/// A task's result.
#[derive(Clone, Serialize, Deserialize)]
pub struct Finished {
    /// Its key by origin.
    pub key: Hash,
    /// A costly task's key by the values that it read.
    pub key_by_values: Option<Hash>,
    pub record: Arc<TaskRecord>,
}

/// A task's result, and how this run came by it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Obtained {
    pub finished: Finished,
    pub ran: bool,
}

/// The encoded results of all a stage's tasks, or nothing if they have a record of their own.
#[derive(Default, Serialize, Deserialize)]
pub struct Pack(#[serde(with = "serde_bytes")] Vec<u8>);

pub struct Book {
    /// The key of the pack's own record. A cluster's job has none, since it replies with its results.
    place: Option<Hash>,
    /// By either key.
    earlier: HashMap<Hash, Finished>,
    current: Mutex<Current>,
}

struct Current {
    results: HashMap<Hash, Obtained>,
    /// The processor time that its tasks took while they rode on another stage's.
    riding: Duration,
    next_checkpoint: Instant,
}

fn pack(results: &[&Finished]) -> (Links, Vec<u8>) {
    let mut objects = Vec::from_iter(results.iter().flat_map(|finished| finished.record.objects()));
    objects.sort_unstable();
    objects.dedup();
    (Links { objects, records: Vec::new() }, encode(&results))
}

impl Engine<'_> {
    /// `settings` is the part of its tasks' keys that no input changes.
    pub(super) fn book(&self, id: Id, settings: Hash) -> Arc<Book> {
        let slot = &self.slots[id];
        if let Some(book) = slot.book.lock().clone() {
            return book;
        }
        let place = self.store.key(Role::Pack, &(settings, self.graph[id].own_name()));
        let mut earlier: Vec<Finished> = Vec::new();
        if !slot.is_forced {
            earlier = self.store.recall(place).unwrap_or_default();
            let inline = self.previous(id).and_then(|record| postcard::from_bytes::<Vec<_>>(&record.tasks.0).ok());
            earlier.extend(inline.unwrap_or_default());
        }
        slot.book.lock().get_or_insert_with(|| Arc::new(Book::new(Some(place), earlier))).clone()
    }
}

impl Book {
    pub fn new(place: Option<Hash>, results: Vec<Finished>) -> Self {
        let mut earlier = HashMap::default();
        for finished in results {
            if let Some(key) = finished.key_by_values {
                earlier.insert(key, finished.clone());
            }
            earlier.insert(finished.key, finished);
        }
        let next_checkpoint = Instant::now() + CHECKPOINT_INTERVAL;
        Self {
            place,
            earlier,
            current: Mutex::new(Current { results: HashMap::default(), riding: Duration::ZERO, next_checkpoint }),
        }
    }

    pub fn find(&self, key: Hash) -> Option<Obtained> {
        match self.earlier.get(&key) {
            Some(finished) => Some(Obtained { finished: finished.clone(), ran: false }),
            None => self.current.lock().results.get(&key).cloned(),
        }
    }

    pub fn enter(&self, store: &Store, result: &Obtained) -> Result<()> {
        let mut current = self.current.lock();
        current.results.entry(result.finished.key).or_insert_with(|| result.clone());
        if Instant::now() < current.next_checkpoint {
            return Ok(());
        }
        // No other thread starts a checkpoint meanwhile.
        current.next_checkpoint += Duration::from_hours(1);
        drop(current);
        let start = Instant::now();
        self.checkpoint(store)?;
        self.current.lock().next_checkpoint =
            Instant::now() + CHECKPOINT_INTERVAL.max(CHECKPOINT_SPACING * start.elapsed());
        Ok(())
    }

    /// Stores all that it has, for a stage that may not come to its end.
    pub fn checkpoint(&self, store: &Store) -> Result<()> {
        let fresh = Vec::from_iter(self.current.lock().results.values().map(|result| result.finished.clone()));
        let Some(place) = self.place else { return Ok(()) };
        if fresh.is_empty() {
            return Ok(());
        }
        let earlier = self.earlier.iter().filter(|(key, finished)| **key == finished.key).map(|(_, finished)| finished);
        let (links, bytes) = pack(&Vec::from_iter(fresh.iter().chain(earlier)));
        Ok(store.cache.put_record(place, &links, &bytes)?)
    }

    /// Packs the results of all the stage's tasks, and adds to `links` what the stage's record must keep for them.
    pub fn close(&self, store: &Store, results: &[Obtained], links: &mut Links) -> Result<Pack> {
        let (own_links, bytes) = pack(&Vec::from_iter(results.iter().map(|result| &result.finished)));
        match self.place {
            Some(place) if bytes.len() > MAX_INLINE_PACK_BYTES => {
                if results.iter().any(|result| !self.earlier.contains_key(&result.finished.key)) {
                    store.cache.put_record(place, &own_links, &bytes)?;
                }
                links.records.push(place);
                Ok(Pack::default())
            }
            _ => {
                links.objects.extend(own_links.objects);
                Ok(Pack(bytes))
            }
        }
    }

    pub fn add_riding_time(&self, time: Duration) {
        self.current.lock().riding += time;
    }

    pub fn riding_time(&self) -> Duration {
        self.current.lock().riding
    }
}
