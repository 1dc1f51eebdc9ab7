// Groups that a team of TEAM threads holds in registers, EACH values a thread.
//
// A thread on its own sorts its values with a network. A team selects bit by bit: each thread transposes its 32 keys
// into bit planes, so that one AND and one popcount count the candidates whose next bit is clear.
#include "bits.cuh"
#include "census.cuh"
#include "clip.cuh"
#include "team.cuh"

constexpr int GROUPS = THREADS / TEAM;
using Crew = Team<1, TEAM>;

#if EACH > 32
using Flags = u64;
#else
using Flags = u32;
#endif

// Floats become keys only to be selected, counted or picked.
#define HOLDS_FLOATS (IS_FLOAT && !QUANTILES && !VALUES && !BINS && !ENDS && !DEVIATIONS)

// A thread's values: value `i` is number `i * TEAM + member` of the group. One that takes no part has the largest key,
// or if HOLDS_FLOATS the bits of a NaN.
struct Held {
  Key keys[EACH];
  Flags kept;

  INLINE Held(const Groups &groups, const Group &group, int member) {
    Walk walk(groups, group, member, TEAM);
    // With a constant step, the loads need no addresses of their own.
    if (IS_DENSE) walk.data_step = TEAM * ELEMENT_BYTES;
    // What stands beyond the group has the largest key, unless it is a bool.
    const Loaded nothing{Element(~0ull >> (64 - 8 * ELEMENT_BYTES + (IS_FLOAT || IS_SIGNED))), 0};
    Loaded loaded[EACH];
    // Mostly a thread has all its values, at equal distances.
    bool is_straight = walk.len == EACH;
    for (int axis = 1; axis < INNER_AXES; axis++) is_straight &= walk.steps[axis] == 0;
    if (EACH >= 32 && __all_sync(~0u, is_straight)) {
#pragma unroll
      for (int i = 0; i < EACH; i++) loaded[i] = walk.load(), walk.data += walk.data_step, walk.mask += walk.mask_step;
    } else {
#pragma unroll
      for (int i = 0; i < EACH; i++) loaded[i] = i < walk.len ? walk.load() : nothing, walk.advance(groups, group);
    }
    kept = walk.len == 0 ? 0 : ~Flags(0) >> (8 * sizeof(Flags) - walk.len);
#pragma unroll
    for (int i = 0; i < EACH; i++) {
      if (!loaded[i].takes_part_in(group)) kept &= ~(Flags(1) << i);
      keys[i] = (MASK_BYTES || IS_BOOL || IS_CLIPPED) && !has(i) ? KEY_MAX : HOLDS_FLOATS ? widen(loaded[i].element) : loaded[i].key();
    }
  }

  INLINE bool has(int i) const { return kept >> i & 1; }

#if HOLDS_FLOATS
  INLINE Ordered value(int i) const { return ordered_of(keys[i]); }
  INLINE bool is(int i, Key key) const { return PROPAGATE && key == KEY_MAX ? value(i) != value(i) : value(i) == ordered_of(bits_of(key)); }
#else
  INLINE Key value(int i) const { return keys[i]; }
  INLINE bool is(int i, Key key) const { return keys[i] == key; }
#endif

  INLINE Flags where(Key key) const {
    Flags found = 0;
#pragma unroll
    for (int i = 0; i < EACH; i++) found |= Flags(is(i, key)) << i;
    return found & kept;
  }

  // Halves the candidates for each bit of `number`, as registers cannot be indexed.
  INLINE Key at(int number) const {
    Key left[EACH];
#pragma unroll
    for (int i = 0; i < EACH; i++) left[i] = keys[i];
#pragma unroll
    for (int bit = 1; bit < EACH; bit *= 2) {
#pragma unroll
      for (int i = 0; i + bit < EACH; i += 2 * bit) left[i] = number & bit ? left[i + bit] : left[i];
    }
    return left[0];
  }

#if ACROSS && TEAM > 1 && THREADS > TEAM
#define REGROUPS 1
  // Neighbouring threads have loaded neighbouring groups; this hands the values to neighbouring members of a team.
  INLINE void regroup() {
    constexpr int PITCH = GROUPS + (TEAM < 32 ? 32 / TEAM : 1), ROUND = 32 / sizeof(Key);
    __shared__ Key slab[ROUND][TEAM * PITCH];
    const int from = threadIdx.x / GROUPS * PITCH + threadIdx.x % GROUPS, to = threadIdx.x % TEAM * PITCH + threadIdx.x / TEAM;
#pragma unroll
    for (int first = 0; first < EACH; first += ROUND) {
#pragma unroll
      for (int i = 0; i < ROUND; i++) slab[i][from] = keys[first + i];
      __syncthreads();
#pragma unroll
      for (int i = 0; i < ROUND; i++) keys[first + i] = slab[i][to];
      __syncthreads();
    }
    slab[0][from] = kept;
    __syncthreads();
    kept = slab[0][to];
  }
#endif
};

