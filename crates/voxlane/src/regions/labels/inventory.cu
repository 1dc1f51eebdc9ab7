// Counts the voxels of each label of a block, and adds up the DETAIL of feature.rs.
#include "labels.cuh"

constexpr int EXTENTS = DETAIL > 0 ? AXES : 0, PAIRED = DETAIL > 1 ? AXES : 0, PAIRS = PAIRED * (PAIRED + 1) / 2;
constexpr int ENTRY = 2 + 3 * EXTENTS + PAIRS;

// Null if the table is too full.
INLINE u64 *entry_of(const LabelLaunch &job, u64 label) {
  // Labels below the table's size go to their own entry, and so come out in their order.
  const auto mixed = [&](u64 bits) { return bits * 0x9e3779b97f4a7c15 >> __clzll(job.entries - 1); };
  for (u64 i = label + mixed(label & -job.entries), tries = 0; tries < 64; i += mixed(label) | 1, tries++) {
    i &= job.entries - 1;
    u64 *entry = job.table + 2 + i * ENTRY;
    // A label, once there, stays; so a plain load, which is cached, mostly does.
    u64 found = *entry;
    if (found == 0) found = atomicCAS(entry, 0, label);
    if (found == 0 || found == label) return entry;
  }
  job.table[0] = 1;
  return nullptr;
}

struct Counted {
  struct Item {
    u32 at[AXES];
  };

  const LabelLaunch &job;
  u64 label, sums[AXES], products[PAIRS + 1];
  u32 count, least[AXES], most[AXES];

  INLINE Item load(const Voxel &voxel) const {
    Item item;
    for (int axis = 0; axis < AXES; axis++) item.at[axis] = voxel.at[axis];
    return item;
  }

  INLINE bool start(Pixel pixel, u32 number) {
    if (!label_of(pixel, label)) atomicMax(job.table + 1, ~u64(number));
    count = 0;
    for (int axis = 0; axis < EXTENTS; axis++) sums[axis] = 0, least[axis] = ~0u, most[axis] = 0;
    for (int pair = 0; pair < PAIRS; pair++) products[pair] = 0;
    return label != 0;
  }

  INLINE void add(const Item &item) {
    count++;
    for (int axis = 0; axis < EXTENTS; axis++)
      sums[axis] += item.at[axis], least[axis] = min(least[axis], item.at[axis]), most[axis] = max(most[axis], item.at[axis]);
    for (int b = 0; b < PAIRED; b++)
      for (int a = 0; a <= b; a++) products[b * (b + 1) / 2 + a] += u64(item.at[a]) * item.at[b];
  }

  template <class Crew>
  INLINE void report() const {
    u64 *entry = Crew::member() == 0 ? entry_of(job, label) : nullptr;
    const u64 voxels = Crew::sum(count);
    if (entry) atomicAdd(entry + 1, voxels);
#pragma unroll
    for (int axis = 0; axis < EXTENTS; axis++) {
      const u64 sum = Crew::sum(sums[axis]), not_least = ~u64(Crew::least(least[axis])), last = Crew::most(most[axis]);
      if (!entry) continue;
      u64 *own = entry + 2 + 3 * axis;
      atomicAdd(own, sum);
      if (own[1] < not_least) atomicMax(own + 1, not_least);
      if (own[2] < last) atomicMax(own + 2, last);
    }
#pragma unroll
    for (int pair = 0; pair < PAIRS; pair++)
      if (const u64 sum = Crew::sum(products[pair]); entry) atomicAdd(entry + 2 + 3 * EXTENTS + pair, sum);
  }
};

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ LabelLaunch job) {
  if (!__any_sync(~0u, job.table[0])) go_down(job, Counted{job});
}
