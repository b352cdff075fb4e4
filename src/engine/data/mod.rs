//! Tables as metadata, and the columns behind them.

pub mod decoded;
pub mod event_index;
pub mod event_rows;
pub mod input_file;
pub mod load;
pub mod piece;
pub mod recent;
pub mod selection;
pub mod store;
pub mod value;
