//! A table as people read it: each value rounded to its errors, and beside them.

use anyhow::Result;

use crate::errors::{Errors, Extent};
use crate::{Frame, Scalar};

/// Digits shown of a number that has no error.
const SIGNIFICANT_DIGITS: i32 = 5;
/// The smallest error of a number sets its digits, until the largest has this many.
const MAX_ERROR_DIGITS: i32 = 3;
/// Outside these powers of ten, a number is written with an exponent.
const PLAIN_POWERS: std::ops::RangeInclusive<i32> = -4..=8;

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Text(String),
    Number(Rounded),
}

/// `(value ± stat ± syst) × 10^exponent`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rounded {
    pub value: String,
    pub stat: Option<Sides>,
    pub syst: Option<Sides>,
    pub exponent: Option<i32>,
}

/// The digits of an error, with no signs.
#[derive(Clone, Debug, PartialEq)]
pub struct Sides {
    pub down: String,
    pub up: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    Plain,
    /// For math mode.
    Latex,
    /// The notation of a figure's labels.
    Markup,
}

#[derive(Clone, Debug)]
pub struct Heading {
    pub name: String,
    pub unit: Option<String>,
    pub numeric: bool,
}

/// The cells of a frame, in which the [errors](crate::errors) of a column have joined it.
#[derive(Clone, Debug)]
pub struct Grid {
    pub headings: Vec<Heading>,
    pub rows: Vec<Vec<Cell>>,
}

impl Grid {
    /// For looking at a table, so it never fails. Errors that contradict each other stay in their columns.
    pub fn of(frame: &Frame) -> Self {
        Self::detailed(frame).unwrap_or_else(|_| {
            let row = |row| frame.columns().map(|(_, column)| Cell::of(column.get(row), None)).collect();
            Self { headings: Heading::all(frame), rows: (0..frame.rows()).map(row).collect() }
        })
    }

    /// Intervals' ends and systematic sources also keep their own columns.
    pub fn detailed(frame: &Frame) -> Result<Self> {
        let mut details = Vec::new();
        for errors in frame.schema().names().map(|name| Errors::for_text(frame.schema(), name)) {
            details.extend(errors.details().into_iter().map(str::to_owned));
        }
        Self::keeping(frame, &details)
    }

    /// Of the columns that join another, only `kept` are also shown alone.
    pub fn keeping(frame: &Frame, kept: &[String]) -> Result<Self> {
        let errors = Vec::from_iter(frame.schema().names().map(|name| Errors::for_text(frame.schema(), name)));
        let joined: foldhash::HashSet<&str> = errors.iter().flat_map(Errors::columns).collect();
        let sources = errors.iter().flat_map(|errors| &errors.sources);
        let sources: foldhash::HashSet<&str> = sources.flat_map(|(_, columns)| columns.names()).collect();
        let mut grid = Self { headings: Vec::new(), rows: vec![Vec::new(); frame.rows()] };
        for (heading, errors) in Heading::all(frame).into_iter().zip(&errors) {
            if joined.contains(heading.name.as_str()) && !kept.contains(&heading.name) {
                continue;
            }
            let cells = if sources.contains(heading.name.as_str()) {
                frame.column(&heading.name)?.scalars().into_iter().map(Cell::of_error).collect()
            } else {
                Cell::column(frame, errors, None)?
            };
            for (row, cell) in grid.rows.iter_mut().zip(cells) {
                row.push(cell);
            }
            grid.headings.push(heading);
        }
        Ok(grid)
    }

    /// What the two errors of a column are, if it has two.
    pub fn legend(&self, column: usize) -> Option<&'static str> {
        let has_both =
            |row: &Vec<Cell>| matches!(row[column], Cell::Number(Rounded { stat: Some(_), syst: Some(_), .. }));
        self.rows.iter().any(has_both).then_some("± stat ± syst")
    }

    /// A column's heading with its [`Self::legend`].
    pub fn title(&self, column: usize) -> String {
        match self.legend(column) {
            Some(legend) => format!("{} {legend}", self.headings[column]),
            None => self.headings[column].to_string(),
        }
    }

    pub fn titles(&self) -> impl Iterator<Item = String> {
        (0..self.headings.len()).map(|column| self.title(column))
    }
}

impl Heading {
    fn all(frame: &Frame) -> Vec<Self> {
        let heading = |field: &crate::Field| Self {
            name: field.name.clone(),
            unit: field.unit.clone(),
            numeric: field.ty.is_number(),
        };
        frame.schema().fields.iter().map(heading).collect()
    }
}

/// Gives the power of ten of the first digit: 2 for 354.
pub fn power_of_ten(value: f64) -> i32 {
    // Through text, because a logarithm misplaces exact powers of ten.
    format!("{value:e}").split_once('e').and_then(|(_, power)| power.parse().ok()).unwrap_or(0)
}

