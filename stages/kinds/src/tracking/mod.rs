//! Hits, tracks and ghosts.

mod columns;
mod expected_hits;
mod find_tracks;
mod fit_tracks;
mod ghost_likelihood;
mod resolve_tracks;
mod simulate_tracker;
mod track_performance;

use cutflow_api::{Entry, entry};

pub const KINDS: &[Entry] = &[
    entry::<simulate_tracker::SimulateTracker>(),
    entry::<find_tracks::FindTracks>(),
    entry::<fit_tracks::FitTracks>(),
    entry::<expected_hits::ExpectedHits>(),
    entry::<ghost_likelihood::GhostLikelihood>(),
    entry::<resolve_tracks::ResolveTracks>(),
    entry::<track_performance::TrackPerformance>(),
];
