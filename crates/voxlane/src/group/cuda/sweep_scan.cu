// One pass of a sweep over a piece of every group, for the phase that PHASE names.
//
// A block takes COLUMNS neighbouring groups, with neighbouring threads on neighbouring groups, and shares their values
// with the other blocks on them. It adds what it finds to the state with integer atomics, whose order does not matter.
#include "sweep.cuh"

enum Phase { SURVEY, SUMS, PLACES, NARROW, NARROW_DISTANCES, CENSUS };

using Crew = Team<COLUMNS, THREADS>;

// A thread's share of a group.
struct Share {
  const Groups &groups;
  i64 strips, number;
  Group group;

  INLINE Share(const Groups &groups)
      : groups(groups), strips((groups.count + COLUMNS - 1) / COLUMNS),
        number(blockIdx.x % strips * COLUMNS + threadIdx.x % COLUMNS), group(groups, number) {}

  INLINE bool exists() const { return number < groups.count; }
  INLINE bool reports() const { return exists() && Crew::member() == 0; }

  // Calls `each` with the key of every value that takes part, and the walk that is at it.
  template <class Each>
  INLINE void for_each(Each each) const {
    const Index first = Index(blockIdx.x / strips) * Crew::SIZE + Crew::member();
    Walk walk(groups, group, first, Index(gridDim.x / strips) * Crew::SIZE);
    Index left = walk.len;
    for (; left >= IN_FLIGHT; left -= IN_FLIGHT) take<IN_FLIGHT>(walk, each);
    for (; left >= 4; left -= 4) take<4>(walk, each);
    for (; left > 0; left--) take<1>(walk, each);
  }

  // Loads several values before it uses any.
  template <int LEN, class Each>
  INLINE void take(Walk &walk, Each &each) const {
    Walk again = walk;
    Loaded loaded[LEN];
#pragma unroll
    for (int i = 0; i < LEN; i++) loaded[i] = walk.load(), walk.advance(groups, group);
#pragma unroll
    for (int i = 0; i < LEN; i++) {
      if (loaded[i].takes_part()) each(loaded[i].key(), again);
      again.advance(groups, group);
    }
  }

  template <class T>
  INLINE void add(u64 &to, T value) const {
    const u64 sum = Crew::sum(value);
    if (reports() && sum) atomicAdd(&to, sum);
  }

  template <class T>
  INLINE void raise(u64 &to, T value) const {
    const u64 most = Crew::most(value);
    if (reports() && most) atomicMax(&to, most);
  }
};

INLINE void survey(const Share &share, Tally &tally) {
  u32 count = 0;
  Key least = KEY_MAX, most = 0;
  u64 sum = 0, not_first = 0, last = 0;
  share.for_each([&](Key key, const Walk &walk) {
    count++, least = min(least, key), most = max(most, key), sum += key;
    if (ENDS) {
      const u64 index = walk.index(share.groups, share.group);
      not_first = max(not_first, ~index), last = max(last, index);
    }
  });
  share.add(tally.count, count);
  if (EXTREMES) share.raise(tally.not_min, least ^ KEY_MAX), share.raise(tally.max, most);
  if (KEY_SUM) share.add(tally.key_sum, sum);
  if (ENDS) share.raise(tally.not_first_at, not_first), share.raise(tally.last_at, last);
}

INLINE void add_sums(const Sweep &sweep, Share &share, Tally &tally) {
  const Sums sums(tally);
  u64 digits[10] = {};
  if (sweep.step && tally.shift == 0) share.group.len = 0;
  share.for_each([&](Key key, const Walk &) { sums.add(digits, key); });
#pragma unroll
  for (int digit = 0; digit < 10; digit++)
    if (Sums::has_digit(digit)) share.add(tally.digits[digit], digits[digit]);
}

INLINE void find_places(const Share &share, Tally &tally) {
  const Key least = tally.is_spoiled() ? KEY_MAX : tally.least(), most = tally.most();
  const u64 first_at = ~tally.not_first_at, last_at = tally.last_at;
  u64 not_min_at = 0, not_max_at = 0;
  share.for_each([&](Key key, const Walk &walk) {
    if (!ENDS && key != least && key != most) return;
    const u64 index = walk.index(share.groups, share.group);
    if (key == least) not_min_at = max(not_min_at, ~index);
    if (key == most) not_max_at = max(not_max_at, ~index);
    if (ENDS && index == first_at) tally.first = key;
    if (ENDS && index == last_at) tally.last = key;
  });
  if (EXTREMES) share.raise(tally.not_min_at, not_min_at), share.raise(tally.not_max_at, not_max_at);
}

// What a thread sees of one window.
struct Sight {
  Key low, width, least = KEY_MAX, most = 0, above = ~Key(0);
  u32 below = 0;
  int shift, mode;
};

