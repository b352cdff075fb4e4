//! The interface through which the engine runs the stage kinds.
//!
//! A kind is a pure function of its settings and its inputs. It sees neither the cache nor the pipeline file.

mod about;
pub mod called;
mod called_histogram;
pub mod defined;
mod entry;
pub mod events;
mod file_fault;
pub mod histogram;
mod kind;
mod log;
pub mod paths;
mod plan;
mod program;
pub mod secrets;
pub mod settings;
mod shape;
mod sink;
mod sweights;
mod task;
mod watchdog;

pub use about::{About, AboutCheck, AboutInput, AboutStage, Difference, Unmet, Verdict};
pub use entry::{Entry, STATE, Stage, entry};
pub use file_fault::FileFault;
pub use kind::{Dependency, FriendFiles, Kind, NamedOutputs, Port, PortType, Step};
pub use log::log_tail;
pub use plan::{Input, Needs, Numbering, Output, Plan, Split, Unit, Work};
pub use program::{Captioned, Conversion, Program};
pub use shape::Shape;
pub use sink::{Partials, Rows, Sink};
pub use task::{Data, Shared, Task, Workplace};
pub use watchdog::Watchdog;

/// What nearly every kind needs.
pub mod prelude {
    pub use crate::settings::Mistake;
    pub use anyhow::{Context, Result, bail, ensure};
    pub use cutflow_expr::{Expr, Truth, ValueType};
    pub use cutflow_table::{Column, Field, Frame, Scalar, Schema, Type};
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};

    pub use crate::events::Event;
    pub use crate::{Kind, Partials, Plan, Port, Shape, Sink, Task};
}
