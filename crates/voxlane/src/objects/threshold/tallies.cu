// The survey of each frame if STEP is 1, and else the histogram of one. A block takes BLOCK_VOXELS voxels of a frame.
#include "team.cuh"
#include "values.cuh"

struct Survey {
  u64 not_least, most, has_fractions;
};

struct Tallying {
  Values values;
  // The keys that take part. For a histogram of integers, the lowest is also where the bins start.
  u64 lowest, highest;
  // The surveys; or else the greatest key below the watched bin, and then the counts.
  u64 table;
  double origin, scale;
  u32 bins, watched, voxels, spans;
};

INLINE double float_of(Rank key) { return float_from(bits_of(key)); }

// Shows `each` this thread's keys that take part.
template <class Each>
INLINE void walk(const Tallying &job, Each each) {
  constexpr int IN_FLIGHT = 4;
  const u32 frame = blockIdx.x / job.spans, first = blockIdx.x % job.spans * BLOCK_VOXELS, stop = min(first + BLOCK_VOXELS, job.voxels);
  for (u32 voxel = first + threadIdx.x; voxel < stop; voxel += IN_FLIGHT * THREADS) {
    Rank keys[IN_FLIGHT];
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; i++) keys[i] = job.values.key(frame * job.voxels + min(voxel + i * THREADS, stop - 1));
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; i++)
      if (voxel + i * THREADS < stop && keys[i] >= Rank(job.lowest) && keys[i] <= Rank(job.highest)) each(keys[i]);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ Tallying job) {
  using Warp = Team<1, 32>;
  Rank most = 0;
#if STEP == 1
  Rank least = HIGHEST;
  bool has_fractions = false;
  walk(job, [&](Rank key) {
    least = min(least, key), most = max(most, key);
    if (IS_FLOAT && !has_fractions) has_fractions = float_of(key) != floor(float_of(key));
  });
  least = Warp::least(least), most = Warp::most(most), has_fractions = __any_sync(~0u, has_fractions);
  Survey &survey = reinterpret_cast<Survey *>(job.table)[blockIdx.x / job.spans];
  if (Warp::member() > 0 || most == 0) return;
  if (survey.not_least < ~u64(least)) atomicMax(&survey.not_least, ~u64(least));
  if (survey.most < most) atomicMax(&survey.most, u64(most));
  if (has_fractions) survey.has_fractions = 1;
#else
  // The first bins are counted here, as images mostly have many dark voxels.
  __shared__ u32 near[SHARED_BINS];
  u32 *counts = reinterpret_cast<u32 *>(job.table) + 2;
  const u32 near_bins = min(job.bins, u32(SHARED_BINS));
  for (u32 bin = threadIdx.x; bin < near_bins; bin += THREADS) near[bin] = 0;
  __syncthreads();
  u32 latest = 0, count = 0;
  const auto report = [&] { latest < near_bins ? atomicAdd(near + latest, count) : atomicAdd(counts + latest, count); };
  walk(job, [&](Rank key) {
    const Rank above = key - Rank(job.lowest);
    const u32 bin = !IS_FLOAT && job.scale == 1 ? min(u32(above), job.bins - 1) : u32(fmin((IS_FLOAT ? float_of(key) - job.origin : double(above)) * job.scale, job.bins - 1.0));
    if (bin < job.watched) most = max(most, key);
    if (bin != latest && count > 0) report(), count = 0;
    latest = bin, count++;
  });
  if (count > 0) report();
  __syncthreads();
  for (u32 bin = threadIdx.x; bin < near_bins; bin += THREADS)
    if (near[bin] > 0) atomicAdd(counts + bin, near[bin]);
  most = Warp::most(most);
  if (Warp::member() == 0 && most > 0) atomicMax(reinterpret_cast<u64 *>(job.table), u64(most));
#endif
}
