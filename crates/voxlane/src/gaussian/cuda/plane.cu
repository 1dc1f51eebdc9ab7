// Reads a tile of the input, and filters it along x and y in shared memory. A warp takes whole rows along x, in place,
// and then a thread takes part of a column. With FOLDS, the rows of a tile are consecutive pieces of one long row.
#include "border.cuh"
#include "floats.cuh"
#include "mask.cuh"
#include "pass.cuh"

enum Channel { PLAIN, VALUES, WEIGHTS };

constexpr int COLUMNS = 128, PITCH = COLUMNS + 2 * LEFT, HEIGHT = ROWS + 2 * RY, WARPS = THREADS / 32;
constexpr int TURNS = (HEIGHT + WARPS - 1) / WARPS, LOADS = (COLUMNS + 2 * RX + 31) / 32;
constexpr int EACH = ROWS * COLUMNS / THREADS < 16 ? ROWS * COLUMNS / THREADS : 16;
constexpr bool HAS_OUTSIDE = BORDER == DROP || BORDER == CONSTANT;

extern __shared__ __align__(16) u8 memory[];

__device__ __noinline__ i64 beyond(i64 index, i64 len) { return map_border<BORDER>(index, len); }

INLINE i64 place(const Pass &pass, int axis, i64 offset) {
  const i64 index = pass.start[axis] + offset, len = pass.whole[axis];
  if (u64(index) < u64(len)) return index;
  if (BORDER == REFLECT || BORDER == MIRROR) {
    const i64 once = index < 0 ? -index - (BORDER == REFLECT) : 2 * len - 2 - index + (BORDER == REFLECT);
    if (u64(once) < u64(len)) return once;
  }
  return HAS_OUTSIDE ? -1 : beyond(index, len);
}

INLINE Sum to_sum(Pixel pixel) { return SHRINKS ? shrunk(to_real<Sum>(pixel)) : to_real<Sum>(pixel); }

