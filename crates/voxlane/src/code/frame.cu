// The user's `frame`, one thread a window.
#include "user.h"

#include "floats.cuh"

// Where a thread's window is while the function runs. Mirrors Place in cuda.rs.
#define LOCAL 0
#define SCRATCH 1
#define IN_PLACE 2

using Given = VOXLANE_PIXEL;
using Result = VOXLANE_RESULT;

struct Report {
  // The highest code of a frame that gave no results, or 0.
  u64 stop;
  u64 digest;
  // The bytes of a frame's own variables, from a launch without windows.
  u64 variable_bytes;
};

struct CodeLaunch {
  const u64 *windows;
  i64 row_stride, column_stride;
  const float *params;
  Result *const *outputs;
  // Each thread of the launch has a piece of these three. The variables are zero, unless the thread carries them on.
  char *scratch, *variables, *heaps;
  u64 variable_pitch, heap_pitch, heap_bytes;
  Report *report;
  u64 first, count;
  u32 carries, wants_digest;
};

constexpr u32 PIXELS = u32(HEIGHT) * WIDTH;
constexpr u64 WINDOW_PITCH = (sizeof(Given) * u64(PIXELS) + 15) / 16 * 16;

// A pixel in the type that `frame` takes. If that changes it, it becomes the `misfit`, which is 0 otherwise.
INLINE Given narrowed(float value, u32 &misfit) {
#if VOXLANE_HAS_WHOLE_PIXELS
  const Given whole = Given(__float_as_uint(value + VOXLANE_SHIFT));
  if (float(whole) != value) misfit = __float_as_uint(value);
  return whole;
#else
  return value;
#endif
}

INLINE i64 offset_of(const CodeLaunch &job, u32 pixel) {
  return i64(pixel / WIDTH) * job.row_stride + i64(pixel % WIDTH) * job.column_stride;
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const CodeLaunch job) {
  const u64 slot = u64(blockIdx.x) * THREADS + threadIdx.x;
  const u32 lane = threadIdx.x % 32;
#if VOXLANE_HAS_VARIABLES
  if (job.count == 0 && slot == 0) job.report->variable_bytes = user_0::voxlane_bytes;
#endif
  if (slot - lane >= job.count) return;
  // The lanes past the last window help to copy.
  const u64 window = job.first + (slot < job.count ? slot : job.count - 1);
  const u64 start = job.windows[window];
  u32 misfit = 0;

#if PLACE == LOCAL
  // The hardware interleaves the lanes' local arrays, so serial code reads whole cache lines. To fill them, the warp
  // reads 32 neighbouring pixels of each of its windows, and turns that tile around.
  alignas(16) Given pixels[PIXELS];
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
      if (PIXELS % 32 == 0 || base + i < PIXELS) pixels[base + i] = narrowed(tile[lane][i], misfit);
    __syncwarp();
  }
#elif PLACE == SCRATCH
  for (u32 other = 0; other < 32 && slot - lane + other < job.count; other++) {
    const u64 from = job.windows[job.first + slot - lane + other];
    Given *to = reinterpret_cast<Given *>(job.scratch + (slot - lane + other) * WINDOW_PITCH);
#pragma unroll 8
    for (u32 i = lane; i < PIXELS; i += 32) to[i] = narrowed(read_float(from + offset_of(job, i)), misfit);
  }
  __syncwarp();
  Given *pixels = reinterpret_cast<Given *>(job.scratch + slot * WINDOW_PITCH);
#else
  const Given *pixels = reinterpret_cast<const Given *>(start);
#endif
#if VOXLANE_HAS_WHOLE_PIXELS
  // A lane may have copied the pixels of any of the warp's windows.
  if (misfit) atomicMax(&job.report->stop, VOXLANE_STOP_CODE(VOXLANE_MISFIT, misfit));
  if (__any_sync(~0u, misfit != 0)) return;
#endif
  if (slot >= job.count) return;

#if VOXLANE_HAS_VARIABLES || VOXLANE_CAN_STOP
  voxlane_thread() = {job.variables + slot * job.variable_pitch, job.heaps + slot * job.heap_pitch, job.heap_bytes,
                      &job.report->stop};
#endif
#if VOXLANE_HAS_VARIABLES
  if (!job.carries) user_0::voxlane_reset();
#endif
  const Result untouched = __uint_as_float(UNTOUCHED);
  Result out[OUTPUTS + SPARE];
  for (int i = 0; i < OUTPUTS + SPARE; i++) out[i] = i < OUTPUTS ? Result(0) : untouched;
  user_0::frame(pixels, HEIGHT, WIDTH, job.params, out);
  for (int i = 0; i < OUTPUTS; i++) job.outputs[i][window] = out[i];
  u32 stray = 0;
  for (int i = OUTPUTS; i < OUTPUTS + SPARE; i++)
    if (out[i] != untouched) stray = i;
  if (stray) atomicMax(&job.report->stop, VOXLANE_STOP_CODE(VOXLANE_STRAY, stray));
#if VOXLANE_IS_WATCHED
  if (job.wants_digest) job.report->digest = user_0::voxlane_digest();
#endif
}
