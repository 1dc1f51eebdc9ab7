// The steps around the kernels of texture. Mirrors texture.rs.
#include "job.cuh"
#include "scale.cuh"
#include "team.cuh"

// The first two take the cells of the padded piece, and the others its results.
enum Step { FIND_RANGE, WRITE_LEVELS, LIST_WINDOWS, STORE };

struct LevelLaunch {
  WindowLaunch job;
  Scale scale;
  // The complement of the least key, the greatest key, and the number of windows that are wanted.
  u64 *state;
  u16 *levels;
  u32 *windows;
  // Of the one output, wherever the window is wanted.
  const u64 *results;
  u32 padded[3], total;
};

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const __grid_constant__ LevelLaunch own) {
  u32 sides[3];
  for (int axis = 0; axis < 3; axis++) sides[axis] = STEP < LIST_WINDOWS ? own.padded[axis] : u32(own.job.shape[axis]);
  u64 not_least = 0, most = 0;
  for (u32 number = blockIdx.x * THREADS + threadIdx.x; number < own.total; number += gridDim.x * THREADS) {
    const u32 row = number / sides[2], plane = row / sides[1], z = plane % sides[0], y = row % sides[1], x = number % sides[2];
    const Place place(own.job, plane / sides[0]);
    if (STEP < LIST_WINDOWS) {
      const Voxel voxel = read_voxel(place, place.source(0, 0, z), place.source(1, 0, y), place.source(2, 0, x));
      if (voxel.counts && !voxel.spreads) not_least = max(not_least, ~u64(voxel.key)), most = max(most, u64(voxel.key));
      if (STEP == WRITE_LEVELS) own.levels[number] = voxel.spreads ? SPREADING_LEVEL : voxel.counts ? own.scale.level(value_of(voxel.key)) : 0;
    } else if (STEP == LIST_WINDOWS) {
      if (place.is_wanted(z, y, x)) own.windows[atomicAdd(reinterpret_cast<u32 *>(own.state + 2), 1)] = number;
    } else {
      const u64 bits = place.is_wanted(z, y, x) ? own.results[number] : EMPTY;
      place.store_real(0, z, y, x, bits == EMPTY, Real(__longlong_as_double(bits)));
    }
  }
  if (STEP != FIND_RANGE) return;
  not_least = Team<1, THREADS>::most(not_least), most = Team<1, THREADS>::most(most);
  if (threadIdx.x == 0) atomicMax(own.state, not_least), atomicMax(own.state + 1, most);
}
