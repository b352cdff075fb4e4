//! The columns of one part that a task reads, with the hashes of their values, which are all that enters its key.

use anyhow::Result;
use cutflow_cache::Hash;
use cutflow_table::{Column, Field, Frame, Schema};
use parking_lot::Mutex;
use rayon::prelude::*;

use super::decoded::Loaded;
use super::store::Store;
use super::value::{Cell, Inherited, Part, Stored};

pub struct Piece<'a> {
    pub part: &'a Part,
    schema: &'a Schema,
    /// The hash of each column's values.
    pub hashes: Vec<Hash>,
    /// The record that remembers the hashes of the deferred columns.
    pub memo: Option<Hash>,
    /// The deferred columns, if hashing had to load them.
    loaded: Mutex<Vec<Column>>,
}

fn stored<'a>(part: &'a Part, field: &Field) -> Option<&'a Stored> {
    if let Some(Cell::Stored(stored)) = part.cell(&field.name) { Some(stored) } else { None }
}

impl<'a> Piece<'a> {
    /// The columns that are not stored, and the key under which their hashes are remembered.
    fn deferred(store: &Store, part: &Part, schema: &'a Schema) -> (Vec<&'a Field>, Option<Hash>) {
        let deferred: Vec<&Field> = schema.fields.iter().filter(|field| stored(part, field).is_none()).collect();
        let is_deferred = |column: &str| deferred.iter().any(|field| field.name == column);
        let memo = (!deferred.is_empty())
            .then(|| store.key("hashes", &(&deferred, Part { origin: 0, ..part.keeping(&is_deferred) })));
        (deferred, memo)
    }

    fn new(part: &'a Part, schema: &'a Schema, memo: Option<Hash>, deferred: Vec<Hash>, loaded: Vec<Column>) -> Self {
        let mut deferred = deferred.into_iter();
        let hash = |field| stored(part, field).map(Stored::hash).or_else(|| deferred.next());
        Self { part, schema, hashes: schema.fields.iter().filter_map(hash).collect(), memo, loaded: Mutex::new(loaded) }
    }

    pub fn hashed(store: &Store, part: &'a Part, schema: &'a Schema) -> Result<Self> {
        let ((deferred, memo), mut loaded) = (Self::deferred(store, part, schema), Vec::new());
        let hash_values = || {
            let hashed = |Loaded { column, hash }| (hash.unwrap_or_else(|| Hash::of_pieces(&column.encode())), column);
            let hashes: Vec<Hash>;
            (hashes, loaded) = store.load(part, &deferred, None, true)?.into_par_iter().map(hashed).unzip();
            Ok(hashes)
        };
        let hashes = memo.map_or(Ok(Vec::new()), |memo| store.memoised(memo, hash_values))?;
        Ok(Self::new(part, schema, memo, hashes, loaded))
    }

    /// `None` if hashing would have to load columns.
    pub fn remembered(store: &Store, part: &'a Part, schema: &'a Schema) -> Option<Self> {
        let (_, memo) = Self::deferred(store, part, schema);
        Some(Self::new(part, schema, memo, memo.map_or(Some(Vec::new()), |memo| store.recall(memo))?, Vec::new()))
    }

    pub fn is_loaded(&self) -> bool {
        !self.loaded.lock().is_empty()
    }

    /// What enters a key.
    pub fn identity(&self) -> (u32, &[Hash]) {
        (self.part.rows, &self.hashes)
    }

    pub fn frame(&self, store: &Store) -> Result<Frame> {
        let (fields, mut hashed) = (&self.schema.fields, std::mem::take(&mut *self.loaded.lock()).into_iter());
        // Stages that read the same rows of a cut table need gather them only once.
        let is_gathered = |field: &Field| {
            self.part.cell(&field.name).is_none() && matches!(self.part.rest, Some(Inherited::Take { .. }))
        };
        let at_hand = |(field, &hash): (&Field, &Hash)| match stored(self.part, field) {
            Some(_) => None,
            None => hashed.next().or_else(|| Some(store.reused.get(hash).filter(|_| is_gathered(field))?.column)),
        };
        let mut columns: Vec<Option<Column>> = fields.iter().zip(&self.hashes).map(at_hand).collect();
        let missing = Vec::from_iter((0..fields.len()).filter(|&index| columns[index].is_none()));
        let loaded =
            store.load(self.part, &Vec::from_iter(missing.iter().map(|&index| &fields[index])), None, false)?;
        for (index, loaded) in missing.into_iter().zip(loaded) {
            let loaded =
                if is_gathered(&fields[index]) { store.reused.offer(self.hashes[index], loaded) } else { loaded };
            columns[index] = Some(loaded.column);
        }
        Ok(Frame::from_columns(self.part.rows as usize, self.schema.clone(), columns.into_iter().flatten().collect()))
    }
}