// The lowest or highest index among some of a thread's values, as a maximum that is 0 for none, and which value has it.
struct Found {
  u64 mark = 0;
  int number = 0;

  INLINE Found(const Groups &groups, const Group &group, Flags among, bool lowest) {
    for (; among; among &= among - 1) {
      const int i = __ffsll(among) - 1;
      const u64 index = Walk(groups, group, i * TEAM + Crew::member(), 1).index(groups, group), own = lowest ? ~index : index + 1;
      if (own > mark) mark = own, number = i;
    }
  }
};

INLINE void survey(const Held &held, Tally &tally) {
  tally.count = Crew::sum(u32(EACH > 32 ? __popcll(held.kept) : __popc(held.kept)));
#if KEY_BITS <= 16
  u32 sum = 0;
#else
  u64 sum = 0;
#endif
#if HOLDS_FLOATS
  Extremes extremes;
#pragma unroll
  for (int i = 0; i < EACH; i++) extremes.add(held.value(i), held.has(i));
  const Key least = extremes.least(), most = extremes.most();
#else
  Key least = KEY_MAX, most = 0;
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    const Key key = held.has(i) ? held.keys[i] : 0;
    least = min(least, held.keys[i]), most = max(most, key), sum += key;
  }
#endif
  if (NEEDS_LEAST) tally.not_min = ~u64(Crew::least(least));
  if (NEEDS_MOST) tally.max = Crew::most(most);
  if (KEY_SUM) tally.key_sum = Crew::sum(sum);
}

INLINE void add_sums(const Held &held, Tally &tally) {
  const Sums sums(tally);
#pragma unroll
  for (int i = 0; i < EACH; i++)
    if (held.has(i)) sums.add(tally.digits, held.value(i));
#pragma unroll
  for (int digit = 0; digit < 10; digit++)
    if (Sums::has_digit(digit)) tally.digits[digit] = Crew::sum(tally.digits[digit]);
}

INLINE void find_places(const Groups &groups, const Group &group, const Held &held, Tally &tally) {
  const auto index_of = [&](Key key) { return Crew::most(Found(groups, group, held.where(key), true).mark); };
  if (WANTED >> ARG_MIN & 1) tally.not_min_at = index_of(tally.is_spoiled() ? KEY_MAX : tally.least());
  if (WANTED >> ARG_MAX & 1) tally.not_max_at = index_of(tally.most());
  const auto end = [&](bool lowest) {
    const Found found(groups, group, held.kept, lowest);
    return Crew::most(found.mark == Crew::most(found.mark) ? held.at(found.number) : Key(0));
  };
  if (WANTED >> FIRST & 1) tally.first = end(true);
  if (WANTED >> LAST & 1) tally.last = end(false);
}

INLINE void take_census(const GroupLaunch &job, const Held &held, Tally &tally) {
  extern __shared__ u64 ids[];
  u32 *times = reinterpret_cast<u32 *>(ids + (ENTRIES + 1) * GROUPS);
  for (int i = threadIdx.x; i < (ENTRIES + 1) * GROUPS; i += THREADS) ids[i] = 0, times[i] = 0;
  const int group = threadIdx.x / TEAM;
  const Census<u32> census{ids + group, times + group, ENTRIES, GROUPS};
#pragma unroll 1
  for (int bins = !VALUES; bins <= BINS; bins++) {
    __syncthreads();
#pragma unroll 1
    for (int i = 0; i < EACH; i++) {
      const u64 id = census_id(job, bins, held.at(i));
      if (held.has(i)) census.add(id, hash(id), 1, ENTRIES);
    }
    __syncthreads();
    census.drain<Crew>(bins, tally);
  }
}

#if TEAM == 1
// The keys in their order; those that take no part come last.
struct Ranks {
  Held &held;

