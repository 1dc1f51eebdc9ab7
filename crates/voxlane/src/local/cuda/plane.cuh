// Reads the planes of a tile, with their halo, a few cells for each thread.
//
// With PACK 2, a cell holds two keys of 16 bits, from the upper and the lower half of the tile, and the GPU's paired
// minimum and maximum work on both at once.
#pragma once
#include "job.cuh"

constexpr int HALF_ROWS = TILE_Y / PACK;
constexpr int PITCH = TILE_X + SIZE_X - 1;
constexpr int CELLS = PITCH * (HALF_ROWS + SIZE_Y - 1);
// A thread's cell number `load` is cell `threadIdx.x + load * THREADS` of the plane.
constexpr int LOADS = (CELLS + THREADS - 1) / THREADS;

struct PlaneReader {
  const Place& place;
  Index at[LOADS][PACK], mask_at[LOADS][PACK];
  Key elements[LOADS][PACK];
  MaskElement masks[LOADS][PACK];
  // A bit for each voxel.
  u64 inside = 0, inside_now = 0;

  INLINE explicit PlaneReader(const Place& place) : place(place) {
#pragma unroll
    for (int load = 0; load < LOADS; load++) {
      const int cell = min(int(threadIdx.x) + load * THREADS, CELLS - 1);
      const Index x = place.source(2, place.x, cell % PITCH);
#pragma unroll
      for (int half = 0; half < PACK; half++) {
        const Index y = place.source(1, place.y + half * HALF_ROWS, cell / PITCH);
        const bool is_inside = (y | x) >= 0;
        inside |= u64(is_inside) << (load * PACK + half);
        at[load][half] = is_inside ? Place::offset(place.job.input, 0, y, x) : 0;
        mask_at[load][half] = is_inside ? Place::offset(place.job.mask, 0, y, x) : 0;
      }
    }
  }

  // Starts loading a plane of the padded tile. Nothing waits for it until `voxel` is called.
  INLINE void fetch(int plane) {
    const Index z = place.source(0, place.z, plane);
    inside_now = z >= 0 ? inside : 0;
    const Element* input = place.input + Place::offset(place.job.input, max(z, Index(0)), 0, 0);
    const MaskElement* mask = place.mask + Place::offset(place.job.mask, max(z, Index(0)), 0, 0);
#pragma unroll
    for (int load = 0; load < LOADS; load++) {
#pragma unroll
      for (int half = 0; half < PACK; half++) {
        elements[load][half] = __ldg(advance(input, at[load][half]));
        masks[load][half] = MASK_BYTES ? __ldg(advance(mask, mask_at[load][half])) : 0;
      }
    }
  }

  INLINE Voxel voxel(int load, int half) const {
    return classify(place.job, elements[load][half], masks[load][half], inside_now >> (load * PACK + half) & 1);
  }
};
