//! Finding V0 decays.

mod background;
mod columns;
mod fit_v0;
mod pairing;
mod physics;
mod search;

use crate::{Entry, entry};

pub const KINDS: &[Entry] = &[entry::<fit_v0::FitV0>()];
