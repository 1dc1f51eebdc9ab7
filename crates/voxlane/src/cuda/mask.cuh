// A mask of any type: MASK_BYTES is 0 where there is none. Mirrors array/mask.rs.
#pragma once
#include "keys.cuh"

#if MASK_BYTES == 8
using MaskElement = u64;
#elif MASK_BYTES == 4
using MaskElement = u32;
#elif MASK_BYTES == 2
using MaskElement = u16;
#else
using MaskElement = u8;
#endif

// All but 0, -0 and NaN.
INLINE bool is_set(MaskElement bits) {
#if !MASK_IS_FLOAT
  return bits != 0;
#elif MASK_BYTES == 4
  return fabsf(__uint_as_float(bits)) > 0;
#else
  // Zero wraps around to the top, beyond the NaNs.
  constexpr MaskElement magnitude = MaskElement(~0ull) >> 1, infinity = MaskElement(MASK_BYTES == 2 ? 0x7c00 : 0x7ff0ull << 48);
  return MaskElement((bits & magnitude) - 1) < infinity;
#endif
}
