// One pass of a sweep over a piece of every group, for the phase that PHASE names.
//
// A block takes COLUMNS neighbouring groups, with neighbouring threads on neighbouring groups, and shares their values
// with the other blocks on them. It adds what it finds to the state with integer atomics, whose order does not matter.
// That of the estimate does, but it is used only where any order gives the same result.
#include "sweep.cuh"

enum Phase { SURVEY, SUMS, PLACES, NARROW, NARROW_DISTANCES, CENSUS, MEANS, DISTANCES };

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

  // What all blocks on this piece of the group measure from: its first value if that is finite, and else 0.
  INLINE float pivot() const {
    const float first = group.len > 0 ? value_of(Walk(groups, group, 0, 1).load().ordered()) : 0;
    return isfinite(first) ? first : 0;
  }

  // Calls `each` with every value that takes part, and the walk that is at it.
  template <class Each>
  INLINE void for_each(Each each) const {
    for_all([&](const Loaded &loaded, const Walk &walk) {
      if (loaded.takes_part_in(group)) each(loaded, walk);
    });
  }

  template <class Each>
  INLINE void for_all(Each each) const {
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
    for (int i = 0; i < LEN; i++) each(loaded[i], again), again.advance(groups, group);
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

// Adds a block's sums. Those about another pivot, as of another piece, spoil the estimate.
INLINE void join_estimate(const Share &share, Estimate &estimate, float pivot, double sum, double squares, u32 count) {
  sum = Crew::sum(sum), squares = POWERS ? Crew::sum(squares) : 0;
  share.raise(estimate.longest_run, count);
  if (!share.reports()) return;
  if (POWERS) {
    const u64 own = 1ull << 32 | __float_as_uint(pivot), first = atomicCAS(&estimate.pivot, 0, own);
    if (first != 0 && first != own) sum = not_a_number();
    atomicAdd(&estimate.squares, squares);
  }
  atomicAdd(&estimate.sum, sum), atomicAdd(&estimate.joined, 1);
}

INLINE void survey(const Share &share, Tally &tally) {
  u32 count = 0;
  Extremes extremes;
  u64 key_sum = 0, not_first = 0, last = 0, min_mark = 0, max_mark = 0;
  const float pivot = ESTIMATES && POWERS ? share.pivot() : 0;
  double sum = 0, squares = 0;
  constexpr bool MARKS_MIN = MARKS && WANTED >> ARG_MIN & 1, MARKS_MAX = MARKS && (PROPAGATE || WANTED >> ARG_MAX & 1);
  share.for_each([&](const Loaded &loaded, const Walk &walk) {
    const Key key = loaded.key();
    count++, extremes.add(loaded.ordered()), key_sum += key;
    if (ESTIMATES) {
      const double distance = POWERS ? value_of(loaded.ordered()) - pivot : value_of(loaded.ordered());
      sum += distance, squares = fma(distance, distance, squares);
    }
    if (MARKS) {
      const u32 not_index = ~walk.weighed<u32>(share.groups, share.group);
      if (MARKS_MIN) min_mark = max(min_mark, u64(key ^ KEY_MAX) << 32 | not_index);
      if (MARKS_MAX) max_mark = max(max_mark, u64(key) << 32 | not_index);
    }
    if (ENDS) {
      const u64 index = walk.index(share.groups, share.group);
      not_first = max(not_first, ~index), last = max(last, index);
    }
  });
  share.add(tally.count, count);
  if (NEEDS_LEAST) share.raise(tally.not_min, MARKS_MIN ? Key(min_mark >> 32) : extremes.least() ^ KEY_MAX);
  if (NEEDS_MOST) share.raise(tally.max, MARKS_MAX ? Key(max_mark >> 32) : extremes.most());
  if (ESTIMATES) join_estimate(share, tally.estimate, pivot, sum, squares, count);
  if (MARKS_MIN) share.raise(tally.not_min_at, min_mark);
  if (MARKS_MAX) share.raise(tally.not_max_at, max_mark);
  if (KEY_SUM) share.add(tally.key_sum, key_sum);
  if (ENDS) share.raise(tally.not_first_at, not_first), share.raise(tally.last_at, last);
}

INLINE void add_sums(const SweepLaunch &sweep, Share &share, Tally &tally) {
  const Sums sums(tally);
  u64 digits[10] = {};
  if ((sweep.step && tally.shift == 0) || tally.is_proven(sweep.job.ddof)) share.group.len = 0;
  if (ESTIMATES && !__syncthreads_or(share.group.len > 0)) return;
  share.for_each([&](const Loaded &loaded, const Walk &) { sums.add(digits, loaded.ordered()); });
#pragma unroll
  for (int digit = 0; digit < 10; digit++)
    if (Sums::has_digit(digit)) share.add(tally.digits[digit], digits[digit]);
}

INLINE void find_places(const Share &share, Tally &tally) {
  const Key least = tally.is_spoiled() ? KEY_MAX : tally.least(), most = tally.most();
  const u64 first_at = ~tally.not_first_at, last_at = tally.last_at;
  u64 not_min_at = 0, not_max_at = 0;
  share.for_each([&](const Loaded &loaded, const Walk &walk) {
    const Key key = loaded.key();
    if (!ENDS && key != least && key != most) return;
    const u64 index = walk.index(share.groups, share.group);
    if (key == least) not_min_at = max(not_min_at, ~index);
    if (key == most) not_max_at = max(not_max_at, ~index);
    if (ENDS && index == first_at) tally.first = key;
    if (ENDS && index == last_at) tally.last = key;
  });
  if (EXTREMES) share.raise(tally.not_min_at, not_min_at), share.raise(tally.not_max_at, not_max_at);
}

// A round of a mean absolute deviation.
INLINE void deviate(const Share &share, const Band &band, Deviation &sums) {
  constexpr int ROUND = PHASE == DISTANCES;
  const double mean = ROUND ? band.mean_term(sums, 0) : 0;
  Deviation own{};
  share.for_each([&](const Loaded &loaded, const Walk &) { band.add<ROUND>(own, loaded.key(), mean); });
  if (!ROUND) share.add(sums.count, own.count);
  share.add(sums.digits[ROUND][0], own.digits[ROUND][0]), share.add(sums.digits[ROUND][1], own.digits[ROUND][1]);
}

// What a thread sees of one window.
struct Sight {
  // The last three are the least distances of any key: from each end inwards, and upwards from the next key. They wrap
  // around, so the keys on that side have the least.
  Key low, width, from_low = KEY_MAX, to_high = KEY_MAX, above = ~Key(0);
  u32 below = 0;
  int shift, mode;
};

// Adds 1 at an address of shared memory, which the compiler would work out anew for each value.
INLINE void count_at(u32 address) { asm volatile("red.shared.add.u32 [%0], 1;" ::"r"(address) : "memory"); }

INLINE void collect(const SweepLaunch &sweep, i64 window, Key key) {
  const u64 at = atomicAdd(&sweep.windows[window].collected, 1);
  if (at < sweep.capacity) sweep.collected[window * sweep.capacity + at] = key;
}

// Shows a thread's values to the windows from `first` on, and gives their number.
template <bool COLLECTS>
INLINE u32 look(const SweepLaunch &sweep, const Share &share, i64 first, Sight (&sights)[WINDOWS], u32 first_bin) {
  const Distances distances(sweep.picks[first - sweep.first_pick + max(MEDIAN_PICK, 0)]);
  const u32 own_bin = first_bin + 4 * (threadIdx.x % COLUMNS), spare = first_bin + 4 * ((WINDOWS * COLUMNS << sweep.bits) + threadIdx.x % 32);
  u32 count = 0;
  share.for_all([&](const Loaded &loaded, const Walk &) {
    const bool takes_part = loaded.takes_part_in(share.group);
    const Key key = !takes_part ? KEY_MAX : PHASE == NARROW_DISTANCES ? distances.of(loaded.key()) : loaded.key();
    count += takes_part;
#pragma unroll
    for (int i = 0; i < WINDOWS; i++) {
      Sight &sight = sights[i];
      const Key offset = key - sight.low;
      const bool is_inside = takes_part && offset <= sight.width;
      sight.below += key < sight.low, sight.above = min(sight.above, key - (sight.low + sight.width + 1));
      if (COLLECTS && !is_inside) continue;
      sight.from_low = min(sight.from_low, offset), sight.to_high = min(sight.to_high, takes_part ? sight.width - offset : KEY_MAX);
      const u32 bin = own_bin + 4 * COLUMNS * (u32(offset >> sight.shift) * WINDOWS + i);
      // Until windows are narrow enough to collect, most warps meet them at each step. Then it is quicker not to branch,
      // and to count the other values in bins that are never read.
      if (!COLLECTS) count_at(is_inside ? bin : spare);
      else if (sight.mode == COUNT_BINS) count_at(bin);
      else if (sight.mode == COLLECT) collect(sweep, first + i, key);
    }
  });
  return count;
}

// Takes WINDOWS picks from `first_pick` on. If `step` is set, it counts the values too.
INLINE void narrow(const SweepLaunch &sweep, Share &share, Tally &tally) {
  extern __shared__ u32 bins[];
  const i64 first = (share.exists() ? share.number : 0) * PICKS + sweep.first_pick;
  Sight sights[WINDOWS];
  bool is_open = false, counts = false, collects = false;
#pragma unroll
  for (int i = 0; i < WINDOWS; i++) {
    const bool exists = share.exists() && sweep.first_pick + i < sweep.last_pick;
    const Window &window = sweep.windows[first + (exists ? i : 0)];
    sights[i].low = window.low, sights[i].width = window.high() - Key(window.low), sights[i].shift = window.shift(sweep.bits);
    sights[i].mode = exists ? window.mode : DONE;
    is_open |= sights[i].mode != DONE, counts |= sights[i].mode == COUNT_BINS, collects |= sights[i].mode == COLLECT;
  }
  if (!__syncthreads_or(is_open)) return;
  const int all_bins = __syncthreads_or(counts) ? WINDOWS * COLUMNS << sweep.bits : 0;
  for (int i = threadIdx.x; i < all_bins; i += THREADS) bins[i] = 0;

  if (!is_open) share.group.len = 0;
  const u32 first_bin = u32(__cvta_generic_to_shared(bins));
  const u32 count = __syncthreads_or(collects) ? look<true>(sweep, share, first, sights, first_bin) : look<false>(sweep, share, first, sights, first_bin);
  __syncthreads();

  if (sweep.step) share.add(tally.count, count);
#pragma unroll
  for (int i = 0; i < WINDOWS; i++) {
    if (sweep.first_pick + i >= sweep.last_pick) break;
    Window &window = sweep.windows[first + i];
    share.add(window.below, sights[i].below);
    const Sight &sight = sights[i];
    const bool has_any = sight.to_high <= sight.width;
    share.raise(window.not_least, has_any ? (sight.low + sight.from_low) ^ KEY_MAX : 0);
    share.raise(window.most, has_any ? sight.low + sight.width - sight.to_high : 0);
    share.raise(window.not_above, Key(~sights[i].above));
    for (int bin = Crew::member(); sights[i].mode == COUNT_BINS && bin < 1 << sweep.bits; bin += Crew::SIZE) {
      const u32 own = bins[(bin * WINDOWS + i) * COLUMNS + threadIdx.x % COLUMNS];
      if (own) atomicAdd(sweep.bins + ((first + i) << sweep.bits) + bin, u64(own));
    }
  }
}

// A small table in shared memory takes the ids that come first, which keeps frequent ones from queueing in the large.
INLINE void take_census(const SweepLaunch &sweep, Share &share) {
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
  share.for_each([&](const Loaded &loaded, const Walk &) {
    const u64 id = census_id(sweep.job, sweep.bins_table, loaded.key()), hashed = hash(id);
    if (hashed >= sweep.first_hash && hashed <= sweep.last_hash && !near.add(id, hashed, 1, 2)) send(id, 1);
  });
  __syncthreads();
  for (int entry = Crew::member(); entry <= NEAR; entry += Crew::SIZE)
    if (near.times[entry * COLUMNS]) send(near.ids[entry * COLUMNS] - 1, near.times[entry * COLUMNS]);
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ SweepLaunch sweep) {
  Share share(sweep.job.groups);
  Tally &tally = sweep.tallies[share.exists() ? share.number : 0];
  if (PHASE == SURVEY) survey(share, tally);
  if (PHASE == SUMS) add_sums(sweep, share, tally);
  if (PHASE == PLACES) find_places(share, tally);
  if (PHASE == NARROW || PHASE == NARROW_DISTANCES) narrow(sweep, share, tally);
  if (PHASE == CENSUS) take_census(sweep, share);
  if (PHASE >= MEANS && HAS_DEVIATION) deviate(share, whole_band(tally), tally.deviation);
  if (PHASE >= MEANS && HAS_INNER_DEVIATION) {
    deviate(share, inner_band(tally, sweep.picks + (share.exists() ? share.number : 0) * PICKS), tally.inner_deviation);
  }
}
