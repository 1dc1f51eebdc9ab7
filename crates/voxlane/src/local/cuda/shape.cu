// Skew and kurtosis: a thread adds up the powers of one window.
#include "padded.cuh"

INLINE double real_of(Key key) { return IS_FLOAT ? value_of(key) : double(key); }

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const __grid_constant__ Padded own) {
  const u32 number = blockIdx.x * THREADS + threadIdx.x;
  if (number >= own.total) return;
  const Strip strip(own, number);
  Cell pivot = ABSENT;
  for (int i = strip.is_wanted(0) ? 0 : WINDOW_VOXELS; i < WINDOW_VOXELS && pivot == ABSENT; i++) pivot = load_cell(strip.cells + __ldg(own.offsets + i));

  double sums[4] = {}, factor = 1;
  int count = 0;
#pragma unroll 1
  for (int round = 0; round < 2 && pivot != ABSENT; round++) {
    const double centre = real_of(Key(pivot)) * factor;
    sums[0] = sums[1] = sums[2] = sums[3] = count = 0;
    for_each_cell(own, strip.cells, [&](Cell cell) {
      // As a float, a cell that spreads is a NaN.
      const Key key = Key(cell == ABSENT ? pivot : cell);
      const double distance = IS_FLOAT ? (KEY_BITS == 64 ? real_of(key) * factor : real_of(key)) - centre
                              : KEY_BITS < 32 ? double(int(key - Key(pivot)))
                              : key < Key(pivot) ? -double(Key(pivot) - key) : double(key - Key(pivot));
      const double square = distance * distance;
      sums[0] += distance, sums[1] += square, sums[2] = fma(square, distance, sums[2]), sums[3] = fma(square, square, sums[3]);
      count += cell != ABSENT;
    });
    if (!(IS_FLOAT && KEY_BITS == 64 && (sums[1] > 1e130 || (sums[1] < 1e-130 && sums[1] > 0)))) break;
    factor = 1 / fmin(sqrt(sums[1]), 1e200);
  }
  const double mean = sums[0] / count, second = sums[1] / count, third = sums[2] / count, fourth = sums[3] / count, variance = second - mean * mean;
  constexpr int stats[] = {STATS};
#pragma unroll
  for (int output = 0; output < OUTPUTS; output++) {
    const double value = stats[output] == SKEW ? (third - mean * (3 * second - 2 * mean * mean)) / (variance * sqrt(variance))
                                               : (fourth - mean * (4 * third - mean * (6 * second - 3 * mean * mean))) / (variance * variance) - 3;
    strip.store_real(output, 0, count == 0, second == 0 ? 0 : value);
  }
}
