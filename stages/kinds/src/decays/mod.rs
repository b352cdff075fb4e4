//! Finding V0 decays.

mod background;
mod columns;
mod convert_tracks;
mod fit_v0;
mod forms;
mod mixing;
mod pairing;
mod physics;
mod search;
mod stored_covariance;
mod track_layout;
mod track_parameters;

pub use forms::{StoredTracks, stored_tracks};
pub(super) use physics::{MOMENTUM, covariance_columns};

use cutflow_api::{Entry, entry};

pub const KINDS: &[Entry] = &[entry::<convert_tracks::ConvertTracks>(), entry::<fit_v0::FitV0>()];
