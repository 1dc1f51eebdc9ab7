// Quantiles of large windows. A block slides a histogram of the keys near the quantile along a strip, and counts those
// below it. A bin also adds up its keys, which gives the key if it has one. If it has several, the window is read again
// to tell them apart; and if the quantile leaves the histogram, to make a new one.
#include "order.cuh"
#include "team.cuh"
#include "texture.cuh"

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
  int bin, count;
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

  INLINE void fill(const Texture& own, const Cell* cells, Span wanted) {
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
    int counts[EACH], own = 0;
#pragma unroll
    for (int i = 0; i < EACH; i++) own += counts[i] = table->counts[threadIdx.x * EACH + i];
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
#pragma unroll
      for (int i = 0; i < EACH; i++) bin += (rest -= counts[i]) >= 0;
      found[pick] = {bin, table->counts[bin], table->rests[bin]};
    }
    __syncthreads();
    hits[0] = found[0], hits[1] = found[1];
  }

  // Makes the histogram anew, as fine as it can be while it holds these ranks.
  INLINE void centre(const Texture& own, const Cell* cells, const int (&ranks)[2]) {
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

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const __grid_constant__ Texture own) {
  __shared__ Table tables[2];
  __shared__ Key keys[LENGTH][Picks::COUNT];
  // Negative where there is a NaN that spreads.
  __shared__ int counts[LENGTH];
  for (u32 number = blockIdx.x; number < own.total; number += gridDim.x) {
    const Strip strip(own, number);
    int start, stop;
    strip.find_wanted(start, stop);
#pragma unroll 1
    for (int q = 0; q < QUANTILE_COUNT && start < stop; q++) {
      Histogram kept{tables}, once{tables + 1};
      int reach = int(2 * sqrtf(WINDOW_VOXELS)), centred = -LENGTH;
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
            reach = i - centred < 8 ? min(2 * reach, WINDOW_VOXELS) : reach, centred = i;
            kept.centre(own, cells, {max(ranks[0] - reach, 0), min(ranks[1] + reach, count - 1)});
            kept.locate(ranks, hits);
          }
          Span span = kept.span;
          Hit finer[2] = {hits[0], hits[1]};
#pragma unroll
          for (int pick = 0; pick < 2; pick++) {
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
