// Grey levels, and where those of a patch lie. Mirrors ../levels.rs and ../patch.rs.
#pragma once
#include "keys.cuh"

// The level of a NaN that spreads, and the bits of a result where no voxel takes part.
constexpr u32 SPREADING_LEVEL = 0xffff;
constexpr u64 EMPTY = ~0ull;

struct Scale {
  double origin, factor, width, first, highest;

  INLINE u16 level(double value) const { return u16(fmin(fmax(floor((value - origin) * factor / width) - first + 1, 1.0), highest)); }
};

struct PatchLayout {
  int size[3], reach[3], steps[3], margin, span;

  // The offset of the voxel `distance` ahead in one of the 13 directions, or 0 if the box is too small to have such.
  INLINE int direction(int number, int distance) const {
    const int z = ((number + 14) / 9 - 1) * distance, y = ((number + 14) / 3 % 3 - 1) * distance, x = ((number + 14) % 3 - 1) * distance;
    return z <= reach[0] && abs(y) <= reach[1] && abs(x) <= reach[2] ? z * steps[0] + y * steps[1] + x : 0;
  }
};

struct Placed {
  PatchLayout layout;
  u32 slot;
  u64 first;
};
