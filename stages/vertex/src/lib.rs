//! Finds two-body decays among helices in a uniform field.
//!
//! A [`Finder`] prepares the tracks of some events once, and then takes their pairs a [`Batch`] at a time through two
//! passes: the closest approach, and the vertex fit of those that come close enough. A batch of [`Candidates`] computes
//! a [`Quantity`] only for the rows that are asked for.
//!
//! Everything is in the input's units. Inside, the field lies along z.

mod approach;
mod batch;
mod finder;
mod fit;
mod helix;
mod lanes;
mod primary;
mod quantities;
mod space;
mod tracks;

pub use batch::{Batch, Counts};
pub use finder::{Candidates, Event, Finder, Setup};
pub use quantities::Quantity;
pub use tracks::{Errors, Resolution, Tracks};
