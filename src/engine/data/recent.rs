//! Holds what was used last in memory, within a budget.

use std::hash::Hash;

use lru::LruCache;
use parking_lot::Mutex;

pub struct Recent<K, V> {
    /// For each thread of the pool.
    budget: usize,
    held: Mutex<Held<K, V>>,
}

/// Each value with its weight, and the weights' sum.
type Held<K, V> = (LruCache<K, (V, usize)>, usize);

impl<K: Hash + Eq, V: Clone> Recent<K, V> {
    pub fn new(budget_for_each_thread: usize) -> Self {
        Self { budget: budget_for_each_thread, held: Mutex::new((LruCache::unbounded(), 0)) }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.held.lock().0.get(key).map(|(value, _)| value.clone())
    }

    pub fn put(&self, key: K, value: V, weight: usize) {
        let (values, total) = &mut *self.held.lock();
        *total += weight;
        *total -= values.put(key, (value, weight)).map_or(0, |(_, replaced)| replaced);
        while *total > self.budget * cutflow_table::pool().current_num_threads() {
            *total -= values.pop_lru().map_or(*total, |(_, (_, weight))| weight);
        }
    }
}
