// What a translated program needs on both devices. Each device adds, for a variable of which a frame has its own:
//
//   VOXLANE_VARIABLE(name, before)   makes room for it, 16-byte aligned and padded, after the variable `before`
//   VOXLANE_LAST_VARIABLE(name)      follows the last of those
//   VOXLANE_ENTER                    begins a function that uses any
//   VOXLANE_PLACE(name)              its address
//   VOXLANE_TYPE(name)               its type
//   VOXLANE_CLEAR(name)              makes it zero
//   VOXLANE_SET(name, value)         copies the bytes of another variable to it
//
// and what heap.c calls. `voxlane_stop(reason, value)` ends the frame.

typedef unsigned long long voxlane_word;

#define VOXLANE_OWN(name) (*(VOXLANE_TYPE(name) *)VOXLANE_PLACE(name))
#define VOXLANE_PADDED(name) ((sizeof name + 15) / 16 * 16)

// Why a frame gave no results. Mirrors stop.rs.
#define VOXLANE_STRAY 1
#define VOXLANE_EXIT 2
#define VOXLANE_ABORT 3
#define VOXLANE_BAD_FREE 4
#define VOXLANE_OUT_OF_HEAP 5
#define VOXLANE_MISFIT 6
#define VOXLANE_STOP_CODE(reason, value) ((voxlane_word)(reason) << 56 | (value))

// Reads whole words.
static inline voxlane_word voxlane_hash(voxlane_word hash, const void *from, voxlane_word bytes) {
  for (voxlane_word i = 0; i < (bytes + 7) / 8; i++) {
    hash = (hash ^ ((const volatile voxlane_word *)from)[i]) * 0x9e3779b97f4a7c15ULL;
    hash ^= hash >> 32;
  }
  return hash;
}

// Added to a whole number from 0 to 65535, this leaves it in the lowest bits. A cast would be undefined for other values.
#define VOXLANE_SHIFT 0x1p23f
