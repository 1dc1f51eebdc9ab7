// A planned scatter without atomics: a block takes a tile of cells in GROUP frames, and a thread one cell at a time.
// tiles.rs explains the tables. The results wait in shared memory, to be written in the order of the cells.
#include "fold.cuh"

constexpr u32 NONE = ~0u;

// What a cell has gathered.
struct Sums {
  Rank rank = 0;
  double sum = 0, weight = 0, shrunk = 0;
  u32 count = 0;

  INLINE void add(const RemapLaunch &job, u32 frame, u32 sample, Element element) {
    if (!job.is_kept(frame, sample)) return;
    if (!ADDS) {
      rank = max(rank, rank_of(element, sample)), count = 1;
      return;
    }
    const Term term(job, frame, sample, element);
    if (!term.takes_part()) return;
    sum += term.value * term.weight, weight += term.weight, count++;
    shrunk += term.value * SHRINK * term.weight;
  }

  INLINE Output result(const RemapLaunch &job) const {
    if (ADDS || NEEDS_MARKS ? count == 0 : rank == 0) return Output(job.fill);
    if (!ADDS) return ranked_result(rank);
    if (STAT == COUNT) return Output(count);
    const double total = STAT == SUM ? 1.0 : IS_WEIGHTED ? weight : double(count);
    return added_result(OUTPUT_IS_FLOAT && sizeof(Output) == 8 && !isfinite(sum) ? shrunk / total / SHRINK : sum / total);
  }
};

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ RemapLaunch job) {
  __shared__ Output results[GROUP][SLOTS + 1];
  const u32 tile = blockIdx.x % job.parts, first = blockIdx.x / job.parts * GROUP, lane = threadIdx.x % 32;
  const uint2 start = __ldg(job.table<uint2>(0) + tile), stop = __ldg(job.table<uint2>(0) + tile + 1);
  if (threadIdx.x < GROUP) results[threadIdx.x][SLOTS] = Output(job.fill);

  for (u32 bundle = start.y + threadIdx.x / 32; bundle < stop.y; bundle += THREADS / 32) {
    Sums sums[GROUP];
    const u32 last = __ldg(job.table<u32>(1) + bundle + 1);
    for (u32 step = __ldg(job.table<u32>(1) + bundle); step < last; step++) {
      const uint4 four = __ldg(job.table<uint4>(2) + (u64(step) * 32 + lane));
      const u32 samples[4] = {four.x, four.y, four.z, four.w};
      Element elements[GROUP][4];
#pragma unroll
      for (int f = 0; f < GROUP; f++) {
#pragma unroll
        for (int k = 0; k < 4; k++) elements[f][k] = samples[k] == NONE ? 0 : load(job, min(first + f, job.frames - 1), samples[k]);
      }
#pragma unroll
      for (int k = 0; k < 4; k++) {
#pragma unroll
        for (int f = 0; f < GROUP; f++) {
          if (samples[k] != NONE) sums[f].add(job, min(first + f, job.frames - 1), samples[k], elements[f][k]);
        }
      }
    }
#pragma unroll
    for (int f = 0; f < GROUP; f++) results[f][(bundle - start.y) * 32 + lane] = sums[f].result(job);
  }
  __syncthreads();

  Output *output = reinterpret_cast<Output *>(job.output) + u64(first) * job.cells;
#pragma unroll 4
  for (u32 cell = start.x + threadIdx.x; cell < stop.x; cell += THREADS) {
    const u32 slot = __ldg(job.table<u16>(3) + cell);
#pragma unroll
    for (int f = 0; f < GROUP; f++) {
      if (first + f < job.frames) output[u64(f) * job.cells + cell] = results[f][slot];
    }
  }
}
