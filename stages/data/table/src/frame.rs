//! Named columns of one length, in memory.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use cutflow_expr::{Expr, Input, Operand, Truth};
use polars_core::prelude::{DataFrame, IntoColumn};
use rayon::prelude::*;

use crate::{Column, Field, Lists, Mask, Number, Passing, Schema};

/// Copying fewer cells is not worth another thread.
const MIN_SHARED_CELLS: usize = 1 << 16;

#[derive(Clone, Debug, Default)]
pub struct Frame {
    rows: usize,
    schema: Schema,
    columns: Vec<Column>,
}

impl Frame {
    /// A frame with no columns yet.
    pub fn new(rows: usize) -> Self {
        Self { rows, ..Self::default() }
    }

    pub fn empty(schema: &Schema) -> Self {
        Self::from_columns(0, schema.clone(), schema.fields.iter().map(|field| Column::nulls(&field.ty, 0)).collect())
    }

    pub fn from_columns(rows: usize, schema: Schema, columns: Vec<Column>) -> Self {
        assert!(schema.fields.len() == columns.len() && columns.iter().all(|column| column.len() == rows));
        Self { rows, schema, columns }
    }

    /// Replaces the column of that name, or adds it at the end.
    pub fn set(&mut self, name: impl Into<String>, column: impl Into<Column>) {
        let (name, column): (String, Column) = (name.into(), column.into());
        assert_eq!(column.len(), self.rows, "the length of column `{name}`");
        let index = self.schema.set(Field::new(name, column.ty().clone()));
        self.columns.splice(index..self.columns.len().min(index + 1), [column]);
    }

    pub fn with(mut self, name: impl Into<String>, column: impl Into<Column>) -> Self {
        self.set(name, column);
        self
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn columns(&self) -> impl Iterator<Item = (&Field, &Column)> {
        self.schema.fields.iter().zip(&self.columns)
    }

    pub fn has(&self, name: &str) -> bool {
        self.schema.has(name)
    }

    pub fn column(&self, name: &str) -> Result<&Column> {
        Ok(&self.columns[self.schema.find(name)?])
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

    pub fn input(&self, name: &str) -> Option<Input<'_>> {
        self.columns[self.schema.position(name)?].input()
    }

    /// Calls `evaluate` with a way to look up the expression's columns, lists included.
    fn with_operands<T>(
        &self,
        expr: &Expr,
        evaluate: impl for<'a> FnOnce(&'a dyn Fn(&str) -> Option<Operand<'a>>) -> Result<T, cutflow_expr::Error>,
    ) -> Result<T> {
        let lists = expr.columns().into_iter().filter_map(|name| Some((name, self.column(name).ok()?.lists()?)));
        let lists: Vec<(&str, Lists)> = lists.collect();
        let operand = |name: &str| match lists.iter().find(|(list, _)| *list == name) {
            Some((_, lists)) => Some(Operand { offsets: Some(lists.offsets[..].into()), items: lists.values.input()? }),
            None => self.input(name).map(Operand::from),
        };
        evaluate(&operand).with_context(|| format!("in `{expr}`"))
    }

    /// A bare column keeps its type. Anything else is bool, i64, f64 or text, or a list of one of those.
    pub fn evaluate(&self, expr: &Expr) -> Result<Column> {
        if let Some(name) = expr.as_column() {
            return self.column(name).cloned();
        }
        self.with_operands(expr, |operands| {
            Ok(match expr.evaluate_lists(self.rows, operands)? {
                Operand { offsets: Some(offsets), items } => Column::from_lists(&offsets, items),
                Operand { offsets: None, items } => items.into(),
            })
        })
    }

    /// An expression's values as f64, with NaN for null.
    pub fn evaluate_floats(&self, expr: &Expr) -> Result<Cow<'_, [f64]>> {
        if let Some(name) = expr.as_column() {
            return self.floats(name);
        }
        let floats = self.with_operands(expr, |operands| {
            let Operand { offsets, items } = expr.evaluate_lists(self.rows, operands)?;
            Ok(offsets.is_none().then(|| items.into_floats()))
        })?;
        Ok(floats.with_context(|| format!("`{expr}` is a list, not a number"))?.into())
    }

    pub fn test(&self, condition: &Expr) -> Result<Vec<Truth>> {
        self.with_operands(condition, |operands| condition.test(self.rows, operands))
    }

    /// The rows for which a condition holds.
    pub fn cut(&self, condition: &Expr) -> Result<Passing> {
        let truths = self.test(condition)?;
        let rows: Vec<u32> = (0..self.rows as u32).filter(|&row| truths[row as usize] == Truth::True).collect();
        let unknown = truths.iter().filter(|&&truth| truth == Truth::Unknown).count();
        Ok(Passing { mask: Mask::from_rows(&rows, self.rows), unknown })
    }

    /// The rows that pass. The mask has as many rows as the frame.
    pub fn filter(&self, mask: &Mask) -> Self {
        self.map(mask.passing(), |column| column.filter(mask))
    }

    fn map(&self, rows: usize, function: impl Fn(&Column) -> Column) -> Self {
        Self { rows, schema: self.schema.clone(), columns: self.columns.iter().map(function).collect() }
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        self.map(rows.len(), |column| column.slice(rows.clone()))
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

    pub fn select<S: AsRef<str>>(&self, names: impl IntoIterator<Item = S>) -> Result<Self> {
        let indices = names.into_iter().map(|name| self.schema.find(name.as_ref())).collect::<Result<Vec<_>>>()?;
        let schema = indices.iter().map(|&index| self.schema.fields[index].clone()).collect();
        Ok(Self {
            rows: self.rows,
            schema,
            columns: indices.iter().map(|&index| self.columns[index].clone()).collect(),
        })
    }

    /// Frames of one schema, end to end.
    pub fn concat(schema: &Schema, frames: &[Self]) -> Result<Self> {
        let rows = frames.iter().map(Self::rows).sum();
        ensure!(rows < u32::MAX as usize, "{rows} rows are more than the {} that one task can hold", u32::MAX - 1);
        let join = |(index, field): (usize, &Field)| {
            Column::concat(&field.ty, frames.iter().map(|frame| frame.columns[index].clone()))
        };
        let fields_per_thread = if frames.len() > 1 { MIN_SHARED_CELLS.div_ceil(rows + 1) } else { usize::MAX };
        let columns = schema.fields.par_iter().enumerate().with_min_len(fields_per_thread).map(join);
        Ok(Self { rows, schema: schema.clone(), columns: columns.collect::<Result<_>>()? })
    }

    pub(crate) fn to_polars(&self) -> Result<DataFrame> {
        let named = self.columns().map(|(field, column)| column.series.clone().with_name(field.name.as_str().into()));
        Ok(DataFrame::new(self.rows, named.map(IntoColumn::into_column).collect())?)
    }
}
