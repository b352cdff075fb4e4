//! Joining and summarising tables.
