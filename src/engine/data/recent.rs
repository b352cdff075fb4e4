//! Holds what was used last in memory, within a budget.

use std::hash::Hash;

use lru::LruCache;
use parking_lot::Mutex;

pub struct Recent<K, V> {
    budget: usize,
    held: Mutex<Weighed<K, V>>,
}

struct Weighed<K, V> {
    /// Each value with its weight.
    values: LruCache<K, (V, usize), foldhash::fast::RandomState>,
    total: usize,
}

impl<K: Hash + Eq, V: Clone> Recent<K, V> {
    pub fn new(budget: usize) -> Self {
        Self {
            budget,
            held: Mutex::new(Weighed { values: LruCache::unbounded_with_hasher(Default::default()), total: 0 }),
        }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.held.lock().values.get(key).map(|(value, _)| value.clone())
    }

    pub fn remove(&self, key: &K) {
        let mut held = self.held.lock();
        if let Some((_, weight)) = held.values.pop(key) {
            held.total -= weight;
        }
    }

    pub fn put(&self, key: K, value: V, weight: usize) {
        if weight > self.budget {
            return;
        }
        let mut held = self.held.lock();
        held.total += weight;
        if let Some((_, replaced)) = held.values.put(key, (value, weight)) {
            held.total -= replaced;
        }
        while held.total > self.budget
            && let Some((_, (_, oldest))) = held.values.pop_lru()
        {
            held.total -= oldest;
        }
    }
}
