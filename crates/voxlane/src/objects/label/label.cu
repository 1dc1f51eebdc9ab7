// The forest of a block's runs, with a thread for each word of 32 voxels. A run ends with its word, and has one of the
// first slots of that word's voxels. cpu.rs explains the links.
#include "rows.cuh"

enum Step {
  Tiles,    // joins the runs within each tile, in shared memory
  Borders,  // and then between tiles
  Count,    // the roots of each block of threads
  Add,      // those of all blocks before each
  Number,   // the roots
  Inherit,  // the other runs get their root's number
  Measure,
  Paint,
};

constexpr u32 NUMBERED = 1u << 31;

struct ForestLaunch {
  // The input, or for painting the output.
  Rows rows;
  // What is inside, and where the runs start that go on through words.
  const uint2 *words;
  u32 *slots;
  // Of all roots, and then one for each block of threads.
  u32 *counts;
  // Components to measure, or any numbers to paint.
  u64 *table;
  // Of a frame and of a tile, with x in words.
  u32 sides[3], tile_bits[3];
  u32 width, planes, all_words, neighbours;
};

// The place of a word. Planes count through the frames.
struct Place {
  u32 plane, y, x;

  INLINE u32 row(const ForestLaunch &job) const { return plane * job.sides[1] + y; }
  INLINE u32 word(const ForestLaunch &job) const { return row(job) * job.sides[2] + x; }
  INLINE u32 slot(const ForestLaunch &job) const { return row(job) * job.width + 32 * x; }

  INLINE bool shares_tile(const ForestLaunch &job, Place other) const {
    return ((plane ^ other.plane) >> job.tile_bits[0] | (y ^ other.y) >> job.tile_bits[1] | (x ^ other.x) >> job.tile_bits[2]) == 0;
  }

  // Its thread in its tile.
  INLINE u32 member(const ForestLaunch &job) const {
    const auto low = [&](u32 index, int axis) { return index & ((1u << job.tile_bits[axis]) - 1); };
    return (low(plane, 0) << job.tile_bits[1] | low(y, 1)) << job.tile_bits[2] | low(x, 2);
  }
};

INLINE Place place_of(const ForestLaunch &job, u32 word) {
  const u32 row = word / job.sides[2];
  return {row / job.sides[1], row % job.sides[1], word % job.sides[2]};
}

// The first voxels of a word's own runs.
INLINE u32 firsts(uint2 word) { return word.y | (word.x & 1); }
INLINE u32 run_at(uint2 word, int bit) { return __popc(firsts(word) << (31 - bit)) - 1; }

// Calls `join` with a run of this word, the place of another word and its run, for each link to an earlier word that lies
// in the same tile, or else in another.
template <bool IS_WITHIN, class Join>
INLINE void each_link(const ForestLaunch &job, Place at, uint2 own, Join join) {
  const u32 word = at.word(job);
  const bool has_left = at.x > 0, has_right = at.x + 1 < job.sides[2];
  const uint2 none = make_uint2(0, 0), next = has_right && own.x >> 31 ? __ldg(job.words + word + 1) : none;
  const Place left{at.plane, at.y, at.x - 1};
  if (own.x & ~own.y & 1 && at.shares_tile(job, left) == IS_WITHIN) join(0, left, run_at(__ldg(job.words + word - 1), 31));

  const auto value = [&](Place place, int bit) { return *reinterpret_cast<const Element *>(job.rows.at(place.row(job), 32 * place.x + bit)); };
  const bool is_first_plane = at.plane % job.sides[0] == 0;
#pragma unroll 1
  for (int row = 3; row >= 0; row--) {
    const u32 shifts = job.neighbours >> 3 * row & 7;
    const Place other{at.plane - (row < 3), at.y + row % 3 - 1, at.x};
    if (shifts == 0 || (row < 3 && is_first_plane) || other.y >= job.sides[1]) continue;
    const Place before{other.plane, other.y, at.x - 1}, after{other.plane, other.y, at.x + 1};
    const bool takes = at.shares_tile(job, other) == IS_WITHIN;
    const bool takes_before = has_left && own.x & 1 && shifts & 1 && at.shares_tile(job, before) == IS_WITHIN;
    const bool takes_after = has_right && own.x >> 31 && shifts & 4 && at.shares_tile(job, after) == IS_WITHIN;
    if (!takes && !takes_before && !takes_after) continue;
    const uint2 *centre = job.words + other.word(job);
    const uint2 its = __ldg(centre), low = takes_before ? __ldg(centre - 1) : none, high = takes_after ? __ldg(centre + 1) : none;
    const uint2 kept = takes ? its : none;
    const u32 left_inside = kept.x << 1 | low.x >> 31, left_starts = its.y << 1 | low.y >> 31;
    const u32 right_inside = kept.x >> 1 | high.x << 31, right_starts = its.y >> 1 | high.y << 31;
    const u32 goes_on_right = (own.x & ~own.y) >> 1 | (next.x & ~next.y) << 31;
    u32 to_left = shifts & 1 ? own.x & left_inside & (shifts & 2 ? own.y & ~(its.x & ~its.y) : own.y | left_starts) : 0;
    u32 straight = shifts & 2 ? own.x & kept.x & (own.y | its.y) : 0;
    u32 to_right = shifts & 4 ? own.x & right_inside & (shifts & 2 ? right_starts & ~goes_on_right : own.y | right_starts) : 0;
    while (straight | to_left | to_right) {
      const int shift = straight ? 0 : to_left ? -1 : 1, bit = __ffs(straight ? straight : to_left ? to_left : to_right) - 1;
      if (shift == 0) straight &= straight - 1;
      else if (shift < 0) to_left &= to_left - 1;
      else to_right &= to_right - 1;
      const int far = bit + shift;
      const Place place = far < 0 ? before : far > 31 ? after : other;
      if (COMPARES && value(at, bit) != value(place, far & 31)) continue;
      join(run_at(own, bit), place, run_at(far < 0 ? low : far > 31 ? high : its, far & 31));
    }
  }
}

