// As much of CUDA as frame.cu uses, so that a C++ compiler can build the GPU's very text. Each thread is one of the
// system's, and the blocks run one after another.
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static
#define __builtin_assume(condition)

struct Index { unsigned x; };
static thread_local Index threadIdx, blockIdx;
static pthread_barrier_t warps[32];

template <class T> T __ldg(const T *address) { return *address; }
inline unsigned min(unsigned a, unsigned b) { return a < b ? a : b; }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline int __clzll(long long word) { return __builtin_clzll(word); }
inline void __syncwarp() { pthread_barrier_wait(&warps[threadIdx.x / 32]); }

inline unsigned long long __shfl_sync(unsigned, unsigned long long value, int lane) {
  static unsigned long long values[1024];
  values[threadIdx.x] = value;
  __syncwarp();
  value = values[threadIdx.x / 32 * 32 + lane];
  __syncwarp();
  return value;
}

inline bool __any_sync(unsigned all, bool holds) {
  bool any = false;
  for (int lane = 0; lane < 32; lane++) any |= __shfl_sync(all, holds, lane);
  return any;
}

inline void atomicMax(unsigned long long *address, unsigned long long value) {
  unsigned long long known = 0;
  while (known < value && !__atomic_compare_exchange_n(address, &known, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {}
}

#include "frame.cu"

struct Start { const CodeLaunch *job; unsigned block, thread; };

extern "C" void launch(const CodeLaunch *job, unsigned blocks) {
  for (auto &warp : warps) pthread_barrier_init(&warp, nullptr, 32);
  for (unsigned block = 0; block < blocks; block++) {
    pthread_t threads[THREADS];
    Start starts[THREADS];
    for (unsigned i = 0; i < THREADS; i++) {
      starts[i] = {job, block, i};
      pthread_create(&threads[i], nullptr, [](void *given) -> void * {
        const Start &start = *(Start *)given;
        blockIdx.x = start.block, threadIdx.x = start.thread;
        kernel(*start.job);
        return nullptr;
      }, &starts[i]);
    }
    for (auto thread : threads) pthread_join(thread, nullptr);
  }
}
