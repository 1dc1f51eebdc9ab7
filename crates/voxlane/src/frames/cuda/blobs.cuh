// Connected regions, by union-find on the runs of a bit mask. A thread takes words of 32 pixels, at whose ends runs are
// cut. Two runs of a word start at least two pixels apart, so half the place of its first pixel numbers a run's node.
#pragma once
#include "crew.cuh"
#include "digits.cuh"

// Mirrors blob.rs. Until it is finished, the extremes are keys and each weighted sum is two digits, with `spare`.
struct Blob {
  u64 sums[5], weighted[3], spare[3];
  u32 area, rank, start[2], stop[2], least, most;
};

namespace blobs {

constexpr int ROW_WORDS = (WIDTH + 31) / 32, WORDS = HEIGHT * ROW_WORDS;

// A node's parent, and above it for a root its area, or later its place among the blobs that are kept.
#if ON_CHIP
using Entry = u32;
#else
using Entry = u64;
#endif
constexpr int HALF = 4 * sizeof(Entry);
constexpr u32 LOW_HALF = ~Entry(0) >> HALF, DROPPED = LOW_HALF;

struct Run {
  u32 node;
  int y, x, len;
  // Its pixels in its word.
  u32 bits;
};

// The first blob of a warp's if many of its lanes hold that, or else none.
INLINE u32 crowded(u32 place) {
  const u32 first = Crew::across_warp(place, [](u32 a, u32 b) { return min(a, b); });
  return __popc(__ballot_sync(~0u, place == first)) < 8 ? DROPPED : first;
}

// What a thread has gathered of one blob.
struct Part {
  u32 place = DROPPED, area = 0, top = ~0u, left = ~0u, bottom = 0, right = 0, least = ~0u, most = 0;
  u64 sums[5] = {};

  INLINE void add(const Run &run, const float *image) {
    const u64 y = run.y, start = run.x;
    const u32 len = run.len, offsets = len * (len - 1) / 2;
    const u64 x = len * start + offsets;
    sums[0] += len * y, sums[1] += x, sums[2] += len * y * y, sums[3] += y * x;
    sums[4] += start * (x + offsets) + offsets * (2 * len - 1) / 3;
    area += len, top = min(top, run.y), left = min(left, run.x), bottom = run.y + 1, right = max(right, run.x + len);
    float low = infinity(), high = -infinity();
#pragma unroll 4
    for (int i = 0; i < run.len; i++) {
      const float value = image[run.y * PITCH + run.x + i];
      low = fminf(low, value), high = fmaxf(high, value);
    }
    least = min(least, key_of_float(low)), most = max(most, key_of_float(high));
  }

  INLINE void flush(Blob *blobs) const {
    if (place == DROPPED) return;
    Blob &blob = blobs[place];
#pragma unroll
    for (int i = 0; i < 5; i++) atomicAdd(blob.sums + i, sums[i]);
    atomicAdd(&blob.area, area), atomicMin(&blob.least, least), atomicMax(&blob.most, most);
    atomicMin(blob.start, top), atomicMin(blob.start + 1, left), atomicMax(blob.stop, bottom), atomicMax(blob.stop + 1, right);
  }

  // As `flush`, for a whole warp. Where many lanes hold one blob, they add up first, to spare it their atomics.
  INLINE void flush_together(Blob *blobs) const {
    const u32 common = crowded(place);
    if (place != common) flush(blobs);
    if (common == DROPPED) return;
    Part all = place == common ? *this : Part();
    const auto lowest = [](u32 &value) { value = Crew::across_warp(value, [](u32 a, u32 b) { return min(a, b); }); };
    const auto highest = [](u32 &value) { value = Crew::across_warp(value, [](u32 a, u32 b) { return max(a, b); }); };
#pragma unroll
    for (int i = 0; i < 5; i++) all.sums[i] = Crew::across_warp(all.sums[i], [](u64 a, u64 b) { return a + b; });
    all.area = Crew::across_warp(all.area, [](u32 a, u32 b) { return a + b; }), all.place = common;
    lowest(all.top), lowest(all.left), lowest(all.least), highest(all.bottom), highest(all.right), highest(all.most);
    if (threadIdx.x % 32 == 0) all.flush(blobs);
  }
};

// The power of two that brings the sum of a run of a blob's values within ±1.
INLINE double run_scale(const Blob &blob) { return sum_scale(__ldcg(&blob.least), __ldcg(&blob.most)) / 32; }

// The same for positions.
INLINE double place_scale() { return shrink(HEIGHT > WIDTH ? HEIGHT : WIDTH); }

// What a thread has gathered of one blob's weighted sums, as their digits.
struct Light {
  u32 place = DROPPED;
  u64 digits[6] = {};

