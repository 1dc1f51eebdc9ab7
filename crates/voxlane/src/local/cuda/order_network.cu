// Order statistics of small windows: a sorting network on registers.
//
// Voxels that take no part get the highest key. Where a whole warp has none of them the ranks are constants, and the
// compiler drops every comparison that those ranks do not need.
#include "order.cuh"
#include "pack.cuh"
#include "plane.cuh"

constexpr int PLANES = TILE_Z + SIZE_Z - 1;
// A cell's flags are 1 for each half that does not count, in a byte of its own, or this for a NaN that spreads.
constexpr int SPREADS = 256;

template <bool IS_FULL>
INLINE void select(const Place& place, Index z, Index y, Index x, const Key* cells, int flags) {
  Key keys[WINDOW_VOXELS];
#define VOXEL(i, z, y, x) keys[i] = cells[z * CELLS + y * PITCH + x];
  VOXEL_STEPS
#undef VOXEL
#define SORT(i, j) \
  { const Key low = packed_min(keys[i], keys[j]); keys[j] = packed_max(keys[i], keys[j]); keys[i] = low; }
  SORT_STEPS
#pragma unroll
  for (int half = 0; half < PACK; half++) {
    const int count = WINDOW_VOXELS - (IS_FULL ? 0 : flags >> 8 * half & 255);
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
  const int depth = int(min(Index(TILE_Z), Index(job.shape[0]) - place.z));

  PlaneReader reader(place);
  int seen = 0;
#pragma unroll 4
  for (int plane = 0; plane < depth + SIZE_Z - 1; plane++) {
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
  const bool has_flags = __syncthreads_or(seen);

  const int column = threadIdx.x % TILE_X, row = threadIdx.x / TILE_X;
#pragma unroll 1
  for (int plane = 0; plane < depth; plane++) {
    const int corner = plane * CELLS + row * PITCH + column;
    int flags = 0;
    if (has_flags) {
#define VOXEL(i, z, y, x) flags += tile_flags[corner + z * CELLS + y * PITCH + x];
      VOXEL_STEPS
    }
    if (__any_sync(~0u, flags)) {
      select<false>(place, place.z + plane, place.y + row, place.x + column, tile + corner, flags);
    } else {
      select<true>(place, place.z + plane, place.y + row, place.x + column, tile + corner, 0);
    }
  }
}
