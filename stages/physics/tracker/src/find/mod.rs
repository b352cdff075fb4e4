//! Pattern recognition: [`velo`] segments and T [`seeds`], then their [`matching`] with each other and with [`tt`] hits.

mod hit_map;
mod least_squares;
mod matching;
mod seed_fit;
mod seeds;
mod tt;
mod velo;

use self::hit_map::{HitMap, Placed};
use crate::detector::Detector;
use crate::field::State;
use crate::fit::fit_tracks;
use crate::hit::Hit;
use crate::track::{PARAMETERS, SidedHit};

/// The time grows with the cube of an event's hits. This is about five times an event at 20e32.
pub const MAX_HITS: usize = 80_000;
/// A drift distance this many standard deviations outside the straw is from another crossing.
const DRIFT_WINDOW: f64 = 2.5;

#[derive(Clone, Debug)]
pub struct Track {
    /// A first estimate, for the fit to start from.
    pub start: State,
    /// In rising order of their numbers.
    pub hits: Vec<SidedHit>,
    /// Which of the event's VELO segments it has.
    pub velo_segment: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Tracks {
    /// A VELO segment and a seed, with TT hits if there are any.
    pub long: Vec<Track>,
    /// A seed and TT hits.
    pub downstream: Vec<Track>,
    /// For each VELO segment that is in no long track, the candidate with the lowest chi2/ndof.
    pub velo_tt: Vec<Track>,
    /// All those candidates.
    pub velo_tt_candidates: Vec<Track>,
    pub seed: Vec<Track>,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Of the mismatch of a long track's VELO segment and seed, with three degrees of freedom.
    pub max_match_chi2: f64,
    /// Of a long track.
    pub min_pt: f64,
    /// Leaves the other lists of [`Tracks`] empty.
    pub only_long: bool,
}

/// Part of a track, in one detector.
#[derive(Clone)]
struct Segment {
    state: State,
    hits: Vec<Placed>,
    /// About the number of hits, less something for a poor fit.
    quality: f64,
}

/// Finds the tracks of one event, whose `hits` are in rising order of their numbers.
pub fn find_tracks(detector: &Detector, mut hits: Vec<Hit>, settings: Settings) -> Tracks {
    let ot = &detector.geometry.ot;
    let in_time = -DRIFT_WINDOW * ot.resolution..ot.straw_radius + DRIFT_WINDOW * ot.resolution;
    // Without a branch, since many straws are out of time.
    let mut count = 0;
    for index in 0..hits.len() {
        hits[count] = hits[index];
        count += usize::from((in_time.start <= hits[index].drift) & (hits[index].drift < in_time.end));
    }
    let map = HitMap::new(detector, &hits[..count]);
    let mut velo_segments = velo::find(&map);
    let mut seeds = seeds::find(&map);
    for segment in velo_segments.iter_mut().chain(&mut seeds) {
        segment.hits.sort_unstable_by_key(|hit| hit.index);
    }
    // The parts come in order of z, and the hits of each are in order.
    let track = |start: State, parts: &[&[Placed]], velo_segment| {
        let sided = |placed: &Placed| SidedHit { hit: hits[placed.index as usize], side: placed.side };
        let mut hits = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
        for part in parts {
            hits.extend(part.iter().map(sided));
        }
        Track { start, hits, velo_segment }
    };
    let mut tracks = Tracks::default();

    let matches = matching::match_segments(detector, &velo_segments, &seeds, settings);
    for (index, (velo, matched)) in velo_segments.iter().zip(matches).enumerate() {
        if let Some(matched) = matched {
            let in_tt = tt::best(&map, &tt::Road::long(&matched.aimed));
            let tt_hits = in_tt.as_ref().map_or(&[][..], |best| &best.hits);
            let start = State { q_over_p: matched.aimed.q_over_p, ..velo.state };
            tracks.long.push(track(start, &[&velo.hits, tt_hits, &seeds[matched.seed].hits], Some(index)));
        } else if !settings.only_long {
            let found = tt::rivals(&map, &tt::Road::from_velo(&velo.state)).into_iter();
            tracks
                .velo_tt_candidates
                .extend(found.map(|found| track(found.state, &[&velo.hits, &found.hits], Some(index))));
        }
    }
    if settings.only_long {
        return tracks;
    }
    tracks.velo_tt = best_fits(detector, &tracks.velo_tt_candidates);

    for seed in &seeds {
        if let Some(best) = tt::best(&map, &tt::Road::from_seed(detector, &seed.state)) {
            tracks.downstream.push(track(best.state, &[&best.hits, &seed.hits], None));
        }
        tracks.seed.push(track(seed.state, &[&seed.hits], None));
    }
    tracks
}

/// Of the candidates that share a VELO segment, which are neighbours, the one with the lowest chi2/ndof.
fn best_fits(detector: &Detector, candidates: &[Track]) -> Vec<Track> {
    let fits = fit_tracks(detector, &candidates.iter().map(|track| (track.start, &track.hits[..])).collect::<Vec<_>>());
    let judged =
        candidates.iter().zip(fits).map(|(track, fit)| (track, fit.chi2 / (track.hits.len() - PARAMETERS) as f64));
    let judged: Vec<_> = judged.collect();
    let mut best = Vec::new();
    for rivals in judged.chunk_by(|(a, _), (b, _)| a.velo_segment == b.velo_segment) {
        if let Some(&(track, _)) = rivals.iter().min_by(|(_, a), (_, b)| a.total_cmp(b)) {
            best.push(track.clone());
        }
    }
    best
}

/// Keeps the best segments, and drops any that shares more than `max_shared` of its hits with better ones.
fn compete(segments: &mut Vec<Segment>, hits: usize, max_shared: f64) {
    let mut taken = vec![false; hits];
    segments.sort_by(|a, b| b.quality.total_cmp(&a.quality));
    segments.retain(|segment| {
        let shared = segment.hits.iter().filter(|hit| taken[hit.index as usize]).count();
        let wins = shared as f64 <= max_shared * segment.hits.len() as f64;
        if wins {
            for hit in segment.hits.iter() {
                taken[hit.index as usize] = true;
            }
        }
        wins
    });
}
