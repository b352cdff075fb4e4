//! Finds the cells in which two tables differ.

use anyhow::{Result, bail};
use cutflow_table::{Frame, Scalar, Type};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

pub const MISSING: &str = "(missing)";
const PRESENT: &str = "(present)";
/// So many leading columns are tried as a key.
const MAX_GUESSED_KEY: usize = 4;

/// A cell that moved or, with an empty `row` or `column`, a whole column or row that only one table has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    pub row: String,
    pub column: String,
    pub old: Scalar,
    pub new: Scalar,
    /// How far it may move, if at all.
    pub tolerance: Option<f64>,
}

/// A pair of cells, with their rows.
pub struct Cells<'a> {
    pub column: &'a str,
    pub old: (usize, &'a Scalar),
    pub new: (usize, &'a Scalar),
}

pub struct Comparison<'a> {
    pub old: &'a Frame,
    pub new: &'a Frame,
    /// The columns that match rows. With none, they are matched by position.
    pub key: &'a [String],
    /// Whether `new` may have more columns than `old` and, if there is a key, more rows.
    pub allows_extra: bool,
}

/// Whether two cells are the same value. A whole number equals the float of the same value.
pub fn same(old: &Scalar, new: &Scalar) -> bool {
    match (old, new) {
        (Scalar::Float(a), Scalar::Float(b)) => a == b || (a.is_nan() && b.is_nan()),
        (Scalar::Int(whole), Scalar::Float(float)) | (Scalar::Float(float), Scalar::Int(whole)) => {
            *whole as f64 == *float
        }
        _ => old == new || old.to_string().trim() == new.to_string().trim(),
    }
}

fn row_names(frame: &Frame, key: &[String]) -> Result<Vec<String>> {
    let columns = key.iter().map(|name| Ok((name, frame.column(name)?))).collect::<Result<Vec<_>>>()?;
    let spell = |cell: Scalar| {
        if let Scalar::Float(value) = cell { value.to_string() } else { cell.to_string().trim().to_owned() }
    };
    let name = |row| {
        columns.iter().map(|(name, column)| format!("{name}={}", spell(column.get(row)))).collect::<Vec<_>>().join(", ")
    };
    Ok((0..frame.rows()).map(name).collect())
}

/// The fewest leading columns that tell both tables' rows apart, if those are all text or whole numbers.
pub fn guess_key(old: &Frame, new: &Frame) -> Vec<String> {
    let is_label =
        |field: &&cutflow_table::Field| (field.ty == Type::Text || field.ty.is_whole()) && new.has(&field.name);
    let leading: Vec<String> =
        old.schema().fields.iter().take_while(is_label).take(MAX_GUESSED_KEY).map(|field| field.name.clone()).collect();
    let is_unique = |frame: &Frame, key: &[String]| {
        row_names(frame, key).is_ok_and(|names| names.iter().collect::<foldhash::HashSet<_>>().len() == names.len())
    };
    let lengths = (0..=leading.len()).filter(|&length| length < old.schema().fields.len());
    lengths
        .map(|length| &leading[..length])
        .find(|key| is_unique(old, key) && is_unique(new, key))
        .unwrap_or_default()
        .to_vec()
}

/// A row's name, and its positions in the old table and the new.
type Match = (String, Option<usize>, Option<usize>);

impl Comparison<'_> {
    fn rows(&self) -> Result<Vec<Match>> {
        let (old, new) = (self.old.rows(), self.new.rows());
        if self.key.is_empty() {
            let longer = if old > new { self.old } else { self.new };
            let labels = longer.schema().fields.iter().take_while(|field| field.ty == Type::Text && longer.rows() > 1);
            let labels = row_names(longer, &labels.map(|field| field.name.clone()).collect::<Vec<_>>())?;
            let name = |row: usize| {
                if labels[row].is_empty() {
                    format!("row {}", row + 1)
                } else {
                    format!("row {} ({})", row + 1, labels[row])
                }
            };
            return Ok((0..longer.rows())
                .map(|row| (name(row), (row < old).then_some(row), (row < new).then_some(row)))
                .collect());
        }
        let (mut rows, mut positions) = (Vec::new(), HashMap::default());
        for (is_new, frame) in [(false, self.old), (true, self.new)] {
            for (row, name) in row_names(frame, self.key)?.into_iter().enumerate() {
                let position =
                    *positions.entry(name.clone()).or_insert_with(|| (rows.push((name, None, None)), rows.len() - 1).1);
                let (name, old, new) = &mut rows[position];
                if (if is_new { new } else { &mut *old }).replace(row).is_some()
                    && (old.is_some() || !self.allows_extra)
                {
                    bail!("the `key` does not tell the rows apart: two have {name}");
                }
            }
        }
        rows.retain(|(_, old, _)| old.is_some() || !self.allows_extra);
        Ok(rows)
    }

    /// `judge` says whether two cells agree, and within what tolerance.
    pub fn differences(&self, judge: impl Fn(Cells<'_>) -> (bool, Option<f64>)) -> Result<Vec<Difference>> {
        let one_sided = |row: &str, column: &str, in_old: bool| {
            let [old, new] =
                if in_old { [PRESENT, MISSING] } else { [MISSING, PRESENT] }.map(|word| Scalar::Text(word.to_owned()));
            Difference { row: row.to_owned(), column: column.to_owned(), old, new, tolerance: None }
        };
        let mut found: Vec<Difference> = self
            .old
            .schema()
            .names()
            .filter(|name| !self.new.has(name))
            .map(|name| one_sided("", name, true))
            .collect();
        found.extend(
            self.new
                .schema()
                .names()
                .filter(|name| !self.old.has(name) && !self.allows_extra)
                .map(|name| one_sided("", name, false)),
        );
        if self.key.iter().any(|name| self.old.has(name) != self.new.has(name)) && !found.is_empty() {
            return Ok(found);
        }
        let shared: Vec<_> = self
            .old
            .columns()
            .filter_map(|(field, old)| Some((&field.name, old, self.new.column(&field.name).ok()?)))
            .collect();
        for (row, old_row, new_row) in self.rows()? {
            let (Some(old_row), Some(new_row)) = (old_row, new_row) else {
                found.push(one_sided(&row, "", old_row.is_some()));
                continue;
            };
            for (column, old, new) in &shared {
                let (old, new) = (old.get(old_row), new.get(new_row));
                if let (false, tolerance) = judge(Cells { column, old: (old_row, &old), new: (new_row, &new) }) {
                    found.push(Difference { row: row.clone(), column: (*column).clone(), old, new, tolerance });
                }
            }
        }
        Ok(found)
    }
}
