// Threads of a block that work on one thing together.
#pragma once
#include "keys.cuh"

// The block is cut into spans of SPAN threads, and every STRIDE-th thread of a span belongs to one team. Both are
// powers of two. Every thread of the block must take part in each call, and all of a team get the result.
template <int STRIDE, int SPAN>
struct Team {
  static constexpr int SIZE = SPAN / STRIDE;

  static INLINE int member() { return threadIdx.x % SPAN / STRIDE; }

  template <class T>
  static INLINE T sum(T value) { return join<Sum>(value); }

  template <class T>
  static INLINE T least(T value) { return join<Least>(value); }

  template <class T>
  static INLINE T most(T value) { return join<Most>(value); }

 private:
  enum Join { Sum, Least, Most };

  template <Join HOW, class T>
  static INLINE T with(T a, T b) {
    if constexpr (HOW == Sum) return a + b;
    else return HOW == Least ? min(a, b) : max(a, b);
  }

  // Among the members in so many neighbouring lanes.
  template <Join HOW, int LANES, class T>
  static INLINE T in_warp(T value) {
#if __CUDA_ARCH__ >= 800
    constexpr bool IS_WHOLE = STRIDE == 1 && (LANES == 32 || (HOW != Sum && SPAN > 32)), IS_INTEGER = T(0.5) == 0;
    if constexpr (IS_WHOLE && IS_INTEGER && sizeof(T) == 4) {
      return HOW == Sum ? __reduce_add_sync(~0u, value) : HOW == Least ? __reduce_min_sync(~0u, value) : __reduce_max_sync(~0u, value);
    } else if constexpr (IS_WHOLE && IS_INTEGER && sizeof(T) == 8 && HOW == Sum) {
      // In three parts, each with room for the carries.
      constexpr u32 PART = (1 << 27) - 1;
      const u64 low = in_warp<HOW, LANES>(u32(value) & PART), middle = in_warp<HOW, LANES>(u32(u64(value) >> 27) & PART);
      return T(low + (middle << 27) + (u64(in_warp<HOW, LANES>(u32(u64(value) >> 54))) << 54));
    } else if constexpr (IS_WHOLE && IS_INTEGER && sizeof(T) == 8 && T(-1) > 0) {
      const u32 high = in_warp<HOW, LANES>(u32(value >> 32));
      return T(high) << 32 | in_warp<HOW, LANES>(u32(value >> 32) == high ? u32(value) : HOW == Least ? ~0u : 0u);
    } else
#endif
    {
#pragma unroll
      for (int step = STRIDE; step < LANES; step *= 2) value = with<HOW, T>(value, __shfl_xor_sync(~0u, value, step));
      return value;
    }
  }

  static INLINE u64 *parts() {
    __shared__ u64 memory[THREADS];
    return memory;
  }

  template <Join HOW, class T>
  static INLINE T join(T value) {
    value = in_warp<HOW, (SPAN < 32 ? SPAN : 32)>(value);
    if constexpr (SPAN > 32 && SIZE > 1) {
      constexpr int GAP = STRIDE > 32 ? STRIDE : 32;
      T *all = reinterpret_cast<T *>(parts());
      __syncthreads();
      if constexpr (STRIDE == 1 && SPAN >= 256) {
        // Each warp joins the results of all, of which every lane takes one.
        if (threadIdx.x % 32 == 0) all[threadIdx.x / 32] = value;
        __syncthreads();
        return in_warp<HOW, SPAN / 32>(all[threadIdx.x / SPAN * (SPAN / 32) + threadIdx.x % (SPAN / 32)]);
      } else {
        all[threadIdx.x] = value;
        __syncthreads();
        const T *own = all + threadIdx.x / SPAN * SPAN + threadIdx.x % STRIDE;
        value = own[0];
#pragma unroll
        for (int at = GAP; at < SPAN; at += GAP) value = with<HOW, T>(value, own[at]);
      }
    }
    return value;
  }
};
