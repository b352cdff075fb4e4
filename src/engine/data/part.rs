//! Some rows of a table, as a description of where their columns are.

use std::ops::{Deref, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cutflow_cache::Hash;
use cutflow_table::read::View;
use cutflow_table::{PART_ROWS, Scalar};
use foldhash::HashMap;
use indexmap::IndexSet;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::definer::{Audience, Definer};
use super::input_file::InputFile;
use super::selection::{Selection, Within};

/// A column that no table shows, with each row's [`Entrance::source`].
pub const SOURCE: &str = "#source";
/// The source of rows that may belong with any others, such as those that an outer join adds.
pub const ANY_SOURCE: u64 = 0;

/// Parts share their ancestors, so a chain of stages takes memory in proportion to its length.
#[derive(Clone)]
pub struct Part(Arc<PartData>);

pub struct PartData {
    /// Tells it from every other part of this process.
    pub serial: u64,
    pub rows: usize,
    pub node: Node,
    /// At least all those through which its rows came.
    pub entrances: Arc<[Entrance]>,
    /// Whether it, or a part that it depends on, takes rows from all over a table.
    pub(super) is_scattered: bool,
    /// The origins of the columns that have been asked for.
    pub(super) origins: Mutex<HashMap<String, Hash>>,
}

pub enum Node {
    /// These columns, and the others from `base`, which has the same rows.
    Own {
        cells: Cells,
        base: Option<Part>,
    },
    /// Columns that are computed from those of `base` when they are read, and the others from there.
    Defined {
        base: Part,
        definer: Arc<Definer>,
        audience: Audience,
    },
    /// Decoded when they are read.
    File {
        file: InputFile,
        view: View,
        first_row: usize,
    },
    /// End to end. `ends` has the row at which each ends.
    Concat {
        parts: Vec<Part>,
        ends: Vec<usize>,
    },
    Take {
        from: Part,
        selection: Selection,
    },
}

pub type Cells = Vec<(String, Cell)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Cell {
    Stored(Stored),
    Constant(Scalar),
    CountingFrom(u64),
    /// The base's [`SOURCE`], told apart by this number from the same source under another item of an axis.
    Salted(u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stored {
    Object(Hash),
    /// Small values sit inside their record.
    Inline(#[serde(with = "serde_bytes")] Vec<u8>),
}

/// Where rows entered the pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Entrance {
    /// Tells a file, a simulation or a command's output from others. Equal ids are one event only within a source.
    pub source: u64,
    /// If the rows have the column `file`.
    pub file: Option<NumberedFile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NumberedFile {
    /// The value of the column `file`.
    pub position: u64,
    /// See [`cutflow_api::events::MARK`].
    pub mark: u64,
    /// Whether the source is this file, and not a table that was made from several.
    pub is_source: bool,
}

impl Stored {
    pub fn hash(&self) -> Hash {
        match self {
            Self::Object(hash) => *hash,
            Self::Inline(bytes) => Hash::of(bytes),
        }
    }

    pub fn object(&self) -> Option<Hash> {
        if let Self::Object(hash) = self { Some(*hash) } else { None }
    }
}

impl Cell {
    pub fn object(&self) -> Option<Hash> {
        if let Self::Stored(stored) = self { stored.object() } else { None }
    }
}

pub fn find_cell<'a>(cells: &'a Cells, column: &str) -> Option<&'a Cell> {
    cells.iter().find(|(name, _)| name == column).map(|(_, cell)| cell)
}

pub fn salted(source: u64, salt: u64) -> u64 {
    if source == ANY_SOURCE { ANY_SOURCE } else { cutflow_numeric::mix(source, salt) }
}

/// The one value that all items have, if there are any and they agree.
fn common(mut values: impl Iterator<Item = u64>) -> Option<u64> {
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}

impl Deref for Part {
    type Target = PartData;

    fn deref(&self) -> &PartData {
        &self.0
    }
}

impl Part {
    pub fn new(rows: usize, node: Node, entrances: Arc<[Entrance]>) -> Self {
        let is_scattered = match &node {
            Node::File { .. } => false,
            Node::Own { base, .. } => base.as_ref().is_some_and(|base| base.is_scattered),
            Node::Defined { base, .. } => base.is_scattered,
            Node::Concat { parts, .. } => parts.iter().any(|part| part.is_scattered),
            Node::Take { from, selection } => from.is_scattered || scatters(from, selection),
        };
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let serial = NEXT.fetch_add(1, Relaxed);
        Self(Arc::new(PartData { serial, rows, node, entrances, is_scattered, origins: Mutex::default() }))
    }

    pub fn concat(mut parts: Vec<Part>) -> Self {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let mut ends = Vec::with_capacity(parts.len());
        let mut entrances = IndexSet::new();
        let mut rows = 0;
        for part in &parts {
            rows += part.rows;
            ends.push(rows);
            entrances.extend(part.entrances.iter().copied());
        }
        Self::new(rows, Node::Concat { parts, ends }, entrances.into_iter().collect())
    }

    pub fn take(&self, selection: &Selection) -> Self {
        if selection.span == (0..self.rows) && matches!(selection.within, Within::All) {
            return self.clone();
        }
        let mut entrances = self.entrances.clone();
        if entrances.len() > 1 && selection.span.len() < self.rows && matches!(self.node, Node::Concat { .. }) {
            let touched = self.pieces(selection.span.clone());
            let distinct: IndexSet<Entrance> =
                touched.iter().flat_map(|(part, _)| part.entrances.iter().copied()).collect();
            entrances = distinct.into_iter().collect();
        }
        Self::new(selection.rows, Node::Take { from: self.clone(), selection: selection.clone() }, entrances)
    }

    /// The same rows with more columns.
    pub fn with(self, cells: Cells) -> Self {
        if cells.is_empty() {
            return self;
        }
        let entrances = self.entrances.clone();
        Self::new(self.rows, Node::Own { cells, base: Some(self) }, entrances)
    }

    /// The same rows with the columns that a stage defines for this audience.
    pub fn defining(self, definer: Option<&Arc<Definer>>, audience: Audience) -> Self {
        let Some(definer) = definer.filter(|definer| !definer.columns(audience).is_empty()) else { return self };
        let entrances = self.entrances.clone();
        Self::new(self.rows, Node::Defined { base: self, definer: definer.clone(), audience }, entrances)
    }

    /// Without the columns that were defined for one task.
    pub fn as_stored(&self) -> &Self {
        if let Node::Defined { base, audience: Audience::Tasks, .. } = &self.node { base } else { self }
    }

    /// The same rows under an item of a stacked axis, which adds `cells` and makes their sources its own.
    pub fn under_axis(&self, mut cells: Cells, salt: u64) -> Self {
        cells.push((SOURCE.to_owned(), Cell::Salted(salt)));
        let resourced = |entrance: &Entrance| Entrance { source: salted(entrance.source, salt), ..*entrance };
        Self::new(
            self.rows,
            Node::Own { cells, base: Some(self.clone()) },
            self.entrances.iter().map(resourced).collect(),
        )
    }

    /// The parts that hold a span of its rows, each with those rows counted from its own start.
    pub fn pieces(&self, span: Range<usize>) -> Vec<(&Part, Range<usize>)> {
        let Node::Concat { parts, ends } = &self.node else { return vec![(self, span)] };
        let mut pieces = Vec::new();
        for index in ends.partition_point(|&end| end <= span.start)..parts.len() {
            let start = ends[index] - parts[index].rows;
            if start >= span.end {
                break;
            }
            pieces.push((&parts[index], span.start.max(start) - start..span.end.min(ends[index]) - start));
        }
        pieces
    }

    /// The source of all its rows, if they have just one.
    pub fn source(&self) -> Option<u64> {
        common(self.entrances.iter().map(|entrance| entrance.source))
    }

    /// The value of a hidden column, if this is one and all rows are known to agree in it.
    pub(super) fn hidden_constant(&self, column: &str) -> Option<u64> {
        match column {
            SOURCE => self.source(),
            cutflow_api::events::MARK => {
                common(self.entrances.iter().map(|entrance| entrance.file.map_or(0, |file| file.mark)))
            }
            _ => None,
        }
    }
}

/// Whether rows are taken in no order from several parts, so that each taker would have to load them all.
pub(super) fn scatters(from: &Part, selection: &Selection) -> bool {
    matches!(selection.within, Within::List { is_rising: false, .. }) && from.rows > 2 * PART_ROWS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(rows: usize, source: u64) -> Part {
        Part::new(rows, Node::Own { cells: Vec::new(), base: None }, [Entrance { source, file: None }].into())
    }

    #[test]
    fn a_span_is_found_in_the_parts_that_hold_it() {
        let whole = Part::concat(vec![part(3, 1), part(4, 1), part(5, 2)]);
        let spans = |span| Vec::from_iter(whole.pieces(span).into_iter().map(|(part, rows)| (part.rows, rows)));
        assert_eq!(spans(2..8), [(3, 2..3), (4, 0..4), (5, 0..1)]);
        assert_eq!(spans(3..7), [(4, 0..4)]);
    }

    #[test]
    fn a_span_within_one_source_has_that_source() {
        let whole = Part::concat(vec![part(3, 1), part(4, 1), part(5, 2)]);
        let source = |span| whole.take(&Selection::span(span)).source();
        assert_eq!([source(0..7), source(6..8), source(7..9)], [Some(1), None, Some(2)]);
    }
}
