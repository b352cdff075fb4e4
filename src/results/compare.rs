//! Finds the cells in which two tables differ.

use anyhow::{Result, anyhow};
pub use cutflow_api::Difference;
use cutflow_table::{Frame, Scalar, Type};
use foldhash::HashMap;

/// So many leading columns are tried as a key.
const MAX_GUESSED_KEY: usize = 4;

/// A pair of cells, with their rows.
pub struct Cells<'a> {
    pub column: &'a str,
    pub old: &'a Scalar,
    pub new: &'a Scalar,
    pub old_row: usize,
    pub new_row: usize,
}

pub struct Comparison<'a> {
    pub old: &'a Frame,
    pub new: &'a Frame,
    /// The columns that match rows. With none, they are matched by position.
    pub key: &'a [String],
    /// Whether `new` may have more columns than `old` and, if there is a key, more rows.
    pub allows_extra: bool,
}

/// Whether two cells are the same value. An integer equals the float of the same value.
pub fn same(old: &Scalar, new: &Scalar) -> bool {
    match (old, new) {
        (Scalar::Float(a), Scalar::Float(b)) => a == b || (a.is_nan() && b.is_nan()),
        (Scalar::Int(whole), Scalar::Float(float)) | (Scalar::Float(float), Scalar::Int(whole)) => {
            *whole as f64 == *float && *whole == *float as i128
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

/// The fewest leading columns that tell both tables' rows apart, if those are all text or integers.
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

/// A row's name, and its positions in the two tables.
struct Match {
    name: String,
    old: Option<usize>,
    new: Option<usize>,
}

impl Comparison<'_> {
    fn rows_by_position(&self) -> Result<Vec<Match>> {
        let longer = if self.old.rows() > self.new.rows() { self.old } else { self.new };
        let labels = longer.schema().fields.iter().take_while(|field| field.ty == Type::Text && longer.rows() > 1);
        let labels: Vec<String> = labels.map(|field| field.name.clone()).collect();
        let mut rows = Vec::new();
        for (row, label) in row_names(longer, &labels)?.into_iter().enumerate() {
            let name = if label.is_empty() { format!("row {}", row + 1) } else { format!("row {} ({label})", row + 1) };
            let position = |frame: &Frame| if row < frame.rows() { Some(row) } else { None };
            rows.push(Match { name, old: position(self.old), new: position(self.new) });
        }
        Ok(rows)
    }

    fn rows_by_key(&self) -> Result<Vec<Match>> {
        let ambiguous = |name: &str| anyhow!("the `key` does not tell the rows apart: two have {name}");
        let mut rows = Vec::new();
        let mut positions = HashMap::default();
        for (row, name) in row_names(self.old, self.key)?.into_iter().enumerate() {
            if positions.insert(name.clone(), rows.len()).is_some() {
                return Err(ambiguous(&name));
            }
            rows.push(Match { name, old: Some(row), new: None });
        }
        for (row, name) in row_names(self.new, self.key)?.into_iter().enumerate() {
            match positions.get(&name) {
                Some(&position) if rows[position].new.is_some() => return Err(ambiguous(&name)),
                Some(&position) => rows[position].new = Some(row),
                None if self.allows_extra => {}
                None => {
                    positions.insert(name.clone(), rows.len());
                    rows.push(Match { name, old: None, new: Some(row) });
                }
            }
        }
        Ok(rows)
    }

    /// `judge` says whether two cells agree, and within what tolerance.
    pub fn differences(&self, judge: impl Fn(Cells<'_>) -> (bool, Option<f64>)) -> Result<Vec<Difference>> {
        let mut found = Vec::new();
        let mut shared = Vec::new();
        for (field, old) in self.old.columns() {
            match self.new.column(&field.name) {
                Ok(new) => shared.push((&field.name, old, new)),
                Err(_) => found.push(Difference::only_in_old("", &field.name)),
            }
        }
        if !self.allows_extra {
            let added = self.new.schema().names().filter(|name| !self.old.has(name));
            found.extend(added.map(|name| Difference::only_in_new("", name)));
        }
        if self.key.iter().any(|name| self.old.has(name) != self.new.has(name)) && !found.is_empty() {
            return Ok(found);
        }
        for row in if self.key.is_empty() { self.rows_by_position()? } else { self.rows_by_key()? } {
            let (Some(old_row), Some(new_row)) = (row.old, row.new) else {
                let one_sided = if row.old.is_some() { Difference::only_in_old } else { Difference::only_in_new };
                found.push(one_sided(&row.name, ""));
                continue;
            };
            for (column, old, new) in &shared {
                let old = old.get(old_row);
                let new = new.get(new_row);
                if let (false, tolerance) = judge(Cells { column, old: &old, new: &new, old_row, new_row }) {
                    found.push(Difference { tolerance, ..Difference::new(&row.name, column, old, new) });
                }
            }
        }
        Ok(found)
    }
}
