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
