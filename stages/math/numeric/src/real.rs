//! A number for each lane of a vector, for kernels that read like their formula.

use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::prelude::*;

pub type Mask<S> = <S as Simd>::mask64s;

/// The most lanes that any instruction set has.
pub const MOST_LANES: usize = 8;

#[derive(Clone, Copy)]
pub struct Real<S: Simd>(pub S::f64s);

macro_rules! arithmetic {
    ($($trait:ident $method:ident),*) => {$(
        impl<S: Simd> $trait for Real<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
        impl<S: Simd> $trait<f64> for Real<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                Self(self.0.$method(other))
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd> Neg for Real<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl<S: Simd> Real<S> {
    pub const LANES: usize = S::f64s::LEN;

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self(S::f64s::splat(simd, value))
    }

    /// `value` in as many lanes as this has.
    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        Self::splat(self.0.token(), value)
    }

    /// The first of `values`, one for each lane.
    #[inline(always)]
    pub fn load(simd: S, values: &[f64]) -> Self {
        Self(S::f64s::from_slice(simd, &values[..Self::LANES]))
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f64]) {
        self.0.store_slice(&mut values[..Self::LANES]);
    }

    #[inline(always)]
    pub fn lanes(&self) -> &[f64] {
        self.0.as_slice()
    }

    /// `self * factor + term`, rounded once.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        // Without the instruction it is fifty others, which would take minutes to compile if inlined everywhere.
        #[inline(never)]
        fn emulated<S: Simd>(a: S::f64s, b: S::f64s, c: S::f64s) -> S::f64s {
            S::f64s::from_fn(a.token(), |lane| libm::fma(a[lane], b[lane], c[lane]))
        }
        if Self::LANES > 2 || (cfg!(target_arch = "aarch64") && !self.0.token().level().is_fallback()) {
            Self(self.0.mul_add_precise(factor.0, term.0))
        } else {
            Self(emulated::<S>(self.0, factor.0, term.0))
        }
    }

    #[inline(always)]
    pub fn square(self) -> Self {
        self * self
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        self.constant(1.0) / self
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(self.0.abs())
    }

    #[inline(always)]
    pub fn copysign(self, sign: Self) -> Self {
        Self(self.0.copysign(sign.0))
    }

    /// False for NaN, as are `below` and `is_zero`.
    #[inline(always)]
    pub fn above(self, other: Self) -> Mask<S> {
        self.0.simd_gt(other.0)
    }

    #[inline(always)]
    pub fn below(self, other: Self) -> Mask<S> {
        self.0.simd_lt(other.0)
    }

    #[inline(always)]
    pub fn is_positive(self) -> Mask<S> {
        self.0.simd_gt(0.0)
    }

    #[inline(always)]
    pub fn is_zero(self) -> Mask<S> {
        self.0.simd_eq(0.0)
    }

    #[inline(always)]
    pub fn is_finite(self) -> Mask<S> {
        self.0.is_finite()
    }

    /// This where `mask` is set, and `other` elsewhere.
    #[inline(always)]
    pub fn when(self, mask: Mask<S>, other: Self) -> Self {
        Self(mask.select(self.0, other.0))
    }

    /// NaN gives `other`, on every instruction set.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.when(self.above(other), other)
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.when(self.below(other), other)
    }

    #[inline(always)]
    pub fn at_least(self, floor: f64) -> Self {
        self.max(self.constant(floor))
    }

    /// The constant term comes first. Even and odd terms are summed apart, which halves the wait for the result.
    #[inline(always)]
    pub fn polynomial<const N: usize>(self, coefficients: &[f64; N]) -> Self {
        let square = self.square();
        let mut high = self.constant(coefficients[N - 1]);
        let mut low = self.constant(coefficients[N - 2]);
        for i in (0..N - 2).rev() {
            (high, low) = (low, high.mul_add(square, self.constant(coefficients[i])));
        }
        high.mul_add(self, low)
    }
}
