// The user's function as the CPU calls it. Every name is prefixed, because the user's macros are still defined.
#include "voxlane_source.c"

#if VOXLANE_FRAME

_Static_assert(__builtin_types_compatible_p(__typeof__(frame), void(const float *, int, int, const float *, float *)), "");

__attribute__((__visibility__("default")))
void voxlane_entry(const float *voxlane_pixels, int voxlane_height, int voxlane_width, const float *voxlane_params,
                   float *__restrict__ voxlane_out) {
  frame(voxlane_pixels, voxlane_height, voxlane_width, voxlane_params, voxlane_out);
}

#else

_Static_assert(__builtin_types_compatible_p(__typeof__(pixel), float(float, int, int, const float *)), "");

// Everything is inlined into the loop, so that it can become vector code.
__attribute__((__visibility__("default"), __flatten__))
void voxlane_entry(float *__restrict__ voxlane_row, int voxlane_y, int voxlane_width,
                   const float *__restrict__ voxlane_params) {
  for (int voxlane_x = 0; voxlane_x < voxlane_width; voxlane_x++)
    voxlane_row[voxlane_x] = pixel(voxlane_row[voxlane_x], voxlane_y, voxlane_x, voxlane_params);
}

#endif
