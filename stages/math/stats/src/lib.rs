//! Special functions, intervals, histograms, minimisation and fits.

pub mod binomial;
pub mod histogram;
pub mod interval;
mod matrix;
mod minimise;
pub mod peak;
pub mod special;

pub use minimise::{Estimate, Failure};
