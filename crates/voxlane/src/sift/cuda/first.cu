// Makes an octave's first level: from every first or second pixel of a plane, or from the frame at twice its size.
#include "floats.cuh"
#include "sift.cuh"

struct First {
  Frame frame;
  Plane to;
  double black, gain;
  // Gets the bits of a pixel that fails the check, unless it is null.
  u64 *stray;
  int corner[2];
};

INLINE float grey(const First &job, i64 y, i64 x) {
  const u64 address = job.frame.address + min(y, job.frame.size[0] - 1) * job.frame.strides[0] + min(x, job.frame.size[1] - 1) * job.frame.strides[1];
  float sum = 0;
#pragma unroll
  for (int channel = 0; channel < (IS_COLOUR ? 3 : 1); channel++) {
    const double value = to_real<double>(load_pixel(address + channel * job.frame.strides[2])), scaled = (value - job.black) * job.gain;
    if (IS_FLOAT && job.stray && !(fabs(scaled - 127.5) <= 255)) atomicMax(job.stray, u64(__double_as_longlong(value)));
    sum += (!IS_COLOUR ? 1.0f : channel == 0 ? 9798.0f : channel == 1 ? 19235.0f : 3735.0f) * float(fmin(fmax(scaled, 0.0), 255.0));
  }
  return !IS_COLOUR ? sum : IS_ROUNDED ? floorf(sum / 32768.0f + 0.5f) : sum / 32768.0f;
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ First job) {
  const int width = job.to.width >> DOUBLES, across = (width + THREADS - 1) / THREADS;
  const int top = blockIdx.x / across * ROWS, x = blockIdx.x % across * THREADS + threadIdx.x;
  if (x >= width) return;
  if (!DOUBLES) {
    float values[ROWS];
#pragma unroll
    for (int i = 0; i < ROWS; i++) values[i] = read_float(job.frame.address + min(top + i, job.to.height - 1) * job.frame.strides[0] + x * job.frame.strides[1]);
#pragma unroll
    for (int i = 0; i < ROWS; i++) {
      if (top + i < job.to.height) job.to.address[(top + i) * job.to.pitch + x] = values[i];
    }
    return;
  }
  float lefts[ROWS + 1], rights[ROWS + 1];
#pragma unroll
  for (int i = 0; i <= ROWS; i++) {
    lefts[i] = grey(job, job.corner[0] + top + i, job.corner[1] + x), rights[i] = grey(job, job.corner[0] + top + i, job.corner[1] + x + 1);
  }
#pragma unroll
  for (int i = 0; i < 2 * ROWS; i++) {
    const float left = 0.5f * (lefts[i / 2] + lefts[(i + 1) / 2]), right = 0.5f * (rights[i / 2] + rights[(i + 1) / 2]);
    if (2 * top + i < job.to.height) reinterpret_cast<float2 *>(job.to.address + (2 * top + i) * job.to.pitch)[x] = make_float2(left, 0.5f * (left + right));
  }
}
