// Reads runs of a window straight from the input, for the direct kernels.
#pragma once
#include "job.cuh"

// `len` neighbouring voxels along AXIS, from position `corner` of the window of the result at `at`.
template <int AXIS>
struct Line {
  const Place& place;
  const Element* input;
  const MaskElement* mask;
  // Whether the line meets the input, and whether it lies wholly inside.
  bool meets = true, is_inside;
  Index first;

  INLINE Line(const Place& place, const Index (&at)[3], const int (&corner)[3], int len) : place(place) {
    constexpr int centre[] = {CENTRE};
    Index source[3] = {};
    for (int axis = 0; axis < 3; axis++) {
      if (axis == AXIS) continue;
      const Index mapped = place.source(axis, at[axis], corner[axis]);
      meets &= mapped >= 0;
      source[axis] = max(mapped, Index(0));
    }
    first = Index(place.job.start[AXIS]) + at[AXIS] + corner[AXIS] - centre[AXIS];
    is_inside = meets && first >= 0 && first + len <= Index(place.job.size[AXIS]);
    input = advance(place.input, Place::offset(place.job.input, source[0], source[1], source[2]));
    mask = advance(place.mask, Place::offset(place.job.mask, source[0], source[1], source[2]));
  }

  template <bool IS_INSIDE>
  INLINE Voxel read(int step) const {
    const Index mapped = IS_INSIDE ? first + step : map_border<BORDER>(first + step, Index(place.job.size[AXIS]));
    const Index at = IS_INSIDE ? mapped : max(mapped, Index(0));
    const Key element = __ldg(advance(input, at * Index(place.job.input.strides[AXIS])));
    const MaskElement set = MASK_BYTES ? __ldg(advance(mask, at * Index(place.job.mask.strides[AXIS]))) : 0;
    return classify(place.job, element, set, IS_INSIDE || (meets && mapped >= 0));
  }
};
