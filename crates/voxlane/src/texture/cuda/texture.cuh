// What the kernels of all matrices share: a block takes one patch after another. Mirrors mod.rs.
#pragma once
#include "scale.cuh"
#include "table.cuh"

enum Matrix { GLCM, GLRLM, GLSZM, NGTDM, NGLDM, HISTOGRAM };

struct Patches {
  const u16 *levels;
  const u32 *count;
  // Either regions, whose patches lie among the levels;
  const Placed *regions;
  // or windows, by the number of their result. Each of their voxels has an offset among the levels, and one in the patch.
  const u32 *windows;
  const int2 *voxels;
  // A row for each feature that is wanted.
  double *results;
  u64 stride;
  // For windows: their patch, and the lengths of one item of the results and of the levels.
  PatchLayout layout;
  u32 shape[3], padded[3];
};

struct TextureLaunch {
  Patches patches;
  const double *terms;
  // Unless they are in SHARED memory, the arrays of each block.
  u8 *scratch;
  u64 offsets[7];
  u32 slots, distance;
};

enum Scratch { LEVELS, SIZES, PARENTS, CODES, COUNTS, TONES, END };

template <class T>
INLINE T *scratch(const TextureLaunch &job, Scratch which) {
  extern __shared__ u64 on_chip[];
  return reinterpret_cast<T *>(SHARED ? reinterpret_cast<u8 *>(on_chip) + u32(job.offsets[which]) : job.scratch + blockIdx.x * job.offsets[END] + job.offsets[which]);
}

INLINE constexpr bool wants(int feature) { return WANTED >> feature & 1; }

// The sum over the block, if any of these features is wanted.
template <int... FEATURES, class T>
INLINE T sum_for(T value) {
  return (wants(FEATURES) || ...) ? Crew::sum(value) : 0;
}

// The variance of `count` whole numbers with these sums.
INLINE double variance(double count, double sum, double squares) { return fmax(count * squares - sum * sum, 0.0) / (count * count); }

// How many voxels each thread keeps in registers, if the window is small.
constexpr int HELD = WINDOW_VOXELS <= 4 * THREADS ? (WINDOW_VOXELS + THREADS - 1) / THREADS : 0;

struct Patch {
  const TextureLaunch &job;
  const PatchLayout &layout;
  // From the first voxel on.
  const u16 *levels;
  Table table;
  u32 count, least, most;
  // Their places and levels.
  int2 held[HELD ? HELD : 1];

  INLINE void hold() {
#pragma unroll
    for (int k = 0; k < HELD; k++) {
      const int i = threadIdx.x + k * THREADS;
      held[k].x = i < WINDOW_VOXELS ? __ldg(&job.patches.voxels[i].y) : 0;
      held[k].y = i < WINDOW_VOXELS ? levels[held[k].x] : 0;
    }
  }

  // Calls `visit(at, level)` for this thread's share of the voxels that take part.
  template <class Visit>
  INLINE void each(Visit visit) const {
#pragma unroll
    for (int k = 0; k < HELD; k++) {
      if (held[k].y) visit(held[k].x, u32(held[k].y));
    }
    for (int i = threadIdx.x; !HELD && i < (WINDOW_VOXELS ? WINDOW_VOXELS : layout.span); i += THREADS) {
      const int at = WINDOW_VOXELS ? __ldg(&job.patches.voxels[i].y) : i;
      if (const u32 level = levels[at]) visit(at, level);
    }
  }

  // Calls `visit(level)` for each place within reach of `at`, and for itself.
  template <class Visit>
  INLINE void around(int at, Visit visit) const {
    for (int z = -layout.reach[0]; z <= layout.reach[0]; z++) {
      for (int y = -layout.reach[1]; y <= layout.reach[1]; y++) {
        const u16 *row = levels + (at + z * layout.steps[0] + y * layout.steps[1]);
        if (layout.reach[2] == 1) visit(row[-1]), visit(row[0]), visit(row[1]);
        else for (int x = -layout.reach[2]; x <= layout.reach[2]; x++) visit(row[x]);
      }
    }
  }

  INLINE u32 range() const { return most - least + 1; }
};

// Has `measure(patch, features)` fill in the N features of each patch of this block.
template <int N, class Measure>
INLINE void for_each_patch(const TextureLaunch &job, Measure measure) {
  const Patches &all = job.patches;
  for (u64 at = threadIdx.x; at < job.offsets[END] / 4; at += THREADS) scratch<u32>(job, LEVELS)[at] = 0;
  const Table table{scratch<Word>(job, CODES), scratch<Word>(job, COUNTS), job.slots, job.terms};
  for (u32 number = blockIdx.x; number < *all.count; number += gridDim.x) {
    __syncthreads();
#if WINDOW_VOXELS
    const u32 slot = all.windows[number], row = slot / all.shape[2], plane = row / all.shape[1];
    const u32 corner = ((plane / all.shape[0] * all.padded[0] + plane % all.shape[0]) * all.padded[1] + row % all.shape[1]) * all.padded[2] + slot % all.shape[2];
    u16 *levels = scratch<u16>(job, LEVELS) + all.layout.margin;
    for (int i = threadIdx.x; i < WINDOW_VOXELS; i += THREADS) {
      const int2 voxel = __ldg(all.voxels + i);
      levels[voxel.y] = __ldg(all.levels + corner + voxel.x);
    }
    __syncthreads();
    Patch patch{job, all.layout, levels, table};
    patch.hold();
#else
    const Placed placed = all.regions[number];
    const u32 slot = placed.slot;
    Patch patch{job, placed.layout, all.levels + placed.first, table};
#endif
    u32 count = 0, least = ~0u, most = 0;
    patch.each([&](int, u32 level) { count++, least = min(least, level), most = max(most, level); });
    patch.count = Crew::sum(count), patch.least = Crew::least(least), patch.most = Crew::most(most);
    double features[N] = {};
    if (patch.count > 0 && patch.most != SPREADING_LEVEL) measure(patch, features);
    if (threadIdx.x > 0) continue;
    double *result = all.results + slot;
#pragma unroll
    for (int i = 0; i < N; i++) {
      if (!wants(i)) continue;
      const bool is_nan = patch.most == SPREADING_LEVEL || isnan(features[i]);
      *result = patch.count == 0 ? __longlong_as_double(EMPTY) : is_nan ? not_a_number() : features[i];
      result += all.stride;
    }
  }
}
