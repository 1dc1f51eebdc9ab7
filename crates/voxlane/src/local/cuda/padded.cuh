// What the kernels of the padded families and of sliding quantiles share. They read a dense copy of their piece of the input, in
// which `pad.cu` has settled the border, the mask and the NaNs. Mirrors padded.rs and ../formulas.rs.
#pragma once
#include "job.cuh"

// A key, or if BINNED a number for a bin, with two values to spare.
#if BINNED || (KEY_BITS == 32 && !IS_FLOAT) || (KEY_BITS == 64 && IS_FLOAT)
using Cell = u64;
#elif KEY_BITS == 64
using Cell = unsigned __int128;
#elif KEY_BITS == 8
using Cell = u16;
#else
using Cell = u32;
#endif

constexpr Cell ABSENT = Cell(~Cell(0)), SPREADING = Cell(ABSENT - 1);

struct Padded {
  WindowLaunch job;
  Cell* cells;
  // Of each voxel of a window in the copy; and of each run along `axis`, its first voxel and the one after its last.
  const int* offsets;
  const int2* runs;
  const u64 *terms, *steps;
  // The complement of the least cell that takes part, and the greatest.
  u64* range;
  // The hash tables that are too large for shared memory.
  u32* tables;
  // The copy's lengths for an item of the batch, and the strips of `length` results along `axis` that cover one.
  int padded[3], strips[3], axis, length, run_count;
  // The cells, or the strips, of all items.
  u32 total;
};

template <class T>
INLINE T load_cell(const T* at) {
  if constexpr (sizeof(T) == 16) return *at;
  else return __ldg(at);
}

// Results that follow each other along an axis.
struct Strip {
  Place place;
  int first[3], along[3], length, step;
  const Cell* cells;

  static INLINE u32 item_of(const Padded& own, u32 number) { return number / (own.strips[0] * own.strips[1] * own.strips[2]); }

  INLINE Strip(const Padded& own, u32 number) : place(own.job, item_of(own, number)), length(1), step(0) {
    int stride = 1, offset = 0;
#pragma unroll
    for (int axis = 2; axis >= 0; stride *= own.padded[axis--]) {
      along[axis] = axis == own.axis;
      first[axis] = number % own.strips[axis] * (along[axis] ? own.length : 1), number /= own.strips[axis];
      offset += first[axis] * stride;
      if (along[axis]) length = min(own.length, int(own.job.shape[axis]) - first[axis]), step = stride;
    }
    cells = own.cells + (offset + number * stride);
  }

  INLINE int at(int axis, int i) const { return first[axis] + i * along[axis]; }
  INLINE bool is_wanted(int i) const { return place.is_wanted(at(0, i), at(1, i), at(2, i)); }

  // Every result that is wanted lies from `start` up to `stop`.
  INLINE void find_wanted(int& start, int& stop) const {
    for (start = 0; start < length && !is_wanted(start); start++) {}
    for (stop = length; stop > start && !is_wanted(stop - 1); stop--) {}
  }

  INLINE void store_real(int output, int i, bool is_empty, double value) const {
    place.store_real(output, at(0, i), at(1, i), at(2, i), is_empty, Real(value));
  }

  // The mode, the entropy or the uniformity, from the mode's key or the sum of the terms.
  INLINE void store_tally(const Padded& own, int i, int count, bool has_nan, u64 found) const {
    constexpr int stats[] = {STATS};
    const bool is_empty = (count == 0 && !has_nan) || !is_wanted(i);
    if (stats[0] == MODE) return place.store_key(0, at(0, i), at(1, i), at(2, i), is_empty, has_nan ? KEY_MAX : Key(found));
    const double value = stats[0] == ENTROPY ? double(i64(own.terms[count] - found)) * 0x1p-36 / count : double(found) / double(own.terms[count]);
    store_real(0, i, is_empty, has_nan ? not_a_number() : value);
  }
};

template <class Visit>
INLINE void for_each_cell(const Padded& own, const Cell* cells, Visit visit) {
#pragma unroll 2
  for (int i = 0; i < WINDOW_VOXELS / 4; i++) {
    const int4 four = __ldg(reinterpret_cast<const int4*>(own.offsets) + i);
    const Cell a = load_cell(cells + four.x), b = load_cell(cells + four.y), c = load_cell(cells + four.z), d = load_cell(cells + four.w);
    visit(a), visit(b), visit(c), visit(d);
  }
#pragma unroll
  for (int i = WINDOW_VOXELS / 4 * 4; i < WINDOW_VOXELS; i++) visit(load_cell(cells + __ldg(own.offsets + i)));
}

// Whether a thread has room for a histogram of the piece's cells. Both kernels are launched, and this picks one.
INLINE bool is_narrow(const Padded& own) { return MAY_BE_NARROW && (own.range[1] < ~own.range[0] || own.range[1] - ~own.range[0] < 256); }
