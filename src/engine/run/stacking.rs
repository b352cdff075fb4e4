//! The columns of a table whose tasks decide them, as those that read files do.
//!
//! A file with no rows has no say in the types, and nor has a column with no values. So `tag` is text whether its empty
//! cells share a file with the others or have one of their own.

use std::borrow::Cow;

use anyhow::Result;
use cutflow_table::{Scalar, Schema};
use foldhash::HashSet;

use super::sink::{Fill, Made};
use crate::engine::data::part::Cell;

#[derive(Default)]
pub struct OpenSchema {
    schema: Option<Schema>,
    /// The first task that gave rows.
    first: Option<usize>,
    /// The columns that have had no value so far.
    valueless: HashSet<String>,
    /// What was added last, unless it had columns without values. Most tasks repeat it.
    last: Option<Schema>,
}

impl OpenSchema {
    /// `name` says what to call a task's table in an error. `fills` are the columns that are added to it.
    pub fn add(&mut self, made: &Made, fills: &[&Fill], name: &dyn Fn(usize) -> String, task: usize) -> Result<()> {
        let (schema, rows, cells) = match made {
            Made::Part(part) => (&part.schema, part.rows, part.cells.as_slice()),
            Made::File { schema, rows, .. } => (schema, *rows, &[][..]),
            Made::Blob(_) | Made::Original { .. } => return Ok(()),
        };
        let mut schema = Cow::Borrowed(schema);
        for fill in fills {
            schema.to_mut().fields.push(fill.column.clone());
        }
        let schema = &*schema;
        if rows == 0 || self.last.as_ref() == Some(schema) {
            self.schema.get_or_insert_with(|| schema.clone());
            return Ok(());
        }
        let nulls = schema.names().zip(cells).filter(|(_, cell)| matches!(cell, Cell::Constant(Scalar::Null)));
        let valueless: HashSet<String> = nulls.map(|(name, _)| name.to_owned()).collect();
        self.last = valueless.is_empty().then(|| schema.clone());
        let (Some(first), Some(so_far)) = (self.first, &mut self.schema) else {
            self.schema = Some(schema.clone());
            self.first = Some(task);
            self.valueless = valueless;
            return Ok(());
        };
        let mut schema = schema.clone();
        take_types(&mut schema, &valueless, so_far);
        take_types(so_far, &self.valueless, &schema);
        self.valueless.retain(|name| valueless.contains(name));
        *so_far = so_far.stack_files(&name(first), &schema, &name(task))?;
        Ok(())
    }

    /// `None` if no task gave a table.
    pub fn finish(self) -> Option<Schema> {
        self.schema
    }
}

/// Those of the fills whose columns something that a task made lacks.
pub fn lacked<'a>(fills: &[&'a Fill], made: &Made) -> Vec<&'a Fill> {
    let names: HashSet<&str> = match made {
        _ if fills.is_empty() => return Vec::new(),
        Made::Part(part) => part.schema.names().collect(),
        Made::File { schema, .. } => schema.names().collect(),
        _ => return Vec::new(),
    };
    fills.iter().copied().filter(|fill| !names.contains(fill.column.name.as_str())).collect()
}

fn take_types(schema: &mut Schema, columns: &HashSet<String>, from: &Schema) {
    for field in schema.fields.iter_mut().filter(|field| columns.contains(&field.name)) {
        if let Some(other) = from.get(&field.name) {
            field.ty = other.ty.clone();
        }
    }
}