/// Gives the first three digits, truncated and not rounded: 354 for 0.3546.
fn leading_digits(value: f64) -> u32 {
    let text = format!("{value:e}");
    let digits = text.chars().take_while(|&c| c != 'e').filter_map(|c| c.to_digit(10));
    digits.chain([0, 0]).take(3).fold(0, |number, digit| 10 * number + digit)
}

/// `value / 10^exponent`, rounded at the digit that stands for `10^last`.
fn rounded(value: f64, last: i32, exponent: Option<i32>) -> String {
    let steps = (value / libm::exp10(last.into())).round() + 0.0;
    let last = last - exponent.unwrap_or(0);
    format!("{:.*}", (-last).max(0) as usize, steps * libm::exp10(last.into()))
}

/// The power of ten of an error's last digit, by the Particle Data Group's rule: an error whose leading digits are 100 to
/// 354 keeps two of them, 355 to 949 one, and 950 to 999 becomes 1000 and keeps two.
fn last_digit(error: f64) -> i32 {
    power_of_ten(error) - i32::from(leading_digits(error) < 355)
}

/// A number with so many decimals. One that rounds to zero has no sign.
pub fn fixed(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$}");
    match text.strip_prefix('-') {
        Some(digits) if digits.chars().all(|c| c == '0' || c == '.') => digits.to_owned(),
        _ => text,
    }
}

impl Cell {
    pub fn of(value: Scalar, error: Option<f64>) -> Self {
        Self::with_errors(value, error.filter(|&error| error > 0.0).map(Extent::symmetric), None)
    }

    /// An error that stands alone, with the digits that it would have beside a value.
    fn of_error(error: Scalar) -> Self {
        let size = error.as_float().map(f64::abs);
        match Self::of(error, size) {
            Self::Number(number) => Self::Number(Rounded { stat: None, ..number }),
            text => text,
        }
    }

    /// Errors of no size are left out.
    pub fn with_errors(value: Scalar, stat: Option<Extent>, syst: Option<Extent>) -> Self {
        let [stat, syst] = [stat, syst].map(|error| error.filter(|error| error.larger().is_normal()));
        let exact = |value: String| Self::Number(Rounded { value, ..Rounded::default() });
        match (value.as_float(), value) {
            (Some(value), _) if value.is_finite() && stat.or(syst).is_some() => {
                Self::Number(Rounded::measured(value, stat, syst))
            }
            (_, Scalar::Float(value)) if value.is_normal() => Self::Number(Rounded::bare(value)),
            (_, Scalar::Float(0.0)) => exact("0".to_owned()),
            (_, Scalar::Int(value)) => exact(value.to_string()),
            (_, Scalar::List(items)) => {
                let items: Vec<String> = items.into_iter().map(|item| Self::of(item, None).to_string()).collect();
                Self::Text(format!("[{}]", items.join(", ")))
            }
            (_, other) => Self::Text(other.to_string()),
        }
    }

    /// The cells of the column that has these errors, rounded to them or else to so many `decimals`.
    pub fn column(frame: &Frame, errors: &Errors, decimals: Option<usize>) -> Result<Vec<Self>> {
        let values = frame.column(&errors.value)?.scalars();
        let mut cells = Vec::with_capacity(values.len());
        for ((value, stat), syst) in values.into_iter().zip(errors.quoted_stat(frame)?).zip(errors.syst(frame)?) {
            cells.push(match (value.as_float(), decimals) {
                (Some(value), Some(decimals)) if value.is_finite() => {
                    Self::Number(Rounded::by(|number| fixed(number, decimals), value, stat, syst))
                }
                _ => Self::with_errors(value, stat, syst),
            });
        }
        Ok(cells)
    }
}

impl Rounded {
    fn by(round: impl Fn(f64) -> String, value: f64, stat: Option<Extent>, syst: Option<Extent>) -> Self {
        let sides = |error: Extent| Sides { down: round(error.down), up: round(error.up) };
        Self { value: round(value), stat: stat.map(sides), syst: syst.map(sides), exponent: None }
    }

    fn measured(value: f64, stat: Option<Extent>, syst: Option<Extent>) -> Self {
        let sizes = stat.iter().chain(&syst).flat_map(|error| [error.down, error.up]).filter(|size| size.is_normal());
        let largest = sizes.clone().fold(0.0, f64::max);
        let finest = sizes.map(last_digit).min().unwrap_or(0);
        let last = finest.max(power_of_ten(largest) + 1 - MAX_ERROR_DIGITS);
        let rounds_up = leading_digits(largest) >= 950 && last == power_of_ten(largest);
        let shown = if rounds_up { libm::exp10((last + 1).into()) } else { largest };
        let exponent = Some(power_of_ten(value.abs().max(shown))).filter(|power| !PLAIN_POWERS.contains(power));
        // The quotient of 0.095 and 0.01 falls just short of 9.5.
        let raise = |size: f64| if size == largest { shown } else { size };
        let [stat, syst] = [stat, syst].map(|error| error.map(|e| Extent { down: raise(e.down), up: raise(e.up) }));
        Self { exponent, ..Self::by(|number| rounded(number, last, exponent), value, stat, syst) }
    }

