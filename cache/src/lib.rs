//! Objects and records by hash.
