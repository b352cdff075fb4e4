//! Finding decays.
//!
//! `fit_v0` and `fit_decay` each turn their settings into a `request`. `planning` checks it, and a task goes from its
//! `inputs` through the `selection` of each product's rows to the `search` among their combinations.

mod background;
mod columns;
mod convert_tracks;
mod fit_decay;
mod fit_v0;
mod forms;
mod inputs;
mod mixing;
mod pairing;
mod physics;
mod planning;
mod recipe;
mod request;
mod search;
mod selection;
mod settings;
mod simulate_decays;
mod stored_covariance;
mod summary;
mod track_layout;
mod track_parameters;

pub use forms::{StoredTracks, stored_tracks};
pub(super) use physics::{MOMENTUM, covariance_columns};

use cutflow_api::{Entry, entry};

pub const KINDS: &[Entry] = &[
    entry::<simulate_decays::SimulateDecays>(),
    entry::<convert_tracks::ConvertTracks>(),
    entry::<fit_v0::FitV0>(),
    entry::<fit_decay::FitDecay>(),
];
