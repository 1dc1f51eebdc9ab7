// Order statistics of windows too large for shared memory: each thread reads its window once for every four bits of
// a key, and counts the voxels under the bits found so far into 16 bins.
#include "line.cuh"
#include "order.cuh"

template <bool IS_INSIDE, class Visit>
INLINE void visit_run(const Line<2>& line, int len, Visit visit) {
#pragma unroll 8
  for (int step = 0; step < len; step++) {
    const Voxel voxel = line.read<IS_INSIDE>(step);
    if (voxel.counts) visit(voxel);
  }
}

template <class Visit>
INLINE void for_each_voxel(const Place& place, Index z, Index y, Index x, Visit visit) {
  for (int number = 0; number < RUNS; number++) {
    const int4 run = __ldg(reinterpret_cast<const int4*>(place.job.table) + number);
    const Line<2> line(place, {z, y, x}, {run.x, run.y, run.z}, run.w);
    if (BORDER == DROP && !line.meets) continue;
    if (__all_sync(__activemask(), line.is_inside)) {
      visit_run<true>(line, run.w, visit);
    } else {
      visit_run<false>(line, run.w, visit);
    }
  }
}

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const Job job) {
  __shared__ int bins[16][THREADS];
  const Place place(job);
  const Index z = place.z, y = place.y + threadIdx.x / TILE_X, x = place.x + threadIdx.x % TILE_X;
  if (!place.holds(z, y, x)) return;

  int count = 0;
  bool has_nan = false;
  if (place.is_wanted(z, y, x)) for_each_voxel(place, z, y, x, [&](Voxel voxel) { count++, has_nan |= voxel.spreads; });
  Picks picks(count);
#pragma unroll 1
  for (int q = 0; q < QUANTILE_COUNT && count > 0; q++) {
    int rank = picks.rank(2 * q), equal = 0;
    Key low = 0;
#pragma unroll 1
    for (int shift = KEY_BITS - 4; shift >= 0; shift -= 4) {
      for (int bin = 0; bin < 16; bin++) bins[bin][threadIdx.x] = 0;
      low *= 16;
      for_each_voxel(place, z, y, x, [&](Voxel voxel) {
        const Key bin = voxel.key >> shift ^ low;
        if (bin < 16) bins[bin][threadIdx.x]++;
      });
      while (rank >= (equal = bins[low % 16][threadIdx.x])) rank -= equal, low++;
    }
    Key high = low;
    if (picks.rank(2 * q + 1) >= 0 && rank + 1 == equal) {
      high = KEY_MAX;
      for_each_voxel(place, z, y, x, [&](Voxel voxel) { high = voxel.key > low ? min(high, voxel.key) : high; });
    }
    picks.set(2 * q, low);
    picks.set(2 * q + 1, high);
  }
  picks.finish(place, z, y, x, count == 0, has_nan);
}
