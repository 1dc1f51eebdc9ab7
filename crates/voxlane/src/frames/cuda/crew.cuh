// The threads that take one window through the chain: one block, or BLOCKS that run at once and wait for each other.
// All of them take part in each call.
#pragma once
#include "keys.cuh"

constexpr int PIXELS = HEIGHT * WIDTH;
// An odd pitch lets a warp walk along rows or down columns of shared memory without a bank conflict.
constexpr int PITCH = ON_CHIP ? WIDTH | 1 : WIDTH;

struct Crew {
  static constexpr int SIZE = BLOCKS * THREADS, BINS_EACH = 256;

  // What the blocks share in global memory; it starts as zeros. Mirrors layout.rs.
  struct Board {
    u64 arrivals, padding[15];
    u64 notes[2][BLOCKS][BINS_EACH / 2];
  };

  static INLINE int number() { return blockIdx.x / BLOCKS; }
  static INLINE int block() { return blockIdx.x % BLOCKS; }
  static INLINE int member() { return block() * THREADS + threadIdx.x; }

  static INLINE void start(Board *boards) {
    if (BLOCKS > 1 && threadIdx.x == 0) state() = {boards + number(), 0};
    __syncthreads();
  }

  static INLINE void sync() {
    __syncthreads();
    if (BLOCKS == 1) return;
    if (threadIdx.x == 0) {
      u64 *arrivals = &state().board->arrivals;
      __threadfence();
      const u64 goal = (atomicAdd(arrivals, 1) / BLOCKS + 1) * BLOCKS;
      while (*static_cast<volatile u64 *>(arrivals) < goal) {}
      __threadfence();
      state().turn ^= 1;
    }
    __syncthreads();
  }

  // Of the block's threads. `nothing` is the value that changes no result.
  template <class Join>
  static INLINE u64 across_block(u64 value, u64 nothing, Join with) {
    __shared__ u64 parts[THREADS / 32];
    const int lane = threadIdx.x % 32;
    value = across_warp(value, with);
    __syncthreads();
    if (lane == 0) parts[threadIdx.x / 32] = value;
    __syncthreads();
    return across_warp(lane < THREADS / 32 ? parts[lane] : nothing, with);
  }

  template <class Join>
  static INLINE u64 join(u64 value, u64 nothing, Join with) {
    const int lane = threadIdx.x % 32;
    value = across_block(value, nothing, with);
    if (BLOCKS == 1) return value;
    const auto notes = state().board->notes[state().turn];
    if (threadIdx.x == 0) notes[0][block()] = value;
    sync();
    value = nothing;
    for (int other = lane; other < BLOCKS; other += 32) value = with(value, __ldcg(notes[0] + other));
    return across_warp(value, with);
  }

  static INLINE u64 sum(u64 value) { return join(value, 0, [](u64 a, u64 b) { return a + b; }); }
  static INLINE u64 least(u64 value) { return join(value, ~0ull, [](u64 a, u64 b) { return min(a, b); }); }
  static INLINE u64 most(u64 value) { return join(value, 0, [](u64 a, u64 b) { return max(a, b); }); }

  // Calls `visit(y, x)` for each pixel, in some thread.
  template <class Visit>
  static INLINE void each(Visit visit) {
#pragma unroll 4
    for (u32 i = member(); i < PIXELS; i += SIZE) visit(int(i / WIDTH), int(i % WIDTH));
  }

  // How many values fall in each of 256 bins; `bin_of` leaves one out with a negative number. The counts are in the
  // block's shared memory, until the next call.
  template <class BinOf>
  static INLINE const u32 *histogram(const float *image, BinOf bin_of) {
    return histogram(image, bin_of, [](float) { return 1u; });
  }

  // The same, with the sum of the values' weights in each bin.
  template <class BinOf, class WeightOf>
  static INLINE const u32 *histogram(const float *image, BinOf bin_of, WeightOf weight_of) {
    u32 *counts = bins();
    __syncthreads();
    if (threadIdx.x < BINS_EACH) counts[threadIdx.x] = 0;
    __syncthreads();
    each([&](int y, int x) {
      const float value = image[y * PITCH + x];
      const int bin = bin_of(value);
      if (bin >= 0) atomicAdd(counts + bin, weight_of(value));
    });
    __syncthreads();
    if (BLOCKS == 1) return counts;
    const auto notes = state().board->notes[state().turn];
    if (threadIdx.x < BINS_EACH) reinterpret_cast<u32 *>(notes[block()])[threadIdx.x] = counts[threadIdx.x];
    sync();
    if (threadIdx.x < BINS_EACH) {
      u32 all = 0;
#pragma unroll 8
      for (int other = 0; other < BLOCKS; other++) all += __ldcg(reinterpret_cast<u32 *>(notes[other]) + threadIdx.x);
      counts[threadIdx.x] = all;
    }
    __syncthreads();
    return counts;
  }

  template <class T, class Join>
  static INLINE T across_warp(T value, Join with) {
#pragma unroll
    for (int step = 1; step < 32; step *= 2) value = with(value, __shfl_xor_sync(~0u, value, step));
    return value;
  }

 private:
  struct State {
    Board *board;
    // Notes alternate between two sets, so that one is read while the other is written.
    int turn;
  };

  static INLINE State &state() {
    __shared__ State own;
    return own;
  }

  static INLINE u32 *bins() {
    __shared__ u32 own[BINS_EACH];
    return own;
  }
};

// Where the blobs or peaks of a launch go. `count` may pass `room`; the launch is then repeated with fewer windows.
struct RowList {
  u64 rows;
  uint2 *spans;
  u64 *count, room;
};

// Reads what atomics have changed, which in global memory they did beyond this multiprocessor's cache.
template <class T>
INLINE T settled(const T *value) { return ON_CHIP ? *value : __ldcg(value); }

// The sum of `value` over the lanes before this one.
INLINE u64 sum_before(u64 value) {
  u64 sum = value;
#pragma unroll
  for (int step = 1; step < 32; step *= 2) {
    const u64 other = __shfl_up_sync(~0u, sum, step);
    if (threadIdx.x % 32 >= step) sum += other;
  }
  return sum - value;
}

// A bin of a crew's histogram, with the sum of the counts before it.
struct RankedBin {
  int number;
  u32 before;
};

// The one that holds the value of this rank. The whole warp takes part.
INLINE RankedBin bin_of_rank(const u32 *counts, u32 rank) {
  int bin = threadIdx.x % 32 * 8;
  u32 own = 0;
  for (int i = 0; i < 8; i++) own += counts[bin + i];
  u32 before = sum_before(own);
  const int holder = __popc(__ballot_sync(~0u, before <= rank)) - 1;
  for (int i = 0; i < 7 && before + counts[bin] <= rank; i++) before += counts[bin++];
  return {__shfl_sync(~0u, bin, holder), __shfl_sync(~0u, before, holder)};
}

INLINE float infinity() { return __uint_as_float(0x7f800000); }
INLINE Key key_of_float(float value) { return key_of(__float_as_uint(value)); }
INLINE float float_of_key(Key key) { return __uint_as_float(bits_of(key)); }
