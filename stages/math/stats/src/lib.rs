//! Intervals, minimisation, fits and inference.

pub mod binomial;
pub mod fit;
pub mod inference;
pub mod interval;
mod matrix;
mod newton;
mod outcome;

pub use matrix::Matrix;
pub use outcome::{Estimate, Failure};
