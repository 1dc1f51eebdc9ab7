// The user's function as the CPU calls it.
#define _GNU_SOURCE
#define _USE_MATH_DEFINES
#include <stddef.h>

#ifdef _WIN32
#define VOXLANE_EXPORT __declspec(dllexport)
#else
#define VOXLANE_EXPORT __attribute__((__visibility__("default")))
#endif

#if VOXLANE_FRAME
#include "voxlane_support.h"

// Mirrors cpu.rs.
struct voxlane_call {
  const float *pixels;
  // Room for the pixels in the type that `frame` takes.
  VOXLANE_PIXEL *copy;
  const float *params;
  char *heap;
  voxlane_word heap_bytes;
  int height, width;
  // Whether the variables and the heap stay as this thread's last call left them.
  int carries;
  int wants_digest;
  voxlane_word digest, stop;
};

// A thread runs one frame at a time. As each variable stays an object of its own, it is optimised as it would be natively.
#define VOXLANE_VARIABLE(name, before) \
  static _Thread_local _Alignas(16) _Alignas(__alignof__(name)) char name##own[VOXLANE_PADDED(name)]
#define VOXLANE_LAST_VARIABLE(name)
#define VOXLANE_ENTER
#define VOXLANE_PLACE(name) name##own
#define VOXLANE_TYPE(name) __typeof__(name)
#define VOXLANE_CLEAR(name) __builtin_memset(name##own, 0, sizeof name)
#define VOXLANE_SET(name, value) __builtin_memcpy(name##own, (const void *)&value, sizeof name)

#if VOXLANE_CAN_STOP
#include <setjmp.h>
static _Thread_local jmp_buf voxlane_exit;
static _Thread_local struct voxlane_call *voxlane_current;

__attribute__((__noreturn__, __cold__)) static void voxlane_stop(int reason, voxlane_word value) {
  voxlane_current->stop = VOXLANE_STOP_CODE(reason, value);
  longjmp(voxlane_exit, 1);
}

#define voxlane_heap() (voxlane_current->heap)
#define voxlane_heap_bytes() (voxlane_current->heap_bytes)
#define voxlane_log2(word) (63 - __builtin_clzll(word))
#define VOXLANE_SYSTEM_FREE __builtin_free
#define VOXLANE_SYSTEM_REALLOC __builtin_realloc
#endif

#include "voxlane_source.c"

_Static_assert(__builtin_types_compatible_p(__typeof__(frame),
                                            void(VOXLANE_CONST VOXLANE_PIXEL *, int, int, const float *, VOXLANE_RESULT *)), "");

static inline VOXLANE_PIXEL voxlane_narrowed(float value) {
  union { float real; unsigned bits; } shifted = {value + VOXLANE_SHIFT};
  return VOXLANE_HAS_WHOLE_PIXELS ? shifted.bits : 0;
}

// Fills the copy. Returns the code of a stop if its type cannot hold a pixel.
static inline voxlane_word voxlane_copy(const float *__restrict__ from, VOXLANE_PIXEL *__restrict__ to, size_t count) {
  if (!VOXLANE_HAS_WHOLE_PIXELS) return __builtin_memcpy(to, from, 4 * count), 0;
  int differs = 0;
  for (size_t i = 0; i < count; i++) differs |= (to[i] = voxlane_narrowed(from[i])) != from[i];
  if (!differs) return 0;
  while (*to == *from) to++, from++;
  union { float real; unsigned bits; } misfit = {*from};
  return VOXLANE_STOP_CODE(VOXLANE_MISFIT, misfit.bits);
}

// A function that calls setjmp is hardly optimised, so this one stays apart.
__attribute__((__noinline__)) static void voxlane_run(VOXLANE_CONST VOXLANE_PIXEL *pixels, int height, int width,
                                                      const float *params, VOXLANE_RESULT *__restrict__ out) {
  frame(pixels, height, width, params, out);
}

VOXLANE_EXPORT void voxlane_entry(struct voxlane_call *call, VOXLANE_RESULT *out) {
#if VOXLANE_HAS_WHOLE_PIXELS || VOXLANE_WRITES_PIXELS
  if ((call->stop = voxlane_copy(call->pixels, call->copy, (size_t)call->height * call->width))) return;
#define VOXLANE_GIVEN call->copy
#else
#define VOXLANE_GIVEN call->pixels
#endif
#if VOXLANE_CAN_STOP
  voxlane_current = call;
  if (setjmp(voxlane_exit)) return;
#endif
#if VOXLANE_HAS_VARIABLES
  if (!call->carries) voxlane_reset();
#endif
  voxlane_run(VOXLANE_GIVEN, call->height, call->width, call->params, out);
#if VOXLANE_IS_WATCHED
  if (call->wants_digest) call->digest = voxlane_digest();
#endif
}

#else

#include "voxlane_source.c"

_Static_assert(__builtin_types_compatible_p(__typeof__(pixel), float(float, int, int, const float *)), "");

// Everything is inlined into the loop, so that it can become vector code.
VOXLANE_EXPORT __attribute__((__flatten__))
void voxlane_entry(float *__restrict__ row, int y, int width, const float *__restrict__ params) {
  for (int x = 0; x < width; x++) row[x] = pixel(row[x], y, x, params);
}

#endif
