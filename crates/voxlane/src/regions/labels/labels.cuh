// A block of labels, which are Pixels, and of the values under them.
#pragma once
#include "label.cuh"
#include "mask.cuh"
#include "team.cuh"

// Mirrors segments.rs and cuda.rs. Strides count bytes.
struct LabelAxis {
  i64 len, label, data, mask, weight;
};

struct LabelLaunch {
  LabelAxis axes[8];
  u64 labels;
  // The voxels, and those from one row to the next as `go_down` takes them.
  i64 voxels, pitch;
  // For the inventory: two flags, and then a hash table of so many entries, each as `inventory` in mod.rs describes.
  // Otherwise so many labels, which rise once `flip` is flipped; for gathering then where each goes on, and must end.
  u64 *table;
  i64 entries;
  u64 flip;
  // The addresses of each frame's values and mask.
  const u64 *frames;
  i64 frame_count, first_index;
  // The segments, which are `len` long for each frame; for tallies, the one frame itself.
  u64 data, mask, indices;
  i64 len;
};

struct Voxel {
  u32 at[AXES];
  // In bytes.
  i64 label = 0, data = 0, mask = 0;

  INLINE Voxel(const LabelLaunch &job, u32 number) {
#pragma unroll
    for (int axis = AXES - 1; axis >= 0; axis--) {
      at[axis] = axis > 0 ? number % u32(job.axes[axis].len) : number;
      number /= u32(job.axes[axis].len);
      const LabelAxis &own = job.axes[axis];
      label += at[axis] * own.label, data += at[axis] * own.data, mask += at[axis] * own.mask;
    }
  }
};

INLINE i64 number_of(const LabelLaunch &job, u64 label) { return number_of(job.table, job.entries, job.flip, label); }

// Shows `run` the DOWN voxels of a column that this thread takes, with neighbouring threads on neighbouring columns. A run of
// equal labels is started unless that fails, added to, and reported by a team.
template <class Run>
INLINE void go_down(const LabelLaunch &job, Run run) {
  constexpr int IN_FLIGHT = 4;
  const u32 pitch = job.pitch, voxels = job.voxels, thread = blockIdx.x * THREADS + threadIdx.x;
  u32 number = thread / pitch * DOWN * pitch + thread % pitch;
  Pixel latest = 0;
  bool is_started = false;
#pragma unroll 1
  for (int row = 0; row < DOWN && number < voxels; row += IN_FLIGHT, number += IN_FLIGHT * pitch) {
    Pixel pixels[IN_FLIGHT];
    typename Run::Item items[IN_FLIGHT];
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; i++) {
      const Voxel voxel(job, min(number + i * pitch, voxels - 1));
      pixels[i] = number + i * pitch < voxels ? load_pixel(job.labels + voxel.label) : 0, items[i] = run.load(voxel);
    }
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; i++) {
      if (pixels[i] != latest) {
        if (is_started) run.template report<Team<1, 1>>();
        is_started = run.start(latest = pixels[i], number + i * pitch);
      }
      run.add(items[i]);
    }
  }
  // Within a large region, all threads would queue at one address.
  const bool is_shared = __all_sync(~0u, latest == __shfl_sync(~0u, +latest, 0));
  if (is_started && is_shared) run.template report<Team<1, 32>>();
  else if (is_started) run.template report<Team<1, 1>>();
}
