// Each element of the result is the input's one level later, less its own.
#include "keys.cuh"

struct Levels {
  const Real *from;
  Real *to;
  u64 level, len;
};

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ Levels job) {
  const u64 at = u64(blockIdx.x) * THREADS + threadIdx.x;
  if (at >= job.level) return;
  Real before = job.from[at];
  for (u64 own = at; own < job.len; own += job.level) {
    const Real after = __ldg(job.from + own + job.level);
    job.to[own] = after - before, before = after;
  }
}
