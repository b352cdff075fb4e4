//! Random numbers from counters: a stream depends only on its seed and its number, never on what ran before.

use std::sync::LazyLock;

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// The finaliser of SplitMix64 (Steele, Lea and Flood 2014).
#[inline]
fn scramble(mut z: u64) -> u64 {
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// Hashes `word` into `state`. Fold it over an id to name a stream.
#[inline]
pub fn mix(state: u64, word: u64) -> u64 {
    scramble(scramble(state.wrapping_add(GOLDEN)) ^ word)
}

#[derive(Clone, Debug)]
pub struct Rng {
    counter: u64,
}

impl Rng {
    /// The stream numbered `stream`, usually an event, under `seed`.
    #[inline]
    pub fn new(seed: u64, stream: u64) -> Self {
        Self { counter: mix(seed, stream) }
    }

    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.counter = self.counter.wrapping_add(GOLDEN);
        scramble(self.counter)
    }

    /// Uniform between 0 and 1, and never either.
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        unit(self.bits())
    }

    #[inline]
    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.uniform()
    }

    /// An integer in `0..count`.
    #[inline]
    pub fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.bits()) * count as u128) >> 64) as usize
    }

    #[inline]
    pub fn chance(&mut self, probability: f64) -> bool {
        self.uniform() < probability
    }

    /// Exponential with mean 1.
    #[inline]
    pub fn exponential(&mut self) -> f64 {
        -libm::log(self.uniform())
    }

    /// Gaussian with mean 0 and width 1, by the ziggurat of Marsaglia and Tsang (2000).
    #[inline]
    pub fn normal(&mut self) -> f64 {
        let edges = &*ZIGGURAT;
        loop {
            let bits = self.bits();
            let layer = (bits & 0xff) as usize;
            let x = (2.0 * unit(bits) - 1.0) * edges[layer];
            if x.abs() < edges[layer + 1] {
                return x;
            }
            if layer == 0 {
                return self.normal_tail().copysign(x);
            }
            if self.between(bell(edges[layer]), bell(edges[layer + 1])) < bell(x) {
                return x;
            }
        }
    }

    fn normal_tail(&mut self) -> f64 {
        loop {
            let excess = self.exponential() / TAIL_START;
            if 2.0 * self.exponential() > excess * excess {
                return TAIL_START + excess;
            }
        }
    }

    /// Poisson, by inversion. The time grows with the mean.
    pub fn poisson(&mut self, mean: f64) -> usize {
        // Poisson counts add, and exp(-mean) must not underflow.
        const STEP: f64 = 256.0;
        let mut left = mean;
        let mut total = 0;
        while left > 0.0 {
            let mean = left.min(STEP);
            let mut rest = self.uniform();
            let mut term = libm::exp(-mean);
            let mut count = 0;
            while rest > term && term > 0.0 {
                rest -= term;
                count += 1;
                term *= mean / count as f64;
            }
            total += count;
            left -= STEP;
        }
        total
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

#[inline]
fn unit(bits: u64) -> f64 {
    ((bits >> 12) as f64 + 0.5) / (1u64 << 52) as f64
}

fn bell(x: f64) -> f64 {
    libm::exp(-0.5 * x * x)
}

const TAIL_START: f64 = 3.654_152_885_361_009;
const LAYER_AREA: f64 = 0.004_928_673_233_99;

/// The right edges of 256 layers of equal area under the bell, widest first.
static ZIGGURAT: LazyLock<[f64; 257]> = LazyLock::new(|| {
    let mut edges = [0.0; 257];
    edges[0] = LAYER_AREA / bell(TAIL_START);
    edges[1] = TAIL_START;
    for i in 2..256 {
        edges[i] = (-2.0 * libm::log(LAYER_AREA / edges[i - 1] + bell(edges[i - 1]))).sqrt();
    }
    edges
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn first_normals_of_neighbouring_streams_follow_the_error_function() {
        const DRAWS: f64 = 2e6;
        let draws: Vec<f64> = (0..DRAWS as u64).map(|event| Rng::new(7, event).normal()).collect();
        for limit in [-4.0, -3.0, -1.0, 0.0, 0.1, 2.0, 3.7] {
            let expected = 0.5 * libm::erfc(-limit / std::f64::consts::SQRT_2);
            let found = draws.iter().filter(|&&x| x < limit).count() as f64 / DRAWS;
            assert!((found - expected).abs() < 4.0 * (expected * (1.0 - expected) / DRAWS).sqrt(), "below {limit}");
        }
    }

    #[test]
    fn poisson_has_its_mean_as_mean_and_variance() {
        const DRAWS: f64 = 20_000.0;
        for mean in [0.3, 12.0, 900.0] {
            let mut rng = Rng::new(3, 0);
            let offsets: Vec<f64> = (0..DRAWS as usize).map(|_| rng.poisson(mean) as f64 - mean).collect();
            assert!((offsets.iter().sum::<f64>() / DRAWS).abs() < 4.0 * (mean / DRAWS).sqrt());
            assert!((offsets.iter().map(|x| x * x).sum::<f64>() / DRAWS / mean - 1.0).abs() < 0.06);
        }
    }
}
