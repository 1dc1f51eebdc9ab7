// Order statistics of small windows, by networks of minima and maxima on registers.
//
// A thread has ROWS windows, one below the other, which share the network of selection.rs. That knows only the ranks of
// a full window. Voxels that take no part get the highest key, and a warp that has any sorts each window on its own.
#include "bits.cuh"
#include "order.cuh"
#include "pack.cuh"
#include "plane.cuh"

constexpr int PLANES = TILE_Z + SIZE_Z - 1;
// A cell's flags are 1 for each half that does not count, in a byte of its own, or this for a NaN that spreads.
constexpr int SPREADS = 256;

// Loads a tile that lies inside the input, and tells whether this thread has met a NaN.
INLINE bool load_inner(const Place& place, int planes, Key* tile) {
  constexpr int centre[] = {CENTRE};
  const Array& input = place.job.input;
  const auto corner = [&](int axis, Index at) { return Index(place.job.start[axis]) + at - centre[axis]; };
  const Element* first = place.input + Place::offset(input, corner(0, place.z), corner(1, place.y), corner(2, place.x));
  bool has_nan = false;
#pragma unroll 2
  for (int plane = 0; plane < planes; plane++, first += input.strides[0]) {
    const Element* const second = first + (PACK - 1) * HALF_ROWS * input.strides[1];
    Key upper[LOADS], lower[LOADS];
#pragma unroll
    for (int load = 0; load < LOADS; load++) {
      const u32 cell = min(threadIdx.x + load * THREADS, u32(CELLS - 1));
      const Index at = Place::offset(input, 0, cell / PITCH, cell % PITCH);
      upper[load] = __ldg(advance(first, at)), lower[load] = PACK == 2 ? __ldg(advance(second, at)) : 0;
    }
#pragma unroll
    for (int load = 0; load < LOADS; load++) {
      const u32 cell = threadIdx.x + load * THREADS;
      has_nan |= is_nan(widen(upper[load]));
      if (load < LOADS - 1 || cell < CELLS) tile[plane * CELLS + cell] = packed(key_of(widen(upper[load])), key_of(widen(lower[load])));
    }
  }
  return has_nan;
}

// Loads any tile, and gives the flags that this thread has met.
INLINE int load_flagged(const Place& place, int planes, Key* tile, u16* tile_flags) {
  PlaneReader reader(place);
  int seen = 0;
#pragma unroll 1
  for (int plane = 0; plane < planes; plane++) {
    reader.fetch(plane);
#pragma unroll
    for (int load = 0; load < LOADS; load++) {
      const int cell = threadIdx.x + load * THREADS;
      const Voxel first = reader.voxel(load, 0), last = reader.voxel(load, PACK - 1);
      const int flags = first.spreads ? SPREADS : !first.counts | (PACK == 2 && !last.counts) << 8;
      seen |= flags;
      if (cell >= CELLS) continue;
      tile[plane * CELLS + cell] = packed(first.counts ? first.key : KEY_MAX, last.counts ? last.key : KEY_MAX);
      tile_flags[plane * CELLS + cell] = flags;
    }
  }
  return seen;
}

template <bool IS_HELD>
INLINE void finish_full(const Place& place, Index z, Index y, Index x, const Key (&found)[ROWS][Picks::COUNT]) {
#pragma unroll
  for (int i = 0; i < ROWS * PACK; i++) {
    Picks picks(WINDOW_VOXELS);
#pragma unroll
    for (int pick = 0; pick < Picks::COUNT; pick++) picks.keys[pick] = unpacked(found[i % ROWS][pick], i / ROWS);
    const Index row = y + i % ROWS + i / ROWS * HALF_ROWS;
    if (IS_HELD || place.holds(z, row, x)) picks.finish(place, z, row, x, !place.is_wanted(z, row, x), false);
  }
}

