//! Where a value's error bars and boxes come from.

use cutflow_figure::Point;
use cutflow_table::errors::{ErrorColumns, Errors};

use cutflow_api::prelude::*;

pub enum Spans {
    None,
    /// The lengths down and up.
    Lengths([Expr; 2]),
    /// Read as they are, so that neighbouring bins meet exactly.
    Ends([Expr; 2]),
    Statistical(Errors),
    Systematic(Errors),
}

impl Spans {
    /// The bars of `value`. `given` are the user's own: none, one, or down and up.
    pub fn bars(schema: &Schema, value: &Expr, given: &[Expr]) -> Self {
        let (Some(name), []) = (value.as_column(), given) else { return Self::given(given) };
        if let Some(edges) = bin_edges(schema, name) {
            return Self::Ends(edges);
        }
        let errors = Errors { total: Vec::new(), sources: Vec::new(), ..Errors::of(schema, name) };
        match errors.stat.first() {
            None => Self::None,
            Some(ErrorColumns::Ends { low, high }) => Self::Ends([Expr::column(low), Expr::column(high)]),
            Some(_) => Self::Statistical(errors),
        }
    }

    /// As [`Self::bars`], for the boxes of its systematic error.
    pub fn boxes(schema: &Schema, value: &Expr, given: &[Expr]) -> Self {
        let (Some(name), []) = (value.as_column(), given) else { return Self::given(given) };
        let errors = Errors { stat: Vec::new(), ..Errors::of(schema, name) };
        if errors.has_syst() { Self::Systematic(errors) } else { Self::None }
    }

    fn given(errors: &[Expr]) -> Self {
        match errors {
            [] => Self::None,
            [down, .., up] | [down @ up] => Self::Lengths([down.clone(), up.clone()]),
        }
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    pub fn plan(&self, plan: &mut Plan<'_>, input: &str, at: &str) {
        match self {
            Self::None => {}
            Self::Lengths(pair) | Self::Ends(pair) => {
                for expr in pair {
                    plan.number(input, expr, at);
                }
            }
            Self::Statistical(errors) | Self::Systematic(errors) => {
                for name in errors.columns() {
                    plan.read(input, name, at);
                }
            }
        }
    }

    /// The two ends for each of `values`. They are NaN where the error is missing.
    pub fn evaluate(&self, frame: &Frame, values: &[f64]) -> Result<Vec<[f64; 2]>> {
        let extents = match self {
            Self::None => return Ok(values.iter().map(|&value| [value; 2]).collect()),
            Self::Lengths([first, second]) | Self::Ends([first, second]) => {
                let first = frame.evaluate_floats(first)?;
                let second = frame.evaluate_floats(second)?;
                let span = |row: usize| match self {
                    Self::Ends(_) => [first[row], second[row]],
                    _ => [values[row] - first[row], values[row] + second[row]],
                };
                return Ok((0..values.len()).map(span).collect());
            }
            Self::Statistical(errors) => errors.stat(frame)?,
            Self::Systematic(errors) => errors.syst(frame)?,
        };
        let ends = values.iter().zip(extents).map(|(value, extent)| extent.map(|by| [value - by.down, value + by.up]));
        Ok(ends.map(|ends| ends.unwrap_or([f64::NAN; 2])).collect())
    }
}

/// The columns of the edges, if `name` is that of a histogram's centres: `centre` or `pt_centre`.
pub fn bin_edges(schema: &Schema, name: &str) -> Option<[Expr; 2]> {
    let axis = name.strip_suffix("centre").filter(|axis| axis.is_empty() || axis.ends_with('_'))?;
    let names = ["low", "high"].map(|end| format!("{axis}{end}"));
    let are_numbers = names.iter().all(|name| schema.get(name).is_some_and(|field| field.ty.is_number()));
    are_numbers.then(|| names.each_ref().map(|name| Expr::column(name)))
}

/// The box of a point's systematic error. With none in x, it is as wide as the point's bar.
pub fn error_box(point: Point, x_span: [f64; 2], y_span: [f64; 2]) -> Point {
    Point { x_span: if x_span[0] < x_span[1] { x_span } else { point.x_span }, y_span, ..point }
}
