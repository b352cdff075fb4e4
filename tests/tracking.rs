//! Hits, tracks and ghosts.
