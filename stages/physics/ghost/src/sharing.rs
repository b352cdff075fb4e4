//! The choice among the tracks of an event that share hits.

use foldhash::HashMap;

/// One event's tracks. It keeps its memory from one event to the next.
#[derive(Default)]
pub struct Contest {
    /// For each detector, the place in `hits` of each id.
    places: Vec<HashMap<u64, u32>>,
    hits: Vec<Hit>,
    /// The places of the first track's hits, then of the second's, and so on.
    on_tracks: Vec<u32>,
    /// Where each track ends in `on_tracks`.
    ends: Vec<usize>,
    order: Vec<usize>,
}

struct Hit {
    last_track: u32,
    is_shared: bool,
    is_taken: bool,
}

impl Contest {
    /// Each of the `detectors` numbers its hits by itself.
    pub fn new(detectors: usize) -> Self {
        Self { places: vec![HashMap::default(); detectors], ..Self::default() }
    }

    pub fn clear(&mut self) {
        for places in &mut self.places {
            places.clear();
        }
        self.hits.clear();
        self.on_tracks.clear();
        self.ends.clear();
    }

    /// Adds to the track that the next [`Self::end_track`] ends. A hit that it has already is passed over.
    pub fn add_hits(&mut self, detector: usize, ids: &[u64]) {
        let places = &mut self.places[detector];
        let track = self.ends.len() as u32;
        for &id in ids {
            let place = *places.entry(id).or_insert(self.hits.len() as u32);
            match self.hits.get_mut(place as usize) {
                Some(hit) if hit.last_track == track => continue,
                Some(hit) => *hit = Hit { last_track: track, is_shared: true, is_taken: false },
                None => self.hits.push(Hit { last_track: track, is_shared: false, is_taken: false }),
            }
            self.on_tracks.push(place);
        }
    }

    pub fn end_track(&mut self) {
        self.ends.push(self.on_tracks.len());
    }

    /// Takes the tracks from the highest merit down, with NaN last and equals in their order. One is `kept` unless more
    /// than its `max_shared` hits are on tracks that were kept before it. `shared` counts its hits on any other track.
    pub fn decide(&mut self, merits: &[f64], max_shared: &[f64], kept: &mut [bool], shared: &mut [u32]) {
        self.order.clear();
        self.order.extend(0..self.ends.len());
        self.order.sort_by(|&a, &b| {
            merits[b].partial_cmp(&merits[a]).unwrap_or_else(|| merits[a].is_nan().cmp(&merits[b].is_nan()))
        });
        for &track in &self.order {
            let start = if track == 0 { 0 } else { self.ends[track - 1] };
            let places = &self.on_tracks[start..self.ends[track]];
            let mut taken = 0;
            for &place in places {
                taken += u32::from(self.hits[place as usize].is_taken);
                shared[track] += u32::from(self.hits[place as usize].is_shared);
            }
            kept[track] = f64::from(taken) <= max_shared[track];
            if kept[track] {
                for &place in places {
                    self.hits[place as usize].is_taken = true;
                }
            }
        }
    }
}
