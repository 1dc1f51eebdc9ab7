// Quantiles of large windows. A block slides a histogram of the keys near the quantile along a strip, and counts those
// below it. A bin also adds up its keys, which gives the key if it has one. If it has several, they are fetched
// later, in one reading for many windows. A window is read again if they are too many, or the quantile leaves the histogram.
#include "order.cuh"
#include "team.cuh"
#include "padded.cuh"

using Crew = Team<1, THREADS>;
constexpr int BIN_BITS = 10, BINS = 1 << BIN_BITS, EACH = BINS / THREADS;

struct __align__(16) Table {
  int counts[BINS];
  Key rests[BINS];
};

// Bin `i` holds the keys from `base + (i << shift)` on.
struct Span {
  Key base;
  int shift;
};

constexpr int WIDEST = KEY_BITS > BIN_BITS ? KEY_BITS - BIN_BITS : 0;

// The bin that holds a rank, or -1.
struct Hit {
  int bin, count, rank_in_bin;
  Key rest;
};

// A histogram, with this thread's share of the voxels below it, of all that take part, and of the NaNs that spread.
struct Histogram {
  Table* table;
  Span span;
  int below, count, nans;

  INLINE void change(Cell cell, int by) {
    nans += PROPAGATE && cell == SPREADING ? by : 0;
    if (cell >= SPREADING) return;
    const Key rest = Key(cell) - span.base, bin = rest >> span.shift;
    count += by, below += Key(cell) < span.base ? by : 0;
    if (Key(cell) < span.base || bin >= BINS) return;
    atomicAdd(table->counts + bin, by);
    if (span.shift) atomicAdd(table->rests + bin, by > 0 ? rest : Key(0) - rest);
  }

  INLINE void fill(const Padded& own, const Cell* cells, Span wanted) {
    span = wanted, below = count = nans = 0;
    __syncthreads();
    for (int bin = threadIdx.x; bin < BINS; bin += THREADS) table->counts[bin] = 0, table->rests[bin] = 0;
    __syncthreads();
#pragma unroll 4
    for (int i = threadIdx.x; i < WINDOW_VOXELS; i += THREADS) change(load_cell(cells + __ldg(own.offsets + i)), 1);
  }

  INLINE void locate(const int (&ranks)[2], Hit (&hits)[2]) const {
    __shared__ int2 parts[THREADS / 32];
    __shared__ Hit found[2];
    __syncthreads();
    int own = 0;
#pragma unroll
    for (int i = 0; i < EACH; i++) own += table->counts[threadIdx.x * EACH + i];
    int upto = own;
#pragma unroll
    for (int step = 1; step < 32; step *= 2) {
      const int before = __shfl_up_sync(~0u, upto, step);
      upto += threadIdx.x % 32 >= step ? before : 0;
    }
    const int warp_below = Team<1, 32>::sum(below);
    if (threadIdx.x % 32 == 31) parts[threadIdx.x / 32] = {upto, warp_below};
    if (threadIdx.x < 2) found[threadIdx.x].bin = -1;
    __syncthreads();
#pragma unroll
    for (int warp = 0; warp < THREADS / 32; warp++) upto += parts[warp].y + (warp < threadIdx.x / 32 ? parts[warp].x : 0);
#pragma unroll
    for (int pick = 0; pick < 2; pick++) {
      int rest = ranks[pick] - (upto - own), bin = threadIdx.x * EACH;
      if (rest < 0 || rest >= own) continue;
      while (rest >= table->counts[bin]) rest -= table->counts[bin++];
      found[pick] = {bin, table->counts[bin], rest, table->rests[bin]};
    }
    __syncthreads();
    hits[0] = found[0], hits[1] = found[1];
  }

  // Makes the histogram anew, as fine as it can be while it holds these ranks.
  INLINE void centre(const Padded& own, const Cell* cells, const int (&ranks)[2]) {
    for (Span wanted = {0, WIDEST};;) {
      fill(own, cells, wanted);
      if (span.shift == 0) return;
      Hit hits[2];
      locate(ranks, hits);
      const int bits = span.shift + 32 - __clz(hits[1].bin - hits[0].bin);
      wanted = {Key(span.base + (Key(hits[0].bin) << span.shift)), max(bits - BIN_BITS, 0)};
      if (wanted.shift > 0 && wanted.shift >= span.shift - 1) return;
      if (bits < BIN_BITS) wanted.base -= min(wanted.base, Key(BINS - (1 << bits)) / 2);
    }
  }
};

