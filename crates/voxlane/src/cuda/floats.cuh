// Reads elements of the type that Config::pixel describes as floats. Mirrors cpu/floats.rs.
#pragma once
#include "keys.cuh"

using Pixel = PIXEL_TYPE;

template <class R>
INLINE R to_real(Pixel pixel) {
#if PIXEL_IS_HALF
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(pixel));
  return wide;
#else
  return PIXEL_IS_BOOL ? R(pixel != 0) : R(pixel);
#endif
}

INLINE float to_float(Pixel pixel) { return to_real<float>(pixel); }
INLINE Pixel load_pixel(u64 address) { return __ldg(reinterpret_cast<const Pixel *>(address)); }
INLINE float read_float(u64 address) { return to_float(load_pixel(address)); }
