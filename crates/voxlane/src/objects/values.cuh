// The values of an input under a mask, as keys of which 0 stands for a missing one. Mirrors keys.rs.
#pragma once
#include "mask.cuh"
#include "rows.cuh"

#if ELEMENT_BYTES <= 2 || (IS_FLOAT && ELEMENT_BYTES == 4)
using Rank = u32;
#else
using Rank = u64;
#endif
constexpr Rank HIGHEST = ~Rank(0);

struct Values {
  Rows input, mask;

  INLINE Rank key(u32 voxel) const {
    const u32 row = voxel / u32(input.width), x = voxel % u32(input.width);
    const Key bits = widen(__ldg(reinterpret_cast<const Element *>(input.at(row, x))));
    if (MASK_BYTES > 0 && !is_set(__ldg(reinterpret_cast<const MaskElement *>(mask.at(row, x))))) return 0;
    if (IS_FLOAT) return is_nan(bits) ? 0 : key_of(bits == SIGN ? 0 : bits);
    return min(Rank(key_of(bits)), HIGHEST - 1) + 1;
  }
};
