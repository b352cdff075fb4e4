//! What kinds of several subjects have in common.

pub mod cuts;
pub mod parallel;
pub mod patterns;