INLINE void select_shared(const Place& place, Index z, Index y, Index x, const Key* cells) {
  Key found[ROWS][Picks::COUNT];
#define LOAD(name, z, y, x) const Key v##name = cells[z * CELLS + y * PITCH + x];
#define LEAST(name, a, b) const Key v##name = packed_min(v##a, v##b);
#define MOST(name, a, b) const Key v##name = packed_max(v##a, v##b);
// The greater of two whose lesser is known. Paired keys add up and part again like one number.
#define OTHER(name, a, b, least) const Key v##name = other_than(v##least, v##a, v##b);
#define FOUND(row, pick, name) found[row][pick] = v##name;
  SELECT_STEPS
  // Without a test for each row, their stores overlap.
  if (place.holds(z, y + ROWS - 1 + (PACK - 1) * HALF_ROWS, x)) finish_full<true>(place, z, y, x, found);
  else finish_full<false>(place, z, y, x, found);
}

INLINE void sort_alone(const Place& place, Index z, Index y, Index x, const Key* cells, const u16* cell_flags) {
  Key keys[WINDOW_VOXELS];
  int flags = 0;
#define VOXEL(i, z, y, x) keys[i] = cells[z * CELLS + y * PITCH + x], flags += cell_flags[z * CELLS + y * PITCH + x];
  VOXEL_STEPS
#define SORT(i, j) \
  { const Key low = packed_min(keys[i], keys[j]); keys[j] = packed_max(keys[i], keys[j]); keys[i] = low; }
  SORT_STEPS
#pragma unroll
  for (int half = 0; half < PACK; half++) {
    const int count = WINDOW_VOXELS - (flags >> 8 * half & 255);
    Picks picks(count);
#pragma unroll
    for (int pick = 0; pick < Picks::COUNT; pick++) {
      // Fewer voxels never raise a rank, so the network need not sort those above the next of a full window.
      const int rank = picks.rank(pick), highest = Picks(WINDOW_VOXELS).rank(pick / 2 * 2) + 1;
      Key word = 0;
#pragma unroll
      for (int i = 0; i < WINDOW_VOXELS; i++) word = i == rank && i <= highest ? keys[i] : word;
      picks.keys[pick] = unpacked(word, half);
    }
    const Index row = y + half * HALF_ROWS;
    if (place.holds(z, row, x)) {
      picks.finish(place, z, row, x, count == 0 || !place.is_wanted(z, row, x), PROPAGATE && flags >= SPREADS);
    }
  }
}

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const WindowLaunch job) {
  extern __shared__ __align__(16) u8 shared[];
  Key* const tile = reinterpret_cast<Key*>(shared);
  u16* const tile_flags = reinterpret_cast<u16*>(tile + PLANES * CELLS);
  const Place place(job);
  const int depth = TILE_Z == 1 ? 1 : int(min(Index(TILE_Z), Index(job.shape[0]) - place.z)), planes = depth + SIZE_Z - 1;

  const bool is_inner = !MASK_BYTES && place.is_inside(0, place.z, planes) && place.is_inside(1, place.y, TILE_Y + SIZE_Y - 1) &&
                        place.is_inside(2, place.x, PITCH);
  bool has_flags = !is_inner || __syncthreads_or(load_inner(place, planes, tile));
  if (has_flags) has_flags = __syncthreads_or(load_flagged(place, planes, tile, tile_flags));

  const int column = threadIdx.x % TILE_X, row = threadIdx.x / TILE_X * ROWS;
#pragma unroll 1
  for (int plane = 0; plane < depth; plane++) {
    const int corner = plane * CELLS + row * PITCH + column;
    const Index z = place.z + plane, y = place.y + row, x = place.x + column;
    int flags = 0;
    if (has_flags) {
#pragma unroll 1
      for (int line = 0; line < SIZE_Z * (ROWS + SIZE_Y - 1); line++) {
        const u16* const own = tile_flags + corner + line / (ROWS + SIZE_Y - 1) * CELLS + line % (ROWS + SIZE_Y - 1) * PITCH;
#pragma unroll
        for (int i = 0; i < SIZE_X; i++) flags |= own[i];
      }
    }
    if (!__any_sync(~0u, flags)) {
      select_shared(place, z, y, x, tile + corner);
    } else {
#pragma unroll 1
      for (int i = 0; i < ROWS; i++) sort_alone(place, z, y + i, x, tile + corner + i * PITCH, tile_flags + corner + i * PITCH);
    }
  }
}
