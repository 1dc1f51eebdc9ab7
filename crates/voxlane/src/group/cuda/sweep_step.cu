// What a sweep does between its passes, with a block for each group, or in the last two steps a thread.
// Mirrors cpu/narrow.rs and cpu/sweep.rs.
#include "clip.cuh"
#include "sweep.cuh"

enum Step { SEED, SETTLE, DRAIN, RECENTRE, FINISH };

using Crew = Team<1, THREADS>;

INLINE void seed(const SweepLaunch &sweep, i64 number) {
  for (int pick = threadIdx.x; pick < QUANTILES; pick += THREADS) {
    const auto key = [&](int end) { return key_of(reinterpret_cast<const Widened *>(sweep.bounds[2 * pick + end])[number]); };
    Window &window = sweep.windows[number * PICKS + pick];
    window.low = key(0), window.not_high = key(1) ^ KEY_MAX;
  }
}

// The key of `rank` among `len` that lie from `low` to `high`, and the next.
INLINE Pick select(const Key *keys, int len, u32 rank, Key low, Key high) {
  u32 up_to = len;
  while (low < high) {
    const Key middle = low + (high - low) / 2;
    u32 count = 0;
    Key below = 0, above = KEY_MAX;
    for (int i = threadIdx.x; i < len; i += THREADS) {
      const Key key = keys[i];
      if (key <= middle) count++, below = max(below, key);
      else above = min(above, key);
    }
    count = Crew::sum(count);
    if (count > rank) high = Crew::most(below), up_to = count;
    else low = Crew::least(above);
  }
  Key next = KEY_MAX;
  for (int i = threadIdx.x; i < len; i += THREADS)
    if (keys[i] > low) next = min(next, keys[i]);
  next = Crew::least(next);
  return {low, rank + 1 < up_to ? low : next};
}

// A histogram, of which each thread has a stretch.
struct Bins {
  u64 *counts;
  int first, last;
  u64 own = 0, before = 0, all = 0;

  INLINE Bins(u64 *counts, int len) : counts(counts) {
    __shared__ u64 sums[THREADS];
    const int stretch = (len + THREADS - 1) / THREADS;
    first = min(int(threadIdx.x) * stretch, len), last = min(first + stretch, len);
    for (int bin = first; bin < last; bin++) own += counts[bin];
    __syncthreads();
    sums[threadIdx.x] = own;
    __syncthreads();
    for (int thread = 0; thread < THREADS; thread++) all += sums[thread], before += thread < threadIdx.x ? sums[thread] : 0;
  }

  // The bin that holds `rank`, and its count.
  INLINE void find(u64 rank, u32 &bin, u64 &count) const {
    bin = 0, count = 0;
    if (rank >= before && rank < before + own)
      for (rank -= before, bin = first; rank >= (count = counts[bin]); bin++) rank -= count;
    bin = Crew::sum(bin), count = Crew::sum(count);
  }

  INLINE void clear() const {
    for (int bin = first; bin < last; bin++) counts[bin] = 0;
  }
};

INLINE Window opened(Key low, Key high, Mode mode) { return {low, high ^ KEY_MAX, mode}; }

// Gives the window for the next pass, and stores the pick if there is to be none.
INLINE Window settle(const SweepLaunch &sweep, const Window &window, i64 at, const Bins &bins, PositionOf<i64> place) {
  const u64 inside = bins.all + window.collected, rank = place.rank - window.below;
  if (place.rank < window.below) return opened(0, window.low - 1, COUNT_BINS);
  if (rank >= inside) return opened(window.high() + 1, KEY_MAX, COUNT_BINS);
  const Key least = window.not_least ^ KEY_MAX, most = window.most;
  Pick pick{least, least};
  if (least < most && window.mode == COLLECT) {
    const int len = min(inside, u64(sweep.capacity));
    pick = select(sweep.collected + at * sweep.capacity, len, min(rank, u64(len - 1)), least, most);
  } else if (least < most) {
    u32 bin;
    u64 count;
    bins.find(rank, bin, count);
    const int shift = window.shift(sweep.bits);
    const Key start = window.low + (Key(bin) << shift), reach = min((Key(1) << shift) - 1, most - start);
    if (shift > 0) return opened(max(start, least), start + reach, count <= sweep.capacity ? COLLECT : COUNT_BINS);
    bins.find(rank + 1, bin, count);
    pick = {start, Key(window.low + bin)};
  }
  if (rank + 1 == inside) pick.high = window.high() + 1 + Key(~window.not_above);
  if (threadIdx.x == 0) sweep.picks[at] = {pick.low, place.weight > 0 ? pick.high : pick.low, place.weight};
  return opened(0, 0, DONE);
}

INLINE void settle_all(const SweepLaunch &sweep, i64 number, i64 count) {
  for (i64 pick = sweep.first_pick; pick < sweep.last_pick; pick++) {
    const i64 at = number * PICKS + pick;
    const Window window = sweep.windows[at];
    if (window.mode == DONE) continue;
    const Bins bins(sweep.bins + (at << sweep.bits), window.mode == COUNT_BINS ? 1 << sweep.bits : 0);
    const QuantileEntry quantile = sweep.job.quantile(pick);
    const Window next = count == 0 ? opened(0, 0, DONE) : settle(sweep, window, at, bins, position(quantile.method, quantile.q, count));
    bins.clear();
    if (threadIdx.x == 0) sweep.windows[at] = next;
    if (threadIdx.x == 0 && next.mode != DONE) *sweep.job.flag = 1;
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ SweepLaunch sweep) {
  const i64 number = sweep.step < RECENTRE ? blockIdx.x : i64(blockIdx.x) * THREADS + threadIdx.x;
  if (number >= sweep.job.groups.count) return;
  Tally &tally = sweep.tallies[number];
  if (QUANTILES && sweep.step == SEED) seed(sweep, number);
  if (QUANTILES && sweep.step == SETTLE) settle_all(sweep, number, tally.count);
  if (POWERS && sweep.step == RECENTRE && tally.recentre()) *sweep.job.flag = 1;
  if ((VALUES || BINS) && sweep.step == DRAIN) {
    Tally own = tally;
    sweep.census(number).drain<Crew>(sweep.bins_table, own);
    __syncthreads();
    if (threadIdx.x == 0) tally = own;
  }
  if (MARKS && sweep.step == FINISH) {
    // The high halves have held the keys.
    tally.not_max_at |= ~0ull << 32;
    tally.not_min_at = tally.is_spoiled() ? tally.not_max_at : tally.not_min_at | ~0ull << 32;
  }
  if (sweep.step == FINISH) conclude({sweep.job, tally, sweep.picks + number * PICKS}, number, Group(sweep.job.groups, number).slot);
}