// Joins two trees, whose root is their least node. Only a root's parent is set by comparing and swapping; any other only
// ever becomes another ancestor, so a value that is out of date does no harm.
template <class Parents>
INLINE u32 root_of(Parents parents, u32 node) {
  for (u32 parent = parents.get(node); parent != node;) {
    const u32 grandparent = parents.get(parent);
    if (grandparent == parent) return parent;
    parents.set(node, grandparent);
    node = parent, parent = grandparent;
  }
  return node;
}

template <class Parents>
INLINE u32 unite(Parents parents, u32 a, u32 b) {
  for (a = root_of(parents, a), b = root_of(parents, b); a != b;) {
    const u32 late = max(a, b), found = atomicCAS(parents.slot(late), late, b = min(a, b));
    if (found == late) break;
    a = root_of(parents, found);
  }
  return b;
}

// A node is 32 times a thread plus its run. Runs of the same number lie side by side, in different banks.
struct TileParents {
  u32 *all;
  INLINE u32 *slot(u32 node) const { return all + node % 32 * THREADS + node / 32; }
  INLINE u32 get(u32 node) const { return atomicOr(slot(node), 0); }
  INLINE void set(u32 node, u32 parent) const { atomicMin(slot(node), parent); }
};

// Plain loads are cached, which spares the root of a large component a queue.
struct BlockParents {
  u32 *all;
  INLINE u32 *slot(u32 node) const { return all + node; }
  INLINE u32 get(u32 node) const { return all[node]; }
  INLINE void set(u32 node, u32 parent) const { all[node] = parent; }
};

INLINE void join_tile(const ForestLaunch &job) {
  __shared__ u32 memory[32 * THREADS];
  const TileParents parents{memory};
  const u32 y_bits = job.tile_bits[1], x_bits = job.tile_bits[2];
  const u32 across = (job.sides[2] - 1 >> x_bits) + 1, down = (job.sides[1] - 1 >> y_bits) + 1;
  const Place corner{blockIdx.x / across / down << job.tile_bits[0], blockIdx.x / across % down << y_bits, blockIdx.x % across << x_bits};
  const auto place = [&](u32 member) {
    return Place{corner.plane + (member >> x_bits >> y_bits), corner.y + (member >> x_bits & ((1u << y_bits) - 1)), corner.x + (member & ((1u << x_bits) - 1))};
  };
  const Place at = place(threadIdx.x);
  const uint2 own = at.plane < job.planes && at.y < job.sides[1] && at.x < job.sides[2] ? __ldg(job.words + at.word(job)) : make_uint2(0, 0);
  const u32 first = 32 * threadIdx.x, runs = __popc(firsts(own));
  for (u32 run = 0; run < runs; run++) *parents.slot(first + run) = first + run;
  __syncthreads();
  if (runs > 0) each_link<true>(job, at, own, [&](u32 run, Place other, u32 its) { unite(parents, first + run, 32 * other.member(job) + its); });
  __syncthreads();
  for (u32 run = 0; run < runs; run++) {
    const u32 root = root_of(parents, first + run);
    job.slots[at.slot(job) + run] = place(root / 32).slot(job) + root % 32;
  }
}

// The sum of the values of the threads before this one in its block, and that of all.
INLINE uint2 sums(u32 value) {
  __shared__ u32 of_warps[THREADS / 32];
  u32 sum = value, before = 0, all = 0;
  for (int step = 1; step < 32; step *= 2) {
    const u32 other = __shfl_up_sync(~0u, sum, step);
    if (threadIdx.x % 32 >= step) sum += other;
  }
  if (threadIdx.x % 32 == 31) of_warps[threadIdx.x / 32] = sum;
  __syncthreads();
  for (int warp = 0; warp < THREADS / 32; warp++) all += of_warps[warp], before += warp < threadIdx.x / 32 ? of_warps[warp] : 0;
  return make_uint2(before + sum - value, all);
}

