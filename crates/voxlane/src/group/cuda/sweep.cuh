// The state of a sweep, which starts as zeros. Mirrors sweep.rs beside it.
#pragma once
#include "census.cuh"
#include "team.cuh"

enum Mode { COUNT_BINS, COLLECT, DONE };

// The window of keys around one quantile of one group.
struct Window {
  u64 low, not_high, mode;
  // What a pass has seen: how many keys lie below it and were collected, the extremes inside it, and the distance from
  // its end to the nearest key above.
  u64 below, collected, not_least, most, not_above;

  INLINE Key high() const { return ~not_high & KEY_MAX; }

  // A bin has two to the power of this many keys.
  INLINE int shift(int bits) const { return max(64 - __clzll(high() - Key(low)) - bits, 0); }
};

static_assert(sizeof(Pick) <= 24, "the host reserves this much for each");

struct SweepLaunch {
  GroupLaunch job;
  Tally *tallies;
  // Each by group, then by pick.
  Window *windows;
  Pick *picks;
  u64 *bins;
  Key *collected;
  // For the values and then for the bins, by group: the ids, and after them how often each occurs.
  u64 *tables;
  i64 bits, capacity, entries;
  // What this launch is to do, and on which picks, table and range of hashes.
  i64 step, first_pick, last_pick, bins_table;
  u64 first_hash, last_hash;
  const u64 *bounds;

  INLINE Census<u64> census(i64 number) const {
    u64 *ids = tables + ((VALUES && bins_table ? job.groups.count : 0) + number) * 2 * (entries + 1);
    return {ids, ids + entries + 1, entries, 1};
  }
};
