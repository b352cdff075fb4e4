//! correctionlib's random numbers: the XXH64 hash of some inputs seeds a PCG generator.
//!
//! `stdflat` and `stdnormal` are left to the C++ library there. These are the numbers of GCC's, which Linux builds use.

use anyhow::{Result, bail};
use cutflow_expr::unknown_name;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Distribution {
    StdFlat,
    StdNormal,
    Normal,
}

impl Distribution {
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name {
            "stdflat" => Self::StdFlat,
            "stdnormal" => Self::StdNormal,
            "normal" => Self::Normal,
            _ => bail!(unknown_name("distribution", name, ["stdflat", "stdnormal", "normal"])),
        })
    }

    pub fn draw(self, entropy: &[u8]) -> f64 {
        let mut generator = Pcg32::new(twox_hash::XxHash64::oneshot(0, entropy));
        match self {
            Self::StdFlat => generator.flat(),
            Self::StdNormal => polar_normals(|| 2.0 * generator.flat() - 1.0)[1],
            Self::Normal => polar_normals(|| 2.0 * generator.coarse_flat() - 1.0)[0],
        }
    }
}

/// Marsaglia's polar method, from numbers that are flat between -1 and 1.
fn polar_normals(mut flat: impl FnMut() -> f64) -> [f64; 2] {
    loop {
        let x = flat();
        let y = flat();
        let square = x * x + y * y;
        if square < 1.0 && square != 0.0 {
            let factor = (-2.0 * libm::log(square) / square).sqrt();
            return [x * factor, y * factor];
        }
    }
}

/// O'Neill's PCG with 64 bits of state, the output XSH RR and the default stream.
struct Pcg32(u64);

impl Pcg32 {
    const MULTIPLIER: u64 = 6_364_136_223_846_793_005;
    const INCREMENT: u64 = 1_442_695_040_888_963_407;
    const OUTPUTS: f64 = (1u64 << 32) as f64;

    fn new(seed: u64) -> Self {
        let mut generator = Self(seed.wrapping_add(Self::INCREMENT));
        generator.next();
        generator
    }

    fn next(&mut self) -> u32 {
        let state = self.0;
        self.0 = state.wrapping_mul(Self::MULTIPLIER).wrapping_add(Self::INCREMENT);
        ((((state >> 18) ^ state) >> 27) as u32).rotate_right((state >> 59) as u32)
    }

    /// In [0, 1), from one output.
    fn coarse_flat(&mut self) -> f64 {
        f64::from(self.next()) / Self::OUTPUTS
    }

    /// In [0, 1), from two outputs.
    fn flat(&mut self) -> f64 {
        let low = self.coarse_flat() / Self::OUTPUTS;
        (low + self.coarse_flat()).min(1f64.next_down())
    }
}
