//! Columns and frames on Polars, and the files that hold them.
