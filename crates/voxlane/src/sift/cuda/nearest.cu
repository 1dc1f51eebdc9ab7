// The two nearest candidates of each query. A thread holds EACH queries in registers, and a block takes one share of
// the candidates through shared memory. The shares meet in integer atomics, whose result no order changes.
#include "keys.cuh"

struct Neighbours {
  const uint4 *queries, *candidates;
  // For each query, the complements of its two least squared distances, each above its candidate's index.
  u64 *found;
  u32 query_count, candidate_count, share, shares;
};

constexpr int TILE = 64;

// Adds the products of four pairs of bytes. NVRTC 12.1 declares `__dp4a`, but does not define it.
INLINE u32 dot(u32 a, u32 b, u32 sum) {
  asm("dp4a.u32.u32 %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(b), "r"(sum));
  return sum;
}

INLINE u32 dot(uint4 a, uint4 b, u32 sum) { return dot(a.x, b.x, dot(a.y, b.y, dot(a.z, b.z, dot(a.w, b.w, sum)))); }

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ Neighbours job) {
  __shared__ uint4 tile[TILE][8];
  __shared__ u32 squares[TILE];
  const u32 first = (blockIdx.x / job.shares * THREADS + threadIdx.x) * EACH, start = blockIdx.x % job.shares * job.share;
  const u32 stop = min(start + job.share, job.candidate_count);
  uint4 own[EACH][8];
  u32 square[EACH] = {}, least[EACH], second[EACH], index[EACH] = {};
#pragma unroll
  for (int q = 0; q < EACH; q++) {
    least[q] = second[q] = ~0u;
#pragma unroll
    for (int k = 0; k < 8; k++) own[q][k] = __ldg(job.queries + 8ull * min(first + q, job.query_count - 1) + k), square[q] = dot(own[q][k], own[q][k], square[q]);
  }
  for (u32 base = start; base < stop; base += TILE) {
    __syncthreads();
#pragma unroll
    for (int i = threadIdx.x; i < TILE * 8; i += THREADS) {
      const uint4 part = tile[i / 8][i % 8] = __ldg(job.candidates + 8ull * min(base + i / 8, stop - 1) + i % 8);
      u32 sum = dot(part, part, 0);
      for (int step = 1; step < 8; step *= 2) sum += __shfl_xor_sync(~0u, sum, step);
      if (i % 8 == 0) squares[i / 8] = sum;
    }
    __syncthreads();
    const int count = min(stop - base, u32(TILE));
#pragma unroll 2
    for (int i = 0; i < count; i++) {
      u32 dots[EACH] = {};
#pragma unroll
      for (int k = 0; k < 8; k++) {
        const uint4 part = tile[i][k];
#pragma unroll
        for (int q = 0; q < EACH; q++) dots[q] = dot(own[q][k], part, dots[q]);
      }
#pragma unroll
      for (int q = 0; q < EACH; q++) {
        const u32 distance = square[q] + squares[i] - 2 * dots[q];
        if (distance < least[q]) index[q] = base + i;
        second[q] = min(second[q], max(least[q], distance)), least[q] = min(least[q], distance);
      }
    }
  }
#pragma unroll
  for (int q = 0; q < EACH; q++) {
    if (first + q >= job.query_count) return;
    u64 *found = job.found + 2ull * (first + q);
    const u64 best = ~(u64(least[q]) << 32 | index[q]), loser = min(best, atomicMax(found, best));
    atomicMax(found + 1, max(loser, u64(~second[q]) << 32));
  }
}
