//! A number that tells a file by its first rows, for events that have no id but their file and entry.
//!
//! It stays the same when the file is renamed, moved in a list, saved in another format or with its columns in another
//! order. So such events keep their side of a split, and their fold.

use cutflow_api::prelude::*;
use cutflow_numeric::mix;
use cutflow_table::read::{ColumnarFile, TextSink};

const COLUMNS: usize = 3;
const ROWS: usize = 16;

/// The first few by name. Floats come first, since flags and counts are often the same in two files.
pub fn marking_columns(file: &Schema) -> Schema {
    let item_type = |field: &Field| if let Type::List(item) = &field.ty { (**item).clone() } else { field.ty.clone() };
    let mut fields = Vec::from_iter(file.fields.iter().filter(|field| item_type(field).is_number()));
    fields.sort_by_key(|field| (!item_type(field).is_float(), &field.name));
    fields.into_iter().take(COLUMNS).cloned().collect()
}

fn mark_of(columns: &[Column]) -> Result<u64> {
    let mut mark = 0;
    for column in columns {
        let first = column.slice(0..column.len().min(ROWS));
        let items = first.lists().map_or(first, |lists| lists.values);
        for &value in items.floats()?.iter() {
            mark = mix(mark, if value.is_nan() { 0 } else { u64::from((value as f32).to_bits()) });
        }
    }
    Ok(mark)
}

pub fn of_columnar(file: &ColumnarFile) -> Result<u64> {
    let first_rows = |name: &str| file.column(name, 0..file.rows().min(ROWS));
    mark_of(&marking_columns(file.schema()).names().map(first_rows).collect::<Result<Vec<_>>>()?)
}

/// Takes the mark from a text file's first part, and then stops the reading with an error.
#[derive(Default)]
pub struct TextMark(pub Option<u64>);

impl TextSink for TextMark {
    fn part(&mut self, frame: Frame) -> Result<()> {
        // Only now are the columns' types known.
        let frame = frame.select(marking_columns(frame.schema()).names())?;
        self.0 = Some(mark_of(&Vec::from_iter(frame.columns().map(|(_, column)| column.clone())))?);
        bail!("the rest is not needed")
    }

    fn start_again(&mut self) {}
}
