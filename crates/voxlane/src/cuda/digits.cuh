// Floating-point sums that have the same bits in any order. Mirrors stat/digits.rs, which explains them.
#pragma once
#include "keys.cuh"

INLINE double from_bits(u64 bits) { return __longlong_as_double(bits); }
INLINE u64 to_bits(double value) { return __double_as_longlong(value); }

INLINE double shrink(double magnitude) {
  return from_bits((2046 - min(max(to_bits(fabs(magnitude)) >> 52, 1ull), 2045ull)) << 52) * 0.125;
}

INLINE u64 digit_bits(u64 count) { return min(__clzll(count) - 2, 50); }

// Adds terms to the two digits of a sum of `count`.
struct Rounders {
  double first, second;

  INLINE Rounders(u64 count)
      : first(from_bits((1075 - digit_bits(count)) << 52 | 1ull << 51)),
        second(from_bits((1075 - 2 * digit_bits(count)) << 52 | 1ull << 51)) {}

  INLINE void add(u64 *digits, double term) const {
    const double high = term + first, low = term - (high - first) + second;
    digits[0] += to_bits(high) - to_bits(first);
    digits[1] += to_bits(low) - to_bits(second);
  }
};

INLINE double total(const u64 *digits, u64 count) {
  const double weight = from_bits((1023 - digit_bits(count)) << 52);
  return (double(i64(digits[0])) + double(i64(digits[1])) * weight) * weight;
}

INLINE double sum_scale(Key least, Key most) { return shrink(fmax(fabs(value_of(least)), fabs(value_of(most)))); }

INLINE double measured(Key key, Key least) { return IS_FLOAT ? value_of(key) : double(key - least); }

struct SpreadScale {
  double scale, centre;

  INLINE SpreadScale(Key least, Key most) {
    const double low = measured(least, least) * 0.5, high = measured(most, least) * 0.5;
    scale = shrink(high - low);
    centre = (high + low) * scale;
  }
};

INLINE bool is_off_centre(double mean, double square) { return mean * mean > (square - mean * mean) * 1048576.0; }

struct Central {
  double second, third, fourth;

  INLINE Central(double mean, double two, double three, double four) {
    const double square = mean * mean;
    second = fmax(two - square, 0.0);
    third = three - mean * (3 * two - 2 * square);
    fourth = four - mean * (4 * three - mean * (6 * two - 3 * square));
  }
};

INLINE u64 uniformity_term(u64 times, u64 count) {
  return count >> 32 ? u64((unsigned __int128)times * times >> 2 * (32 - __clzll(count))) : times * times;
}

constexpr double ENTROPY_UNIT = 1.0 / (1ull << 56);

INLINE u64 entropy_term(double times, double count) {
  return u64(times / count * log2(count / times) / ENTROPY_UNIT + 0.5);
}
