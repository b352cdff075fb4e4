//! Turns a part's metadata into columns, and into the hashes of their values.

use std::sync::Mutex;

use anyhow::{Context, Result};
use cutflow_cache::Hash;
use cutflow_table::{Column, Field, Frame, Schema};
use rayon::prelude::*;

use super::decoded::Loaded;
use super::store::{Store, key, lock};
use super::value::{Cell, Part, Rest, Stored, Value};

impl Store {
    pub fn frame(&self, part: &Part, schema: &Schema) -> Result<Frame> {
        let columns = self.columns(part, &schema.fields.iter().collect::<Vec<_>>())?;
        Ok(Frame::from_columns(part.rows as usize, schema.clone(), columns))
    }

    /// The first `limit` rows of a table's columns in `schema`.
    pub fn head(&self, table: &Value, schema: &Schema, limit: usize) -> Result<Frame> {
        let mut rows = 0;
        let parts: Vec<&Part> =
            table.parts.iter().take_while(|part| (rows < limit, rows += part.rows as usize).0).collect();
        let frames: Vec<Frame> = parts.par_iter().map(|part| self.frame(part, schema)).collect::<Result<_>>()?;
        let frame = Frame::concat(schema, &frames)?;
        Ok(frame.slice(0..limit.min(frame.rows())))
    }

    fn columns(&self, part: &Part, fields: &[&Field]) -> Result<Vec<Column>> {
        Ok(self.load(part, fields, false)?.into_iter().map(|loaded| loaded.column).collect())
    }

    /// With `keep`, columns that are slow to decode from a file are left in the cache.
    fn load(&self, part: &Part, fields: &[&Field], keep: bool) -> Result<Vec<Loaded>> {
        let rows = part.rows as usize;
        let fit = |Loaded { column, hash }, field: &Field| {
            let hash = hash.filter(|_| *column.ty() == field.ty);
            Ok(Loaded { column: column.cast(&field.ty).with_context(|| format!("column `{}`", field.name))?, hash })
        };
        let inherited: Vec<&Field> = fields.iter().copied().filter(|field| part.cell(&field.name).is_none()).collect();
        let inherited: Vec<Loaded> = match &part.rest {
            _ if inherited.is_empty() => Vec::new(),
            Some(Rest::File { file, view, first_row }) => {
                let names: Vec<&str> = inherited.iter().map(|field| field.name.as_str()).collect();
                let decoded =
                    self.decoded(*file, view, *first_row as usize..*first_row as usize + rows, &names, keep)?;
                decoded.into_iter().zip(inherited).map(|(loaded, field)| fit(loaded, field)).collect::<Result<_>>()?
            }
            Some(Rest::Take { from, rows }) => {
                let sources: Vec<Vec<Loaded>> =
                    from.par_iter().map(|part| self.load(part, &inherited, keep)).collect::<Result<_>>()?;
                let take = self.taker(rows.as_ref())?;
                let join = |(index, field): (usize, &&Field)| {
                    Ok(take(Column::concat(&field.ty, sources.iter().map(|source| source[index].column.clone()))?)
                        .into())
                };
                inherited.iter().enumerate().map(join).collect::<Result<_>>()?
            }
            None => inherited.iter().map(|field| Column::nulls(&field.ty, rows).into()).collect(),
        };
        let own = |field: &&Field| {
            let Some(cell) = part.cell(&field.name) else { return Ok(None) };
            let column = match cell {
                Cell::Stored(stored) => Column::decode(self.get(stored)?)?,
                Cell::Constant(value) => {
                    Column::from_scalars(&value.natural_type(), std::slice::from_ref(value))?.take(&vec![0; rows])
                }
                Cell::CountingFrom(first) => (*first as i64..).take(rows).collect::<Vec<i64>>().into(),
            };
            fit(column.into(), field).map(Some)
        };
        let own: Vec<Option<Loaded>> = fields.par_iter().map(own).collect::<Result<_>>()?;
        let mut inherited = inherited.into_iter();
        Ok(own.into_iter().filter_map(|column| column.or_else(|| inherited.next())).collect())
    }

    fn taker(&self, rows: Option<&Stored>) -> Result<impl Fn(Column) -> Column> {
        let rows = rows.map(|rows| Column::decode(self.get(rows)?)).transpose()?;
        Ok(move |column: Column| {
            rows.as_ref().and_then(Column::values).map_or(column.clone(), |rows| column.take(rows))
        })
    }

