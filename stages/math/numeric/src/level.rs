//! Chooses the instruction set, once.

use std::sync::LazyLock;

use fearless_simd::Level;

static CHOSEN: LazyLock<Result<Level, String>> = LazyLock::new(|| {
    let cap = std::env::var("CUTFLOW_SIMD").unwrap_or_default();
    capped(&cap).ok_or_else(|| format!("CUTFLOW_SIMD is `{cap}`, but must be scalar, avx2 or avx512"))
});

fn capped(cap: &str) -> Option<Level> {
    let best = Level::new();
    match cap {
        "" | "avx512" => Some(best),
        #[cfg(target_arch = "x86_64")]
        "avx2" => Some(best.as_avx2().map_or(best, Level::Avx2)),
        #[cfg(not(target_arch = "x86_64"))]
        "avx2" => Some(best),
        "scalar" => Some(Level::fallback()),
        _ => None,
    }
}

/// The instruction set that kernels run on.
pub fn level() -> Level {
    *CHOSEN.as_ref().unwrap_or(&Level::fallback())
}

pub fn check_simd_setting() -> Result<(), String> {
    CHOSEN.clone().map(drop)
}

/// One level for each value of `CUTFLOW_SIMD`, for tests that compare them.
pub fn available_levels() -> Vec<Level> {
    ["scalar", "avx2", "avx512"].into_iter().filter_map(capped).collect()
}
