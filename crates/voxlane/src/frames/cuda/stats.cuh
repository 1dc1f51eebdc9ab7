// The statistics of a window, with the bits that any group of these values gets.
#pragma once
#include "census.cuh"
#include "crew.cuh"

namespace stats {

// Calls `visit(key, index)` for each value that takes part.
template <class Visit>
INLINE void each(const float *image, Visit visit) {
  Crew::each([&](int y, int x) {
    const Loaded loaded{__float_as_uint(image[y * PITCH + x]), 0};
    if (loaded.takes_part()) visit(loaded.key(), u64(y * WIDTH + x));
  });
}

INLINE void survey(const float *image, Tally &tally) {
  u32 count = 0;
  Key least = KEY_MAX, most = 0;
  each(image, [&](Key key, u64) { count++, least = min(least, key), most = max(most, key); });
  tally.count = Crew::sum(count);
  if (EXTREMES) tally.not_min = ~Crew::least(least), tally.max = Crew::most(most);
}

INLINE void add_sums(const float *image, Tally &tally) {
  const Sums sums(tally);
  each(image, [&](Key key, u64) { sums.add(tally.digits, key); });
#pragma unroll
  for (int digit = 0; digit < 10; digit++)
    if (Sums::has_digit(digit)) tally.digits[digit] = Crew::sum(tally.digits[digit]);
}

INLINE void find_places(const float *image, Tally &tally) {
  const Key least = tally.is_spoiled() ? KEY_MAX : tally.least();
  u64 not_min_at = 0, not_max_at = 0, first = ~0ull, last = 0;
  each(image, [&](Key key, u64 index) {
    if (key == least) not_min_at = max(not_min_at, ~index);
    if (key == tally.most()) not_max_at = max(not_max_at, ~index);
    first = min(first, index << 32 | key), last = max(last, index << 32 | key);
  });
  if (WANTED >> ARG_MIN & 1) tally.not_min_at = Crew::most(not_min_at);
  if (WANTED >> ARG_MAX & 1) tally.not_max_at = Crew::most(not_max_at);
  if (WANTED >> FIRST & 1) tally.first = Key(Crew::least(first));
  if (WANTED >> LAST & 1) tally.last = Key(Crew::most(last));
}

// `table` starts as zeros, and is left so.
INLINE void take_census(const GroupLaunch &job, const float *image, u64 *table, Tally &tally) {
  const Census<u64> census{table, table + ENTRIES + 1, ENTRIES, 1};
#pragma unroll 1
  for (int bins = !VALUES; bins <= BINS; bins++) {
    each(image, [&](Key key, u64) {
      const u64 id = census_id(job, bins, key);
      census.add(id, hash(id), 1, ENTRIES);
    });
    // The atomics went past this multiprocessor's cache.
    Crew::sync();
    __threadfence();
    census.drain<Crew>(bins, tally);
  }
}

// Selects a byte of the key at a time, among what `measure` makes of the keys.
template <class Measure>
INLINE Pick select(const float *image, Position at, Measure measure) {
  Key low = 0;
  u32 rank = at.rank, equal = 0;
#pragma unroll 1
  for (int shift = 24; shift >= 0; shift -= 8) {
    const u32 *counts = Crew::histogram(image, [&](float value) {
      const Loaded loaded{__float_as_uint(value), 0};
      const Key key = measure(loaded.key());
      return loaded.takes_part() && (key ^ low) >> shift < 256 ? int(key >> shift & 255) : -1;
    });
    const RankedBin bin = bin_of_rank(counts, rank);
    low |= Key(bin.number) << shift, rank -= bin.before, equal = counts[bin.number];
  }
  if (at.weight == 0 || rank + 1 < equal) return {low, low, at.weight};
  Key high = KEY_MAX;
  each(image, [&](Key key, u64) {
    if (measure(key) > low) high = min(high, measure(key));
  });
  return {low, Key(Crew::least(high)), at.weight};
}

INLINE void measure(const GroupLaunch &job, const float *image, u64 *table, i64 slot) {
  Tally tally{};
  Pick picks[PICKS + 1];
  survey(image, tally);
  if (DIGIT_SUM || POWERS) add_sums(image, tally);
  if ((WANTED >> ARG_MIN | WANTED >> ARG_MAX | WANTED >> FIRST | WANTED >> LAST) & 1) find_places(image, tally);
  if (VALUES || BINS) take_census(job, image, table, tally);
  const auto place = [&](int pick) { return position(job.quantile(pick).method, job.quantile(pick).q, int(tally.count)); };
#pragma unroll 1
  for (int pick = 0; pick < QUANTILES; pick++) picks[pick] = select(image, place(pick), [](Key key) { return key; });
  add_deviations<Crew>(tally, picks, [&](auto visit) { each(image, [&](Key key, u64) { visit(key); }); });
#if MEDIAN_PICK >= 0
  const Distances distances(picks[MEDIAN_PICK]);
  picks[QUANTILES] = select(image, place(QUANTILES), [&](Key key) { return distances.of(key); });
#endif
  if (Crew::member() == 0) Results{job, tally, picks}.write(slot);
}

}  // namespace stats
