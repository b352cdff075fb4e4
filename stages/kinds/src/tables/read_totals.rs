//! The part of `read` that sums a number over all files, such as the generator's weights, into a constant column.

use anyhow::anyhow;
use cutflow_api::FileFault;
use cutflow_api::prelude::*;
use cutflow_numeric::Sum;
use cutflow_table::read::{ColumnarFile, name_of_total};
use indexmap::IndexMap;

use super::read_defaults::Defaults;

/// What each new column sums. Of several sources, a file gives the first that it has.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Totals(IndexMap<String, Vec<String>>);

/// One file's share of each total, if it has one.
pub type Shares = Vec<Option<Sum>>;

impl Totals {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// What they depend on in a file with these columns.
    pub fn reads(&self, file: &Schema) -> Vec<String> {
        self.0
            .values()
            .flatten()
            .map(|source| if file.has(source) { source.clone() } else { name_of_total(source) })
            .collect()
    }

    pub fn shares(&self, file: &ColumnarFile) -> Result<Shares> {
        let mut shares = Vec::new();
        for (name, sources) in &self.0 {
            let first = sources.iter().find_map(|source| file.total(source).transpose());
            shares.push(first.transpose().with_context(|| format!("the total `{name}` cannot be summed"))?);
        }
        Ok(shares)
    }

    /// Adds the columns. Data has no generator's weights, so a total that no file has is no error.
    pub fn fill(&self, files: &[&Shares], defaults: &Defaults, out: &mut dyn Sink) -> Result<()> {
        for (index, (name, sources)) in self.0.iter().enumerate() {
            let source = sources.join("` or `");
            let having = files.iter().position(|shares| shares[index].is_some());
            let lacking = files.iter().position(|shares| shares[index].is_none());
            let value = match (having, lacking) {
                (Some(having), Some(lacking)) => {
                    let cause = anyhow!("only the first has `{source}`, so the total `{name}` would be too small");
                    return Err(FileFault::at([having, lacking], cause));
                }
                (Some(_), None) => {
                    let mut total = Sum::default();
                    for share in files.iter().filter_map(|shares| shares[index].as_ref()) {
                        total += share;
                    }
                    Scalar::Float(total.value())
                }
                (None, _) => defaults.named(name).unwrap_or_else(|| {
                    out.warn(format!("no file has `{source}`, so `{name}` is null. `defaults` can give it a value"));
                    Scalar::Null
                }),
            };
            ensure!(value == Scalar::Null || value.as_float().is_some(), "the default of `{name}` is not a number");
            out.fill("table", Field::new(name, Type::F64), value);
        }
        Ok(())
    }
}
