// From the keys at given ranks to median, percentiles and iqr.
#pragma once
#include "job.cuh"
#include "quantile.cuh"

// A window's keys at the ranks that its quantiles need. Pick 2q is the lower of quantile q, and 2q + 1 the higher.
struct Picks {
  static constexpr int COUNT = 2 * QUANTILE_COUNT;
  Position positions[QUANTILE_COUNT];
  Key keys[COUNT];

  INLINE explicit Picks(int count) : keys{} {
    constexpr double quantiles[] = {QUANTILES};
#pragma unroll
    for (int q = 0; q < QUANTILE_COUNT; q++) positions[q] = position(METHOD, quantiles[q], count);
  }

  // The rank of a pick, or -1 if it has no weight. Comparing instead of indexing keeps the arrays in registers.
  INLINE int rank(int pick) const {
    int rank = -1;
#pragma unroll
    for (int q = 0; q < QUANTILE_COUNT; q++) {
      if (pick == 2 * q) rank = positions[q].rank;
      if (pick == 2 * q + 1 && positions[q].weight != 0) rank = positions[q].rank + 1;
    }
    return rank;
  }

  INLINE void set(int pick, Key key) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) keys[i] = pick == i ? key : keys[i];
  }

  INLINE void finish(const Place& place, Index z, Index y, Index x, bool is_empty, bool has_nan) const {
    constexpr int stats[] = {STATS}, firsts[] = {FIRST_QUANTILES}, lasts[] = {LAST_QUANTILES};
#pragma unroll
    for (int output = 0; output < OUTPUTS; output++) {
      const int q = firsts[output], r = lasts[output];
      if (stats[output] == QUANTILE && METHOD != LINEAR && METHOD != MIDPOINT) {
        place.store_key(output, z, y, x, is_empty, has_nan ? KEY_MAX : keys[2 * q]);
        continue;
      }
      const double value = stats[output] == QUANTILE
          ? between(keys[2 * q], keys[2 * q + 1], positions[q].weight)
          : spread(keys[2 * q], keys[2 * q + 1], positions[q].weight,
                   keys[2 * r], keys[2 * r + 1], positions[r].weight);
      place.store_real<IS_FLOAT>(output, z, y, x, is_empty, has_nan ? not_a_number() : value);
    }
  }
};
