// A block takes a window at a time, and finds its bead's centre and depth.
#include "load.cuh"
#include "locate.cuh"

// These two mirror sighting.rs.
struct Glance {
  u64 window;
  float expected[2], limit;
  u32 calibration;
};

struct Sighting {
  double z;
  float centre[2], strength;
  u32 is_usable;
};

// These two mirror mod.rs.
struct Depths {
  const float *table;
  u64 slices;
};

struct TrackLaunch {
  const Glance *glances;
  Sighting *sightings;
  const Depths *calibrations;
  float *memory;
  i64 strides[2], count;
};

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) kernel(const __grid_constant__ TrackLaunch launch) {
  extern __shared__ __align__(16) float on_chip[];
  constexpr int BINS = WIDTH / 2;
  float *const image = ON_CHIP ? on_chip : launch.memory + blockIdx.x * i64(IMAGE_FLOATS + SCRATCH_FLOATS);
  float *const scratch = image + IMAGE_FLOATS, *const after_profile = scratch + (BINS + 3) / 4 * 4;
#pragma unroll 1
  for (i64 number = blockIdx.x; number < launch.count; number += gridDim.x) {
    if (ON_CHIP && number + gridDim.x < launch.count) prefetch_window(launch.glances[number + gridDim.x].window, launch.strides[0], launch.strides[1]);
    const Glance glance = launch.glances[number];
    load(glance.window, launch.strides[0], launch.strides[1], image, [](float value, int, int) { return value; });
    bool is_usable;
    const float2 expected = make_float2(glance.expected[1], glance.expected[0]);
    const beads::Spot spot = beads::locate<WIDTH, PITCH>(image, expected, glance.limit, scratch, is_usable);
    double z = beads::missing();
    if (HAS_DEPTH && spot.centre.y == spot.centre.y) {
      const Depths depths = launch.calibrations[glance.calibration];
      radial_profile<WIDTH, WIDTH, PITCH, BINS>(image, spot.centre, scratch, after_profile);
      z = match_depth<BINS>(scratch, depths.table, int(depths.slices), after_profile);
    }
    if (threadIdx.x == 0) launch.sightings[number] = {z, {spot.centre.y, spot.centre.x}, spot.strength, is_usable};
    __syncthreads();
  }
}
