// Quantiles of large flat windows, at a cost that grows only with their rim (after Weiss 2025).
//
// A block sorts its tile with the halo once, after which a voxel is known by its rank. A warp then walks along a row of
// windows. For each quantile it keeps a pivot, and the count of the window's voxels below that, which the rim updates.
// From the pivot it goes through the sorted voxels, 32 at a time, and counts those that lie in the window.
//
// The table has the first and the stop of each run as places in the ranks, and then a bit for each voxel of the window.
#include "order.cuh"
#include "team.cuh"

// The tile with its halo has WIDTH columns. Its rows lie along the axis DOWN.
constexpr int CELLS = WIDTH * HEIGHT, PLACE_BITS = 15, HELD = CELLS / THREADS, HELD_BITS = 4;
constexpr int ROWS = DOWN == 0 ? TILE_Z : TILE_Y, HIGH = DOWN == 0 ? SIZE_Z : SIZE_Y;
// The threads of a warp read the ranks of one column from different banks.
constexpr int PITCH = WIDTH + 2;
static_assert(HELD == 1 << HELD_BITS && CELLS <= 1 << PLACE_BITS, "a thread holds 16 entries");

// From the top: whether the voxel is absent, its key, and its place.
#if KEY_BITS <= 16
using Entry = u32;
#else
using Entry = u64;
#endif
constexpr Entry ABSENT = Entry(1) << (KEY_BITS + PLACE_BITS);

// A gap after every 16 entries keeps the threads of a warp in different banks.
INLINE int spaced(int i) { return i + (i >> HELD_BITS); }

// The steps of a bitonic sort that merge runs of `2 << TOP` entries, or part of them: for the bits from LOW + 3 down to
// LOW of an entry's number, as far as they are not above FROM.
template <int TOP, int FROM, int LOW>
INLINE void merge_round(Entry* entries) {
  const int first = (threadIdx.x >> LOW << (LOW + HELD_BITS)) + (threadIdx.x & ((1 << LOW) - 1));
  Entry held[HELD];
  // Runs that fall are sorted as their complements.
  const auto flip = [first](int i) { return Entry(0) - Entry((first + (i << LOW)) >> (TOP + 1) & 1); };
#pragma unroll
  for (int i = 0; i < HELD; i++) held[i] = entries[spaced(first + (i << LOW))] ^ flip(i);
#pragma unroll
  for (int bit = FROM - LOW; bit >= 0; bit--) {
#pragma unroll
    for (int i = 0; i < HELD; i++) {
      if (i >> bit & 1) continue;
      const Entry a = held[i], b = held[i + (1 << bit)];
      held[i] = a < b ? a : b, held[i + (1 << bit)] = a < b ? b : a;
    }
  }
#pragma unroll
  for (int i = 0; i < HELD; i++) entries[spaced(first + (i << LOW))] = held[i] ^ flip(i);
  __syncthreads();
}

template <int TOP, int FROM>
INLINE void sort(Entry* entries) {
  constexpr int LOW = FROM < HELD_BITS ? 0 : FROM - HELD_BITS + 1;
  merge_round<TOP, FROM, LOW>(entries);
  if constexpr (LOW > 0) sort<TOP, LOW - 1>(entries);
  else if constexpr (2 << TOP < CELLS) sort<TOP + 1, TOP + 1>(entries);
}

// Shares the ranks of the window at `corner` among the threads of a warp.
template <class Visit>
INLINE void for_each_rank(const int2* runs, const u16* corner, Visit visit) {
  for (int run = threadIdx.x % 32; run < RUNS; run += 32) {
    const int2 ends = __ldg(runs + run);
#pragma unroll 4
    for (int at = ends.x; at < ends.y; at++) visit(corner[at]);
  }
}

// What a warp knows of its window.
struct Window {
  const Entry* entries;
  const u32* voxels;
  int y, x;

  // Which of the 32 entries from `first` on it holds.
  INLINE u32 members(int first) const {
    const int place = int(entries[spaced(first + threadIdx.x % 32)]) & ((1 << PLACE_BITS) - 1);
    const u32 row = place / WIDTH - y, column = place % WIDTH - x, bit = row * WIDTH + column;
    return __ballot_sync(~0u, row < HIGH && column < SIZE_X && (IS_BOX || __ldg(voxels + bit / 32) >> bit % 32 & 1));
  }

