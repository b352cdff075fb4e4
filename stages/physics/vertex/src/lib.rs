//! Finds two-body decays among helices in a uniform field.
//!
//! A [`Finder`] prepares the tracks of some events once, and then takes their pairs a [`Batch`] at a time through two
//! passes: the closest approach, and the vertex fit of those that come close enough. The [`Candidates`] compute only
//! the [`Quantity`] that is asked for, and a cut leaves fewer of them for the next.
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
pub use finder::{Event, Finder, Setup};
pub use quantities::{Candidates, Quantity};
pub use tracks::{Errors, Resolution, Tracks};
