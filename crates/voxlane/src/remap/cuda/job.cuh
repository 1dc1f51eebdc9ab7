// What the kernels of a remapping are given. Mirrors RemapLaunch in mod.rs.
#pragma once
#include "mask.cuh"

// Dense frames, `step` bytes apart.
struct FrameArray {
  u64 address;
  i64 step;

  template <class T>
  INLINE const T *of(u32 frame) const { return reinterpret_cast<const T *>(address + frame * step); }
};

struct RemapLaunch {
  FrameArray values, mask, weights;
  u64 output, fill;
  // Each kernel says what its tables hold.
  u64 tables[4];
  u32 frames, samples, cells;
  // The blocks that share a frame.
  u32 parts;

  template <class T>
  INLINE T *table(int number) const { return reinterpret_cast<T *>(tables[number]); }

  INLINE bool is_kept(u32 frame, u32 sample) const { return !MASK_BYTES || is_set(__ldg(mask.of<MaskElement>(frame) + sample)); }
};