  INLINE void add(const Run &run, const float *image, const Blob &blob) {
    const double scale = run_scale(blob);
    const Rounders rounders(__ldcg(&blob.area));
    double sum = 0, moment = 0, x = run.x;
#pragma unroll 4
    for (int i = 0; i < run.len; i++) {
      const double value = image[run.y * PITCH + run.x + i];
      sum += value, moment = fma(value, x, moment), x += 1;
    }
    rounders.add(digits, sum * scale);
    rounders.add(digits + 2, sum * scale * (run.y * place_scale()));
    rounders.add(digits + 4, moment * place_scale() * scale);
  }

  INLINE void flush(Blob *blobs) const {
    if (place == DROPPED) return;
#pragma unroll
    for (int i = 0; i < 3; i++) atomicAdd(blobs[place].weighted + i, digits[2 * i]), atomicAdd(blobs[place].spare + i, digits[2 * i + 1]);
  }

  // As that of a `Part`.
  INLINE void flush_together(Blob *blobs) const {
    const u32 common = crowded(place);
    if (place != common) flush(blobs);
    if (common == DROPPED) return;
    Light all = place == common ? *this : Light();
#pragma unroll
    for (int i = 0; i < 6; i++) all.digits[i] = Crew::across_warp(all.digits[i], [](u64 a, u64 b) { return a + b; });
    all.place = common;
    if (threadIdx.x % 32 == 0) all.flush(blobs);
  }
};

struct Forest {
  Entry *entries;
  u32 *mask, *kept;

  // Takes 16 entries and a number for each word, and one more. Mirrors layout.rs.
  INLINE Forest(float *memory)
      : entries(reinterpret_cast<Entry *>(memory)), mask(reinterpret_cast<u32 *>(entries + 16 * WORDS)), kept(mask + WORDS) {}

  // The first runs of neighbouring words are neighbours, for the banks and the cache.
  INLINE Entry *entry(u32 node) const { return entries + (node % 16 * WORDS + node / 16); }

  // Calls `visit(run)` for each of this thread's runs.
  template <class Visit>
  INLINE void each(Visit visit) const {
#pragma unroll 1
    for (u32 word = Crew::member(); word < WORDS; word += Crew::SIZE) {
      for (u32 left = mask[word]; left;) {
        const u32 bits = left & ~(left + (left & -left));
        const int first = __ffs(bits) - 1;
        visit(Run{16 * word + first / 2, int(word / ROW_WORDS), int(word % ROW_WORDS * 32 + first), __popc(bits), bits});
        left ^= bits;
      }
    }
  }

  template <class IsSet>
  INLINE void plant(const float *image, IsSet is_set) const {
    const int lane = threadIdx.x % 32;
#pragma unroll 4
    for (u32 word = Crew::member() / 32; word < WORDS; word += Crew::SIZE / 32) {
      const int x = word % ROW_WORDS * 32 + lane;
      const u32 bits = __ballot_sync(~0u, x < WIDTH && is_set(image[word / ROW_WORDS * PITCH + x]));
      if (lane == 0) mask[word] = bits;
      const u32 node = 16 * word + lane / 2;
      if ((bits & ~(bits << 1)) >> lane & 1) *entry(node) = node;
    }
    if (Crew::member() == 0) *kept = 0;
  }

  // Other threads change the parents meanwhile, so each is read by an atomic. A parent only ever falls.
  INLINE u32 root(u32 node) const {
    for (u32 parent = atomicOr(entry(node), Entry(0)) & LOW_HALF; parent != node;) {
      const u32 grandparent = atomicOr(entry(parent), Entry(0)) & LOW_HALF;
      if (grandparent != parent) atomicMin(entry(node), Entry(grandparent));
      node = parent, parent = grandparent;
    }
    return node;
  }

  // Joins `node` to the run that has this bit of that word.
  INLINE void join(u32 node, u32 word, int bit) const {
    const u32 gaps = ~mask[word] & ((1u << bit) - 1);
    for (u32 other = 16 * word + (32 - __clz(gaps)) / 2;;) {
      node = root(node), other = root(other);
      const u32 high = max(node, other);
      if (node == other || atomicCAS(entry(high), Entry(high), Entry(min(node, other))) == high) return;
    }
  }

