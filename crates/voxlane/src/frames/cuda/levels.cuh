// The levels of thresholds and the centroid. Does the operations of cpu/levels.rs, which explains them.
#pragma once
#include "crew.cuh"
#include "digits.cuh"

struct Survey {
  float least = infinity(), most = -infinity();
  bool are_whole = true;

  INLINE Survey(const float *image) {
    Crew::each([&](int y, int x) {
      const float value = image[y * PITCH + x];
      if (isfinite(value)) least = fminf(least, value), most = fmaxf(most, value), are_whole &= value == floorf(value);
    });
    least = float_of_key(Crew::least(key_of_float(least)));
    most = float_of_key(Crew::most(key_of_float(most)));
  }
};

// The sum of every thread's terms.
INLINE double crew_total(u64 *digits) {
  digits[0] = Crew::sum(digits[0]), digits[1] = Crew::sum(digits[1]);
  return total(digits, PIXELS);
}

INLINE float spread_level(const float *image, double k) {
  const Survey survey(image);
  const Rounders rounders(PIXELS);
  const double least = survey.least, scale = shrink(double(survey.most) - least);
  u64 digits[4] = {};
  u32 own = 0;
  Crew::each([&](int y, int x) {
    const float value = image[y * PITCH + x];
    const double distance = isfinite(value) ? (double(value) - least) * scale : 0;
    rounders.add(digits, distance), rounders.add(digits + 2, distance * distance);
    own += isfinite(value);
  });
  const double count = double(Crew::sum(own)), mean = crew_total(digits) / count, square = crew_total(digits + 2) / count;
  return float(least + (mean + k * sqrt(fmax(square - mean * mean, 0.0))) / scale);
}

INLINE double2 centroid(const float *image) {
  const Survey survey(image);
  const Rounders rounders(PIXELS);
  const double unit = shrink(HEIGHT > WIDTH ? HEIGHT : WIDTH), scale = shrink(fmaxf(fabsf(survey.least), fabsf(survey.most)));
  u64 digits[6] = {};
  Crew::each([&](int y, int x) {
    const float value = image[y * PITCH + x];
    const double weight = isfinite(value) ? double(value) * scale : 0;
    rounders.add(digits, weight), rounders.add(digits + 2, weight * (y * unit)), rounders.add(digits + 4, weight * (x * unit));
  });
  const double mass = crew_total(digits), y = crew_total(digits + 2), x = crew_total(digits + 4);
  return mass == 0 ? make_double2(not_a_number(), not_a_number()) : make_double2(x / mass / unit, y / mass / unit);
}

INLINE float otsu_level(const float *image) {
  const Survey survey(image);
  if (survey.least >= survey.most) return survey.least;
  const double least = survey.least, range = double(survey.most) - least;
  const bool is_exact = Crew::least(survey.are_whole) && range < 256;
  const double scale = is_exact ? 1 : 256 / range;
  const u32 *counts = Crew::histogram(image, [&](float value) {
    return isfinite(value) ? int(fmin((double(value) - least) * scale, 255.0)) : -1;
  });
  // Each warp finds the best bin by itself, eight bins a lane.
  const int first = threadIdx.x % 32 * 8;
  const auto add = [](i64 a, i64 b) { return a + b; };
  i64 count = 0, moment = 0;
  for (int bin = first; bin < first + 8; bin++) count += counts[bin], moment += i64(bin) * counts[bin];
  const i64 all = Crew::across_warp(count, add), sum = Crew::across_warp(moment, add);
  i64 below = sum_before(count), sum_below = sum_before(moment);
  double most = 0;
  int best = first;
  for (int bin = first; bin < first + 8; bin++) {
    below += counts[bin], sum_below += i64(bin) * counts[bin];
    const double gap = double(sum - sum_below) * double(below) - double(sum_below) * double(all - below);
    const double variance = gap * gap / double(max(below * (all - below), 1ll));
    if (variance > most) most = variance, best = bin;
  }
  const bool is_best = most == Crew::across_warp(most, [](double a, double b) { return fmax(a, b); });
  best = __shfl_sync(~0u, best, __ffs(__ballot_sync(~0u, is_best)) - 1);
  return float(least + (is_exact ? double(best) : (best + 0.5) / scale));
}
