// The mean absolute deviation of the values in a band of keys. Mirrors stat/deviation.rs.
#pragma once
#include "digits.cuh"

// What two rounds over the values add up.
struct Deviation {
  u64 count, digits[2][2];
};

struct Band {
  Key low, high;
  u64 all;
  Rounders rounders;
  SpreadScale spread;

  INLINE Band(Key low, Key high, u64 all) : low(low), high(high), all(all), rounders(all), spread(low, high) {}

  INLINE double mean_term(const Deviation &sums, int round) const { return total(sums.digits[round], all) / double(sums.count); }

  // `mean` is that of the first round's terms, in the second.
  template <int ROUND>
  INLINE void add(Deviation &sums, Key key, double mean) const {
    if (key < low || key > high) return;
    const double term = measured(key, low) * spread.scale - spread.centre;
    rounders.add(sums.digits[ROUND], ROUND ? fabs(term - mean) : term);
    sums.count += !ROUND;
  }

  // Both rounds by a crew, of which each thread is shown its share of the keys by `each`.
  template <class Crew, class Each>
  INLINE Deviation complete(Each each) const {
    Deviation sums{};
    each([&](Key key) { add<0>(sums, key, 0); });
    sums.count = Crew::sum(sums.count), sums.digits[0][0] = Crew::sum(sums.digits[0][0]), sums.digits[0][1] = Crew::sum(sums.digits[0][1]);
    const double mean = mean_term(sums, 0);
    each([&](Key key) { add<1>(sums, key, mean); });
    sums.digits[1][0] = Crew::sum(sums.digits[1][0]), sums.digits[1][1] = Crew::sum(sums.digits[1][1]);
    return sums;
  }

  INLINE double value(const Deviation &sums) const {
    if (!isfinite(value_of(low)) || !isfinite(value_of(high))) return not_a_number();
    return low == high ? 0 : mean_term(sums, 1) / spread.scale;
  }
};
