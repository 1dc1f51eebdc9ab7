// Adds up the mesh of each label, as surface.rs describes. A thread goes down DOWN cells along y.
#include "label.cuh"
#include "rows.cuh"

struct SurfaceLaunch {
  Rows labels;
  const u64 *table;
  i64 entries;
  u64 flip;
  const u64 *cells;
  u64 *sums;
  u32 sides[3], first[3], stop[3], ndim;
};

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ SurfaceLaunch job) {
  constexpr int CORNERS = 1 << AXES;
  const u32 across = job.stop[2] - job.first[2], bands = (job.stop[1] - job.first[1] + DOWN - 1) / DOWN;
  const u32 x = job.first[2] + thread_number() % across, top = job.first[1] + thread_number() / across % bands * DOWN;
  const u32 z = job.first[0] + thread_number() / across / bands;
  if (z >= job.stop[0]) return;

  u64 kept = 0, surface = 0, excess = 0;
  const auto report = [&] {
    const i64 number = kept ? number_of(job.table, job.entries, job.flip, kept) : -1;
    if (number >= 0) atomicAdd(job.sums + 2 * number, surface), atomicAdd(job.sums + 2 * number + 1, excess);
  };
  Pixel corners[CORNERS] = {};
  for (u32 after = top; after <= min(top + DOWN, job.stop[1]); after++) {
#pragma unroll
    for (int plane = 0; plane < CORNERS / 4; plane++) {
      const u32 own = z + plane + 1 - CORNERS / 4, y = after - 1;
      const bool exists = own < job.sides[0] && y < job.sides[1];
      const u64 address = exists ? job.labels.at(own * job.sides[1] + y, x) : 0;
      Pixel *four = corners + 4 * plane;
      four[0] = four[2], four[1] = four[3];
      four[2] = exists && x > 0 ? load_pixel(address - job.labels.step) : 0, four[3] = exists && x < job.sides[2] ? load_pixel(address) : 0;
    }
    bool is_mixed = false;
#pragma unroll
    for (int i = 1; i < CORNERS; i++) is_mixed |= corners[i] != corners[0];
    if (after == top || !is_mixed) continue;
    u64 labels[CORNERS];
    u32 left = 0;
#pragma unroll
    for (int i = 0; i < CORNERS; i++) label_of(corners[i], labels[i]), left |= u32(labels[i] != 0) << i;
    while (left) {
      u64 label = 0;
      u32 inside = 0;
#pragma unroll
      for (int i = 0; i < CORNERS; i++) label = left >> i & 1 ? labels[i] : label;
#pragma unroll
      for (int i = 0; i < CORNERS; i++) inside |= u32(labels[i] == label) << i;
      if (label != kept) report(), kept = label, surface = excess = 0;
      surface += __ldg(job.cells + 2 * inside), excess += __ldg(job.cells + 2 * inside + 1), left &= ~inside;
    }
  }
  report();
}
