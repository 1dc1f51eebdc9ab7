// A block makes one descriptor; 16 threads take a row of its patch. Mirrors cpu/describe.rs.
#include "sift.cuh"
#include "team.cuh"

struct Patch {
  Plane level;
  int y, x;
  float scale, turn;
};

struct Describe {
  const Patch *patches;
  u8 *descriptors;
};

static_assert(THREADS == 128, "a thread for each value");
// Neighbours mostly vote for the same bins, so they take turns among copies. A margin of cells takes what falls outside.
constexpr int COPIES = 4, SIDE = 6;

INLINE float length(float value) {
  return sqrtf(fmaxf(Team<1, THREADS>::sum(value * value), 1e-14f));
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ Describe job) {
  __shared__ u32 votes[SIDE * SIDE * 8 * COPIES];
  for (int i = threadIdx.x; i < SIDE * SIDE * 8 * COPIES; i += THREADS) votes[i] = 0;
  __syncthreads();
  const Patch patch = job.patches[blockIdx.x];
  const float cell = CELL * patch.scale, sin = sinf(TAU * patch.turn) / cell, cos = cosf(TAU * patch.turn) / cell;
  const float over_sin = 1.0f / copysignf(fmaxf(fabsf(sin), 1e-9f), sin), over_cos = 1.0f / copysignf(fmaxf(fabsf(cos), 1e-9f), cos);
  const float unit = vote_scale(cell + 2.0f);
  const int radius = int(cell * 2.5f * 1.4142135f + 0.5f), bottom = min(radius + 1, patch.level.height - 1 - patch.y);
  const float left = float(max(-radius, 1 - patch.x)), right = float(min(radius, patch.level.width - 2 - patch.x));
  for (int dy = max(-radius, 1 - patch.y) + threadIdx.x / 16; dy < bottom; dy += THREADS / 16) {
    const float row0 = float(dy) * cos, column0 = float(-dy) * sin;
    const float a = -row0 * over_sin, b = 2.5f * fabsf(over_sin), c = -column0 * over_cos, d = 2.5f * fabsf(over_cos);
    const float first = floorf(fmaxf(fmaxf(a - b, c - d), left)), last = floorf(fminf(fminf(a + b, c + d), right));
    const float *line = patch.level.address + (patch.y + dy) * patch.level.pitch + patch.x;
    for (float dx = first + float(threadIdx.x % 16); dx <= last; dx += 16.0f) {
      const float row = dx * sin + row0, column = dx * cos + column0;
      if (!(fmaxf(fabsf(row), fabsf(column)) < 2.5f)) continue;
      const float2 own = gradient(line + int(dx), patch.level.pitch);
      const float weight = own.x * unit * __expf(-0.125f * fmaf(row, row, column * column)), bin = (own.y - patch.turn) * 8.0f;
      const float top = fminf(floorf(row + 2.5f), 4.0f), near = fminf(floorf(column + 2.5f), 4.0f), below = floorf(bin);
      const float lower = weight * (row + 2.5f - top), share = column + 2.5f - near, part = bin - below;
      u32 *gap = votes + int(fmaf(top, SIDE, near)) * 8 * COPIES + threadIdx.x % COPIES;
      const int turns[2] = {(int(below) & 7) * COPIES, ((int(below) + 1) & 7) * COPIES};
#pragma unroll
      for (int corner = 0; corner < 4; corner++) {
        const float all = (corner / 2 ? lower : weight - lower) * (corner % 2 ? share : 1.0f - share), next = all * part;
        u32 *bins = gap + (corner / 2 * SIDE + corner % 2) * 8 * COPIES;
        atomicAdd(bins + turns[0], __float2uint_rn(all - next)), atomicAdd(bins + turns[1], __float2uint_rn(next));
      }
    }
  }
  __syncthreads();
  u32 sum = 0;
#pragma unroll
  for (int copy = 0; copy < COPIES; copy++) sum += votes[(((threadIdx.x / 32 + 1) * SIDE + 1) * 8 + threadIdx.x % 32) * COPIES + copy];
  float value = float(sum) / unit;
  value = fminf(value, 0.2f * length(value));
  if (ROOT) value = sqrtf(value);
  job.descriptors[u64(blockIdx.x) * 128 + threadIdx.x] = u8(__float2int_rn(fminf(value * (512.0f / length(value)), 255.0f)));
}
