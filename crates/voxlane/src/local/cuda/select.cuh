// A thread selects among the cells of one window, DIGIT bits at a time.
#pragma once
#include "padded.cuh"

constexpr int DIGIT = WINDOW_VOXELS < 20 ? 3 : WINDOW_VOXELS < 100 ? 4 : 6, BINS = 1 << DIGIT;

__shared__ int bins[BINS][THREADS];

INLINE int length_of(Key key) { return KEY_BITS == 64 ? 64 - __clzll(key) : 32 - __clz(key); }

// What takes part in a window, if it is wanted.
struct Survey {
  Key least = KEY_MAX, most = 0;
  int count = 0;
  bool has_nan = false;

  INLINE Survey(const Padded& own, const Strip& strip) {
    if (!strip.is_wanted(0)) return;
    for_each_cell(own, strip.cells, [&](Cell cell) {
      has_nan |= PROPAGATE && cell == SPREADING;
      if (cell < SPREADING) count++, least = min(least, Key(cell)), most = max(most, Key(cell));
    });
  }
};

struct Selected {
  Key number;
  // Whether the next rank has the same.
  bool is_tied;
};

// The one of `rank` among the `count` numbers that `of` makes of the keys, which have at most so many bits.
template <class Of>
INLINE Selected select(const Padded& own, const Cell* cells, int count, int rank, int bits, Of of) {
  int equal = count;
  Key low = 0;
#pragma unroll 1
  for (int shift = (bits + DIGIT - 1) / DIGIT * DIGIT - DIGIT; shift >= 0; shift -= DIGIT) {
    for (int bin = 0; bin < BINS; bin++) bins[bin][threadIdx.x] = 0;
    low *= BINS;
    for_each_cell(own, cells, [&](Cell cell) {
      const Key bin = of(Key(cell)) >> shift ^ low;
      if (bin < BINS && cell < SPREADING) atomicAdd(&bins[bin][threadIdx.x], 1);
    });
    while (rank >= (equal = bins[low % BINS][threadIdx.x])) rank -= equal, low++;
  }
  return {low, rank + 1 < equal};
}
