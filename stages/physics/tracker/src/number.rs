//! Lets one formula serve a single track, and a track in each lane of a vector.

use std::ops::{Add, Div, Mul, Sub};

use cutflow_numeric::{Real, Simd};

pub trait Number:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Mul<f64, Output = Self>
{
    /// `value` in as many lanes as this has.
    fn constant(self, value: f64) -> Self;
    fn sqrt(self) -> Self;
    fn at_least(self, floor: f64) -> Self;
}

impl Number for f64 {
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        self.sqrt()
    }

    #[inline(always)]
    fn at_least(self, floor: f64) -> Self {
        if self > floor { self } else { floor }
    }
}

impl<S: Simd> Number for Real<S> {
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        self.constant(value)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        self.sqrt()
    }

    #[inline(always)]
    fn at_least(self, floor: f64) -> Self {
        self.at_least(floor)
    }
}

#[inline(always)]
pub fn square<T: Number>(x: T) -> T {
    x * x
}

/// The places of the bits that are set, rising.
#[inline(always)]
pub fn each_lane(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        if bits == 0 {
            return None;
        }
        let lane = bits.trailing_zeros() as usize;
        bits &= bits - 1;
        Some(lane)
    })
}
