// Quantiles. Does the operations of stat/quantile.rs in the same order, so both devices give the same bits.
#pragma once
#include "keys.cuh"

enum Method { LINEAR, LOWER, HIGHER, NEAREST, MIDPOINT };

// The rank of a quantile's lower value, and the weight of the next higher one.
template <class Rank>
struct PositionOf {
  Rank rank;
  double weight;
};

using Position = PositionOf<int>;

template <class Rank>
INLINE PositionOf<Rank> position(int method, double q, Rank count) {
  const double exact = double(max(count, Rank(1)) - 1) * q, below = floor(exact);
  if (method == LINEAR) return {Rank(below), exact - below};
  if (method == MIDPOINT) return {Rank(below), exact > below ? 0.5 : 0.0};
  return {Rank(method == LOWER ? below : method == HIGHER ? ceil(exact) : rint(exact)), 0.0};
}

// The point `weight` of the way between the values with two keys. With weight 0, `high_key` is ignored.
INLINE double between(Key low_key, Key high_key, double weight) {
  const double low = value_of(low_key);
  if (weight == 0) return low;
  if (!IS_FLOAT && KEY_BITS == 64) {
    const double way = double(high_key - low_key) * weight;
    return value_of(low_key + Key(way)) + (way - floor(way));
  }
  const double high = value_of(high_key), step = high - low;
  if (IS_FLOAT && low == high) return low;
  if (IS_FLOAT && !isfinite(step)) return low * (1 - weight) + high * weight;
  return weight < 0.5 ? low + step * weight : high - step * (1 - weight);
}

// The distance from one quantile up to another. Integers are measured from the lowest key, which is exact.
INLINE double spread(Key low, Key high, double weight, Key second_low, Key second_high, double second_weight) {
  if (IS_FLOAT || KEY_BITS < 64) return between(second_low, second_high, second_weight) - between(low, high, weight);
  const auto from_lowest = [low](Key from, Key to, double share) {
    const double way = double(to - from) * share;
    return double(from - low + Key(way)) + (way - floor(way));
  };
  return from_lowest(second_low, second_high, second_weight) - from_lowest(low, high, weight);
}