// The windows of a strip whose quantile is known only to lie among some keys.
struct Pending {
  static constexpr int POOL = POOL_BYTES / sizeof(Key);
  static_assert(LENGTH <= 64 && sizeof(Table) >= BINS * sizeof(u64), "a word has a bit for each window");

  // The keys from `low` to `low + width`, which go to the pool from `start` on; and the ranks of the picks among them.
  struct Range {
    Key low, width;
    int start, filled, ranks[2];
  };

  Range* ranges;
  // A bit for each window, the ends of all their ranges, and the number of keys in them.
  u64 windows = 0;
  Key least = KEY_MAX, most = 0;
  int used = 0;

  INLINE void add(int window, Span span, const Hit (&hits)[2], int count, int gap) {
    const Key low = span.base + (Key(hits[0].bin) << span.shift), width = (Key(hits[1].bin - hits[0].bin + 1) << span.shift) - 1;
    if (threadIdx.x == 0) ranges[window] = {low, width, used, 0, {hits[0].rank_in_bin, hits[0].rank_in_bin + gap}};
    windows |= 1ull << window, least = min(least, low), most = max(most, low + width), used += count;
  }

  // Reads what the windows cover together. `owners` has room for the windows of each of BINS parts of the ranges.
  INLINE void fetch(const Padded& own, const Strip& strip, u64* owners, Key* pool) const {
    const int shift = max(64 - __clzll(most - least) - BIN_BITS, 0), first = __ffsll(windows) - 1, last = 63 - __clzll(windows);
    __syncthreads();
    for (int part = threadIdx.x; part < BINS; part += THREADS) owners[part] = 0;
    __syncthreads();
    if (threadIdx.x < LENGTH && windows >> threadIdx.x & 1) {
      const Key low = ranges[threadIdx.x].low - least, high = low + ranges[threadIdx.x].width;
      for (int part = low >> shift; part <= high >> shift; part++) atomicOr(owners + part, 1ull << threadIdx.x);
    }
    __syncthreads();
    for (int number = threadIdx.x; number < own.run_count; number += THREADS) {
      const int2 run = __ldg(own.runs + number);
      const int length = (run.y - run.x) / strip.step, stop = last + length;
      for (int at = first; at < stop; at += 4) {
        Cell cells[4];
#pragma unroll
        for (int i = 0; i < 4; i++) cells[i] = at + i < stop ? load_cell(strip.cells + (run.x + (at + i) * strip.step)) : ABSENT;
#pragma unroll
        for (int i = 0; i < 4; i++) {
          const Key key = cells[i];
          if (cells[i] >= SPREADING || key - least > most - least) continue;
          for (u64 among = owners[key - least >> shift]; among; among &= among - 1) {
            const int window = __ffsll(among) - 1;
            Range& range = ranges[window];
            if (u32(at + i - window) < length && key - range.low <= range.width) pool[range.start + atomicAdd(&range.filled, 1)] = key - range.low;
          }
        }
      }
    }
    __syncthreads();
  }

