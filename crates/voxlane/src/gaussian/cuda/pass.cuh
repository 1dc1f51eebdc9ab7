// What the kernels of a filter are given, and what they share. Mirrors Pass in passes.rs, and the sums of taps.rs.
#pragma once
#include "headroom.cuh"

using Sum = SUM_TYPE;
using Output = OUTPUT_TYPE;

// The longest half of a kernel that is unrolled, with its weights in the parameter.
constexpr int UNROLLED = 32;

// An array along the batch, z, y and x. Strides count bytes.
struct Array {
  u64 address;
  i64 strides[4];

  INLINE u64 row(i64 batch, i64 z, i64 y) const { return address + batch * strides[0] + z * strides[1] + y * strides[2]; }
};

struct Weights {
  union {
    Sum few[UNROLLED + 1];
    double room[UNROLLED + 1];
  };
  const Sum *many;
};

struct Pass {
  Array from, mask, to;
  // The input's lengths, and where the result's first voxel lies in it, which may be outside.
  i64 whole[4], start[4];
  // The result's lengths, and the blocks along each.
  u32 shape[4], blocks[4];
  double outside;
  // What restores the results of values that were shrunk.
  double unit;
  u64 fill;
  // Raised if a result is NaN, unless it is null.
  u32 *has_nan;
  Weights weights[2];
};

struct __align__(16) Four {
  Sum values[4];
};

template <int N, class Load>
INLINE void load_all(Load load, int first, Sum (&values)[N]) {
#pragma unroll
  for (int i = 0; i < N; i += 4) {
    const Four four = load(first + i);
#pragma unroll
    for (int k = 0; k < 4; k++) values[i + k] = four.values[k];
  }
}

// Filters N results. `load(first)` gives four inputs from `first` on, counted from the first result. That is a multiple
// of 4, and they stay within R rounded up to 4, or to 8 beyond UNROLLED.
template <int R, bool IS_ODD, int N, class Load>
INLINE void filter(const Weights &weights, Load load, Sum (&sums)[N]) {
  constexpr int STEP = R > UNROLLED ? 8 : 4, REACH = (R + STEP - 1) / STEP * STEP;
  const auto add = [](Sum weight, Sum after, Sum before, Sum sum) { return fma(weight, IS_ODD ? after - before : after + before, sum); };
#pragma unroll
  for (int i = 0; i < N; i++) sums[i] = 0;
  if constexpr (R <= UNROLLED) {
    Sum values[N + 2 * REACH];
    load_all(load, -REACH, values);
#pragma unroll
    for (int i = 0; i < N; i++) {
#pragma unroll
      for (int k = R; k > 0; k--) sums[i] = add(weights.few[k], values[REACH + i + k], values[REACH + i - k], sums[i]);
      sums[i] = fma(weights.few[0], values[REACH + i], sums[i]);
    }
  } else {
#pragma unroll 1
    for (int far = REACH; far > 0; far -= STEP) {
      Sum before[N + STEP], after[N + STEP];
      load_all(load, -far, before), load_all(load, far - STEP, after);
#pragma unroll
      for (int k = 0; k < STEP; k++) {
        if (far - k > R) continue;
        const Sum weight = __ldg(weights.many + (far - k));
#pragma unroll
        for (int i = 0; i < N; i++) sums[i] = add(weight, after[i + STEP - k], before[i + k], sums[i]);
      }
    }
    Sum middle[N];
    load_all(load, 0, middle);
#pragma unroll
    for (int i = 0; i < N; i++) sums[i] = fma(__ldg(weights.many), middle[i], sums[i]);
  }
}

INLINE void store_fill(const Pass &pass, u64 address) {
  *reinterpret_cast<Output *>(address) = !OUTPUT_IS_FLOAT ? Output(pass.fill) : sizeof(Output) == 4 ? Output(__uint_as_float(pass.fill)) : Output(__longlong_as_double(pass.fill));
}

INLINE void store(const Pass &pass, u64 address, Sum value) {
  if (RESTORES) value = restored(value, Sum(pass.unit));
  Output *to = reinterpret_cast<Output *>(address);
#if OUTPUT_IS_FLOAT
  *to = sizeof(Sum) == 8 && value != value ? Output(not_a_number()) : Output(value);
#else
  constexpr Output LEAST = Output(-1) < 0 ? Output(1ull << (8 * sizeof(Output) - 1)) : 0, MOST = Output(~LEAST);
  *to = value != value ? Output(pass.fill) : value >= Sum(MOST) ? MOST : value <= Sum(LEAST) ? LEAST : Output(rint(value));
#endif
}

// The block's index along each axis, of which FIRST changes fastest.
template <int FIRST>
INLINE void find_block(const Pass &pass, u32 (&index)[4]) {
  u32 rest = blockIdx.x / pass.blocks[FIRST];
  index[FIRST] = blockIdx.x - rest * pass.blocks[FIRST];
#pragma unroll
  for (int axis = 3; axis >= 0; axis--) {
    if (axis == FIRST) continue;
    const u32 next = rest < pass.blocks[axis] ? 0 : rest / pass.blocks[axis];
    index[axis] = rest - next * pass.blocks[axis], rest = next;
  }
}
