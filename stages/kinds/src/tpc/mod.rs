//! The simulated time projection chamber.

mod simulate_tpc;

use cutflow_api::{Entry, entry};

pub const KINDS: &[Entry] = &[entry::<simulate_tpc::SimulateTpc>()];
