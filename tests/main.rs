//! End-to-end tests, which drive the real program.

mod project;

mod analysis;
mod engine;
mod faults;
mod files;
mod learning;
mod relational;
mod results;
mod tpc;
mod tracking;
mod v0;
