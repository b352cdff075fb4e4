//! The stage kinds.