INLINE void add_counts(const ForestLaunch &job) {
  const u32 blocks = (job.all_words + THREADS - 1) / THREADS, each = (blocks + THREADS - 1) / THREADS;
  const u32 first = min(threadIdx.x * each, blocks), stop = min(first + each, blocks);
  u32 own = 0;
  for (u32 block = first; block < stop; block++) own += job.counts[1 + block];
  uint2 found = sums(own);
  for (u32 block = first; block < stop; block++) {
    const u32 count = job.counts[1 + block];
    job.counts[1 + block] = found.x, found.x += count;
  }
  if (threadIdx.x == 0) job.counts[0] = found.y;
}

INLINE void measure(const ForestLaunch &job, uint2 own, u32 slot) {
  const auto report = [&](u32 number, u32 first, u32 size) {
    u32 *entry = reinterpret_cast<u32 *>(job.table + (number & ~NUMBERED) - 1);
    if (entry[0] < ~first) atomicMax(entry, ~first);
    atomicAdd(entry + 1, size);
  };
  // That of a large component is mostly a word's first or second run, and is added up within the warp.
  const u32 latest = own.x ? job.slots[slot + __popc(firsts(own)) / 2] : 0, lanes = __ballot_sync(~0u, own.x);
  u32 common = __shfl_sync(~0u, latest, lanes ? __ffs(lanes) - 1 : 0), first = ~0u, size = 0;
  for (u32 starts = firsts(own), run = slot; starts; starts &= starts - 1, run++) {
    const u32 bit = __ffs(starts) - 1, len = __ffs(~((own.x & ~own.y) >> bit >> 1)), number = job.slots[run];
    if (number == common) first = min(first, slot + bit), size += len;
    else report(number, slot + bit, len);
  }
  for (int step = 1; step < 32; step *= 2) first = min(first, __shfl_xor_sync(~0u, first, step)), size += __shfl_xor_sync(~0u, size, step);
  if (threadIdx.x % 32 == 0 && size > 0) report(common, first, size);
}

// A warp paints its 32 words in turn.
INLINE void paint(const ForestLaunch &job, uint2 own, u32 slot, u64 address, u32 len) {
  constexpr int IN_FLIGHT = 8;
  const u32 lane = threadIdx.x % 32;
#pragma unroll 1
  for (int turn = 0; turn < 32; turn += IN_FLIGHT) {
    u32 numbers[IN_FLIGHT];
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; i++) {
      const uint2 word = make_uint2(__shfl_sync(~0u, own.x, turn + i), __shfl_sync(~0u, own.y, turn + i));
      const u32 first = __shfl_sync(~0u, slot, turn + i);
      numbers[i] = word.x >> lane & 1 ? job.slots[first + run_at(word, lane)] : 0;
    }
    __syncwarp();
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; i++) {
      const u32 number = numbers[i] & ~NUMBERED;
      Element *first = reinterpret_cast<Element *>(__shfl_sync(~0u, address, turn + i));
      if (lane < __shfl_sync(~0u, len, turn + i)) first[lane] = job.table && number ? __ldg(job.table + number - 1) : number;
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ ForestLaunch job) {
  if (STEP == Tiles) return join_tile(job);
  if (STEP == Add) return add_counts(job);
  const bool is_word = thread_number() < job.all_words;
  const Place at = place_of(job, thread_number());
  const uint2 own = is_word ? __ldg(job.words + thread_number()) : make_uint2(0, 0);
  const u32 slot = at.slot(job), runs = __popc(firsts(own));
  if (STEP == Borders && runs > 0) {
    // Most runs of two tiles share a few roots.
    u32 latest_a = 0, latest_b = 0;
    each_link<false>(job, at, own, [&](u32 run, Place other, u32 its) {
      const u32 a = job.slots[slot + run], b = job.slots[other.slot(job) + its];
      if (a != b && (a != latest_a || b != latest_b)) unite(BlockParents{job.slots}, latest_a = a, latest_b = b);
    });
  }
  if (STEP == Count || STEP == Number) {
    u32 roots = 0;
    for (u32 run = 0; run < runs; run++) roots |= u32(job.slots[slot + run] == slot + run) << run;
    const uint2 found = sums(__popc(roots));
    if (STEP == Count && threadIdx.x == 0) job.counts[1 + blockIdx.x] = found.y;
    if (STEP == Number)
      for (u32 number = job.counts[1 + blockIdx.x] + found.x; roots; roots &= roots - 1) job.slots[slot + __ffs(roots) - 1] = NUMBERED | ++number;
  }
  if (STEP == Inherit)
    for (u32 run = slot; run < slot + runs; run++) {
      u32 found = job.slots[run];
      while (!(found & NUMBERED)) found = job.slots[found];
      job.slots[run] = found;
    }
  if (STEP == Measure) measure(job, own, slot);
  if (STEP == Paint) paint(job, own, slot, is_word ? job.rows.at(at.row(job), 32 * at.x) : 0, is_word ? min(job.width - 32 * at.x, 32u) : 0);
}
