//! Sums that a file keeps beside its table, such as that of the generator's weights before any skim.

use anyhow::{Context, Result, bail, ensure};
use cutflow_expr::unknown_name;
use cutflow_numeric::Sum;
use cutflow_root::histogram::{self, Missing, Object};
use rayon::prelude::*;

use super::{Backend, ColumnarFile, View};

/// What stands for a total among the columns that a stage reads of a file.
pub fn name_of_total(source: &str) -> String {
    format!("sum({source})")
}

pub(super) fn source_of_total(name: &str) -> Option<&str> {
    name.strip_prefix("sum(")?.strip_suffix(')')
}

impl ColumnarFile {
    /// The sum of one of its columns, of `tree/branch`, of a histogram, or of `histogram[bin]`. `None` if the file has
    /// no such thing.
    pub fn total(&self, source: &str) -> Result<Option<Sum>> {
        if self.schema.has(source) {
            return self.sum_of(source).map(Some);
        }
        match &self.backend {
            Backend::Blocks(_) => Ok(None),
            Backend::Friends(friends) => friends.tables[0].total(source),
            Backend::Root(_) => match source.rsplit_once('/') {
                Some((tree, branch)) if cutflow_root::has_tree(self.file.clone(), tree)? => {
                    let view = View::of_tree(Some(tree.to_owned()));
                    let tree = Self::of(self.file.clone(), &view)?.context("it is not a ROOT file")?;
                    tree.schema.has(branch).then(|| tree.sum_of(branch)).transpose()
                }
                _ => self.total_of_histogram(source),
            },
        }
    }

    /// One that cannot be summed is an error of the stage that wants it, and here only differs from any that can.
    pub(super) fn hash_of_total(&self, source: &str) -> [u8; 32] {
        let mut hash = Self::ABSENT;
        match self.total(source) {
            Ok(None) => {}
            Ok(Some(total)) => {
                hash[0] = 1;
                let mut rest = total;
                for word in hash[8..].chunks_mut(8) {
                    let value = rest.value();
                    word.copy_from_slice(&value.to_le_bytes());
                    rest.add(-value);
                }
            }
            Err(_) => hash[0] = 2,
        }
        hash
    }

    fn sum_of(&self, name: &str) -> Result<Sum> {
        let field = &self.schema.fields[self.find(name)?];
        field.require_readable()?;
        ensure!(!field.ty.is_list(), "`{name}` is a {}, where one number for each entry is wanted", field.ty);
        let sum_of_part = |rows| {
            let column = self.column(name, rows)?;
            ensure!(column.null_count() == 0, "`{name}` has missing values");
            Ok(Sum::of(&column.floats()?))
        };
        let sums = Vec::from_iter(crate::parts(self.rows())).into_par_iter().map(sum_of_part);
        let mut total = Sum::default();
        for sum in &sums.collect::<Result<Vec<_>>>()? {
            total += sum;
        }
        Ok(total)
    }

    fn total_of_histogram(&self, source: &str) -> Result<Option<Sum>> {
        let with_bin = source.strip_suffix(']').and_then(|rest| rest.split_once('['));
        let path = with_bin.map_or(source, |(path, _)| path);
        let histogram = match histogram::read(self.file.clone(), path) {
            Ok(Object::Histogram(histogram)) => histogram,
            Ok(_) => bail!("`{path}` is not a histogram of counts"),
            Err(error) if error.is::<Missing>() => return Ok(None),
            Err(error) => return Err(error),
        };
        let cells = &histogram.only()?.cells;
        let mut total = Sum::default();
        match (with_bin, histogram.axes.as_slice()) {
            (None, _) => {
                for (_, count) in cells.filled() {
                    total.add(count.sum);
                }
            }
            (Some((_, bin)), [axis]) => {
                let number = bin_number(bin.trim(), axis.bins.count(), &axis.labels);
                total.add(cells.get(number.with_context(|| format!("in `{path}`"))? as u128).sum);
            }
            (Some(_), axes) => bail!("`{path}` has {} axes, so one number names no bin", axes.len()),
        }
        Ok(Some(total))
    }
}

/// `bin` is a number as ROOT counts them, or a label, which needs quotes only if it looks like a number.
fn bin_number(bin: &str, bins: usize, labels: &[String]) -> Result<usize> {
    if let Ok(number) = bin.parse::<i64>() {
        ensure!(
            (1..=bins as i64).contains(&number),
            "there is no bin {number}: they count from 1 to {bins}, as in ROOT"
        );
        return Ok(number as usize);
    }
    let label = bin.trim_matches(['"', '\'']);
    let position = labels.iter().position(|known| known == label);
    Ok(1 + position.with_context(|| unknown_name("label", label, labels.iter().map(String::as_str)))?)
}