// Takes WINDOWS picks from `first_pick` on. If `step` is set, it counts the values too.
INLINE void narrow(const Sweep &sweep, Share &share, Tally &tally) {
  extern __shared__ u32 bins[];
  const i64 first = (share.exists() ? share.number : 0) * PICKS + sweep.first_pick;
  Sight sights[WINDOWS];
  bool is_open = false, counts = false;
#pragma unroll
  for (int i = 0; i < WINDOWS; i++) {
    const bool exists = share.exists() && sweep.first_pick + i < sweep.last_pick;
    const Window &window = sweep.windows[first + (exists ? i : 0)];
    sights[i].low = window.low, sights[i].width = window.high() - Key(window.low), sights[i].shift = window.shift(sweep.bits);
    sights[i].mode = exists ? window.mode : DONE;
    is_open |= sights[i].mode != DONE, counts |= sights[i].mode == COUNT_BINS;
  }
  if (!__syncthreads_or(is_open)) return;
  const int all_bins = __syncthreads_or(counts) ? WINDOWS * COLUMNS << sweep.bits : 0;
  for (int i = threadIdx.x; i < all_bins; i += THREADS) bins[i] = 0;
  __syncthreads();

  if (!is_open) share.group.len = 0;
  const Distances distances(sweep.picks[first - sweep.first_pick + max(MEDIAN_PICK, 0)]);
  u32 count = 0;
  share.for_each([&](Key key, const Walk &) {
    count++;
    if (PHASE == NARROW_DISTANCES) key = distances.of(key);
#pragma unroll
    for (int i = 0; i < WINDOWS; i++) {
      Sight &sight = sights[i];
      const Key offset = key - sight.low;
      sight.below += key < sight.low;
      sight.above = min(sight.above, offset - sight.width - 1);
      if (offset > sight.width) continue;
      sight.least = min(sight.least, key), sight.most = max(sight.most, key);
      if (sight.mode == COUNT_BINS) {
        atomicAdd(bins + (u32(offset >> sight.shift) * WINDOWS + i) * COLUMNS + threadIdx.x % COLUMNS, 1);
      } else if (sight.mode == COLLECT) {
        const u64 at = atomicAdd(&sweep.windows[first + i].collected, 1);
        if (at < sweep.capacity) sweep.collected[(first + i) * sweep.capacity + at] = key;
      }
    }
  });
  __syncthreads();

  if (sweep.step) share.add(tally.count, count);
#pragma unroll
  for (int i = 0; i < WINDOWS; i++) {
    if (sweep.first_pick + i >= sweep.last_pick) break;
    Window &window = sweep.windows[first + i];
    share.add(window.below, sights[i].below);
    share.raise(window.not_least, sights[i].least ^ KEY_MAX), share.raise(window.most, sights[i].most);
    share.raise(window.not_above, Key(~sights[i].above));
    for (int bin = Crew::member(); sights[i].mode == COUNT_BINS && bin < 1 << sweep.bits; bin += Crew::SIZE) {
      const u32 own = bins[(bin * WINDOWS + i) * COLUMNS + threadIdx.x % COLUMNS];
      if (own) atomicAdd(sweep.bins + ((first + i) << sweep.bits) + bin, u64(own));
    }
  }
}

// A small table in shared memory takes the ids that come first, which keeps frequent ones from queueing in the large.
INLINE void take_census(const Sweep &sweep, Share &share) {
  constexpr int NEAR = 2048 / COLUMNS;
  __shared__ u64 ids[(NEAR + 1) * COLUMNS];
  __shared__ u32 times[(NEAR + 1) * COLUMNS];
  for (int i = threadIdx.x; i < (NEAR + 1) * COLUMNS; i += THREADS) ids[i] = 0, times[i] = 0;
  __syncthreads();
  const Census<u32> near{ids + threadIdx.x % COLUMNS, times + threadIdx.x % COLUMNS, NEAR, COLUMNS};
  const Census<u64> far = sweep.census(share.number);
  volatile u32 *is_full = sweep.job.flag;
  bool gives_up = *is_full;
  const auto send = [&](u64 id, u64 more) {
    if (!gives_up && !far.add(id, hash(id), more, 128)) gives_up = true, *is_full = 1;
  };
  share.for_each([&](Key key, const Walk &) {
    const u64 id = census_id(sweep.job, sweep.bins_table, key), hashed = hash(id);
    if (hashed >= sweep.first_hash && hashed <= sweep.last_hash && !near.add(id, hashed, 1, 2)) send(id, 1);
  });
  __syncthreads();
  for (int entry = Crew::member(); entry <= NEAR; entry += Crew::SIZE)
    if (near.times[entry * COLUMNS]) send(near.ids[entry * COLUMNS] - 1, near.times[entry * COLUMNS]);
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ Sweep sweep) {
  Share share(sweep.job.groups);
  Tally &tally = sweep.tallies[share.exists() ? share.number : 0];
  if (PHASE == SURVEY) survey(share, tally);
  if (PHASE == SUMS) add_sums(sweep, share, tally);
  if (PHASE == PLACES) find_places(share, tally);
  if (PHASE == NARROW || PHASE == NARROW_DISTANCES) narrow(sweep, share, tally);
  if (PHASE == CENSUS) take_census(sweep, share);
}
