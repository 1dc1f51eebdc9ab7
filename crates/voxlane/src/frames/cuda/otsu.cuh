// Otsu's level, with the result of stat/histogram.rs, which explains it. Each block of a crew gets the same counts and takes
// the same decisions, so all threads meet at every barrier.
#pragma once
#include "levels.cuh"

namespace otsu {

constexpr int FINE_BINS = 1 << 16;

// Some pixels: how many, and the sum of their bins.
struct Class {
  i64 count, sum;

  INLINE Class operator+(Class other) const { return {count + other.count, sum + other.sum}; }
};

// Between the pixels up to a bin and the rest.
INLINE double variance(Class below, Class all) {
  const double gap = double(all.sum - below.sum) * double(below.count) - double(below.sum) * double(all.count - below.count);
  return gap * gap / double(max(below.count * (all.count - below.count), 1ll));
}

struct Split {
  double variance;
  int bin;
};

template <class T>
INLINE T warp_sum(T value) { return Crew::across_warp(value, [](T a, T b) { return a + b; }); }

// Of a histogram whose bins count from `first`. Each warp works by itself, eight bins a lane.
INLINE Class lanes_share(const u32 *counts, int first) {
  Class own{0, 0};
  for (int i = 0, bin = threadIdx.x % 32 * 8; i < 8; i++, bin++) own = own + Class{counts[bin], i64(first + bin) * counts[bin]};
  return own;
}

// The best of such a histogram's splits, with the pixels `before` its first bin.
INLINE Split best_split(const u32 *counts, int first, Class before, Class all) {
  const Class own = lanes_share(counts, first);
  Class below = before + Class{i64(sum_before(own.count)), i64(sum_before(own.sum))};
  Split best{0, first};
  for (int i = 0, bin = threadIdx.x % 32 * 8; i < 8; i++, bin++) {
    below = below + Class{counts[bin], i64(first + bin) * counts[bin]};
    const double between = variance(below, all);
    if (counts[bin] > 0 && between > best.variance) best = {between, first + bin};
  }
  const double most = Crew::across_warp(best.variance, [](double a, double b) { return fmax(a, b); });
  return {most, __shfl_sync(~0u, best.bin, __ffs(__ballot_sync(~0u, best.variance == most)) - 1)};
}

INLINE bool is_crowded(const u32 *counts, int best, Class all) {
  i64 below = 0, squares = 0;
  for (int i = 0, bin = threadIdx.x % 32 * 8; i < 8; i++, bin++) below += bin <= best ? counts[bin] : 0, squares += i64(bin * bin) * counts[bin];
  below = warp_sum(below), squares = warp_sum(squares);
  const double mean = double(all.sum) / double(all.count);
  return double(squares) / double(all.count) - mean * mean < 64 && 16 * i64(counts[best]) > min(below, all.count - below);
}

// Of a histogram: the bin that has this thread's number, if there is one, those before it, and all.
struct Prefix {
  i64 own = 0, before = 0, all = 0;

  // Adds a histogram whose bins have the weights `factor + bin * step`.
  INLINE void add(const u32 *counts, i64 factor, i64 step) {
    const auto term = [&](u32 bin) { return (factor + bin * step) * counts[bin]; };
    i64 of_earlier_warps = 0, of_all = 0;
    for (u32 bin = threadIdx.x % 32; bin < 256; bin += 32) of_all += term(bin), of_earlier_warps += bin / 32 < threadIdx.x / 32 ? term(bin) : 0;
    const i64 mine = threadIdx.x < 256 ? term(threadIdx.x % 256) : 0;
    own += mine;
    before += warp_sum(of_earlier_warps);
    before += i64(sum_before(mine));
    all += warp_sum(of_all);
  }
};

INLINE u64 block_most(u64 value) { return Crew::across_block(value, 0, [](u64 a, u64 b) { return max(a, b); }); }

// The best split of FINE_BINS, for which shared memory has no room. A thread stands for a run of 256 bins, and bounds
// the variance of its splits by putting its pixels into the first: then the variance is convex in their number, and
// greatest with one or all of them. The few runs whose bound reaches the best split so far are counted bin by bin.
template <class BinOf>
INLINE int best_fine_bin(const float *image, BinOf bin_of) {
  const auto run_of = [&](float value) { return bin_of(value) >> 8; };
  // The bins are added in digits whose sums fit 32 bits.
  constexpr int DIGIT = PIXELS <= 1 << 24 ? 8 : 4;
  Prefix counts, sums;
  const u32 *runs = Crew::histogram(image, run_of);
  counts.add(runs, 1, 0), sums.add(runs, 0, 256);
#pragma unroll 1
  for (int shift = 0; shift < 8; shift += DIGIT)
    sums.add(Crew::histogram(image, run_of, [&](float value) { return u32(bin_of(value) >> shift & ((1 << DIGIT) - 1)); }), 1 << shift, 0);

  const Class before{counts.before, sums.before}, all{counts.all, sums.all};
  const i64 first = 256 * (threadIdx.x % 256), most_taken = min(counts.own, all.count - before.count - 1);
  const double bound = most_taken < 1 ? 0 : fmax(variance(before + Class{1, first}, all), variance(before + Class{most_taken, most_taken * first}, all));
  // The bits of a bound, with its run in place of the last eight.
  u64 waiting = bound > 0 ? (to_bits(bound) & ~255ull) | threadIdx.x : 0;
  Split best{0, 0};
#pragma unroll 1
  while (true) {
    const u64 next = block_most(waiting);
    // The slack is far above the rounding of a variance.
    if (next == 0 || from_bits(next) * (1 + 1e-6) < best.variance) return best.bin;
    const int run = next & 255;
    const bool is_own = threadIdx.x == run;
    if (is_own) waiting = 0;
    const Class earlier{i64(block_most(is_own ? before.count : 0)), i64(block_most(is_own ? before.sum : 0))};
    const u32 *bins = Crew::histogram(image, [&](float value) { return run_of(value) == run ? bin_of(value) & 255 : -1; });
    const Split split = best_split(bins, 256 * run, earlier, all);
    if (split.variance > best.variance || (split.variance == best.variance && split.bin < best.bin)) best = split;
  }
}

INLINE float level(const float *image) {
  const Survey survey(image);
  if (survey.least >= survey.most) return survey.least;
  const double least = survey.least, range = double(survey.most) - least;
  const bool is_exact = Crew::least(survey.are_whole) && range < FINE_BINS;
  if (!is_exact || range < 256) {
    const double scale = is_exact ? 1 : 256 / range;
    const u32 *counts = Crew::histogram(image, [&](float value) {
      return isfinite(value) ? int(fmin((double(value) - least) * scale, 255.0)) : -1;
    });
    const Class own = lanes_share(counts, 0), all{warp_sum(own.count), warp_sum(own.sum)};
    const int best = best_split(counts, 0, {0, 0}, all).bin;
    if (is_exact) return float(least + best);
    if (!is_crowded(counts, best, all)) return float(least + (best + 0.5) / scale);
  }
  const double scale = is_exact ? 1 : FINE_BINS / range;
  const auto bin_of = [&](float value) { return isfinite(value) ? int(fmin((double(value) - least) * scale, FINE_BINS - 1.0)) : -1; };
  const int best = best_fine_bin(image, bin_of);
  if (is_exact) return float(least + best);
  float highest = survey.least;
  Crew::each([&](int y, int x) {
    if (bin_of(image[y * PITCH + x]) == best) highest = fmaxf(highest, image[y * PITCH + x]);
  });
  return float_of_key(Crew::most(key_of_float(highest)));
}

}  // namespace otsu
