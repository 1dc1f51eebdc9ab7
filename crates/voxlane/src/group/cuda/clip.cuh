// The end of a round of sigma clipping. Mirrors stat/clip.rs and cpu/clip/mod.rs.
#pragma once
#include "tally.cuh"

#if IS_CLIP_ROUND
// Those that lie so far below and above a median.
INLINE ClipBounds bounds_around(Pick median, double below, double above) {
#if IS_FLOAT && KEY_BITS == 32
  return ClipBounds{key_of(__double2float_ru(median.value() - below)), key_of(__double2float_rd(median.value() + above))};
#elif IS_FLOAT
  return ClipBounds{key_of(median.value() - below), key_of(median.value() + above)};
#else
  // The conversions saturate.
  const double half = double(median.high - median.low) * 0.5;
  const u64 down = __double2ull_rz(half + below), up = __double2ull_rz(half + above);
  return ClipBounds{Key(median.high - min(down, u64(median.high))), Key(median.low + min(up, u64(KEY_MAX - median.low)))};
#endif
}

// One thread calls it for each group, once no other reads the group's bounds.
INLINE void end_round(const Results &results, i64 number) {
  const GroupLaunch &job = results.job;
  const Tally &tally = results.tally;
  const Clipping &clipping = job.groups.clipping;
  number += job.groups.first;
  ClipBounds left{KEY_MAX, 0};
  if (tally.count > 0) {
    const double spread = results.real_of(MEDIAN_PICK >= 0 ? MAD : STD);
    // An infinite factor is no bound, even where the spread is 0.
    const auto reach = [&](int side) { return isfinite(job.clip_factors[side]) ? job.clip_factors[side] * spread : job.clip_factors[side]; };
    const ClipBounds bounds = bounds_around(results.picks[0], reach(0), reach(1));
    bounds.store(clipping.drawn, number);
    if (!bounds.contains(tally.least()) || !bounds.contains(tally.most())) {
      left = bounds.within(ClipBounds::load(clipping.kept, number));
      *reinterpret_cast<u32 *>(clipping.flag) = 1;
    }
  }
  left.store(clipping.kept, number);
}
#endif

// Writes the results of the group with this number, or the bounds of a round.
INLINE void conclude(const Results &results, i64 number, i64 slot) {
#if IS_CLIP_ROUND
  end_round(results, number);
#else
  results.write(slot);
#endif
}
