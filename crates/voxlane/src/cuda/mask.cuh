// A mask of any type: MASK_BYTES is 0 where there is none.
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

// A float's sign is left out, so that -0 is zero.
INLINE bool is_set(MaskElement bits) { return MaskElement(bits << MASK_IS_FLOAT) != 0; }
