//! Finding V0 decays.

mod background;
mod columns;
mod fit_v0;
mod forms;
mod mixing;
mod pairing;
mod physics;
mod search;

pub(super) use physics::{MOMENTUM, covariance_columns};

use cutflow_api::{Entry, entry};

pub const KINDS: &[Entry] = &[entry::<fit_v0::FitV0>()];
