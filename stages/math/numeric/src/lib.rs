//! Vector dispatch, elementary functions, exact sums and random numbers that give the same bits everywhere.
//!
//! A kernel is an `#[inline(always)]` function, generic over [`Simd`], that [`vectorised!`] calls. It gives the same
//! bits at every width if it fuses only through [`fused`], sums across lanes only in a fixed number of
//! logical lanes, and never lets one lane's result depend on its neighbours.

pub mod angles;
pub mod bessel;
mod elementary;
mod fixed_point;
mod level;
mod random;
mod real;
pub mod single;
mod sum;
pub mod tails;
mod trigonometric;

pub use elementary::{SHIFTER, exp, fast_exp, fused, ln, map_f64, polynomial};
pub use fearless_simd::{self as simd, Level, Simd};
pub use level::{available_levels, check_simd_setting, level};
pub use random::{Rng, mix};
pub use real::{MOST_LANES, Mask, Real};
pub use sum::{Sum, Sums, WeightSum};
pub use trigonometric::{cosines, hyperbolic_cosines, hyperbolic_sines, sines};

/// Runs `$body` with `$simd` bound to the best instruction set that the processor has and `CUTFLOW_SIMD` allows, or
/// to that of a given level.
///
/// Processors older than AVX2 share the scalar kernels, which spares compiling each kernel twice more.
#[macro_export]
macro_rules! vectorised {
    (@ $token:expr, $simd:pat => $body:expr) => {{
        let $simd = $token;
        $crate::Simd::vectorize($token, #[inline(always)] || $body)
    }};
    ($simd:pat => $body:expr) => {
        $crate::vectorised!($crate::level(), $simd => $body)
    };
    ($level:expr, $simd:pat => $body:expr) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            $crate::Level::Avx512(token) => $crate::vectorised!(@ token, $simd => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::Level::Avx2(token) => $crate::vectorised!(@ token, $simd => $body),
            #[cfg(target_arch = "aarch64")]
            $crate::Level::Neon(token) => $crate::vectorised!(@ token, $simd => $body),
            _ => $crate::vectorised!(@ $crate::simd::Fallback::new(), $simd => $body),
        }
    };
}
