// The GLCM. cpu/pairs.rs explains it, and has the same formulas.
#include "texture.cuh"

// Adds the features of the pairs in the directions from `first` up to `stop`, if there are any.
INLINE bool add_features(const Patch &patch, int first, int stop, double (&features)[25]) {
  // Calls `visit(low, gap)` for this thread's share.
  const auto each = [&](auto visit) {
#pragma unroll 1
    for (int direction = first; direction < stop; direction++) {
      const int offset = patch.layout.direction(direction, patch.job.distance);
      if (offset == 0) continue;
      patch.each([&](int at, u32 level) {
        if (const u32 other = patch.levels[at + offset]) visit(min(level, other) - patch.least, max(level, other) - min(level, other));
      });
    }
  };
  const double highest = patch.most;
  Word count = 0, unequal = 0;
  u64 sums = 0, sum_squares = 0, gaps = 0, gap_squares = 0;
  double inverses[5] = {};
  each([&](u32 low, u32 gap) {
    const u32 sum = 2 * low + gap;
    count++, unequal += gap > 0, sums += sum, sum_squares += sum * sum, gaps += gap, gap_squares += gap * gap;
    inverses[0] += 1.0 / (1 + gap), inverses[1] += highest / (gap + highest);
    inverses[2] += 1.0 / (1 + gap * gap), inverses[3] += highest * highest / (gap * gap + highest * highest);
    inverses[4] += gap > 0 ? 1.0 / (gap * gap) : 0;
  });
  count = Crew::sum(count);
  if (count == 0) return false;
  const double pairs = double(count), share = 1 / pairs;
  const double sum = double(sum_for<1, 2, 7, 8, 18, 19, 20, 21, 22>(sums)), sum_mean = sum / pairs;
  const double sum_variance = variance(pairs, sum, double(sum_for<2, 8, 18, 19, 20>(sum_squares)));
  const double gap = double(sum_for<4, 5, 12>(gaps)), gap_square = double(sum_for<2, 5, 11, 18, 19>(gap_squares));
  double shade = 0, prominence = 0;
  if (NEEDS_CLUSTERS) {
    each([&](u32 low, u32 gap) {
      const double away = (2 * low + gap) - sum_mean, square = away * away;
      shade += away * square, prominence += square * square;
    });
  }

  const u32 range = patch.range();
  Counts cells{};
  double marginal = 0, gap_entropy = 0, sum_entropy = 0;
  if (NEEDS_CELLS) {
    cells = patch.table.census<wants(3) || NEEDS_LEVELS, wants(0) || wants(10)>(range * range, count, range, [&](auto add) {
      each([&](u32 low, u32 gap) { add(gap * range + low); });
    });
  }
  const auto entropy_of = [&](u32 codes, Word total, auto with) {
    return patch.table.census<true, false>(codes, total, 0, [&](auto add) { each([&](u32 low, u32 gap) { with(add, low, gap); }); }).entropy;
  };
  if (NEEDS_LEVELS) marginal = entropy_of(range, 2 * count, [](auto add, u32 low, u32 gap) { add(low), add(low + gap); });
  if (NEEDS_SIZES) gap_entropy = entropy_of(range, count, [](auto add, u32, u32 gap) { add(gap); });
  if (NEEDS_SUMS) sum_entropy = entropy_of(2 * range, count, [](auto add, u32 low, u32 gap) { add(2 * low + gap); });

  const double entropy = cells.entropy + double(sum_for<3, 23, 24>(unequal)) * share;
  const double mean = 0.5 * sum_mean + patch.least, contrast = gap_square / pairs;
  const double spread = 0.25 * (sum_variance + contrast), covariance = 0.25 * (sum_variance - contrast);
  const double information = fmax(2 * marginal - entropy, 0.0);
  const double own[] = {
      cells.most * 0.5 / pairs,
      mean,
      spread,
      entropy,
      gap * share,
      variance(pairs, gap, gap_square),
      gap_entropy,
      2 * mean,
      sum_variance,
      sum_entropy,
      0.5 * cells.squares / (pairs * pairs),
      contrast,
      gap * share,
      sum_for<13>(inverses[0]) / pairs,
      sum_for<14>(inverses[1]) / pairs,
      sum_for<15>(inverses[2]) / pairs,
      sum_for<16>(inverses[3]) / pairs,
      sum_for<17>(inverses[4]) * share,
      spread > 0 ? covariance / spread : 1,
      covariance + mean * mean,
      sum_variance,
      sum_for<21>(shade) * share,
      sum_for<22>(prominence) * share,
      marginal > 0 ? -information / marginal : 0,
      marginal > 0 ? sqrt(-expm1(-2 * information)) : 0,
  };
#pragma unroll
  for (int i = 0; i < 25; i++) features[i] += own[i];
  return true;
}

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const __grid_constant__ TextureLaunch job) {
  for_each_patch<25>(job, [](const Patch &patch, double (&features)[25]) {
    constexpr int TOGETHER = MERGES ? 13 : 1;
    double matrices = 0;
#pragma unroll 1
    for (int first = 0; first < 13; first += TOGETHER) matrices += add_features(patch, first, first + TOGETHER, features);
#pragma unroll
    for (int i = 0; i < 25; i++) features[i] /= matrices;
  });
}
