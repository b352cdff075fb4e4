//! The interface through which the engine runs the stage kinds.
//!
//! A kind is a pure function of its settings and its inputs. It sees neither the cache nor the pipeline file.

pub mod events;
mod kind;
mod log;
pub mod paths;
mod plan;
mod program;
pub mod settings;
mod task;

pub use kind::{Entry, Kind, NamedOutputs, Port, PortType, Stage, entry};
pub use log::log_tail;
pub use plan::{Input, Output, Plan, Shape, Split, Unit};
pub use program::{Captioned, Conversion, Program};
pub use task::{About, Data, Partials, Shared, Sink, Task, Verdict, Workplace};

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
