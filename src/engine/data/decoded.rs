//! Decodes a file's columns, and keeps copies of them in the cache where that will pay.
//!
//! A column that is slow to decode, or that comes from a server, is kept at once. Any other that takes much longer than
//! reading a copy is kept when a pipeline that has run before decodes it, since that is a sign of someone tweaking a cut.
//!
//! Nothing depends on a copy: one that is missing or damaged is decoded afresh, and `gc` frees them all.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::Result;
use cutflow_cache::Hash;
use cutflow_table::read::View;
use cutflow_table::{Column, Field};
use rayon::prelude::*;

use super::input_file::InputFile;
use super::load::{Loader, Purpose, cast, fill_gaps};
use super::part::Part;
use super::role::Role;
use super::store::Store;

/// What one run may add, so that a huge input is not copied into the cache.
const MAX_KEPT_BYTES: usize = 2 << 30;
/// A copy of fewer rows is hardly quicker to read, and many small files would double in number.
const MIN_KEPT_ROWS: usize = 16_384;
/// About twice what reading a copy takes.
const MIN_SECONDS_FOR_A_BYTE: f64 = 4e-10;

impl Store {
    fn name_of_copy(&self, part: &Part, column: &str) -> Result<Hash> {
        Ok(self.key(Role::Decoded, &("stored", self.origin(part, column)?)))
    }

    pub(super) fn has_decoded_copy(&self, part: &Part, column: &str) -> bool {
        self.name_of_copy(part, column).is_ok_and(|name| self.cache.has_copy(name))
    }
}

impl Loader<'_> {
    pub(super) fn decoded(
        &self,
        part: &Part,
        file: &InputFile,
        view: &View,
        first_row: usize,
        fields: &[&Field],
    ) -> Result<Vec<Column>> {
        let store = self.store;
        let is_served = file.is_served();
        let has_copies = self.purpose != Purpose::Look && (part.rows >= MIN_KEPT_ROWS || is_served);
        let name_of_copy = |field: &Field| store.name_of_copy(part, &field.name);
        let mut copies = vec![None; fields.len()];
        if has_copies {
            let read = |field: &&Field| {
                let copy = store.cache.copy(name_of_copy(field)?).and_then(|bytes| Column::decode(bytes).ok());
                copy.map(|column| cast(column, field)).transpose()
            };
            copies = fields.par_iter().with_min_len(4).map(read).collect::<Result<_>>()?;
        }
        fill_gaps(fields, copies, |fields| {
            let names: Vec<&str> = fields.iter().map(|field| field.name.as_str()).collect();
            let _span = store.trace.span("decode", || format!("{}: {}", file.path.display(), names.join(", ")));
            store.take_over_expected(file, view);
            let start = Instant::now();
            let rows = first_row..first_row + part.rows;
            let (columns, is_slow) =
                store.with_columnar(file, view, |open| Ok((open.columns(view, &names, rows)?, open.is_slow())))?;
            let bytes: usize = columns.iter().map(Column::bytes).sum();
            let took_long = start.elapsed().as_secs_f64() > MIN_SECONDS_FOR_A_BYTE * bytes as f64;
            let is_costly = is_served || is_slow || (took_long && store.has_run_before);
            let pays = has_copies && self.purpose == Purpose::Stage && is_costly;
            let mut typed = Vec::with_capacity(fields.len());
            for (column, field) in columns.into_iter().zip(fields) {
                if pays {
                    self.keep(name_of_copy(field)?, &column);
                }
                typed.push(cast(column, field)?);
            }
            Ok(typed)
        })
    }

    pub(super) fn keep(&self, name: Hash, column: &Column) {
        if self.store.kept_bytes.fetch_add(column.bytes(), Relaxed) < MAX_KEPT_BYTES {
            // A full disk is reported by whatever needs it.
            let _ = self.store.cache.put_copy(name, &column.encode());
        }
    }
}
