// The NGTDM. cpu/tones.rs has the same formulas.
#include "texture.cuh"

constexpr double COARSEST = 1e6;

// A level with its voxels that have a neighbour, and the sum of their distances from their neighbours' mean.
struct Tone {
  u32 level, count;
  double distance;
};

// Lists the levels in their order, so that no sum depends on that of the slots, and gives their number.
INLINE u32 list_tones(const Patch &patch, Tone *&tones) {
  __shared__ u32 listed;
  const Table &table = patch.table;
  const u32 range = patch.range(), most = min(patch.count, range);
  u64 *distances = scratch<u64>(patch.job, TONES);
  tones = reinterpret_cast<Tone *>(distances + table.slots);
  // The code, the count and the slot of each, in any order.
  u32 *found = reinterpret_cast<u32 *>(tones + most);
  // The distances are added in fixed point.
  const double unit = double(1ull << (__clzll(u64(patch.count) * range) - 1));
  if (threadIdx.x == 0) listed = 0;
  patch.each([&](int at, u32 level) {
    u32 sum = 0, count = 0;
    patch.around(at, [&](u32 other) { sum += other, count += other > 0; });
    if (count == 1) return;
    const u32 slot = table.slot_of(level - patch.least, range);
    atomicAdd(table.counts + slot, Word(1));
    atomicAdd(distances + slot, u64(fabs(double(level * count) - sum) / (count - 1) * unit + 0.5));
  });
  table.drain(range, [&](u32 slot, Word code, Word count) {
    const u32 number = atomicAdd(&listed, 1);
    found[number] = u32(code), found[most + number] = u32(count), found[2 * most + number] = slot;
  });
  const u32 len = listed;
  for (u32 i = threadIdx.x; i < len; i += THREADS) {
    const u32 code = found[i], slot = found[2 * most + i];
    u32 rank = 0;
    for (u32 other = 0; other < len; other++) rank += found[other] < code;
    tones[rank] = {code + patch.least, found[most + i], double(peek(distances + slot)) / unit};
    distances[slot] = 0;
  }
  __syncthreads();
  return len;
}

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const __grid_constant__ TextureLaunch job) {
  for_each_patch<5>(job, [](const Patch &patch, double (&features)[5]) {
    Tone *tones;
    const u32 len = list_tones(patch, tones);
    double voxels = 0, distance = 0, weighted = 0, contrast = 0, changes = 0, complexity = 0, strength = 0;
    for (u32 i = threadIdx.x; i < len; i += THREADS) {
      const double level = tones[i].level, n = tones[i].count, s = tones[i].distance;
      voxels += n, distance += s, weighted += n * s;
      // Each level meets the next half of them, round the end, so every pair counts twice but for opposite ones.
      for (u32 step = 1, j = i + 1; 2 * step <= len; step++, j++) {
        const Tone other = tones[j < len ? j : j - len];
        const double gap = fabs(level - other.level), m = other.count, times = 2 * step == len ? 1 : 2;
        contrast += times * n * m * (gap * gap), changes += times * fabs(level * n - other.level * m);
        complexity += times * gap * (n * s + m * other.distance) / (n + m), strength += times * (n + m) * (gap * gap);
      }
    }
    voxels = Crew::sum(voxels), distance = sum_for<1, 4>(distance), weighted = sum_for<0, 2>(weighted);
    contrast = sum_for<1>(contrast), changes = sum_for<2>(changes), complexity = sum_for<3>(complexity), strength = sum_for<4>(strength);
    features[0] = weighted > 0 ? voxels / weighted : COARSEST;
    features[1] = len > 1 ? contrast / (voxels * voxels * len * (len - 1)) * distance / voxels : 0;
    features[2] = changes > 0 ? weighted / changes : 0;
    features[3] = complexity / voxels;
    features[4] = distance > 0 ? strength / voxels / distance : 0;
#pragma unroll
    for (int i = 0; i < 5; i++) features[i] = len > 0 ? features[i] : not_a_number();
  });
}
