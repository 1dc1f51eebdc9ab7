// Sums, means and variances that keep their accuracy. Mirrors stat/moments.rs, which explains them.
#pragma once
#include "keys.cuh"

constexpr double HALF = 4294967296.0;

struct Halves {
  double high, low;
};

INLINE Halves halves(Key key) {
  if (!IS_FLOAT && KEY_BITS == 64) return {double(i64(u64(key) >> 32) - i64(u64(BIAS) >> 32)), double(u32(key))};
  const double value = value_of(key);
  if (KEY_BITS == 64 && fabs(value) > 1e290) return {value * (1 / HALF), 0};
  return {0, value};
}

INLINE double mean_of(Halves sums, double count) {
  const double sum = sums.high * HALF + sums.low;
  return isfinite(sum) ? sum / count : sums.high / count * HALF + sums.low / count;
}

// What the nearest double leaves of a value. An infinity leaves NaN, as it has no variance.
INLINE double rest_of(Halves value, double nearest) {
  return IS_FLOAT ? nearest * 0 : KEY_BITS == 64 ? value.high * HALF - nearest + value.low : 0;
}

// The sum of squared distances from the mean. `share` is 1 / count.
INLINE double deviation(double count, double share, double sum, double squares) {
  if (IS_FLOAT) return isinf(squares) ? squares : squares - sum / count * sum;
  const double nearest = rint(sum * share), rest = sum - count * nearest;
  return squares - nearest * (sum + rest) - rest * share * rest;
}