    fn bare(value: f64) -> Self {
        let power = power_of_ten(value);
        let exponent = Some(power).filter(|power| !PLAIN_POWERS.contains(power));
        let last = power + 1 - SIGNIFICANT_DIGITS;
        let digits = rounded(value, if exponent.is_some() { last } else { last.min(0) }, exponent);
        let value = if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits };
        Self { value: value.to_owned(), exponent, ..Self::default() }
    }

    pub fn has_error(&self) -> bool {
        self.stat.is_some() || self.syst.is_some()
    }

    /// As a table has it, whose heading says what two errors are.
    pub fn in_table(&self, notation: Notation) -> String {
        self.written(notation, self.syst.is_some() && self.stat.is_none())
    }

    /// As a sentence has it, with `(stat)` and `(syst)` if it has a systematic error.
    pub fn in_sentence(&self, notation: Notation) -> String {
        self.written(notation, self.syst.is_some())
    }

    fn written(&self, notation: Notation, names_errors: bool) -> String {
        let mut text = self.value.clone();
        for (name, sides) in [("stat", &self.stat), ("syst", &self.syst)] {
            let Some(Sides { down, up }) = sides else { continue };
            text += &match notation {
                Notation::Latex if up == down => format!(" \\pm {up}"),
                Notation::Latex => format!("\\,{{}}^{{+{up}}}_{{-{down}}}"),
                _ if up == down => format!(" ± {up}"),
                Notation::Markup => format!(" ^{{+{up}}}_{{-{down}}}"),
                Notation::Plain => format!(" +{up} -{down}"),
            };
            match notation {
                _ if !names_errors => {}
                Notation::Latex => text += &format!("\\,(\\mathrm{{{name}}})"),
                _ => text += &format!(" ({name})"),
            }
        }
        if let Some(power) = self.exponent {
            if self.has_error() {
                text = format!("({text})");
            }
            text += &match notation {
                Notation::Plain => format!("e{power}"),
                Notation::Latex => format!(" \\times 10^{{{power}}}"),
                Notation::Markup => format!("×10^{{{power}}}"),
            };
        }
        if notation == Notation::Markup { text.replace('-', "−") } else { text }
    }
}

impl std::fmt::Display for Cell {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Number(number) => f.write_str(&number.in_table(Notation::Plain)),
        }
    }
}

impl std::fmt::Display for Heading {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.unit {
            Some(unit) => write!(f, "{} [{unit}]", self.name),
            None => f.write_str(&self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_rounded_as_the_particle_data_group_does() {
        for (value, error, expected) in [
            // The first two are the examples in the Review of Particle Physics.
            (0.827, Some(0.119), "0.83 ± 0.12"),
            (0.827, Some(0.367), "0.8 ± 0.4"),
            // As `pdg.utils.pdg_round` has them.
            (1.23456, Some(0.3546), "1.23 ± 0.35"),
            (1.23456, Some(0.9496), "1.2 ± 0.9"),
            (1.23456, Some(0.355), "1.2 ± 0.4"),
            (0.827, Some(0.096), "0.83 ± 0.10"),
            (0.827, Some(0.001), "0.8270 ± 0.0010"),
            (12345.6, Some(420.0), "12300 ± 400"),
            (-0.001, Some(0.5), "0.0 ± 0.5"),
            (1.234e-7, Some(5e-9), "(1.23 ± 0.05)e-7"),
            (0.123456789, Some(0.0), "0.12346"),
            (1234567.8, None, "1234568"),
            (2.5e-9, None, "2.5e-9"),
            (100.0, None, "100"),
        ] {
            assert_eq!(Cell::of(Scalar::Float(value), error).to_string(), expected);
        }
    }

    #[test]
    fn the_smallest_error_sets_the_digits() {
        let even = |size| Some(Extent::symmetric(size));
        for (value, stat, syst, expected) in [
            (12.3456, even(0.41), even(0.14), "12.35 ± 0.41 ± 0.14"),
            (12.3456, even(0.412), even(0.00021), "12.346 ± 0.412 ± 0.000"),
            (12.3456, Some(Extent { down: 0.4, up: 0.6 }), even(0.5), "12.3 +0.6 -0.4 ± 0.5"),
            (12.3456, Some(Extent { down: 0.49, up: 0.51 }), None, "12.3 ± 0.5"),
            (1.0, Some(Extent { down: 0.05, up: 0.0 }), None, "1.00 +0.00 -0.05"),
            (12.3456, None, even(0.5), "12.3 ± 0.5 (syst)"),
            (1.234e-7, even(5e-9), even(7e-9), "(1.23 ± 0.05 ± 0.07)e-7"),
        ] {
            assert_eq!(Cell::with_errors(Scalar::Float(value), stat, syst).to_string(), expected);
        }
        assert_eq!([fixed(-0.001, 2), fixed(-0.01, 2)], ["0.00", "-0.01"]);
    }
}
