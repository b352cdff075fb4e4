//! The one rule for which columns hold the errors of a column `x`. Tables, figures and HEPData records all follow it.
//!
//! | Error | Symmetric | Asymmetric |
//! |---|---|---|
//! | Statistical | `x_error` | `x_error_up` and `x_error_down`, or the interval's ends `x_low` and `x_high` |
//! | Systematic | `x_syst` | `x_syst_up` and `x_syst_down`, or the ends `x_syst_low` and `x_syst_high` |
//! | One source of that | `x_syst_NAME` | `x_syst_NAME_up` and `x_syst_NAME_down` |
//!
//! The sources add in quadrature.

use anyhow::{Result, ensure};

use crate::{Frame, Schema};

/// An interval whose sides differ by less than this share of their mean is quoted as its `_error`.
const LEAST_ASYMMETRY: f64 = 0.1;
/// A total that was typed with few digits may differ by this share from its sources' sum in quadrature.
const TOTAL_TOLERANCE: f64 = 0.1;

/// How far an error reaches below and above its value. Neither side is negative.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Extent {
    pub down: f64,
    pub up: f64,
}

/// An error for each row, or `None` where it is null or not finite.
pub type Extents = Vec<Option<Extent>>;

impl Extent {
    pub fn symmetric(size: f64) -> Self {
        Self { down: size.abs(), up: size.abs() }
    }

    /// The reach of two signed shifts. If both go one way, the other side is 0.
    pub fn of_shifts(first: f64, second: f64) -> Self {
        Self { down: (-first).max(-second).max(0.0) + 0.0, up: first.max(second).max(0.0) + 0.0 }
    }

    pub fn in_quadrature(self, other: Self) -> Self {
        Self { down: libm::hypot(self.down, other.down), up: libm::hypot(self.up, other.up) }
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self::of_shifts(-self.down * factor, self.up * factor)
    }

    pub fn larger(self) -> f64 {
        self.down.max(self.up)
    }

    fn is_nearly_symmetric(self) -> bool {
        (self.up - self.down).abs() <= LEAST_ASYMMETRY * 0.5 * (self.up + self.down)
    }
}

/// The columns of one error.
#[derive(Clone, Debug, PartialEq)]
pub enum ErrorColumns {
    Symmetric(String),
    /// Sizes above and below. In a row where either is negative, they are the signed shifts of two variations.
    Sides {
        up: String,
        down: String,
    },
    /// The ends of an interval.
    Ends {
        low: String,
        high: String,
    },
}

impl ErrorColumns {
    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Symmetric(name) => vec![name],
            Self::Sides { up, down } => vec![up, down],
            Self::Ends { low, high } => vec![low, high],
        }
    }

    /// This error of the column `value`.
    pub fn extents(&self, frame: &Frame, value: &str) -> Result<Extents> {
        // A null is read as NaN.
        let known = |numbers: &[f64], extent: Extent| numbers.iter().all(|number| number.is_finite()).then_some(extent);
        let mut extents = Vec::with_capacity(frame.rows());
        match self {
            Self::Symmetric(name) => {
                extents.extend(frame.floats(name)?.iter().map(|&size| known(&[size], Extent::symmetric(size))));
            }
            Self::Sides { up, down } => {
                for (&up, &down) in frame.floats(up)?.iter().zip(frame.floats(down)?.iter()) {
                    let extent = if up < 0.0 || down < 0.0 { Extent::of_shifts(up, down) } else { Extent { down, up } };
                    extents.push(known(&[up, down], extent));
                }
            }
            Self::Ends { low, high } => {
                let values = frame.floats(value)?;
                for ((&low, &high), &value) in frame.floats(low)?.iter().zip(frame.floats(high)?.iter()).zip(&*values) {
                    extents.push(known(&[low, high, value], Extent::of_shifts(low - value, high - value)));
                }
            }
        }
        Ok(extents)
    }
}

/// The columns that go with one column of numbers. Of several spellings of an error, each row takes the first it has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Errors {
    pub value: String,
    /// `x_error_up` and `x_error_down`, then `x_low` and `x_high`, then `x_error`.
    pub stat: Vec<ErrorColumns>,
    /// The spellings of `x_syst`, in the same order.
    pub total: Vec<ErrorColumns>,
    /// The systematic sources with their names, in the order of the columns.
    pub sources: Vec<(String, ErrorColumns)>,
}

