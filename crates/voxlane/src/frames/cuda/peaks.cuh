// Locates particles with the operations of cpu/peaks.rs, which explains them. The maxima are listed first, so that
// neighbouring threads each refine one.
#pragma once
#include "crew.cuh"
#include "levels.cuh"

// Mirrors peak.rs.
struct Peak {
  double position[2], mass;
  float size, ecc, signal;
  u32 rank;
};

namespace peaks {

constexpr double OFF_CENTRE = 0.6;
constexpr int ROUNDS = 10;

// The percentile of the positive values, or infinity without any. Their bits rise with them, and give it a byte at a time.
INLINE float percentile_of(const float *image, double percentile) {
  u32 known = 0, rank = 0;
#pragma unroll 1
  for (int shift = 24; shift >= 0; shift -= 8) {
    const u32 *counts = Crew::histogram(image, [&](float value) {
      const u32 bits = __float_as_uint(value) >> shift;
      return value > 0 && bits >> 8 == known ? int(bits & 255) : -1;
    });
    if (shift == 24) {
      u32 own = 0;
      for (int bin = threadIdx.x % 32; bin < Crew::BINS_EACH; bin += 32) own += counts[bin];
      const u32 positive = Crew::across_warp(own, [](u32 a, u32 b) { return a + b; });
      if (positive == 0) return infinity();
      rank = u32(percentile / 100 * double(positive - 1));
    }
    const RankedBin bin = bin_of_rank(counts, rank);
    known = known << 8 | bin.number, rank -= bin.before;
  }
  return __uint_as_float(known);
}

// Whether no pixel up to `back` before it and `ahead` after it is greater.
INLINE bool is_top(const float *image, int y, int x, int back, int ahead) {
  const float own = image[y * PITCH + x];
  for (int row = max(y - back, 0); row <= min(y + ahead, HEIGHT - 1); row++)
    for (int column = max(x - back, 0); column <= min(x + ahead, WIDTH - 1); column++)
      if (image[row * PITCH + column] > own) return false;
  return true;
}

struct Moments {
  double mass, first[2], squared, turned[2];
  float top;
};

template <int RADIUS>
INLINE Moments moments(const float *image, const float *disc, int y, int x) {
  constexpr int DIAMETER = 2 * RADIUS + 1, DISC_PITCH = (DIAMETER + 15) / 16 * 16, PLANE = DIAMETER * DISC_PITCH;
  Moments sums = {};
#pragma unroll 1
  for (int across = -RADIUS; across <= RADIUS; across++) {
    float mass = 0, first = 0, second = 0, cosine = 0, sine = 0;
#pragma unroll 4
    for (int down = -RADIUS; down <= RADIUS; down++) {
      const float *table = disc + (down + RADIUS) * DISC_PITCH + across + RADIUS;
      const float value = __ldg(table) > 0 ? image[(y + down) * PITCH + x + across] : 0.0f;
      mass += value, first += value * float(down), second += value * float(down * down);
      cosine += value * __ldg(table + PLANE), sine += value * __ldg(table + 2 * PLANE);
      sums.top = fmaxf(sums.top, value);
    }
    sums.mass += mass, sums.first[0] += first, sums.first[1] += double(mass) * across;
    sums.squared += double(second) + double(mass) * (across * across);
    sums.turned[0] += cosine, sums.turned[1] += sine;
  }
  return sums;
}

template <int RADIUS>
INLINE Peak refine(const float *image, const float *disc, u32 maximum, double scale) {
  const auto moved = [](int at, double offset, int len) {
    return min(max(at + (offset > OFF_CENTRE) - (offset < -OFF_CENTRE), RADIUS), len - 1 - RADIUS);
  };
  int y = maximum / WIDTH, x = maximum % WIDTH;
  Moments sums;
#pragma unroll 1
  for (int round = 1;; round++) {
    sums = moments<RADIUS>(image, disc, y, x);
    const int next_y = moved(y, sums.first[0] / sums.mass, HEIGHT), next_x = moved(x, sums.first[1] / sums.mass, WIDTH);
    if (round == ROUNDS || (next_y == y && next_x == x)) break;
    y = next_y, x = next_x;
  }
  const double around = sums.mass - image[y * PITCH + x];
  const double turned = sqrt(sums.turned[0] * sums.turned[0] + sums.turned[1] * sums.turned[1]);
  return {{y + sums.first[0] / sums.mass, x + sums.first[1] / sums.mass},
          sums.mass / scale,
          float(sqrt(sums.squared / sums.mass)),
          around > 0 ? float(turned / around) : 0.0f,
          float(sums.top / scale),
          maximum};
}

// `memory` has a word for each pixel, and one more. Mirrors layout.rs. The image is used up.
template <int RADIUS, bool HAS_LEVELS>
INLINE void find(float *image, float *memory, const float *disc, int back, int ahead, double percentile, const RowList &list,
                 i64 window) {
  u32 *const maxima = reinterpret_cast<u32 *>(memory), *const listed = maxima + PIXELS;
  const float most = Survey(image).most;
  const float scale = HAS_LEVELS ? 255.0f / most : most >= 0x1p60f ? 0x1p-64f : 1.0f;
  if (Crew::member() == 0) *listed = 0;
  Crew::sync();
  Crew::each([&](int y, int x) {
    const float value = image[y * PITCH + x], scaled = value > 0 ? value * scale : 0.0f;
    image[y * PITCH + x] = !isfinite(value) ? float(not_a_number()) : HAS_LEVELS ? truncf(scaled) : scaled;
  });
  Crew::sync();
  const float level = percentile_of(image, percentile);
  Crew::each([&](int y, int x) {
    const bool fits = y >= RADIUS && y < HEIGHT - RADIUS && x >= RADIUS && x < WIDTH - RADIUS;
    // The nearest pixels rule most out.
    if (fits && image[y * PITCH + x] > level && is_top(image, y, x, 1, 1) && is_top(image, y, x, back, ahead))
      maxima[atomicAdd(listed, 1)] = y * WIDTH + x;
  });
  Crew::sync();
  const u32 count = settled(listed);
  const u64 first = Crew::most(Crew::member() == 0 ? atomicAdd(list.count, count) : 0);
  if (Crew::member() == 0) list.spans[window] = make_uint2(first, count);
  if (first + count > list.room) return;
#pragma unroll 1
  for (u32 number = Crew::member(); number < count; number += Crew::SIZE)
    reinterpret_cast<Peak *>(list.rows)[first + number] = refine<RADIUS>(image, disc, settled(maxima + number), scale);
}

}  // namespace peaks
