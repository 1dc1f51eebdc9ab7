// The matrices of levels and sizes, and the histogram. cpu/sizes.rs has the same formulas.
//
// A run or a zone is noted at its first voxel, by its size. A thread only reads the notes at its own voxels.
#include "texture.cuh"

// Adds the features of the entries that `each` gives to its argument, as level and size, in so many passes over the patch.
// Of the emphases and the sizes' variance, each thread adds its own share.
template <class Each>
INLINE void add_features(const Patch &patch, int passes, Each each, double (&features)[17]) {
  Word count = 0, singles = 0;
  u32 largest = 0;
  u64 size_sum = 0, level_sum = 0, level_squares = 0;
  double emphases[8] = {};
  each([&](u32 level, u32 size) {
    const u32 above = level - patch.least;
    const double high = level * level, low = 1 / high, large = double(size) * size, small = size == 1 ? 1 : 1 / large;
    count++, singles += size == 1, largest = max(largest, size), size_sum += size, level_sum += above, level_squares += above * above;
    emphases[0] += small, emphases[1] += large, emphases[2] += low, emphases[3] += high;
    emphases[4] += small * low, emphases[5] += small * high, emphases[6] += large * low, emphases[7] += large * high;
  });
  count = Crew::sum(count);
  const double all = double(count), share = 1 / all, mean_size = double(sum_for<14>(size_sum)) / all;
  double size_spread = 0;
  if (wants(14)) each([&](u32, u32 size) { size_spread += (size - mean_size) * (size - mean_size); });

  const u32 range = patch.range();
  if (NEEDS_CELLS || NEEDS_SIZES) largest = Crew::most(largest);
  Counts cells{};
  double by_level = 0, by_size = 0;
  if (NEEDS_CELLS) {
    cells = patch.table.census<wants(15), wants(16)>(u64(range) * largest, count, 0, [&](auto add) {
      each([&](u32 level, u32 size) { add(Word(size - 1) * range + (level - patch.least)); });
    });
  }
  if (NEEDS_LEVELS) {
    by_level = patch.table.census<false, true>(range, count, 0, [&](auto add) { each([&](u32 level, u32) { add(level - patch.least); }); }).squares;
  }
  if (NEEDS_SIZES) {
    // Most have the size 1, and would queue for its slot.
    const double ones = double(Crew::sum(singles));
    by_size = ones * ones + patch.table.census<false, true>(largest, count, 0, [&](auto add) {
      each([&](u32, u32 size) {
        if (size > 1) add(size - 1);
      });
    }).squares;
  }
#pragma unroll
  for (int i = 0; i < 8; i++) features[i] += emphases[i] * share;
  features[8] += by_level * share, features[9] += by_level / (all * all);
  features[10] += by_size * share, features[11] += by_size / (all * all);
  features[12] += all / (double(passes) * patch.count);
  features[13] += variance(all, double(sum_for<13>(level_sum)), double(sum_for<13>(level_squares)));
  features[14] += size_spread * share;
  features[15] += cells.entropy, features[16] += cells.squares / (all * all);
}

// Joins those shares.
INLINE void join_features(double (&features)[17]) {
#pragma unroll
  for (int i = 0; i < 17; i++) {
    if (wants(i) && (i < 8 || i == 14)) features[i] = Crew::sum(features[i]);
  }
}

// Gives `visit` the entries that are noted.
template <class Visit>
INLINE void each_noted(const Patch &patch, Visit visit) {
  patch.each([&](int at, u32 level) {
    if (const u32 size = peek(scratch<u32>(patch.job, SIZES) + at)) visit(level, size);
  });
}

// A bit for each direction that keeps to the axes along which the voxels are more than one deep.
INLINE u32 open_directions(const Patch &patch) {
  const PatchLayout &layout = patch.layout;
  // The directions that move along z, y and x.
  constexpr u32 MOVING[] = {0x1ff0, 0x1c7e, 0x16db};
  u32 open = 0x1fff;
#pragma unroll
  for (int axis = 0; axis < 3; axis++) {
    if (u64(patch.count) * layout.size[axis] > u64(layout.size[0]) * layout.size[1] * layout.size[2]) continue;
    u32 least = ~0u, most = 0;
    patch.each([&](int at, u32) {
      const u32 index = (axis == 0 ? at : at % layout.steps[axis > 0 ? axis - 1 : 0]) / layout.steps[axis];
      least = min(least, index), most = max(most, index);
    });
    if (Crew::least(least) == Crew::most(most)) open &= ~MOVING[axis];
  }
  return open;
}

