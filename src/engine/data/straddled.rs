//! The columns of parts whose rows belong to several tasks, as when an event starts in one part and ends in the next.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cutflow_table::Column;

use super::load::ColumnKey;
use super::recent::Recent;

/// Each column with the number of its rows that have been used.
pub struct Straddled(Recent<ColumnKey, (Column, Arc<AtomicUsize>)>);

impl Straddled {
    pub fn new(bytes: usize) -> Self {
        Self(Recent::new(bytes))
    }

    /// Gives the column if it is here, and lets go of it if these were its last rows.
    pub fn use_up(&self, key: &ColumnKey, rows: usize) -> Option<Column> {
        let (column, used) = self.0.get(key)?;
        if used.fetch_add(rows, Relaxed) + rows >= column.len() {
            self.0.remove(key);
        }
        Some(column)
    }

    /// Keeps a column of which `rows` have been used, unless another task has loaded it meanwhile.
    pub fn share(&self, key: ColumnKey, column: &Column, rows: usize) {
        if self.use_up(&key, rows).is_none() {
            self.0.put(key, (column.clone(), Arc::new(rows.into())), column.bytes());
        }
    }
}
