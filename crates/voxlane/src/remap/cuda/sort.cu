// A counting sort of samples by their cells, in any order within a cell, and the copy of values in that order.
// Table 0 is the index, table 1 each cell's count or next place, and table 2 the sorted samples.
#include "job.cuh"

enum Step { COUNT_SAMPLES, PLACE, REORDER };

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ RemapLaunch job) {
  const u32 frame = blockIdx.x / job.parts, at = blockIdx.x % job.parts * THREADS + threadIdx.x;
  if (at >= job.samples) return;
  if (STEP == REORDER) {
    const Element element = __ldg(job.values.of<Element>(frame) + __ldg(job.table<u64>(2) + at));
    reinterpret_cast<Element *>(job.output)[u64(frame) * job.samples + at] = element;
    return;
  }
  const u64 cell = u64(i64(__ldg(job.table<INDEX_TYPE>(0) + at)));
  if (cell >= job.cells) return;
  const u32 place = atomicAdd(job.table<u32>(1) + cell, 1u);
  // The bound holds unless the index has changed since it was counted.
  if (STEP == PLACE && place < job.samples) job.table<u64>(2)[place] = at;
}