  // The key at `rank`. It moves the pivot there, and keeps the count below it true.
  INLINE Key find(int rank, int& pivot, int& below) const {
    u32 found;
    if (rank < below) {
      do below -= __popc(found = members(pivot -= 32));
      while (rank < below);
    } else {
      while (below + __popc(found = members(pivot)) <= rank) below += __popc(found), pivot += 32;
    }
    const u32 up_to = __popc(found << (31 - threadIdx.x % 32));
    return Key(entries[spaced(pivot + __popc(__ballot_sync(~0u, below + int(up_to) <= rank)))] >> PLACE_BITS);
  }
};

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const __grid_constant__ WindowLaunch job) {
  using Warp = Team<1, 32>;
  extern __shared__ __align__(16) u8 shared[];
  __shared__ int totals[2];
  Entry* const entries = reinterpret_cast<Entry*>(shared);
  u16* const ranks = reinterpret_cast<u16*>(entries + spaced(CELLS));
  const Place place(job);
  const int lane = threadIdx.x % 32;

  if (threadIdx.x < 2) totals[threadIdx.x] = 0;
  __syncthreads();
  int present = 0, numbers = 0;
#pragma unroll 4
  for (int cell = threadIdx.x; cell < CELLS; cell += THREADS) {
    const Index z = place.source(0, place.z, DOWN == 0 ? cell / WIDTH : 0), y = place.source(1, place.y, DOWN == 1 ? cell / WIDTH : 0);
    const Voxel voxel = read_voxel(place, z, y, place.source(2, place.x, cell % WIDTH));
    present += voxel.counts, numbers += voxel.counts && !voxel.spreads;
    entries[spaced(cell)] = (voxel.counts ? Entry(voxel.spreads ? KEY_MAX : voxel.key) << PLACE_BITS : ABSENT) | cell;
  }
  present = Warp::sum(present), numbers = Warp::sum(numbers);
  if (lane == 0) atomicAdd(totals, present), atomicAdd(totals + 1, numbers);
  __syncthreads();
  sort<0, 0>(entries);
  for (int rank = threadIdx.x; rank < CELLS; rank += THREADS) {
    const int cell = int(entries[spaced(rank)]) & ((1 << PLACE_BITS) - 1);
    ranks[cell / WIDTH * PITCH + cell % WIDTH] = rank;
  }
  __syncthreads();

  // The ranks below which voxels take part, and are no NaN. They and the pivots are the marks that are counted up to.
  constexpr int PRESENT = QUANTILE_COUNT, NUMBERS = PRESENT + 1, MARKS = NUMBERS + 1;
  int marks[MARKS];
  marks[PRESENT] = totals[0], marks[NUMBERS] = totals[1];
  const bool is_clean = marks[NUMBERS] == CELLS;
  const int2* const runs = reinterpret_cast<const int2*>(job.table);
  const int columns = int(min(Index(TILE_X), Index(job.shape[2]) - place.x));
  const Picks full(WINDOW_VOXELS);
#pragma unroll 1
  for (int row = threadIdx.x / 32; row < ROWS; row += THREADS / 32) {
    const Index z = place.z + (DOWN == 0 ? row : 0), y = place.y + (DOWN == 1 ? row : 0);
    if (!place.holds(z, y, place.x)) break;
    const u16* corner = ranks + row * PITCH;
    int below[MARKS] = {}, sum = 0;
    for_each_rank(runs, corner, [&](int rank) { sum += rank; });
    sum = Warp::sum(sum);
#pragma unroll
    for (int q = 0; q < QUANTILE_COUNT; q++) marks[q] = sum / WINDOW_VOXELS / 32 * 32;
    for_each_rank(runs, corner, [&](int rank) {
#pragma unroll
      for (int mark = 0; mark < MARKS; mark++) below[mark] += rank < marks[mark];
    });
#pragma unroll
    for (int mark = 0; mark < MARKS; mark++) below[mark] = Warp::sum(below[mark]);

    int2 rim[(RUNS + 31) / 32];
#pragma unroll
    for (int i = 0; i < (RUNS + 31) / 32; i++) rim[i] = 32 * i + lane < RUNS ? __ldg(runs + 32 * i + lane) : int2{0, 0};
    // Each thread keeps one of 32 neighbouring results.
    Picks kept(0);
    int kept_count = 0;
#pragma unroll 1
    for (int column = 0; column < columns; column++, corner++) {
      const Window window{entries, reinterpret_cast<const u32*>(runs + RUNS), row, column};
      const bool has_nan = PROPAGATE && below[NUMBERS] < below[PRESENT];
      Picks picks = is_clean ? full : Picks(below[PRESENT]);
      if (below[PRESENT] > 0 && !has_nan) {
#pragma unroll
        for (int pick = 0; pick < Picks::COUNT; pick++) {
          if (picks.rank(pick) >= 0) picks.keys[pick] = window.find(picks.rank(pick), marks[pick / 2], below[pick / 2]);
        }
      }
      if (lane == column % 32) kept = picks, kept_count = has_nan ? -1 : below[PRESENT];
      if (column % 32 == 31 || column == columns - 1) {
        const Index x = place.x + column / 32 * 32 + lane;
        if (lane <= column % 32) kept.finish(place, z, y, x, kept_count == 0 || !place.is_wanted(z, y, x), kept_count < 0);
        if (column == columns - 1) break;
      }
      int changes[MARKS] = {};
#pragma unroll
      for (const int2 ends : rim) {
        const int gone = corner[ends.x], come = corner[ends.y];
#pragma unroll
        for (int mark = 0; mark < MARKS; mark++) {
          if (mark < PRESENT || !is_clean) changes[mark] += (come < marks[mark]) - (gone < marks[mark]);
        }
      }
#pragma unroll
      for (int mark = 0; mark < MARKS; mark++) {
        if (mark < PRESENT || !is_clean) below[mark] += Warp::sum(changes[mark]);
      }
    }
  }
}
