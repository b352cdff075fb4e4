//! Every kind of record that is kept in the cache.

use serde::Serialize;

/// What a key is for. It enters the key, so that records of different kinds never meet.
///
/// Two records have no role. A stage's is stored under the hash of its manifest, and a pipeline's history under the
/// hash of its path.
#[derive(Clone, Copy, Serialize)]
pub enum Role {
    /// What the keys of one stage's tasks have in common. Nothing is stored under it.
    Job,
    /// A task, by where its input came from. Under it, a costly task has the key that follows.
    TaskByOrigin,
    /// A costly task's result, by the values that it read.
    TaskByValues,
    /// The results of all of a stage's tasks, if they are too many for the stage's own record.
    Pack,
    /// Which rows each task of an event-wise stage gets.
    EventShares,
    /// Between which numbers a part has events, for each run or luminosity block.
    EventExtents,
    /// What is remembered of an input file for as long as its timestamps stay.
    FileFact,
    /// A decoded copy of part of a file's column.
    Decoded,
    /// The hash of the file that a value gives in some format.
    Export,
    /// A check's verdict.
    Check,
}