    /// Each row's origin within a part that was put together from several, as a sorted one is.
    pub fn inner_origins(&self, part: &Part) -> Result<Option<Vec<u64>>> {
        let Some(Rest::Take { from, rows }) = part.rest.as_ref().filter(|_| is_mixed(part)) else { return Ok(None) };
        let mut origins = Vec::new();
        for source in from {
            let inner = self.inner_origins(source)?.unwrap_or_else(|| vec![0; source.rows as usize]);
            origins.extend(inner.into_iter().map(|inner| cutflow_numeric::mix(inner, source.origin.into())));
        }
        Ok(Some(self.taker(rows.as_ref())?(origins.into()).numbers()?.into_owned()))
    }
}

pub fn is_mixed(part: &Part) -> bool {
    matches!(&part.rest, Some(Rest::Take { from, .. }) if from.iter().any(|source| source.origin != from[0].origin || is_mixed(source)))
}

/// Some columns of one part, as a task reads them.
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
    fn deferred(part: &Part, schema: &'a Schema) -> (Vec<&'a Field>, Option<Hash>) {
        let deferred: Vec<&Field> = schema.fields.iter().filter(|field| stored(part, field).is_none()).collect();
        let is_deferred = |column: &str| deferred.iter().any(|field| field.name == column);
        let memo = (!deferred.is_empty())
            .then(|| key("hashes", &(&deferred, Part { origin: 0, ..part.keeping(&is_deferred) })));
        (deferred, memo)
    }

    fn new(part: &'a Part, schema: &'a Schema, memo: Option<Hash>, deferred: Vec<Hash>, loaded: Vec<Column>) -> Self {
        let mut deferred = deferred.into_iter();
        let hash = |field| stored(part, field).map(Stored::hash).or_else(|| deferred.next());
        Self { part, schema, hashes: schema.fields.iter().filter_map(hash).collect(), memo, loaded: Mutex::new(loaded) }
    }

    pub fn hashed(store: &Store, part: &'a Part, schema: &'a Schema) -> Result<Self> {
        let ((deferred, memo), mut loaded) = (Self::deferred(part, schema), Vec::new());
        let hash_values = || {
            let hashed = |Loaded { column, hash }| (hash.unwrap_or_else(|| Hash::of_pieces(&column.encode())), column);
            let hashes: Vec<Hash>;
            (hashes, loaded) = store.load(part, &deferred, true)?.into_iter().map(hashed).unzip();
            Ok(hashes)
        };
        let hashes = memo.map_or(Ok(Vec::new()), |memo| store.memoised(memo, hash_values))?;
        Ok(Self::new(part, schema, memo, hashes, loaded))
    }

    pub fn all_hashed(
        store: &Store,
        parts: impl IntoParallelIterator<Item = &'a Part>,
        schema: &'a Schema,
    ) -> Result<Vec<Self>> {
        parts.into_par_iter().map(|part| Self::hashed(store, part, schema)).collect()
    }

    /// `None` if hashing would have to load columns.
    pub fn remembered(store: &Store, part: &'a Part, schema: &'a Schema) -> Option<Self> {
        let (_, memo) = Self::deferred(part, schema);
        Some(Self::new(part, schema, memo, memo.map_or(Some(Vec::new()), |memo| store.recall(memo))?, Vec::new()))
    }

    /// What enters a key.
    pub fn identity(&self) -> (u32, &[Hash]) {
        (self.part.rows, &self.hashes)
    }

    pub fn frame(&self, store: &Store) -> Result<Frame> {
        let mut deferred = std::mem::take(&mut *lock(&self.loaded)).into_iter();
        if deferred.len() == 0 {
            return store.frame(self.part, self.schema);
        }
        let is_stored = |field: &&Field| stored(self.part, field).is_some();
        let mut own =
            store.columns(self.part, &self.schema.fields.iter().filter(is_stored).collect::<Vec<_>>())?.into_iter();
        let columns =
            self.schema.fields.iter().filter_map(|field| if is_stored(&field) { own.next() } else { deferred.next() });
        Ok(Frame::from_columns(self.part.rows as usize, self.schema.clone(), columns.collect()))
    }
}