  // Gives each window the keys of the quantile `q`. A warp finds them bit by bit.
  INLINE void settle(const Padded& own, const Strip& strip, Table* spare, Key (*keys)[Picks::COUNT], int q) {
    extern __shared__ Key pool[];
    if (windows == 0) return;
    fetch(own, strip, reinterpret_cast<u64*>(spare), pool);
    for (int task = threadIdx.x / 32; task < 2 * LENGTH; task += THREADS / 32) {
      if (!(windows >> task / 2 & 1)) continue;
      const Range range = ranges[task / 2];
      Key found = 0;
      for (int bit = 63 - __clzll(range.width); bit >= 0; bit--) {
        const Key trial = found | Key(1) << bit;
        int below = 0;
        for (int i = threadIdx.x % 32; i < range.filled; i += 32) below += pool[range.start + i] < trial;
        if (Team<1, 32>::sum(below) <= ranges[task / 2].ranks[task % 2]) found = trial;
      }
      if (threadIdx.x % 32 == 0) keys[task / 2][2 * q + task % 2] = range.low + found;
    }
    __syncthreads();
    *this = {ranges};
  }
};

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const __grid_constant__ Padded own) {
  __shared__ Table tables[2];
  __shared__ Key keys[LENGTH][Picks::COUNT];
  // Negative where there is a NaN that spreads.
  __shared__ int counts[LENGTH];
  __shared__ Pending::Range ranges[LENGTH];
  // The ranks on both sides of the quantile that a new histogram holds.
  int reach = int(2 * sqrtf(WINDOW_VOXELS));
  for (u32 number = blockIdx.x; number < own.total; number += gridDim.x) {
    const Strip strip(own, number);
    int start, stop;
    strip.find_wanted(start, stop);
#pragma unroll 1
    for (int q = 0; q < QUANTILE_COUNT && start < stop; q++) {
      Histogram kept{tables}, once{tables + 1};
      Pending pending{ranges};
      int centred = -LENGTH;
      kept.fill(own, strip.cells + start * strip.step, {0, WIDEST});
      for (int i = start; i < stop; i++) {
        const Cell* const cells = strip.cells + i * strip.step;
        const int count = PROPAGATE && Crew::sum(kept.nans) ? -1 : Crew::sum(kept.count);
        if (threadIdx.x == 0) counts[i] = count;
        if (count > 0) {
          const Picks picks(count);
          const int ranks[] = {picks.rank(2 * q), max(picks.rank(2 * q), picks.rank(2 * q + 1))};
          Hit hits[2];
          kept.locate(ranks, hits);
          if (min(hits[0].bin, hits[1].bin) < 0 || (centred < 0 && WIDEST > 0)) {
            // A quantile that moves fast gets more room.
            reach = i - centred < 16 ? min(4 * reach, WINDOW_VOXELS) : reach, centred = i;
            kept.centre(own, cells, {max(ranks[0] - reach, 0), min(ranks[1] + reach, count - 1)});
            kept.locate(ranks, hits);
          }
          Span span = kept.span;
          Hit finer[2] = {hits[0], hits[1]};
          const int among = hits[0].count + (hits[1].bin > hits[0].bin ? hits[1].count : 0);
          const bool waits = span.shift > 0 && max(hits[0].count, hits[1].count) > 1 && among <= Pending::POOL / 2;
          if (waits && pending.used + among > Pending::POOL) pending.settle(own, strip, once.table, keys, q);
          if (waits) pending.add(i, span, hits, among, ranks[1] - ranks[0]);
#pragma unroll
          for (int pick = 0; pick < 2 && !waits; pick++) {
            if (finer[pick].bin < 0) span = kept.span, finer[pick] = hits[pick];
            while (span.shift > 0 && finer[pick].count > 1) {
              span = {Key(span.base + (Key(finer[pick].bin) << span.shift)), max(span.shift - BIN_BITS, 0)};
              once.fill(own, cells, span);
              once.locate(ranks, finer);
            }
            if (threadIdx.x == 0) keys[i][2 * q + pick] = span.base + (span.shift ? finer[pick].rest : Key(finer[pick].bin));
          }
        }
        const int changes = i + 1 < stop ? 2 * own.run_count : 0;
#pragma unroll 4
        for (int k = threadIdx.x; k < changes; k += THREADS) kept.change(load_cell(cells + __ldg(reinterpret_cast<const int*>(own.runs) + k)), k % 2 ? 1 : -1);
      }
      pending.settle(own, strip, once.table, keys, q);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < strip.length; i += THREADS) {
      const int count = i >= start && i < stop && strip.is_wanted(i) ? counts[i] : 0;
      Picks picks(count);
#pragma unroll
      for (int pick = 0; pick < Picks::COUNT; pick++) picks.keys[pick] = count > 0 ? keys[i][pick] : 0;
      picks.finish(strip.place, strip.at(0, i), strip.at(1, i), strip.at(2, i), count == 0, count < 0);
    }
  }
}