// The length of the run that starts at a voxel, or 0. Without an offset, it is a lone voxel.
INLINE u32 run_at(const Patch &patch, int at, u32 level, int offset) {
  if (offset == 0) return 1;
  if (patch.levels[at - offset] == level) return 0;
  u32 length = 1;
  while (patch.levels[at += offset] == level) length++;
  return length;
}

INLINE void runs(const Patch &patch, double (&features)[17]) {
  const u32 open = max(open_directions(patch), 1u);
  const auto offset_of = [&](u32 left) { return patch.count > 1 ? patch.layout.direction(__ffs(left) - 1, 1) : 0; };
  if (MERGES) {
    return add_features(patch, __popc(open), [&](auto visit) {
#pragma unroll 1
      for (u32 left = open; left; left &= left - 1) {
        const int offset = offset_of(left);
        patch.each([&](int at, u32 level) {
          if (const u32 length = run_at(patch, at, level, offset)) visit(level, length);
        });
      }
    }, features);
  }
#pragma unroll 1
  for (u32 left = open; left; left &= left - 1) {
    const int offset = offset_of(left);
    patch.each([&](int at, u32 level) { scratch<u32>(patch.job, SIZES)[at] = run_at(patch, at, level, offset); });
    add_features(patch, 1, [&](auto visit) { each_noted(patch, visit); }, features);
  }
#pragma unroll
  for (int i = 0; i < 17; i++) features[i] /= __popc(open);
}

// Parents only move to earlier places. Others change them meanwhile, so even reading takes an atomic.
INLINE u32 root(u32 *parents, u32 at) {
  for (u32 parent = atomicOr(parents + at, 0); parent != at;) {
    const u32 above = atomicOr(parents + parent, 0);
    if (above != parent) atomicMin(parents + at, above);
    at = parent, parent = above;
  }
  return at;
}

INLINE void note_zones(const Patch &patch) {
  u32 *parents = scratch<u32>(patch.job, PARENTS), *sizes = scratch<u32>(patch.job, SIZES);
  patch.each([&](int at, u32) { parents[at] = at, sizes[at] = 0; });
  __syncthreads();
  // The voxel in the plane before touches all other earlier neighbours, so they are joined through it.
  const int behind = patch.layout.direction(8, 1);
  patch.each([&](int at, u32 level) {
    const bool has_behind = behind != 0 && patch.levels[at - behind] == level;
#pragma unroll 1
    for (int direction = has_behind ? 8 : 0; direction < (has_behind ? 9 : 13); direction++) {
      const int offset = patch.layout.direction(direction, 1);
      if (offset == 0 || patch.levels[at - offset] != level) continue;
      for (u32 a = root(parents, at), b = root(parents, at - offset); a != b;) {
        const u32 low = min(a, b), high = max(a, b), had = atomicMin(parents + high, low);
        a = root(parents, low), b = had == high ? a : root(parents, had);
      }
    }
  });
  __syncthreads();
  patch.each([&](int at, u32) { atomicAdd(sizes + root(parents, at), 1); });
  __syncthreads();
}

INLINE void note_dependences(const Patch &patch) {
  patch.each([&](int at, u32 level) {
    u32 equal = 0;
    patch.around(at, [&](u32 other) { equal += other == level; });
    scratch<u32>(patch.job, SIZES)[at] = equal;
  });
}

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const __grid_constant__ TextureLaunch job) {
  for_each_patch<17>(job, [](const Patch &patch, double (&features)[17]) {
    if constexpr (MATRIX == GLRLM) {
      runs(patch, features);
    } else if constexpr (MATRIX == HISTOGRAM) {
      const Counts counts = patch.table.census<true, true>(patch.range(), patch.count, 0, [&](auto add) {
        patch.each([&](int, u32 level) { add(level - patch.least); });
      });
      features[0] = counts.entropy, features[1] = counts.squares / (double(patch.count) * patch.count);
    } else {
      MATRIX == GLSZM ? note_zones(patch) : note_dependences(patch);
      add_features(patch, 1, [&](auto visit) { each_noted(patch, visit); }, features);
    }
    if (MATRIX != HISTOGRAM) join_features(features);
  });
}
