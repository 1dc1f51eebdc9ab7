// Integer arithmetic, to be timed.
#include "keys.cuh"

struct Probe {
  // Takes a result that never comes, so that the work is not optimised away.
  u32 *never;
};

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const Probe probe) {
  u32 a = threadIdx.x, b = blockIdx.x, c = 1, d = 2;
#pragma unroll 8
  for (int step = 0; step < STEPS; step++) a += b ^ c >> 3, b += c ^ d >> 5, c += d ^ a >> 7, d += a ^ b >> 9;
  if ((a | b | c | d) == 0) *probe.never = 1;
}
