//! Finds decays among tracks and earlier candidates.
//!
//! A [`Finder`] prepares the tracks of some events once, and then takes their combinations a [`Batch`] at a time through
//! two passes: the closest approach, and the vertex fit of those that come close enough. The [`Candidates`] compute only
//! the [`Quantity`] that is asked for, and a cut leaves fewer of them for the next.
//!
//! Two plain tracks have a fast fit of their own, in `pair`. All else goes through `fitter`.
//!
//! Everything is in the input's units. Inside, the field lies along z.

mod approach;
mod batch;
mod combinations;
mod constraints;
mod errors;
mod field_map;
mod finder;
mod fitter;
mod fitting;
mod helix;
mod lanes;
mod medium;
mod pair;
mod primary;
mod quantities;
mod setup;
mod side;
mod space;
mod state;
mod tracks;

pub use batch::{Batch, Counts};
pub use combinations::{MOST_COUNTED, choose};
pub use field_map::{Coordinate, FieldMap, MapError};
pub use finder::{Event, Finder, MOST_COMBINATIONS, TooMany};
pub use medium::{Medium, Plane};
pub use primary::Vertices;
pub use quantities::{Candidates, Quantity};
pub use setup::{Hypothesis, MOST_PRODUCTS, Mass, Product, Setup};
pub use side::Impacts;
pub use tracks::{Errors, Makeup, Masses, Resolution, Tracks};

/// Runs a kernel's body with its instruction set. A large kernel that is `#[inline(never)]` needs this, and is then
/// compiled once for each set, however many places call it.
macro_rules! apart {
    ($simd:expr, $body:expr) => {
        cutflow_numeric::Simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}
use apart;
