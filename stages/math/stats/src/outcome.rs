//! What a fit gives: estimates, or the reason why it has none.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub error: f64,
}

/// Why a fit has no answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    #[error("there are no rows to fit")]
    Empty,
    #[error("{rows} rows are too few for {parameters} free parameters")]
    TooFewRows { rows: usize, parameters: usize },
    #[error("the model is not finite at the starting values")]
    BadStart,
    #[error("the fit did not converge")]
    NotConverged,
    #[error("the data do not determine `{0}`")]
    Undetermined(String),
}

impl Failure {
    /// One word for a table.
    pub fn status(&self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::TooFewRows { .. } => "too_few_rows",
            Self::BadStart | Self::NotConverged => "not_converged",
            Self::Undetermined(_) => "undetermined",
        }
    }
}
