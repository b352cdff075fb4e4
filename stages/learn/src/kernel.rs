//! Keeps the large kernels quick to compile.
//!
//! Without a fused multiply-add in the processor, each one is some fifty instructions. Inlined hundreds of times for
//! three such instruction sets, they take minutes to compile. So those processors share the scalar kernels, and call it.

use cutflow_numeric::simd::prelude::*;

/// As `vectorised!`, at the chosen level or at a given one.
macro_rules! kernel {
    ($simd:pat => $body:expr) => {
        $crate::kernel::kernel!(cutflow_numeric::level(), $simd => $body)
    };
    ($level:expr, $simd:pat => $body:expr) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            cutflow_numeric::Level::Avx512(token) => $crate::kernel::kernel!(@ token, $simd => $body),
            #[cfg(target_arch = "x86_64")]
            cutflow_numeric::Level::Avx2(token) => $crate::kernel::kernel!(@ token, $simd => $body),
            #[cfg(target_arch = "aarch64")]
            cutflow_numeric::Level::Neon(token) => $crate::kernel::kernel!(@ token, $simd => $body),
            _ => $crate::kernel::kernel!(@ cutflow_numeric::simd::Fallback::new(), $simd => $body),
        }
    };
    (@ $token:expr, $simd:pat => $body:expr) => {{
        let $simd = $token;
        cutflow_numeric::Simd::vectorize($token, #[inline(always)] || $body)
    }};
}
pub(crate) use kernel;

/// `a * b + c`, rounded once.
#[inline(always)]
pub fn fused<S: Simd, V: SimdFloat<S>>(simd: S, a: V, b: impl SimdInto<V, S>, c: V) -> V {
    #[inline(never)]
    fn called<S: Simd, V: SimdFloat<S>>(a: V, b: V, c: V) -> V {
        a.mul_add_precise(b, c)
    }
    if simd.level().is_fallback() { called(a, b.simd_into(simd), c) } else { a.mul_add_precise(b, c) }
}