  template <bool CORNERS>
  INLINE void join_neighbours(const Run &run) const {
    const u32 word = run.node / 16, upper = word - ROW_WORDS;
    const bool at_left = run.bits & 1 && run.x > 0, at_right = run.bits >> 31 && run.x + run.len < WIDTH;
    if (at_left && mask[word - 1] >> 31) join(run.node, word - 1, 31);
    if (run.y == 0) return;
    const u32 touched = mask[upper] & (CORNERS ? run.bits | run.bits << 1 | run.bits >> 1 : run.bits);
    for (u32 starts = touched & ~(touched << 1); starts; starts &= starts - 1) join(run.node, upper, __ffs(starts) - 1);
    if (CORNERS && at_left && !(touched & 1) && mask[upper - 1] >> 31) join(run.node, upper - 1, 31);
    if (CORNERS && at_right && !(touched >> 31) && mask[upper + 1] & 1) join(run.node, upper + 1, 0);
  }

  INLINE u32 parent(const Run &run) const { return settled(entry(run.node)) & LOW_HALF; }
  INLINE u32 above(u32 root) const { return settled(entry(root)) >> HALF; }

  // Greater for a larger blob, and among equals for an earlier one.
  INLINE u64 merit(u32 root) const { return u64(above(root)) << 32 | ~root; }
};

// Keeps the `largest` blobs, or with 0 all.
template <bool CORNERS, class IsSet>
INLINE void find(const float *image, float *memory, int largest, const RowList &list, i64 window, IsSet is_set) {
  const Forest forest(memory);
  forest.plant(image, is_set);
  Crew::sync();
  forest.each([&](const Run &run) { forest.join_neighbours<CORNERS>(run); });
  Crew::sync();
  forest.each([&](const Run &run) {
    const u32 root = forest.root(run.node);
    if (root != run.node) atomicMin(forest.entry(run.node), Entry(root));
    if (largest) atomicAdd(forest.entry(root), Entry(run.len) << HALF);
  });
  Crew::sync();

  u64 least_merit = largest ? ~0ull : 0;
#pragma unroll 1
  for (int round = 0; round < largest && least_merit > 0; round++) {
    u64 best = 0;
    forest.each([&](const Run &run) {
      if (forest.parent(run) == run.node && forest.merit(run.node) < least_merit) best = max(best, forest.merit(run.node));
    });
    least_merit = Crew::most(best);
  }
  forest.each([&](const Run &run) {
    if (forest.parent(run) != run.node) return;
    const u32 place = forest.merit(run.node) >= least_merit ? atomicAdd(forest.kept, 1) : DROPPED;
    *forest.entry(run.node) = Entry(place) << HALF | run.node;
  });
  Crew::sync();
  const u32 count = settled(forest.kept);
  const u64 first = largest ? window * largest : Crew::most(Crew::member() == 0 ? atomicAdd(list.count, count) : 0);
  if (Crew::member() == 0) list.spans[window] = make_uint2(first, count);
  if (count == 0 || first + count > list.room) return;

  Blob *const blobs = reinterpret_cast<Blob *>(list.rows) + first;
  const auto place_of = [&](const Run &run) { return forest.above(forest.parent(run)); };
  forest.each([&](const Run &run) {
    if (forest.parent(run) != run.node || place_of(run) == DROPPED) return;
    blobs[place_of(run)] = {{}, {}, {}, 0, run.node, {~0u, ~0u}, {0, 0}, ~0u, 0};
  });
  Crew::sync();
  Part part;
  forest.each([&](const Run &run) {
    const u32 place = place_of(run);
    if (place == DROPPED) return;
    if (place != part.place) part.flush(blobs), part = Part(), part.place = place;
    part.add(run, image);
  });
  part.flush_together(blobs);
  Crew::sync();
  Light light;
  forest.each([&](const Run &run) {
    const u32 place = place_of(run);
    if (place == DROPPED) return;
    if (place != light.place) light.flush(blobs), light = Light(), light.place = place;
    light.add(run, image, blobs[place]);
  });
  light.flush_together(blobs);
  Crew::sync();
  for (u32 place = Crew::member(); place < count; place += Crew::SIZE) {
    Blob &blob = blobs[place];
    const float least = float_of_key(__ldcg(&blob.least)), most = float_of_key(__ldcg(&blob.most));
#pragma unroll
    for (int i = 0; i < 3; i++) {
      const u64 digits[2] = {__ldcg(blob.weighted + i), __ldcg(blob.spare + i)};
      const double sum = total(digits, __ldcg(&blob.area)) / run_scale(blob) / (i == 0 ? 1 : place_scale());
      blob.weighted[i] = to_bits(isfinite(least) && isfinite(most) ? sum : double(least) + double(most));
    }
    blob.least = __float_as_uint(least), blob.most = __float_as_uint(most);
  }
}

}  // namespace blobs
