// Joins the passes over missing voxels, as plan.rs explains. They are dense, and follow each other in `from`.
// The first weights are what the smoothing and the filter make of ones.
#include "mask.cuh"
#include "pass.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ Pass pass) {
  u32 index[4];
  find_block<3>(pass, index);
  const u32 x = index[3] * THREADS + threadIdx.x;
  if (x >= pass.shape[3]) return;
  const u64 to = pass.to.row(index[0], index[1], index[2]) + x * pass.to.strides[3];
  const u64 mask = pass.mask.row(pass.start[0] + index[0], pass.start[1] + index[1], pass.start[2] + index[2]) + (pass.start[3] + x) * pass.mask.strides[3];
  const auto read = [&](int number) {
    return reinterpret_cast<const Sum *>(pass.from.row(number * i64(pass.shape[0]) + index[0], index[1], index[2]))[x];
  };
  const Sum gv = read(0), gw = read(1), dv = read(2 * IS_DERIVATIVE), mean = gv / gw;
  if (gw == 0 || (MASK_BYTES && !is_set(*reinterpret_cast<const MaskElement *>(mask)))) return store_fill(pass, to);
  const Sum scaled = IS_DERIVATIVE ? (dv - mean * read(3)) / gw + mean * pass.weights[0].few[1] : mean;
  store(pass, to, gw == pass.weights[0].few[0] ? dv : scaled);
}
