// Stores the key of each voxel.
#include "values.cuh"

struct Keying {
  Values values;
  Rank *keys;
  u64 voxels;
};

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ Keying job) {
  if (thread_number() < job.voxels) job.keys[thread_number()] = job.values.key(thread_number());
}
