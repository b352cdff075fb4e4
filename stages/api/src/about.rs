//! The pipeline as a report shows it.

use cutflow_table::Scalar;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct About {
    pub version: String,
    pub description: String,
    /// Each parameter's dotted name and its value, sorted.
    pub params: Vec<(String, String)>,
    /// Sorted by name. A fanned-out stage appears once.
    pub stages: Vec<AboutStage>,
    /// Pairs of positions in `stages`, from producer to consumer.
    pub edges: Vec<(usize, usize)>,
    pub inputs: Vec<AboutInput>,
    pub checks: Vec<AboutCheck>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AboutStage {
    pub name: String,
    pub kind: String,
    /// Its axes, files and settings, each with the values that its instances ran with. Only a stage that the report
    /// depends on has any.
    pub settings: Vec<(String, Vec<String>)>,
    /// The positions in `params` of those that it uses.
    pub params: Vec<usize>,
}

/// An input of the report. Its numbers are positions in `stages`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AboutInput {
    pub name: String,
    /// The stages whose output it is.
    pub makers: Vec<usize>,
    /// Those and all that they need, in the order of the work.
    pub behind: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AboutCheck {
    pub verdict: Verdict,
    /// The first of `moved`.
    pub differences: Vec<Difference>,
    pub moved: usize,
    pub unmet: Vec<Unmet>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub name: String,
    pub passed: bool,
    /// False for a known disagreement, which is shown and does not fail.
    pub enforced: bool,
    /// One line: what was compared, or what moved.
    pub summary: String,
}

/// An assertion with the first rows that fail it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unmet {
    pub condition: String,
    pub columns: Vec<String>,
    /// Each row's number, from 1, and its cells in those columns.
    pub rows: Vec<(usize, Vec<Scalar>)>,
}

const MISSING: &str = "(missing)";
const PRESENT: &str = "(present)";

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

impl Difference {
    pub fn new(row: &str, column: &str, old: Scalar, new: Scalar) -> Self {
        Self { row: row.to_owned(), column: column.to_owned(), old, new, tolerance: None }
    }

    pub fn in_words(row: &str, column: &str, old: &str, new: &str) -> Self {
        Self::new(row, column, Scalar::Text(old.to_owned()), Scalar::Text(new.to_owned()))
    }

    pub fn only_in_old(row: &str, column: &str) -> Self {
        Self::in_words(row, column, PRESENT, MISSING)
    }

    pub fn only_in_new(row: &str, column: &str) -> Self {
        Self::in_words(row, column, MISSING, PRESENT)
    }

    pub fn is_new_column(&self) -> bool {
        self.row.is_empty() && self.old == Scalar::Text(MISSING.to_owned())
    }
}
