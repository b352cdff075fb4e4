//! Splits instances into tasks, and runs them.
//!
//! The coordinator ([`schedule`]) takes an instance whose inputs are done and makes a [`job`] of it: its tasks, each with
//! its share of the inputs. A [`task`] that is not in the instance's [`book`] runs, here or in a [`remote_batch`], and
//! stores what it makes through a [`sink`]. Cheap stages below and beside it work on the same rows at once, as
//! [`riders`], and a published table is written through an [`outlet`]. At the end, [`assemble`] puts the tasks' results together into the stage's record.

pub mod assemble;
pub mod book;
mod events;
pub mod executor;
pub mod job;
pub mod outlet;
mod part_graph;
pub mod placement;
mod prepare;
pub mod remote_batch;
mod riders;
pub mod schedule;
pub mod sink;
mod stacking;
pub mod task;
mod unique;
