//! The efficiency, ghost rate and clone rate of tracking, in bins.
//!
//! Each is a ratio of two sums over events. Events are independent where tracks are not, so the error of a ratio comes
//! from how the two terms scatter from event to event.

use std::ops::AddAssign;

/// A track or a particle.
#[derive(Clone, Copy, Default)]
pub struct Row {
    /// The id of the particle within its event. A ghost has none.
    pub particle: Option<u64>,
    /// The number of bins stands for none of them.
    pub bin: u32,
}

/// Sums over events of a part and its whole.
#[derive(Clone, Copy, Default)]
pub struct Share {
    pub part: f64,
    pub whole: f64,
    /// Of part x part, part x whole and whole x whole.
    products: [f64; 3],
}

impl Share {
    fn of_event([part, whole]: [f64; 2]) -> Self {
        Self { part, whole, products: [part * part, part * whole, whole * whole] }
    }

    /// NaN if the whole is empty.
    pub fn value(&self) -> f64 {
        self.part / self.whole
    }

    pub fn error(&self) -> f64 {
        let [parts, both, wholes] = self.products;
        let value = self.value();
        (parts - 2.0 * value * both + value * value * wholes).max(0.0).sqrt() / self.whole
    }
}

impl AddAssign for Share {
    fn add_assign(&mut self, other: Self) {
        self.part += other.part;
        self.whole += other.whole;
        for i in 0..3 {
            self.products[i] += other.products[i];
        }
    }
}

/// The particles with a track, among all.
pub const EFFICIENCY: usize = 0;
/// The tracks with no particle, among all.
pub const GHOST_RATE: usize = 1;
/// The tracks beyond the first of each particle, among those with a particle.
pub const CLONE_RATE: usize = 2;

pub struct Performance {
    /// For each bin, and then for the rows in none.
    pub bins: Vec<[Share; 3]>,
    pub overall: [Share; 3],
    /// The part and the whole of each rate in the event at hand, by bin.
    event: Vec<[[f64; 2]; 3]>,
    /// The bins that it has filled.
    filled: Vec<u32>,
}

/// An event lists the particle with this id more than once.
pub struct Twins(pub u64);

impl Performance {
    pub fn new(bins: usize) -> Self {
        let shares = vec![Default::default(); bins + 1];
        let event = vec![Default::default(); bins + 1];
        Self { bins: shares, overall: Default::default(), event, filled: Vec::new() }
    }

    fn count(&mut self, bin: u32, rate: usize, part: f64) {
        let sums = &mut self.event[bin as usize];
        if sums.iter().all(|[_, whole]| *whole == 0.0) {
            self.filled.push(bin);
        }
        sums[rate][0] += part;
        sums[rate][1] += 1.0;
    }

    /// It sorts both lists.
    pub fn add_event(&mut self, tracks: &mut [Row], particles: &mut [Row]) -> Result<(), Twins> {
        tracks.sort_unstable_by_key(|row| (row.particle, row.bin));
        particles.sort_unstable_by_key(|row| row.particle);
        for clones in tracks.chunk_by(|a, b| a.particle == b.particle) {
            // No track of a particle is singled out as the original, so the order of the rows does not matter.
            let surplus = 1.0 - 1.0 / clones.len() as f64;
            for track in clones {
                self.count(track.bin, GHOST_RATE, f64::from(track.particle.is_none()));
                if track.particle.is_some() {
                    self.count(track.bin, CLONE_RATE, surplus);
                }
            }
        }
        let mut later = tracks.iter().filter_map(|track| track.particle).peekable();
        let mut previous = None;
        for &Row { particle, bin } in &*particles {
            let Some(id) = particle else { continue };
            if previous.replace(id) == Some(id) {
                return Err(Twins(id));
            }
            while later.next_if(|&other| other < id).is_some() {}
            self.count(bin, EFFICIENCY, f64::from(later.peek() == Some(&id)));
        }

        let mut overall = [[0.0; 2]; 3];
        for bin in self.filled.drain(..) {
            for (rate, sums) in std::mem::take(&mut self.event[bin as usize]).into_iter().enumerate() {
                self.bins[bin as usize][rate] += Share::of_event(sums);
                overall[rate][0] += sums[0];
                overall[rate][1] += sums[1];
            }
        }
        for rate in 0..3 {
            self.overall[rate] += Share::of_event(overall[rate]);
        }
        Ok(())
    }

    /// `other` has the same bins, and other events.
    pub fn add(&mut self, other: &Self) {
        for rate in 0..3 {
            self.overall[rate] += other.overall[rate];
            for (ours, theirs) in self.bins.iter_mut().zip(&other.bins) {
                ours[rate] += theirs[rate];
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use cutflow_numeric::Rng;

    use super::*;

    /// A busy event has more ghosts and clones and finds fewer particles, so its rows are far from independent.
    fn toy(seed: u64) -> [Share; 3] {
        let mut rng = Rng::new(seed, 0);
        let mut performance = Performance::new(2);
        for _ in 0..200 {
            let busy = rng.uniform();
            let mut tracks = Vec::new();
            let mut particles = Vec::new();
            for id in 0..rng.poisson(30.0) as u64 {
                let row = Row { particle: Some(id), bin: rng.below(3) as u32 };
                particles.push(row);
                if rng.chance(1.0 - 0.6 * busy) {
                    tracks.extend(std::iter::repeat_n(row, 1 + usize::from(rng.chance(0.5 * busy))));
                }
            }
            tracks.extend(std::iter::repeat_n(Row { particle: None, bin: 0 }, rng.poisson(8.0 * busy)));
            assert!(performance.add_event(&mut tracks, &mut particles).is_ok());
        }
        performance.bins[0]
    }

    #[test]
    fn the_rates_are_the_toys_own_and_their_errors_are_their_scatter() {
        const TOYS: f64 = 600.0;
        let toys: Vec<_> = (0..TOYS as u64).map(toy).collect();
        // The means over `busy` of the particles found, the clones and the ghosts, for each particle in the bin.
        let found = 0.7;
        let clones = 0.15;
        let ghosts = 0.4;
        let truths = [found, ghosts / (found + clones + ghosts), clones / (found + clones)];
        for (rate, truth) in truths.into_iter().enumerate() {
            let mean = |of: &dyn Fn(&Share) -> f64| toys.iter().map(|toy| of(&toy[rate])).sum::<f64>() / TOYS;
            let scatter = mean(&|share| (share.value() - truth) * (share.value() - truth)).sqrt();
            assert!((mean(&Share::value) - truth).abs() < 4.0 * scatter / TOYS.sqrt(), "rate {rate}");
            assert!((mean(&Share::error) / scatter - 1.0).abs() < 0.1, "rate {rate}");
        }
    }
}
