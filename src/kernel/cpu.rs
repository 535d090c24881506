//! Chooses the instruction set at run time, and runs code that was compiled for it.

use std::sync::LazyLock;

use fearless_simd::{Level, dispatch};

/// The best instruction set of this CPU.
pub(crate) fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(Level::new);
    *LEVEL
}

/// The name of the instruction set that the kernels use on this CPU, such as `AVX2`.
pub fn instruction_set() -> &'static str {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    {
        if level().as_avx512().is_some() {
            return "AVX-512";
        }
        if level().as_avx2().is_some() {
            return "AVX2";
        }
        if level().as_sse2().is_some() {
            return "SSE";
        }
    }
    if cfg!(target_arch = "aarch64") {
        "NEON"
    } else {
        "plain"
    }
}

/// Runs a plain loop compiled for this CPU's vector instructions.
///
/// The closure, and whatever it calls in its loop, must be `#[inline(always)]`. It should `move`
/// the numbers that its loop uses: one behind a reference is loaded again after every store.
#[inline(always)]
pub(crate) fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    dispatch!(level(), _simd => work())
}
