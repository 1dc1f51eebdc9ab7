// The MAD: a thread selects the median of one window and then that of the distances, DIGIT bits at a time. Mirrors
// cpu/mad.rs.
#include "quantile.cuh"
#include "texture.cuh"

constexpr int DIGIT = WINDOW_VOXELS < 20 ? 3 : WINDOW_VOXELS < 100 ? 4 : 6, BINS = 1 << DIGIT;

__shared__ int bins[BINS][THREADS];

INLINE int length_of(Key key) { return KEY_BITS == 64 ? 64 - __clzll(key) : 32 - __clz(key); }

// The two middle of the `count` numbers that `of` makes of the keys, which have at most so many bits.
template <class Of>
INLINE void middles(const Texture& own, const Cell* cells, int count, int bits, Of of, Key& low, Key& high) {
  int rank = (count - 1) / 2, equal = count;
  low = 0;
#pragma unroll 1
  for (int shift = (bits + DIGIT - 1) / DIGIT * DIGIT - DIGIT; shift >= 0; shift -= DIGIT) {
    for (int bin = 0; bin < BINS; bin++) bins[bin][threadIdx.x] = 0;
    low *= BINS;
    for_each_cell(own, cells, [&](Cell cell) {
      const Key bin = of(Key(cell)) >> shift ^ low;
      if (bin < BINS && cell < SPREADING) atomicAdd(&bins[bin][threadIdx.x], 1);
    });
    while (rank >= (equal = bins[low % BINS][threadIdx.x])) rank -= equal, low++;
  }
  high = low;
  if (count % 2 || rank + 1 < equal) return;
  high = KEY_MAX;
  for_each_cell(own, cells, [&](Cell cell) { high = cell < SPREADING && of(Key(cell)) > low ? min(high, of(Key(cell))) : high; });
}

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const __grid_constant__ Texture own) {
  const u32 number = blockIdx.x * THREADS + threadIdx.x;
  if (number >= own.total) return;
  const Strip strip(own, number);
  Key least = KEY_MAX, most = 0, low, high, near, far;
  int count = 0;
  bool has_nan = false;
  if (strip.is_wanted(0)) {
    for_each_cell(own, strip.cells, [&](Cell cell) {
      has_nan |= PROPAGATE && cell == SPREADING;
      if (cell < SPREADING) count++, least = min(least, Key(cell)), most = max(most, Key(cell));
    });
  }
  if (count == 0 || has_nan) return strip.store_real(0, 0, !has_nan, not_a_number());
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
