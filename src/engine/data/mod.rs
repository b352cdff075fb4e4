//! Tables as metadata, and the columns behind them.
//!
//! A table ([`value::Value`]) is a list of parts, and a part ([`part::Part`]) only says where its columns are: in a
//! file, in the cache, in a definition, or at some rows of other parts. After `read` and a `select` that defines `r` and cuts on it, a
//! part is
//!
//! ```text
//! Defined { r } on Take { mask } of File { a.parquet, rows 0..65536 }
//! ```
//!
//! [`origin`] hashes such a description for a task's key without reading a row, and [`load`] turns it into columns.

mod ahead;
pub mod calls;
mod cells;
mod cuts;
mod decoded;
pub mod defined;
pub mod definer;
mod friends;
mod gather;
pub mod histogram;
pub mod hold;
pub mod input_file;
pub mod load;
mod origin;
pub mod part;
mod recent;
pub mod record;
pub mod role;
pub mod selection;
mod served;
pub mod store;
mod straddled;
pub mod value;
