// Threads of a block that work on one thing together.
#pragma once
#include "keys.cuh"

// The block is cut into spans of SPAN threads, and every STRIDE-th thread of a span belongs to one team. Both are
// powers of two. Every thread of the block must take part in each call, and all of a team get the result.
template <int STRIDE, int SPAN>
struct Team {
  static constexpr int SIZE = SPAN / STRIDE;

  static INLINE int member() { return threadIdx.x % SPAN / STRIDE; }

  template <class T, class Join>
  static INLINE T join(T value, Join with) {
#pragma unroll
    for (int step = STRIDE; step < SPAN && step < 32; step *= 2) value = with(value, __shfl_xor_sync(~0u, value, step));
    return across_warps(value, with);
  }

  template <class T>
  static INLINE T sum(T value) {
    const auto add = [](T a, T b) { return a + b; };
#if __CUDA_ARCH__ >= 800
    if constexpr (sizeof(T) == 4 && STRIDE == 1 && SPAN >= 32) return across_warps(T(__reduce_add_sync(~0u, value)), add);
    else
#endif
      return join(value, add);
  }

  template <class T>
  static INLINE T least(T value) {
    return join(value, [](T a, T b) { return min(a, b); });
  }

  template <class T>
  static INLINE T most(T value) {
    return join(value, [](T a, T b) { return max(a, b); });
  }

 private:
  static INLINE u64 *parts() {
    __shared__ u64 memory[THREADS];
    return memory;
  }

  template <class T, class Join>
  static INLINE T across_warps(T value, Join with) {
    if constexpr (SPAN > 32 && SIZE > 1) {
      constexpr int STEP = STRIDE > 32 ? STRIDE : 32;
      T *all = reinterpret_cast<T *>(parts());
      __syncthreads();
      all[threadIdx.x] = value;
      __syncthreads();
      const T *own = all + threadIdx.x / SPAN * SPAN + threadIdx.x % STRIDE;
      value = own[0];
#pragma unroll
      for (int at = STEP; at < SPAN; at += STEP) value = with(value, own[at]);
    }
    return value;
  }
};
