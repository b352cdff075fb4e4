//! Guesses, from their names and first rows, which of a file's columns a physicist would look at first.

use std::cmp::Reverse;

use anyhow::Result;
use cutflow_api::settings::references;
use cutflow_expr::Expr;
use cutflow_table::{Field, Type};
use foldhash::HashMap;

use crate::cli::preview::Table;

const SAMPLE_ROWS: usize = 1000;
const MAX_PLOTTED: usize = 12;
/// So many columns are decoded at most, in the search for those that vary.
const MAX_SAMPLED: usize = 100;
pub const MASS_WORDS: [&str; 2] = ["mass", "m"];
pub const MOMENTUM_WORDS: [&str; 2] = ["pt", "p"];
const ID_WORDS: [&str; 8] = ["event", "evt", "run", "lumi", "luminosityblock", "entry", "id", "index"];

/// A column of numbers, or of lists of them.
pub struct Sample<'a> {
    pub field: &'a Field,
    /// The finite values in the first rows, rising.
    pub values: Vec<f64>,
}

/// Whether a name starts or ends with one of these words, as `Muon_pt`, `pt1` and `mass [GeV]` do.
pub fn is_called(field: &Field, wanted: &[&str]) -> bool {
    let name = field.name.split(['[', '(']).next().unwrap_or_default().to_lowercase();
    let words = || name.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    // `m_` and `p_` start all names in some styles.
    let first = words().next().filter(|word| word.len() > 1);
    first.into_iter().chain(words().next_back()).any(|word| wanted.contains(&word))
}

/// The columns most worth a histogram: kinematics before other floats, and the larger collections first.
pub fn likeliest(table: &Table) -> Vec<Sample<'_>> {
    let fields = &table.schema().fields;
    let collection = |field: &Field| field.name.split_once(['_', '.']).map(|(prefix, _)| prefix.to_owned());
    let mut sizes: HashMap<Option<String>, usize> = HashMap::default();
    for field in fields.iter() {
        *sizes.entry(collection(field)).or_default() += 1;
    }

    let item = |field: &Field| if let Type::List(item) = &field.ty { (**item).clone() } else { field.ty.clone() };
    // An axis cannot have `@` in an item, and a reference would be filled in.
    let is_usable = |field: &&Field| !field.name.contains('@') && references(&field.name).next().is_none();
    let mut candidates: Vec<&Field> = fields.iter().filter(|field| item(field).is_number()).filter(is_usable).collect();
    candidates.sort_by_cached_key(|field| {
        let is_kinematic = (is_called(field, &MASS_WORDS) && !field.ty.is_list()) || is_called(field, &["pt", "eta"]);
        (
            is_called(field, &ID_WORDS) && !item(field).is_float(),
            !item(field).is_float(),
            !is_kinematic,
            Reverse(sizes[&collection(field)]),
        )
    });
    let mut varying = Vec::new();
    let mut constant = Vec::new();
    for sample in candidates.into_iter().take(MAX_SAMPLED).filter_map(|field| Sample::of(table, field).ok()) {
        if sample.values.first() == sample.values.last() {
            constant.push(sample);
        } else {
            varying.push(sample);
        }
        if varying.len() == MAX_PLOTTED {
            break;
        }
    }
    constant.truncate(MAX_PLOTTED);
    if varying.is_empty() { constant } else { varying }
}

impl<'a> Sample<'a> {
    fn of(table: &Table, field: &'a Field) -> Result<Self> {
        let column = table.head(&field.name, SAMPLE_ROWS)?;
        let items = column.lists().map_or(column, |lists| lists.values);
        let mut values: Vec<f64> = items.floats()?.iter().copied().filter(|value| value.is_finite()).collect();
        values.sort_by(f64::total_cmp);
        Ok(Self { field, values })
    }

    /// As an expression spells it.
    pub fn name(&self) -> String {
        Expr::column(&self.field.name).to_string()
    }

    /// The value with this percentage below it, in as few digits as keep it within a tenth of the central half's width.
    pub fn percentile(&self, percent: usize) -> Option<f64> {
        let at = |percent: usize| self.values.get(self.values.len() * percent / 100).copied();
        let value = at(percent)?;
        let slack = (at(75)? - at(25)?) / 10.0;
        let mut rounded = (0..=16).filter_map(|digits| format!("{value:.digits$e}").parse::<f64>().ok());
        rounded.find(|rounded| (rounded - value).abs() <= slack)
    }
}
