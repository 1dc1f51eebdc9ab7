// The MAD: a thread selects the median of one window and then that of the distances. Mirrors cpu/mad.rs.
#include "quantile.cuh"
#include "select.cuh"

// The two middle of the `count` numbers that `of` makes of the keys, which have at most so many bits.
template <class Of>
INLINE void middles(const Padded& own, const Cell* cells, int count, int bits, Of of, Key& low, Key& high) {
  const Selected lower = select(own, cells, count, (count - 1) / 2, bits, of);
  low = high = lower.number;
  if (count % 2 || lower.is_tied) return;
  high = KEY_MAX;
  for_each_cell(own, cells, [&](Cell cell) { high = cell < SPREADING && of(Key(cell)) > low ? min(high, of(Key(cell))) : high; });
}

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const __grid_constant__ Padded own) {
  const u32 number = blockIdx.x * THREADS + threadIdx.x;
  if (number >= own.total) return;
  const Strip strip(own, number);
  const Survey seen(own, strip);
  const Key least = seen.least, most = seen.most;
  const int count = seen.count;
  Key low, high, near, far;
  if (count == 0 || seen.has_nan) return strip.store_real(0, 0, !seen.has_nan, not_a_number());
  middles(own, strip.cells, count, length_of(most - least), [&](Key key) { return key - least; }, low, high);
  low += least, high += least;
  const double median = IS_FLOAT ? between(low, high, 0.5) : 0;
  if (!isfinite(median)) return strip.store_real(0, 0, false, not_a_number());
  const auto distance = [&](Key key) {
    if (!IS_FLOAT) return key <= low ? low - key : key - high;
    const double real = fabs(value_of(key) - median);
    return KEY_BITS == 64 ? Key(__double_as_longlong(real)) : Key(__float_as_uint(float(real)));
  };
  middles(own, strip.cells, count, length_of(max(distance(least), distance(most))), distance, near, far);
  strip.store_real(0, 0, false, IS_FLOAT ? between(near | SIGN, far | SIGN, 0.5) : 0.5 * (double(near) + double(far) + double(high - low)));
}
