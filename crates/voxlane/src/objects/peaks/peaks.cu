// Lists the runs that runs.rs describes. The thread of a run's first voxel walks along it.
#include "rows.cuh"

// Longer runs are cut, so that no thread walks far.
constexpr u32 LONGEST = 128;

struct Run {
  u64 first, key;
  u32 len, is_spoilt;
};

struct Listing {
  const Key *keys, *tops;
  // For each frame, the highest key that is no peak.
  const u64 *floors;
  // The runs that there are, of which the list has room for some.
  u32 *count;
  Run *runs;
  // The sides of a frame; the part of it that is searched; and the voxels of those parts.
  u32 sides[3], start[3], shape[3], voxels;
  u64 room;
};

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ Listing job) {
  u32 frame = thread_number(), at[3];
  if (frame >= job.voxels) return;
#pragma unroll
  for (int axis = 2; axis >= 0; axis--) at[axis] = job.start[axis] + frame % job.shape[axis], frame /= job.shape[axis];
  const auto row = [&](u32 z, u32 y) { return ((frame * job.sides[0] + z) * job.sides[1] + y) * job.sides[2]; };
  const u32 first = row(at[0], at[1]) + at[2];
  const Key key = job.keys[first];
  const auto reaches = [&](u32 voxel) { return job.keys[voxel] == key && job.tops[voxel] == key; };
  if (job.tops[first] != key || key <= Key(job.floors[frame])) return;
  if (at[2] > job.start[2] && at[2] % LONGEST > 0 && reaches(first - 1)) return;
  const u32 most = min(job.start[2] + job.shape[2] - at[2], LONGEST - at[2] % LONGEST);
  u32 len = 1;
  while (len < most && reaches(first + len)) len++;

  bool is_spoilt = false;
  for (u32 z = max(at[0], 1u) - 1; z < min(at[0] + 2, job.sides[0]); z++)
    for (u32 y = max(at[1], 1u) - 1; y < min(at[1] + 2, job.sides[1]); y++)
      for (u32 x = max(at[2], 1u) - 1; x < min(at[2] + len + 1, job.sides[2]); x++)
        is_spoilt |= job.keys[row(z, y) + x] >= key && job.tops[row(z, y) + x] > key;
  const u32 place = atomicAdd(job.count, 1);
  if (place < job.room) job.runs[place] = {first, key, len, is_spoilt};
}
