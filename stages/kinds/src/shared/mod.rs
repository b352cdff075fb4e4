//! What kinds of several subjects have in common.

pub mod cut_flow;
pub mod cuts;
pub mod groups;
pub mod numbers;
pub mod parallel;
pub mod particles;
pub mod patterns;
pub mod stored;
pub mod weights;
