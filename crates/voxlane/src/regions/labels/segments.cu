// Sorts the values of a block into the segments of their labels.
//
// A warp takes 32 voxels in C order at a time, and only the first thread of each run of equal labels goes to the tables.
#include "labels.cuh"

// Where a run goes, or -1 if its label is not wanted.
INLINE i64 reserve(const LabelLaunch &job, u64 label, u64 len) {
  const i64 number = number_of(job, label);
  if (number < 0) return -1;
  const u64 place = atomicAdd(job.table + job.entries + number, len);
  return place + len <= __ldg(job.table + 2 * job.entries + number) ? place : -1;
}

INLINE void copy(const LabelLaunch &job, const Voxel &voxel, i64 place) {
  i64 index = job.first_index;
#pragma unroll
  for (int axis = 0; axis < AXES; axis++) index += voxel.at[axis] * job.axes[axis].weight;
  if (job.indices) reinterpret_cast<u64 *>(job.indices)[place] = index;
  for (i64 frame = 0; frame < job.frame_count; frame++, place += job.len) {
    reinterpret_cast<Element *>(job.data)[place] = __ldg(reinterpret_cast<const Element *>(job.frames[2 * frame] + voxel.data));
    if (MASK_BYTES)
      reinterpret_cast<u8 *>(job.mask)[place] = is_set(__ldg(reinterpret_cast<const MaskElement *>(job.frames[2 * frame + 1] + voxel.mask)));
  }
}

// Each stage is done for all of a thread's voxels before the next, so that their waits for memory overlap.
extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ LabelLaunch job) {
  const u32 first = blockIdx.x * THREADS * EACH + threadIdx.x, lane = threadIdx.x % 32;
  Pixel elements[EACH];
  i64 places[EACH];
  u32 heads[EACH];
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    const u32 number = first + i * THREADS;
    elements[i] = number < job.voxels ? load_pixel(job.labels + Voxel(job, number).label) : 0;
  }
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    u64 label;
    label_of(elements[i], label);
    const bool is_head = __shfl_up_sync(~0u, +elements[i], 1) != elements[i] || lane == 0;
    heads[i] = __ballot_sync(~0u, is_head);
    const u32 later = heads[i] >> lane >> 1, len = later ? __ffs(later) : 32 - lane;
    places[i] = is_head && label != 0 ? reserve(job, label, len) : -1;
  }
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    const u32 head = 31 - __clz(heads[i] << (31 - lane) >> (31 - lane));
    const i64 place = __shfl_sync(~0u, places[i], head);
    if (place >= 0) copy(job, Voxel(job, first + i * THREADS), place + lane - head);
  }
}
