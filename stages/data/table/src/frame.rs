//! Named columns of one length, in memory: a Polars `DataFrame`, with the units that Polars has no place for.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytemuck::TransparentWrapper;
use cutflow_expr::Callable;
use polars_core::prelude::DataFrame;
use rayon::prelude::*;

use crate::{Column, Field, Lists, Mask, Number, Schema};

/// Copying fewer cells is not worth another thread.
const MIN_SHARED_CELLS: usize = 1 << 16;

#[derive(Clone, Debug, Default)]
pub struct Frame {
    data: DataFrame,
    /// Shared, so that a slice or a gather of a wide frame copies no names.
    schema: Arc<Schema>,
    /// The inputs that its expressions may call. A frame of some of its rows or columns has them too.
    callables: Arc<[Callable]>,
}

impl Frame {
    /// A frame with no columns yet.
    pub fn new(rows: usize) -> Self {
        Self { data: DataFrame::empty_with_height(rows), ..Self::default() }
    }

    pub fn empty(schema: &Schema) -> Self {
        Self::from_columns(0, schema.clone(), schema.fields.iter().map(|field| Column::nulls(&field.ty, 0)).collect())
    }

    /// There is a column for each field, and no two fields have one name.
    pub fn from_columns(rows: usize, schema: Schema, columns: Vec<Column>) -> Self {
        Self::assemble(rows, Arc::new(schema), columns)
    }

    fn assemble(rows: usize, schema: Arc<Schema>, columns: Vec<Column>) -> Self {
        assert_eq!(schema.fields.len(), columns.len());
        let named = columns.into_iter().zip(schema.names()).map(|(column, name)| named(column, name));
        Self {
            data: DataFrame::new(rows, named.collect()).expect("the columns fit the frame"),
            schema,
            callables: Arc::default(),
        }
    }

    /// Replaces the column of that name, or adds it at the end.
    pub fn set(&mut self, name: impl Into<String>, column: impl Into<Column>) {
        let name: String = name.into();
        let column: Column = column.into();
        assert_eq!(column.len(), self.rows(), "the length of column `{name}`");
        let field = Field::new(name, column.ty().clone());
        let column = named(column, &field.name);
        // Polars' `with_column` indexes every name anew, which makes filling a wide frame quadratic.
        let index = Arc::make_mut(&mut self.schema).set(field);
        if index < self.data.width() {
            self.data.replace_column(index, column).expect("the column fits the frame");
        } else {
            // SAFETY: The length is checked above, and the schema had no such name.
            #[allow(unsafe_code)]
            unsafe {
                self.data.push_column_unchecked(column)
            };
        }
    }

    pub fn with(mut self, name: impl Into<String>, column: impl Into<Column>) -> Self {
        self.set(name, column);
        self
    }

    pub fn rows(&self) -> usize {
        self.data.height()
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn callables(&self) -> &[Callable] {
        &self.callables
    }

    pub fn set_callables(&mut self, callables: &[Callable]) {
        self.callables = callables.into();
    }

    fn column_slice(&self) -> &[Column] {
        Column::wrap_slice(self.data.columns())
    }

    pub fn columns(&self) -> impl Iterator<Item = (&Field, &Column)> {
        self.schema.fields.iter().zip(self.column_slice())
    }

    pub fn has(&self, name: &str) -> bool {
        self.schema.has(name)
    }

    pub fn column(&self, name: &str) -> Result<&Column> {
        Ok(&self.column_slice()[self.schema.find(name)?])
    }

    pub fn unit(&self, name: &str) -> Option<&str> {
        self.schema.get(name)?.unit.as_deref()
    }

    /// See [`Column::floats`].
    pub fn floats(&self, name: &str) -> Result<Cow<'_, [f64]>> {
        self.column(name)?.floats().with_context(|| format!("column `{name}`"))
    }

    /// See [`Column::numbers`].
    pub fn numbers<T: Number>(&self, name: &str) -> Result<Cow<'_, [T]>> {
        self.column(name)?.numbers().with_context(|| format!("column `{name}`"))
    }

    pub fn lists(&self, name: &str) -> Result<Lists> {
        self.column(name)?.lists().with_context(|| format!("column `{name}` is not a list"))
    }

    /// The rows that pass. The mask has as many rows as the frame.
    pub fn filter(&self, mask: &Mask) -> Self {
        if mask.passing() == self.rows() {
            return self.clone();
        }
        Self {
            data: self.data.filter_seq(&mask.to_polars()).expect("the mask fits the frame"),
            schema: self.schema.clone(),
            callables: self.callables.clone(),
        }
    }

    /// Polars would gather on several threads, which a caller that holds a lock cannot allow.
    fn map(&self, rows: usize, function: impl Fn(&Column) -> Column) -> Self {
        let columns = self.column_slice().iter().map(function).collect();
        Self { callables: self.callables.clone(), ..Self::assemble(rows, self.schema.clone(), columns) }
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self {
            data: self.data.slice(rows.start as i64, rows.len()),
            schema: self.schema.clone(),
            callables: self.callables.clone(),
        }
    }

    pub fn take(&self, rows: &[u32]) -> Self {
        self.map(rows.len(), |column| column.take(rows))
    }

    /// As [`Self::take`], with a row of nulls for each `None`.
    pub fn take_or_null(&self, rows: &[Option<u32>]) -> Self {
        match rows.iter().copied().collect::<Option<Vec<u32>>>() {
            Some(rows) => self.take(&rows),
            None => self.map(rows.len(), |column| column.take_or_null(rows)),
        }
    }

    /// A column that is named twice is taken once.
    pub fn select<S: AsRef<str>>(&self, names: impl IntoIterator<Item = S>) -> Result<Self> {
        let mut is_taken = vec![false; self.data.width()];
        let mut fields = Vec::new();
        let mut columns = Vec::new();
        for name in names {
            let index = self.schema.find(name.as_ref())?;
            if !std::mem::replace(&mut is_taken[index], true) {
                fields.push(self.schema.fields[index].clone());
                columns.push(self.column_slice()[index].clone());
            }
        }
        let selected = Self::from_columns(self.rows(), fields.into_iter().collect(), columns);
        Ok(Self { callables: self.callables.clone(), ..selected })
    }

    /// Frames of one schema, end to end.
    pub fn concat(schema: &Schema, frames: &[Self]) -> Result<Self> {
        let rows = frames.iter().map(Self::rows).sum();
        ensure!(rows < u32::MAX as usize, "{rows} rows are more than the {} that one task can hold", u32::MAX - 1);
        let join = |(index, field): (usize, &Field)| {
            Column::concat(&field.ty, frames.iter().map(|frame| frame.column_slice()[index].clone()))
        };
        let fields_per_thread = if frames.len() > 1 { MIN_SHARED_CELLS.div_ceil(rows + 1) } else { usize::MAX };
        let columns = schema.fields.par_iter().enumerate().with_min_len(fields_per_thread).map(join);
        Ok(Self::from_columns(rows, schema.clone(), columns.collect::<Result<_>>()?))
    }

    /// Each of its columns is one chunk.
    pub fn as_polars(&self) -> &DataFrame {
        &self.data
    }
}

fn named(column: Column, name: &str) -> polars_core::frame::column::Column {
    let column = Column::peel(column);
    if column.name() == name { column } else { column.with_name(name.into()) }
}
