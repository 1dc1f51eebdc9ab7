// Which Pixels are labels. Mirrors array/label.rs.
#pragma once
#include "floats.cuh"

// Stores the bits of a label as a 64-bit integer, unless it is a float that is not a whole number that fits, but for
// the rounding of a scale. NaN is background, as 0 is.
INLINE bool label_of(Pixel pixel, u64 &label) {
  if (!PIXEL_IS_HALF && Pixel(0.5) == 0) {
    label = to_real<i64>(pixel);
    return true;
  }
  const double value = to_real<double>(pixel);
  const double nearest = rint(value), slack = fmin(0x1p-12 + 0x1p-22 * fabs(value), 0.125);
  const bool is_whole = value >= -0x1p63 && value < 0x1p63 && fabs(nearest - value) <= slack;
  label = is_whole ? i64(nearest) : 0;
  return is_whole || value != value;
}

// The number of a label among some that rise once `flip` is flipped, or -1.
INLINE i64 number_of(const u64 *labels, i64 entries, u64 flip, u64 label) {
  // Labels often have no gaps.
  i64 low = min(label - __ldg(labels), u64(entries - 1));
  if (__ldg(labels + low) == label) return low;
  low = 0;
  for (i64 left = entries; left > 1; left -= left / 2)
    if ((__ldg(labels + low + left / 2) ^ flip) <= (label ^ flip)) low += left / 2;
  return __ldg(labels + low) == label ? low : -1;
}
