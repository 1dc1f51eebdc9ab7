//! The vector instructions to use, chosen at run time.

use crate::{Error, Result};

/// An instruction set that this processor is known to have.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    /// What every processor of the target has: SSE2, or Neon on Arm.
    Baseline(Baseline),
}

#[cfg(target_arch = "x86_64")]
type Baseline = fearless_simd::Sse2;
#[cfg(target_arch = "aarch64")]
type Baseline = fearless_simd::Neon;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
type Baseline = fearless_simd::Fallback;

impl Level {
    /// The levels of this processor, best first.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let levels = {
            let best = fearless_simd::Level::new();
            [best.as_avx512().map(Self::Avx512), best.as_avx2().map(Self::Avx2), best.as_sse2().map(Self::Baseline)]
        };
        #[cfg(target_arch = "aarch64")]
        let levels = [fearless_simd::Level::new().as_neon().map(Self::Baseline)];
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let levels = [Some(Self::Baseline(Baseline::new()))];
        levels.into_iter().flatten().collect()
    }

    /// The best level that `VOXLANE_SIMD` allows and the processor has.
    pub fn chosen() -> Result<Self> {
        const NAMES: [&str; 3] = ["avx512", "avx2", "baseline"];
        let asked = std::env::var("VOXLANE_SIMD").unwrap_or_default();
        let first = if asked.is_empty() { Some(0) } else { NAMES.iter().position(|name| *name == asked) };
        let allowed = first.map_or(&[][..], |first| &NAMES[first..]);
        Self::available().into_iter().find(|level| allowed.contains(&level.name())).ok_or_else(|| {
            Error::argument("VOXLANE_SIMD", format!("{asked:?} is unknown; use one of {}", NAMES.join(", ")))
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            Self::Baseline(_) => "baseline",
        }
    }
}

/// Compiles `body` once for each level and runs the one for `level`, with `simd` bound to its token.
///
/// Only code inlined into `body` gets the level's instructions, so what it calls is `#[inline(always)]`.
macro_rules! vectorized {
    ($level:expr, $simd:ident => $body:expr) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::Level::Avx512($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body),
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::Level::Avx2($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body),
            $crate::cpu::Level::Baseline($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body),
        }
    };
    ($level:expr, $body:expr) => {
        $crate::cpu::vectorized!($level, _simd => $body)
    };
}
pub(crate) use vectorized;
