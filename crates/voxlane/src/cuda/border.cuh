// What lies beyond the edges of an array. Mirrors array/border.rs.
#pragma once
#include "keys.cuh"

enum Border { DROP, REFLECT, MIRROR, NEAREST_EDGE, WRAP, CONSTANT };

// The element of an axis of `len` that stands at `index`, or -1 if there is none.
template <int BORDER_RULE, class Index>
INLINE Index map_border(Index index, Index len) {
  if (index >= 0 && index < len) return index;
  if (BORDER_RULE == DROP || BORDER_RULE == CONSTANT) return -1;
  if (BORDER_RULE == NEAREST_EDGE) return index < 0 ? 0 : len - 1;
  const Index period = BORDER_RULE == WRAP ? len : BORDER_RULE == REFLECT ? 2 * len : max(2 * len - 2, Index(1));
  const Index rest = index % period, phase = rest < 0 ? rest + period : rest;
  return phase < len ? phase : period - phase - (BORDER_RULE == REFLECT);
}
