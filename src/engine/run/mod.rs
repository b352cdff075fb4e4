//! Splits instances into tasks, and runs them.

pub mod assemble;
pub mod executor;
pub mod job;
pub mod placement;
pub mod remote_batch;
pub mod schedule;
pub mod sink;
pub mod task;
