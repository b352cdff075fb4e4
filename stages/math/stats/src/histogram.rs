//! The bins that fits are made in, which belong to `cutflow_histogram`.

pub use cutflow_histogram::Bins;
