//! Vector dispatch, elementary functions and random numbers that give the same bits everywhere.
//!
//! A kernel is an `#[inline(always)]` function, generic over [`Simd`], that [`vectorised!`] calls. It gives the same
//! bits at every width if it fuses only through `mul_add_precise`, sums across lanes only in a fixed number of
//! logical lanes, and never lets one lane's result depend on its neighbours.

mod elementary;
mod level;
mod random;

pub use elementary::{exp, ln, map_f64, polynomial};
pub use fearless_simd::{self as simd, Level, Simd};
pub use level::{available_levels, check_simd_setting, level};
pub use random::{Rng, mix};

/// Runs `$body` with `$simd` bound to the best instruction set that the processor has and `CUTFLOW_SIMD` allows.
#[macro_export]
macro_rules! vectorised {
    ($simd:pat => $body:expr) => {
        $crate::simd::dispatch!($crate::level(), $simd => $body)
    };
}
