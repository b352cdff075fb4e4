//! End-to-end tests, which drive the real program.

#![allow(clippy::disallowed_methods, reason = "the tests play the user, who writes files freely")]

mod project;

mod analysis;
mod called;
mod clusters;
mod columnar;
mod decays;
mod engine;
mod external;
mod faults;
mod files;
mod learning;
mod promises;
mod relational;
mod results;
mod safety;
mod samples;
mod stored_histograms;
mod stored_tracks;
mod text;
mod tpc;
mod tracking;
mod v0;