impl Errors {
    /// It has no columns if `value` is not a column of numbers.
    pub fn of(schema: &Schema, value: &str) -> Self {
        let mut errors = Self { value: value.to_owned(), ..Self::default() };
        let is_number = |name: &str| schema.get(name).is_some_and(|field| field.ty.is_number());
        if !is_number(value) {
            return errors;
        }
        let is_there = |columns: &ErrorColumns| columns.names().into_iter().all(is_number);
        let sides = |stem: &str| ErrorColumns::Sides { up: format!("{stem}_up"), down: format!("{stem}_down") };
        let ends = |stem: &str| ErrorColumns::Ends { low: format!("{stem}_low"), high: format!("{stem}_high") };
        let error = format!("{value}_error");
        let syst = format!("{value}_syst");
        let prefix = format!("{syst}_");
        errors.stat.extend([sides(&error), ends(value), ErrorColumns::Symmetric(error)].into_iter().filter(is_there));
        errors.total.extend([sides(&syst), ends(&syst), ErrorColumns::Symmetric(syst)].into_iter().filter(is_there));

        for column in schema.names() {
            let Some(source) = column.strip_prefix(&prefix) else { continue };
            if !is_number(column) || errors.columns().contains(&column) {
                continue;
            }
            let name = source.strip_suffix("_up").or(source.strip_suffix("_down")).unwrap_or(source);
            let pair = sides(&format!("{prefix}{name}"));
            if !is_there(&pair) {
                errors.sources.push((source.to_owned(), ErrorColumns::Symmetric(column.to_owned())));
            } else if name != source {
                // A source that is given both ways counts once, by its sides.
                errors.sources.push((name.to_owned(), pair));
            }
        }
        errors
    }

    /// As [`Self::of`], for a number that is written out. With no other error, `x_low` and `x_high` may be a bin's edges.
    pub fn for_text(schema: &Schema, value: &str) -> Self {
        let mut errors = Self::of(schema, value);
        if matches!(errors.stat[..], [ErrorColumns::Ends { .. }]) && !errors.has_syst() {
            errors.stat.clear();
        }
        errors
    }

    /// Every column but the value's own.
    pub fn columns(&self) -> Vec<&str> {
        let sources = self.sources.iter().map(|(_, columns)| columns);
        self.stat.iter().chain(&self.total).chain(sources).flat_map(ErrorColumns::names).collect()
    }

    /// The columns that say more than a value with its two errors does: an interval's ends, and the sources.
    pub fn details(&self) -> Vec<&str> {
        let ends = self.stat.iter().filter(|columns| matches!(columns, ErrorColumns::Ends { .. }));
        ends.chain(self.sources.iter().map(|(_, columns)| columns)).flat_map(ErrorColumns::names).collect()
    }

    pub fn has_syst(&self) -> bool {
        !self.total.is_empty() || !self.sources.is_empty()
    }

    /// The statistical error, as an error bar shows it.
    pub fn stat(&self, frame: &Frame) -> Result<Extents> {
        self.first_known(&self.stat, frame)
    }

    /// The statistical error as text quotes it: `x_error` stands for an interval that is nearly symmetric.
    pub fn quoted_stat(&self, frame: &Frame) -> Result<Extents> {
        let mut extents = self.stat(frame)?;
        if let [ErrorColumns::Ends { .. }, symmetric] = &self.stat[..] {
            for (extent, symmetric) in extents.iter_mut().zip(symmetric.extents(frame, &self.value)?) {
                if symmetric.is_some() && extent.is_some_and(Extent::is_nearly_symmetric) {
                    *extent = symmetric;
                }
            }
        }
        Ok(extents)
    }

