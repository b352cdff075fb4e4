//! A table as people read it: each value rounded to its error, and beside it.

use crate::{Frame, Scalar};

/// Digits shown of a number that has no error.
const SIGNIFICANT_DIGITS: i32 = 5;
/// Outside these powers of ten, a number is written with an exponent.
const PLAIN_POWERS: std::ops::RangeInclusive<i32> = -4..=8;

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Text(String),
    /// `(value ± error) × 10^exponent`.
    Number {
        value: String,
        error: Option<String>,
        exponent: Option<i32>,
    },
}

#[derive(Clone, Debug)]
pub struct Heading {
    pub name: String,
    pub unit: Option<String>,
    pub numeric: bool,
}

/// The cells of a frame, in which a column `x_error` has joined the column `x`.
#[derive(Clone, Debug)]
pub struct Grid {
    pub headings: Vec<Heading>,
    pub rows: Vec<Vec<Cell>>,
}

impl Grid {
    pub fn of(frame: &Frame) -> Self {
        let error_of = |name: &str| {
            let error = frame.column(&format!("{name}_error")).ok().filter(|error| error.ty().is_float());
            error.filter(|_| frame.schema().get(name).is_some_and(|field| field.ty.is_number()))
        };
        let shown: Vec<_> = frame
            .columns()
            .filter(|(field, _)| field.name.strip_suffix("_error").is_none_or(|name| error_of(name).is_none()))
            .map(|(field, column)| (field, column, error_of(&field.name)))
            .collect();
        let row = |row| {
            shown
                .iter()
                .map(move |(_, values, errors)| Cell::of(values.get(row), errors.and_then(|e| e.get(row).as_float())))
        };
        let headings = shown.iter().map(|(field, ..)| Heading {
            name: field.name.clone(),
            unit: field.unit.clone(),
            numeric: field.ty.is_number(),
        });
        Self { headings: headings.collect(), rows: (0..frame.rows()).map(|index| row(index).collect()).collect() }
    }
}

fn power_of_ten(value: f64) -> i32 {
    // Through text, because a logarithm misplaces exact powers of ten.
    format!("{value:e}").split_once('e').and_then(|(_, power)| power.parse().ok()).unwrap_or(0)
}

/// The first three, cut off and not rounded: 354 for 0.3546.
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

impl Cell {
    pub fn of(value: Scalar, error: Option<f64>) -> Self {
        match (value.as_float(), error, value) {
            (Some(value), Some(error), _) if value.is_finite() && error.is_normal() && error > 0.0 => {
                Self::measured(value, error)
            }
            (_, _, Scalar::Float(value)) if value.is_normal() => Self::bare(value),
            (_, _, Scalar::Float(0.0)) => Self::Number { value: "0".to_owned(), error: None, exponent: None },
            (_, _, Scalar::Int(value)) => Self::Number { value: value.to_string(), error: None, exponent: None },
            (_, _, Scalar::List(items)) => {
                let items: Vec<String> = items.into_iter().map(|item| Self::of(item, None).to_string()).collect();
                Self::Text(format!("[{}]", items.join(", ")))
            }
            (_, _, other) => Self::Text(other.to_string()),
        }
    }

    /// The Particle Data Group's rule: an error whose leading digits are 100 to 354 keeps two of them, 355 to 949 one,
    /// and 950 to 999 becomes 1000 and keeps two.
    fn measured(value: f64, error: f64) -> Self {
        let power = power_of_ten(error);
        let leading = leading_digits(error);
        let error = if leading >= 950 { libm::exp10((power + 1).into()) } else { error };
        let last = if leading < 355 { power - 1 } else { power };
        let exponent = Some(power_of_ten(value.abs().max(error))).filter(|power| !PLAIN_POWERS.contains(power));
        Self::Number { value: rounded(value, last, exponent), error: Some(rounded(error, last, exponent)), exponent }
    }

    fn bare(value: f64) -> Self {
        let power = power_of_ten(value);
        let exponent = Some(power).filter(|power| !PLAIN_POWERS.contains(power));
        let last = power + 1 - SIGNIFICANT_DIGITS;
        let digits = rounded(value, if exponent.is_some() { last } else { last.min(0) }, exponent);
        let value = if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits };
        Self::Number { value: value.to_owned(), error: None, exponent }
    }
}

impl std::fmt::Display for Cell {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(value) | Self::Number { value, error: None, exponent: None } => f.write_str(value),
            Self::Number { value, error: None, exponent: Some(exponent) } => write!(f, "{value}e{exponent}"),
            Self::Number { value, error: Some(error), exponent: None } => write!(f, "{value} ± {error}"),
            Self::Number { value, error: Some(error), exponent: Some(exponent) } => {
                write!(f, "({value} ± {error})e{exponent}")
            }
        }
    }
}

impl std::fmt::Display for Heading {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)?;
        self.unit.iter().try_for_each(|unit| write!(f, " [{unit}]"))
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
}
