// Folds a run of voxels for GROUP neighbouring results along it, and the part that they share only once.
#pragma once
#include "line.cuh"
#include "monoid.cuh"

// Joins a run of `len` voxels to each of the results. `read` gives a value by its distance from the first one's start.
template <class Read>
INLINE void fold_run(Read read, int len, Value (&values)[GROUP]) {
  if (len < GROUP) {
#pragma unroll 1
    for (int step = 0; step < len; step++) {
#pragma unroll
      for (int j = 0; j < GROUP; j++) values[j] = join(values[j], read(step + j));
    }
    return;
  }
  Value head{}, tail{};
#pragma unroll 8
  for (int step = GROUP - 1; step < len; step++) head = join(head, read(step));
#pragma unroll
  for (int j = GROUP - 1; j >= 0; j--) {
    if (j < GROUP - 1) head = join(head, read(j));
    values[j] = join(values[j], head);
  }
#pragma unroll
  for (int j = 1; j < GROUP; j++) {
    tail = join(tail, read(len + j - 1));
    values[j] = join(values[j], tail);
  }
}

// Reads the values of a line. Inside the input or not, they are joined in the same order.
template <int AXIS, bool IS_INSIDE>
struct LineValues {
  const Line<AXIS>& line;

  INLINE Value operator()(int step) const {
    const Voxel voxel = line.template read<IS_INSIDE>(step);
    return lift(make_cell(voxel, voxel));
  }
};
