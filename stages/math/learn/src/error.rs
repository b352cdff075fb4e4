//! What can go wrong in training, scoring and export.

#[derive(Debug, thiserror::Error, PartialEq)]
pub enum Error {
    #[error(
        "`{name}` is NaN, infinite or null in {count} of {rows} rows, first in row {first}; \
         cut those rows first, or give them a value with `where`"
    )]
    NotFinite { name: String, count: usize, rows: usize, first: usize },
    #[error(
        "`{name}` is infinite in {count} of {rows} rows, first in row {first}; cut those rows first, \
         or name the value in `missing`"
    )]
    Infinite { name: String, count: usize, rows: usize, first: usize },
    #[error("the table has no rows to learn from")]
    NoRows,
    #[error("there are no {class} rows {place}")]
    EmptyClass { class: String, place: &'static str },
    #[error("every row is of the class `{0}`, so there is nothing to tell it from")]
    OneClass(String),
    #[error("the weights of the {class} rows {place} add up to {sum}, but must add up to more than 0")]
    NoWeight { class: String, place: &'static str, sum: f64 },
    #[error("the training diverged in cycle {0}; lower `rate`, or choose another `transform`")]
    Diverged(usize),
    #[error("{0}")]
    Decorrelation(String),
    #[error("`loss: squared_error` gives no probabilities, so it is only for a label that is true or false")]
    LossOfTwoClasses,
    #[error("contributions need trees that record their leaves' covers, as `train` and XGBoost write them today")]
    NoContributions,
    #[error("the step {step} of `{name}` is too fine: at most {limit} values of a cut can be tried")]
    StepTooFine { name: String, step: f64, limit: usize },
    #[error("not a cutflow model: {0}")]
    Model(String),
    #[error("the XGBoost model cannot be used: {0}")]
    Xgboost(String),
    #[error("rectangular cuts have no ONNX form; publish the model as .json, or its `.cuts` as a table")]
    NoOnnx,
}
