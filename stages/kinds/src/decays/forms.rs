//! Recognises tracks in the forms that experiments store.

use cutflow_api::prelude::*;

/// What to do with a table of tracks that a fit cannot take as it is, if its form is known.
pub fn advice(tracks: &Schema) -> Option<String> {
    let is_perigee = ["d0", "z0", "theta"].iter().all(|column| tracks.has(column));
    is_perigee.then(|| "these tracks are perigee parameters, and a fit needs `charge`, `x y z` and `px py pz`".into())
}
