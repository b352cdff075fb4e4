//! Where a value's error bars come from.

use cutflow_api::prelude::*;

pub enum Spans {
    None,
    /// The lengths down and up.
    Errors([Expr; 2]),
    Ends([Expr; 2]),
}

impl Spans {
    pub fn of(schema: &Schema, value: &Expr, errors: &[Expr]) -> Self {
        if let [first, ..] = errors {
            return Self::Errors([first.clone(), errors[errors.len() - 1].clone()]);
        }
        let Some(name) = value.as_column() else { return Self::None };
        let column = |name: String| schema.get(&name).filter(|field| field.ty.is_number()).map(|_| Expr::column(&name));
        let ends =
            ["low", "high"].map(|end| column(if name == "centre" { end.to_owned() } else { format!("{name}_{end}") }));
        match (ends, column(format!("{name}_error"))) {
            ([Some(low), Some(high)], _) => Self::Ends([low, high]),
            (_, Some(error)) => Self::Errors([error.clone(), error]),
            _ => Self::None,
        }
    }

    pub fn expressions(&self) -> &[Expr] {
        match self {
            Self::None => &[],
            Self::Errors(pair) | Self::Ends(pair) => pair,
        }
    }

    pub fn evaluate(&self, frame: &Frame, values: &[f64]) -> Result<Vec<[f64; 2]>> {
        let [first, second] = self.expressions() else { return Ok(values.iter().map(|&value| [value; 2]).collect()) };
        let (first, second) = (frame.evaluate_floats(first)?, frame.evaluate_floats(second)?);
        let span = |row: usize| match self {
            Self::Ends(_) => [first[row], second[row]],
            _ => [values[row] - first[row], values[row] + second[row]],
        };
        Ok((0..values.len()).map(span).collect())
    }
}
