//! Special functions, intervals, minimisation and fits.

pub mod interval;
pub mod special;
