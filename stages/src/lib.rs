//! The stage kinds, and the interface through which the engine runs them.
//!
//! A kind is a pure function of its settings and its inputs. It sees neither the cache nor the pipeline file.

pub mod cuts;
pub mod events;
mod kind;
mod kinds;
mod parallel;
mod paths;
mod patterns;
mod plan;
mod task;

pub use kind::{Entry, Holds, Kind, NamedOutputs, Port, Stage, entry};
pub use kinds::all_kinds;
pub use kinds::external::process::tail as log_tail;
pub use paths::{files as matching_files, is_address};
pub use plan::{Input, Output, Plan, Shape, Split, Unit};
pub use task::{About, Data, Partials, Shared, Sink, Task, Verdict, Workplace};

/// What nearly every kind needs.
pub mod prelude {
    pub use anyhow::{Context, Result, bail, ensure};
    pub use cutflow_expr::{Expr, Sort, Truth};
    pub use cutflow_settings::Mistake;
    pub use cutflow_table::{Column, Field, Frame, Scalar, Schema, Type};
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};

    pub use crate::events::Event;
    pub use crate::{Kind, Partials, Plan, Port, Shape, Sink, Task};
}
