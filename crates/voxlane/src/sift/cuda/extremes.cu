// The extremes of a frame, as depth.rs explains them. A thread takes the squares of ROWS pixels above one another.
#include "floats.cuh"
#include "sift.cuh"

// The bits of three doubles, which start as 0.
struct Extremes {
  u64 below, highest, broad;
};

struct Survey {
  Frame frame;
  Extremes *extremes;
};

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ Survey job) {
  const int across = (job.frame.size[1] + THREADS - 1) / THREADS;
  const i64 top = blockIdx.x / across * ROWS, x = blockIdx.x % across * THREADS + threadIdx.x;
  Pixel lowest = 0, highest = 0, broad = 0;
  for (int channel = 0; channel < (IS_COLOUR ? 3 : 1); channel++) {
    const auto read = [&](i64 row, i64 column) {
      const i64 offset = min(row, job.frame.size[0] - 1) * job.frame.strides[0] + min(column, job.frame.size[1] - 1) * job.frame.strides[1];
      return load_pixel(job.frame.address + offset + channel * job.frame.strides[2]);
    };
    Pixel above = 0;
#pragma unroll
    for (int i = 0; i <= ROWS; i++) {
      const Pixel left = read(top + i, x), right = read(top + i, x + 1), pair = left < right ? left : right;
      const Pixel square = pair < above ? pair : above;
      if (left < lowest) lowest = left;
      if (left > highest) highest = left;
      if (square > broad && top + i < job.frame.size[0] && x + 1 < job.frame.size[1]) broad = square;
      above = pair;
    }
  }
  // Doubles from 0 up are in the order of their bits.
  const double extremes[3] = {fabs(double(lowest)), double(highest), double(broad)};
  u64 *const known[3] = {&job.extremes->below, &job.extremes->highest, &job.extremes->broad};
#pragma unroll
  for (int i = 0; i < 3; i++) {
    u64 bits = __double_as_longlong(extremes[i]);
    for (int step = 1; step < 32; step *= 2) bits = max(bits, __shfl_xor_sync(~0u, bits, step));
    if (threadIdx.x % 32 == 0 && bits > *known[i]) atomicMax(known[i], bits);
  }
}
