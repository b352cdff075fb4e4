//! Histograms as values: axes, categories and flow bins.
//!
//! A [`Histogram`] has binned axes, and a [`Group`] of cells for each combination of categories that occurs. Its cells
//! are numbered as ROOT's are. An axis with 3 bins has the places 0 (underflow), 1 to 3, and 4 (overflow), and the first
//! axis runs fastest. So with a second axis, the first bin of both is cell 1 + 5 × 1.

mod bins;
mod category;
mod cells;
mod histogram;
mod lookup;
mod storage;

pub use bins::{Bins, Outside};
pub use category::Category;
pub use cells::Cells;
pub use histogram::{Axis, Content, Group, Histogram};
pub use lookup::{Lookup, Reading};
pub use storage::{ALWAYS_DENSE, Count, MAX_DENSE_CELLS, Storage};
