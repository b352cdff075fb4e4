//! The numbers that moved, as `diff` and `run --moved` print them.

use cutflow_core::engine::Engine;
use cutflow_core::results::compare::Difference;
use cutflow_core::results::moved::{self, Moved};
use cutflow_core::wording::abridged;
use cutflow_table::Scalar;
use cutflow_table::display::Cell;

use super::document::{Document, Style};

const MAX_CELLS_SHOWN: usize = 40;
const FILES_SHOWN: usize = 3;

/// `names` head the columns of the old values and the new.
pub fn write(document: &mut Document, moved: &Moved, [old, new]: [&str; 2]) {
    document.heading(&format!("{}{}", moved.table, if moved.summarised { " (summary)" } else { "" }));
    let rows = moved.differences.iter().take(MAX_CELLS_SHOWN).map(line);
    let total = moved.differences.len();
    if moved.differences.iter().all(|difference| difference.row.is_empty()) {
        document.table(["column", old, new, "change"], 1..4, rows.map(|[_, rest @ ..]| rest), total);
    } else {
        document.table(["row", "column", old, new, "change"], 2..5, rows, total);
    }
}

fn rounded(value: &Scalar) -> String {
    Cell::of(value.clone(), None).to_string()
}

fn line(Difference { row, column, old, new, .. }: &Difference) -> [String; 5] {
    let mut change = String::new();
    if let (Some(old), Some(new)) = (old.as_float(), new.as_float()) {
        let percent = 100.0 * (new - old) / old.abs();
        change = match percent.abs() {
            0.05..1e4 => format!("{percent:+.1}%"),
            _ => format!("{}{}", if new > old { "+" } else { "" }, rounded(&Scalar::Float(new - old))),
        };
    }
    let look_alike = rounded(old).trim() == rounded(new).trim();
    let spell = |value: &Scalar| if look_alike { value.to_json().to_string() } else { rounded(value) };
    [row.clone(), column.clone(), spell(old), spell(new), change]
}

/// `changed_in_place` are the input files whose old values are gone, although their descriptions are as before.
pub fn since_last_run(engine: &Engine<'_>, changed_in_place: &[String]) -> String {
    let mut document = Document::new(Style::Terminal);
    for (name, outcome) in moved::since_last_run(engine) {
        match outcome {
            Ok(moved) => write(&mut document, &moved, ["before", "now"]),
            Err(error) => document.heading(&format!("{name} may differ: {error:#}.")),
        }
    }
    if !changed_in_place.is_empty() {
        let files = abridged(changed_in_place, FILES_SHOWN, ", ");
        document.heading(&format!("Values in {files} changed, so the tables that show its columns may differ."));
    }
    document.finish()
}
