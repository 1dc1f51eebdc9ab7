// Room above the largest float for a filter's sums. Mirrors headroom.rs, which explains it.
#pragma once
#include "keys.cuh"

template <class R>
INLINE R shrunk(R value) { return value * R(0.25); }

template <class R>
INLINE R restored(R value, R unit) {
  const R whole = value * unit, most = R(sizeof(R) == 4 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023);
  return isfinite(value * (unit * R(1 - 0x1p-17))) ? fmin(fmax(whole, -most), most) : whole;
}