INLINE Sum read(const Pass &pass, u64 address, u64 mask) {
  const Sum value = to_sum(load_pixel(address));
  if (CHANNEL == PLAIN) return value;
  const bool is_kept = !MASK_BYTES || is_set(__ldg(reinterpret_cast<const MaskElement *>(mask)));
  return is_kept && !(OMITS && value != value) ? (CHANNEL == VALUES ? value : 1) : 0;
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ Pass pass) {
  Sum *tile = reinterpret_cast<Sum *>(memory);
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  u32 block[4];
  find_block<3>(pass, block);
  const u32 top = block[2] * (FOLDS ? 1 : ROWS), left = block[3] * COLUMNS * (FOLDS ? ROWS : 1);
  const i64 batch = pass.start[0] + block[0], z = place(pass, 1, block[1]);

  // Most tiles lie within the input, whose rows are dense.
  const i64 y0 = pass.start[2] + top - RY, x0 = pass.start[3] + left - RX;
  const bool is_simple = CHANNEL == PLAIN && pass.from.strides[3] == sizeof(Pixel) && z >= 0 && y0 >= 0 && x0 >= 0 &&
                         y0 + (FOLDS ? 1 : HEIGHT) <= pass.whole[2] && x0 + COLUMNS * (FOLDS ? ROWS : 1) + 2 * RX <= pass.whole[3];
  Sum *own = tile + warp * PITCH + (LEFT - RX) + lane;
  const auto is_needed = [&](int turn, int load) {
    return (turn < HEIGHT / WARPS || turn * WARPS + warp < HEIGHT) && (load < LOADS - 1 || load * 32 + lane < COLUMNS + 2 * RX);
  };
  // A lane finds the y of one of its warp's rows.
  const auto lanes_y = [&] { return place(pass, 2, i64(top) + (FOLDS ? 0 : lane * WARPS + warp - RY) * (lane < TURNS)); };
  if (is_simple || (CHANNEL == PLAIN && !HAS_OUTSIDE && !FOLDS)) {
    Pixel pixels[TURNS][LOADS];
    if (is_simple) {
      const i64 step = FOLDS ? COLUMNS * sizeof(Pixel) : pass.from.strides[2];
      const u64 first = pass.from.row(batch, z, y0) + (x0 + lane) * sizeof(Pixel) + warp * step;
#pragma unroll
      for (int turn = 0; turn < TURNS; turn++) {
#pragma unroll
        for (int load = 0; load < LOADS; load++) {
          if (is_needed(turn, load)) pixels[turn][load] = load_pixel(first + turn * WARPS * step + load * 32 * sizeof(Pixel));
        }
      }
    } else {
      const u64 own_row = pass.from.row(batch, z, lanes_y());
      i64 columns[LOADS];
#pragma unroll
      for (int load = 0; load < LOADS; load++) columns[load] = place(pass, 3, i64(left) + load * 32 + lane - RX) * pass.from.strides[3];
#pragma unroll
      for (int turn = 0; turn < TURNS; turn++) {
        const u64 row = __shfl_sync(~0u, own_row, turn);
#pragma unroll
        for (int load = 0; load < LOADS; load++) {
          if (is_needed(turn, load)) pixels[turn][load] = load_pixel(row + columns[load]);
        }
      }
    }
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
#pragma unroll
      for (int load = 0; load < LOADS; load++) {
        if (is_needed(turn, load)) own[turn * WARPS * PITCH + load * 32] = to_sum(pixels[turn][load]);
      }
    }
  } else {
    const i64 own_y = lanes_y();
#pragma unroll 1
    for (int load = 0; load < LOADS; load++) {
      const i64 offset = i64(left) + load * 32 + lane - RX, own_x = FOLDS ? 0 : place(pass, 3, offset);
      Sum values[TURNS];
#pragma unroll
      for (int turn = 0; turn < TURNS; turn++) {
        const i64 y = __shfl_sync(~0u, own_y, turn), x = FOLDS ? place(pass, 3, offset + (turn * WARPS + warp) * COLUMNS) : own_x;
        const u64 address = pass.from.row(batch, z, y) + x * pass.from.strides[3];
        values[turn] = HAS_OUTSIDE && (z | y | x) < 0 ? Sum(pass.outside) : read(pass, address, pass.mask.row(batch, z, y) + x * pass.mask.strides[3]);
      }
#pragma unroll
      for (int turn = 0; turn < TURNS; turn++) {
        if (is_needed(turn, load)) own[turn * WARPS * PITCH + load * 32] = values[turn];
      }
    }
  }
  __syncwarp();

#pragma unroll 2
  for (int row = warp; row < HEIGHT; row += WARPS) {
    Four *fours = reinterpret_cast<Four *>(tile + row * PITCH + LEFT) + lane, sums;
    const auto load = [&](int first) { return fours[first / 4]; };
    filter<RX, X_IS_ODD>(pass.weights[0], load, sums.values);
    __syncwarp();
    *fours = sums;
  }
  __syncthreads();

  bool has_nan = false;
  const u32 column = threadIdx.x % COLUMNS;
#pragma unroll 1
  for (int row = threadIdx.x / COLUMNS * EACH; row < ROWS; row += THREADS / COLUMNS * EACH) {
    const u32 y = top + (FOLDS ? 0 : row), x = left + column + (FOLDS ? row * COLUMNS : 0);
    if (y >= pass.shape[2] || x >= pass.shape[3]) break;
    const auto load = [&](int first) {
      Four four;
#pragma unroll
      for (int i = 0; i < 4; i++) four.values[i] = first + i >= -RY && first + i < EACH + RY ? tile[(row + RY + first + i) * PITCH + LEFT + column] : 0;
      return four;
    };
    Sum sums[EACH];
    filter<RY, Y_IS_ODD>(pass.weights[1], load, sums);
    const i64 step = FOLDS ? COLUMNS * pass.to.strides[3] : pass.to.strides[2];
    const u32 count = FOLDS ? (pass.shape[3] - x + COLUMNS - 1) / COLUMNS : pass.shape[2] - y;
    u64 address = pass.to.row(block[0], block[1], y) + x * pass.to.strides[3];
#pragma unroll
    for (int i = 0; i < EACH; i++, address += step) {
      if (i < count) store(pass, address, sums[i]), has_nan |= sums[i] != sums[i];
    }
  }
  if (has_nan && pass.has_nan) *pass.has_nan = 1;
}
