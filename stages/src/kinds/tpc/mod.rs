//! The simulated time projection chamber.

mod simulate_tpc;

use crate::{Entry, entry};

pub const KINDS: &[Entry] = &[entry::<simulate_tpc::SimulateTpc>()];