  INLINE Ranks(Held &held) : held(held) {
    Key *keys = held.keys;
    // With three in four of the higher keys, the multipliers are about as busy as the integer units.
    int step = 0;
#define SORT(i, j) { \
    const Key low = min(keys[i], keys[j]); \
    keys[j] = KEY_BITS <= 32 && ++step % 4 ? other_than(low, keys[i], keys[j]) : max(keys[i], keys[j]), keys[i] = low; \
  }
    SORT_STEPS
    const int count = __popcll(held.kept);
    held.kept = count == 64 ? ~0ull : (1ull << count) - 1;
  }

  INLINE Pick pick(Position at) const { return {held.at(at.rank), held.at(at.rank + (at.weight > 0)), at.weight}; }
};
#else
struct Ranks {
  static constexpr int SIDE = KEY_BITS < 32 ? KEY_BITS : 32;
  const Held &held;
  // Bit `i` of plane `b` is bit `b` of key `i`; of its high half, if it has two.
  u32 planes[SIDE];

  INLINE Ranks(const Held &held) : held(held) { slice(planes, KEY_BITS - SIDE); }

  INLINE void slice(u32 (&words)[SIDE], int shift) const {
#pragma unroll
    for (int i = 0; i < SIDE; i++) {
      words[i] = 0;
#pragma unroll
      for (int field = 0; field < 32; field += SIDE) words[i] |= u32(held.keys[i + field] >> shift) << field;
    }
    transpose<SIDE>(words);
  }

  static INLINE u32 descend(const u32 *planes, u32 &candidates, u32 &rank) {
    u32 key = 0;
#pragma unroll
    for (int bit = SIDE - 1; bit >= 0; bit--) {
      const u32 clear = candidates & ~planes[bit], count = Crew::sum(u32(__popc(clear)));
      const bool is_set = rank >= count;
      candidates = half_of(candidates, clear, is_set);
      rank = min(rank, rank - count);
      if (is_set) key += one() << bit;
    }
    return key;
  }

  INLINE Pick pick(Position at) const {
    u32 candidates = ~0u, rank = at.rank;
    Key key = descend(planes, candidates, rank);
#if KEY_BITS == 64
    u32 lower[SIDE];
    slice(lower, 0);
    key = key << 32 | descend(lower, candidates, rank);
#endif
    // Keys up to this one wrap around to the top.
    Key above = ~Key(0);
#pragma unroll
    for (int i = 0; i < EACH; i++) above = min(above, held.keys[i] - key - 1);
    const u32 equal = Crew::sum(u32(__popc(candidates)));
    above = Crew::least(above);
    return {key, at.weight > 0 && rank + 1 >= equal ? key + 1 + above : key, at.weight};
  }
};
#endif

INLINE void deviate(const Held &held, Tally &tally, const Pick *picks) {
  add_deviations<Crew>(tally, picks, [&](auto visit) {
#pragma unroll
    for (int i = 0; i < EACH; i++)
      if (held.has(i)) visit(held.keys[i]);
  });
}

INLINE void pick_quantiles(const GroupLaunch &job, Held &held, Tally &tally, Pick *picks) {
  const auto place = [&](int pick) { return position(job.quantile(pick).method, job.quantile(pick).q, int(tally.count)); };
  const Ranks ranks(held);
#pragma unroll 1
  for (int pick = 0; pick < QUANTILES; pick++) picks[QUANTILES > 1 ? pick : 0] = ranks.pick(place(pick));
  deviate(held, tally, picks);
#if MEDIAN_PICK >= 0
  const Distances distances(picks[MEDIAN_PICK]);
#pragma unroll
  for (int i = 0; i < EACH; i++) held.keys[i] = held.has(i) ? distances.of(held.keys[i]) : KEY_MAX;
  picks[QUANTILES] = Ranks(held).pick(place(QUANTILES));
#endif
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ GroupLaunch job) {
  const i64 first = i64(blockIdx.x) * GROUPS, number = first + threadIdx.x / TEAM;
  const Group group(job.groups, number);
#ifdef REGROUPS
  Held held(job.groups, Group(job.groups, first + threadIdx.x % GROUPS), threadIdx.x / GROUPS);
  held.regroup();
#else
  Held held(job.groups, group, Crew::member());
#endif

  Tally tally{};
  Pick picks[PICKS + 1];
  survey(held, tally);
  if (DIGIT_SUM || POWERS) add_sums(held, tally);
  find_places(job.groups, group, held, tally);
  if (VALUES || BINS) take_census(job, held, tally);
  if (QUANTILES) pick_quantiles(job, held, tally, picks);
  else deviate(held, tally, picks);
  if (Crew::member() == 0 && number < job.groups.count) conclude({job, tally, picks}, number, group.slot);
}
