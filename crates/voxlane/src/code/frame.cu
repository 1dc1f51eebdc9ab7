// The user's `frame`, one thread a window.
#include "user.h"

#include "floats.cuh"

// Where a thread's window is while the function runs. Mirrors Place in cuda.rs.
#define LOCAL 0
#define SCRATCH 1
#define IN_PLACE 2

struct CodeLaunch {
  const u64 *windows;
  i64 row_stride, column_stride;
  const float *params;
  float *const *outputs;
  float *scratch;
  // One more than the highest index of `out` that was written without being named.
  u32 *stray;
  u64 first, count;
};

constexpr u32 PIXELS = u32(HEIGHT) * WIDTH;

INLINE i64 offset_of(const CodeLaunch &job, u32 pixel) {
  return i64(pixel / WIDTH) * job.row_stride + i64(pixel % WIDTH) * job.column_stride;
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const CodeLaunch job) {
  const u64 slot = u64(blockIdx.x) * THREADS + threadIdx.x;
  const u32 lane = threadIdx.x % 32;
  if (slot - lane >= job.count) return;
  // The lanes past the last window help to copy.
  const u64 window = job.first + (slot < job.count ? slot : job.count - 1);
  const u64 start = job.windows[window];

#if PLACE == LOCAL
  // The hardware interleaves the lanes' local arrays, so serial code reads whole cache lines. To fill them, the warp
  // reads 32 neighbouring pixels of each of its windows, and turns that tile around.
  float pixels[PIXELS];
  __shared__ float tiles[THREADS / 32][32][33];
  auto &tile = tiles[threadIdx.x / 32];
#pragma unroll 1
  for (u32 base = 0; base < PIXELS; base += 32) {
    const i64 offset = offset_of(job, min(base + lane, PIXELS - 1));
    float column[32];
#pragma unroll
    for (int other = 0; other < 32; other++) column[other] = read_float(__shfl_sync(~0u, start, other) + offset);
#pragma unroll
    for (int other = 0; other < 32; other++) tile[other][lane] = column[other];
    __syncwarp();
#pragma unroll
    for (u32 i = 0; i < 32; i++)
      if (PIXELS % 32 == 0 || base + i < PIXELS) pixels[base + i] = tile[lane][i];
    __syncwarp();
  }
#elif PLACE == SCRATCH
  for (u32 other = 0; other < 32 && slot - lane + other < job.count; other++) {
    const u64 from = job.windows[job.first + slot - lane + other];
    float *to = job.scratch + (slot - lane + other) * PIXELS;
#pragma unroll 8
    for (u32 i = lane; i < PIXELS; i += 32) to[i] = read_float(from + offset_of(job, i));
  }
  __syncwarp();
  const float *pixels = job.scratch + slot * PIXELS;
#else
  const float *pixels = reinterpret_cast<const float *>(start);
#endif
  if (slot >= job.count) return;

  float out[OUTPUTS + SPARE];
  for (int i = 0; i < OUTPUTS + SPARE; i++) out[i] = i < OUTPUTS ? 0.0f : __uint_as_float(UNTOUCHED);
  user_0::frame(pixels, HEIGHT, WIDTH, job.params, out);
  for (int i = 0; i < OUTPUTS; i++) job.outputs[i][window] = out[i];
  u32 stray = 0;
  for (int i = OUTPUTS; i < OUTPUTS + SPARE; i++)
    if (__float_as_uint(out[i]) != UNTOUCHED) stray = i + 1;
  if (stray) atomicMax(job.stray, stray);
}
