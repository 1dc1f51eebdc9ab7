// A frame's own variables and heap on the GPU: what support.h asks of a device. They lie in global memory.
#pragma once
#include "support.h"

// What the user's functions cannot be passed.
struct VoxlaneThread {
  char *variables, *heap;
  voxlane_word heap_bytes;
  voxlane_word *stop;
};

__device__ inline VoxlaneThread &voxlane_thread() {
  __shared__ VoxlaneThread threads[VOXLANE_THREADS];
  return threads[threadIdx.x];
}

__device__ inline char *voxlane_global(char *address) {
  __builtin_assume(__isGlobal(address));
  return address;
}

// The warp's last barrier comes before the user's code, so a thread may end there.
__device__ inline void voxlane_stop(int reason, voxlane_word value) {
  atomicMax(voxlane_thread().stop, VOXLANE_STOP_CODE(reason, value));
  asm volatile("exit;");
}

constexpr voxlane_word voxlane_nothingend = 0;

#define VOXLANE_VARIABLE(name, before) \
  constexpr voxlane_word name##at = before##end, name##end = name##at + VOXLANE_PADDED(name)
#define VOXLANE_LAST_VARIABLE(name) constexpr voxlane_word voxlane_bytes = name##end
#define VOXLANE_ENTER char *const voxlane_variables = voxlane_global(voxlane_thread().variables)
#define VOXLANE_PLACE(name) (voxlane_variables + name##at)
#define VOXLANE_TYPE(name) decltype(name)
// The host clears all variables before a launch.
#define VOXLANE_CLEAR(name)
#define VOXLANE_SET(name, value) memcpy(__builtin_assume_aligned(VOXLANE_PLACE(name), 16), (const void *)&value, sizeof name)

#define voxlane_heap() (voxlane_thread().heap)
#define voxlane_heap_bytes() (voxlane_thread().heap_bytes)
#define voxlane_log2(word) (63 - __clzll(word))
#define VOXLANE_SYSTEM_FREE(pointer) voxlane_stop(VOXLANE_BAD_FREE, 0)
#define VOXLANE_SYSTEM_REALLOC(pointer, bytes) (voxlane_stop(VOXLANE_BAD_FREE, 0), pointer)