    /// The whole systematic error. A source that is null in a row does not apply to it.
    ///
    /// Beside sources, `x_syst` may be meant as their total or as one more. So it is refused unless it is their total.
    pub fn syst(&self, frame: &Frame) -> Result<Extents> {
        let mut sums: Extents = vec![None; frame.rows()];
        for (_, columns) in &self.sources {
            for (sum, extent) in sums.iter_mut().zip(columns.extents(frame, &self.value)?) {
                if let Some(extent) = extent {
                    *sum = Some(sum.unwrap_or_default().in_quadrature(extent));
                }
            }
        }
        if self.total.is_empty() {
            return Ok(sums);
        }
        let mut totals = self.first_known(&self.total, frame)?;
        for (row, (total, sum)) in totals.iter_mut().zip(sums).enumerate() {
            let (Some(total), Some(sum)) = (total, sum) else { continue };
            let name = &self.value;
            ensure!(
                (total.larger() - sum.larger()).abs() <= TOTAL_TOLERANCE * total.larger(),
                "in row {}, `{name}_syst` is {:.3e}, and the columns `{name}_syst_NAME` add up to {:.3e} in quadrature. \
                 If it is one more source, give it a name too, as in `{name}_syst_other`. If it is another kind of total, \
                 leave out either it or them",
                row + 1,
                total.larger(),
                sum.larger()
            );
            *total = Extent { down: total.down.max(sum.down), up: total.up.max(sum.up) };
        }
        Ok(totals)
    }

    fn first_known(&self, spellings: &[ErrorColumns], frame: &Frame) -> Result<Extents> {
        let mut extents = vec![None; frame.rows()];
        for columns in spellings {
            for (known, extent) in extents.iter_mut().zip(columns.extents(frame, &self.value)?) {
                *known = known.or(extent);
            }
        }
        Ok(extents)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(cells: &[(&str, f64)]) -> Frame {
        cells.iter().fold(Frame::new(1).with("x", vec![10.0]), |frame, &(name, cell)| frame.with(name, vec![cell]))
    }

    fn syst(cells: &[(&str, f64)]) -> Result<Option<[f64; 2]>> {
        let frame = row(cells);
        Ok(Errors::of(frame.schema(), "x").syst(&frame)?[0].map(|extent| [extent.down, extent.up]))
    }

    #[test]
    fn sources_add_in_quadrature_on_each_side() {
        assert_eq!(syst(&[("x_syst_a", 3.0), ("x_syst_b", -4.0), ("x_syst_c", f64::NAN)]).unwrap(), Some([5.0, 5.0]));
        let sides = [("x_syst_a", 12.0), ("x_syst_b_down", 5.0), ("x_syst_b_up", 9.0)];
        assert_eq!(syst(&sides).unwrap(), Some([13.0, 15.0]));
        assert_eq!(syst(&[("x_syst_b_up", -2.0), ("x_syst_b_down", 1.0)]).unwrap(), Some([2.0, 1.0]));
        assert_eq!(syst(&[("x_syst_low", 9.0), ("x_syst_high", 12.0)]).unwrap(), Some([1.0, 2.0]));
        assert_eq!(syst(&[("x_system", 1.0)]).unwrap(), None);
    }

    #[test]
    fn a_total_beside_sources_must_be_theirs() {
        assert_eq!(syst(&[("x_syst", 5.0), ("x_syst_a", 3.0), ("x_syst_b", 4.0)]).unwrap(), Some([5.0, 5.0]));
        let refusal = syst(&[("x_syst", 5.0), ("x_syst_lumi", 2.0)]).unwrap_err();
        assert!(refusal.to_string().contains("x_syst_other"));
    }

    #[test]
    fn text_quotes_an_interval_only_if_it_is_lopsided() {
        let quoted = |cells: &[(&str, f64)]| {
            let frame = row(cells);
            Errors::for_text(frame.schema(), "x").quoted_stat(&frame).unwrap()[0]
        };
        assert_eq!(quoted(&[("x_error", 1.0), ("x_low", 9.0), ("x_high", 11.05)]), Some(Extent::symmetric(1.0)));
        assert_eq!(quoted(&[("x_error", 1.0), ("x_low", 9.0), ("x_high", 11.5)]), Some(Extent { down: 1.0, up: 1.5 }));
        assert_eq!(quoted(&[("x_low", 9.0), ("x_high", 11.5)]), None);
    }
}
