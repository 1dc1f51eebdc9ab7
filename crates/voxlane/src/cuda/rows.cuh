// An array as rows along its last axis. Mirrors array/rows.rs.
#pragma once
#include "keys.cuh"

struct Rows {
  u64 address, width;
  i64 step;
  u64 ndim, shape[8];
  i64 strides[8];

  // The address of an element. A launch covers fewer than 2^32 rows.
  INLINE u64 at(u32 row, u64 x) const {
    u64 found = address + x * step;
    for (int axis = int(ndim) - 1; axis > 0; axis--) found += row % u32(shape[axis]) * strides[axis], row /= u32(shape[axis]);
    return found + row * strides[0];
  }
};

INLINE u32 thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }
