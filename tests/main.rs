//! End-to-end tests, which drive the real program.
