// Copies an array of any strides to a dense one, of the same type or a real one.
#include "floats.cuh"

struct DenseCopy {
  u64 from, to, len, ndim;
  u64 shape[8];
  i64 strides[8];
};

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ DenseCopy copy) {
  for (u64 at = u64(blockIdx.x) * THREADS + threadIdx.x; at < copy.len; at += u64(gridDim.x) * THREADS) {
    u64 address = copy.from, rest = at;
    for (int axis = int(copy.ndim) - 1; axis > 0; axis--) {
      const u64 next = rest >> 32 || copy.shape[axis] >> 32 ? rest / copy.shape[axis] : u32(rest) / u32(copy.shape[axis]);
      address += (rest - next * copy.shape[axis]) * copy.strides[axis];
      rest = next;
    }
    const Pixel pixel = load_pixel(address + rest * copy.strides[0]);
    reinterpret_cast<OUTPUT_TYPE *>(copy.to)[at] = CONVERTS ? to_real<OUTPUT_TYPE>(pixel) : pixel;
  }
}
