// Lists the candidates of all octaves. A warp marches down ROWS rows of 30 columns, with a lane to spare on each side.
#include "sift.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ Search job) {
  u32 number = 0;
  while (number + 1 < job.count && blockIdx.x >= job.octaves[number + 1].block) number++;
  const Octave &octave = job.octaves[number];
  constexpr int COLUMNS = THREADS / 32 * 30;
  const int lane = threadIdx.x % 32, across = (octave.stop[1] - octave.start[1] + COLUMNS - 1) / COLUMNS, block = blockIdx.x - octave.block;
  const int top = octave.start[0] + block / across * ROWS, x = octave.start[1] + block % across * COLUMNS + threadIdx.x / 32 * 30 + lane - 1;
  if (x - lane + 1 >= octave.stop[1]) return;
  const bool is_own = lane > 0 && lane < 31 && x < octave.stop[1];
  const i64 deeper = octave.first.pitch * octave.first.height;
  const float *column = octave.first.address + min(x, octave.stop[1]);

  // The differences of all the rows. They are read before any is tested, so that the loads wait together.
  float all[ROWS + 2][LEVELS + 2];
#pragma unroll
  for (int row = 0; row < ROWS + 2; row++) {
    const float *at = column + min(top + row - 1, octave.stop[0]) * octave.first.pitch;
    float before = __ldg(at);
#pragma unroll
    for (int level = 0; level < LEVELS + 2; level++) {
      const float after = __ldg(at += deeper);
      all[row][level] = after - before, before = after;
    }
  }
#pragma unroll
  for (int row = 1; row <= ROWS; row++) {
    float most[LEVELS + 2], least[LEVELS + 2], largest = 0;
#pragma unroll
    for (int level = 1; level <= LEVELS; level++) largest = fmaxf(largest, fabsf(all[row][level]));
    if (!__any_sync(~0u, largest > job.tests.candidate) || top + row > octave.stop[0]) continue;
#pragma unroll
    for (int level = 0; level < LEVELS + 2; level++) {
      most[level] = fmaxf(fmaxf(all[row - 1][level], all[row + 1][level]), all[row][level]);
      least[level] = fminf(fminf(all[row - 1][level], all[row + 1][level]), all[row][level]);
    }
#pragma unroll
    for (int level = 1; level <= LEVELS; level++) {
      const float own = all[row][level], high = fmaxf(fmaxf(most[level - 1], most[level + 1]), most[level]);
      const float low = fminf(fminf(least[level - 1], least[level + 1]), least[level]);
      const float highest = fmaxf(fmaxf(__shfl_up_sync(~0u, high, 1), __shfl_down_sync(~0u, high, 1)), high);
      const float lowest = fminf(fminf(__shfl_up_sync(~0u, low, 1), __shfl_down_sync(~0u, low, 1)), low);
      if (is_own && fabsf(own) > job.tests.candidate && own == (own > 0 ? highest : lowest)) {
        const u32 slot = atomicAdd(job.counts, 1u);
        if (slot < job.room) job.candidates[slot] = make_uint2(number << 24 | (top + row - 1), level << 24 | x);
      }
    }
  }
}
