// Reads elements of the type that Config::pixel describes as floats. Mirrors cpu/floats.rs.
#pragma once
#include "keys.cuh"

using Pixel = PIXEL_TYPE;

INLINE float to_float(Pixel pixel) {
#if PIXEL_IS_HALF
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(pixel));
  return wide;
#else
  return PIXEL_IS_BOOL ? float(pixel != 0) : float(pixel);
#endif
}

INLINE Pixel load_pixel(u64 address) { return __ldg(reinterpret_cast<const Pixel *>(address)); }
INLINE float read_float(u64 address) { return to_float(load_pixel(address)); }
