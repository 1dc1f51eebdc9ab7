// Filters an intermediate result along AXIS, which has RADIUS more voxels at each end. A thread takes EACH results.
// Neighbouring blocks follow that axis, so that they find each other's input in the cache.
#include "pass.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ Pass pass) {
  u32 index[4];
  find_block<AXIS>(pass, index);
  index[3] = index[3] * THREADS + threadIdx.x;
  index[AXIS] *= EACH;
  if (index[3] >= pass.shape[3]) return;

  const u32 count = pass.shape[AXIS] - index[AXIS];
  const i64 step = pass.from.strides[AXIS];
  const u64 middle = pass.from.row(index[0], index[1], index[2]) + index[3] * pass.from.strides[3] + RADIUS * step;
  const int last = min(count, u32(EACH)) + RADIUS - 1;
  const auto load = [&](int first) {
    Four four;
#pragma unroll
    for (int i = 0; i < 4; i++) four.values[i] = first + i >= -RADIUS && first + i <= last ? __ldg(reinterpret_cast<const Sum *>(middle + (first + i) * step)) : 0;
    return four;
  };
  Sum sums[EACH];
  filter<RADIUS, IS_ODD_AXIS>(pass.weights[0], load, sums);

  bool has_nan = false;
  u64 address = pass.to.row(index[0], index[1], index[2]) + index[3] * pass.to.strides[3];
#pragma unroll
  for (int i = 0; i < EACH; i++, address += pass.to.strides[AXIS]) {
    if (i < count) store(pass, address, sums[i]), has_nan |= sums[i] != sums[i];
  }
  if (has_nan && pass.has_nan) *pass.has_nan = 1;
}
