// What every kernel of `local` shares: its parameter, its place in the arrays, and reading and writing voxels.
#pragma once
#include "border.cuh"
#include "mask.cuh"

// Coordinates and offsets within one item of the batch.
#if WIDE_INDEX
using Index = i64;
#else
using Index = int;
#endif

// Mirrors parameter.rs. Strides count elements.
struct Array {
  u64 address;
  i64 strides[3], batch_strides[5];
};

struct WindowLaunch {
  Array input, mask, outputs[8];
  // The input's shape, where the outputs start in it, and their shape.
  i64 size[3], start[3], shape[3];
  i64 tiles[3], batch[5];
  // The planes of a tile, and how far before the outputs the first tile starts along the axis of the runs.
  i64 depth, phase;
  u64 fills[8], cval, ddof;
  // The kernel's table, and the flag that tells of an overflow.
  u64 table, overflow;
};

// `first + offset` in one instruction; left to itself, the compiler reorders the sum into four.
template <class T>
INLINE T* advance(T* first, Index offset) {
  if (WIDE_INDEX) return first + offset;
  T* sum;
  asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(sum) : "r"(int(offset)), "n"(int(sizeof(T))), "l"(first));
  __builtin_assume(__isGlobal(sum));
  return sum;
}

// The block's tile.
struct Place {
  const WindowLaunch& job;
  // Where it starts in the outputs.
  Index z, y, x;
  const Element* __restrict__ input;
  const MaskElement* __restrict__ mask;
  i64 item[OUTPUTS];

  INLINE explicit Place(const WindowLaunch& job) : job(job), item{} {
    u32 number = blockIdx.x;
    const auto take = [&number](i64 count) {
      const u32 index = number % u32(count);
      number /= u32(count);
      return index;
    };
    x = Index(take(job.tiles[2])) * TILE_X;
    y = Index(take(job.tiles[1])) * TILE_Y;
    z = Index(BATCH_AXES ? take(job.tiles[0]) : number) * Index(job.depth);
    enter(number);
  }

  // The start of an item of the batch, which counts in C order.
  INLINE Place(const WindowLaunch& job, u32 number) : job(job), z(0), y(0), x(0), item{} {
    enter(number);
  }

  INLINE void enter(u32 number) {
    input = reinterpret_cast<const Element*>(job.input.address);
    mask = reinterpret_cast<const MaskElement*>(job.mask.address);
#pragma unroll
    for (int axis = BATCH_AXES - 1; axis >= 0; axis--) {
      const i64 index = number % u32(job.batch[axis]);
      number /= u32(job.batch[axis]);
      input += index * job.input.batch_strides[axis];
      mask += index * job.mask.batch_strides[axis];
#pragma unroll
      for (int output = 0; output < OUTPUTS; output++) item[output] += index * job.outputs[output].batch_strides[axis];
    }
  }

  // The input's index along `axis` for position `in_box` of the window of the result at `at`, or -1.
  INLINE Index source(int axis, Index at, Index in_box) const {
    constexpr int centre[] = {CENTRE};
    return map_border<BORDER>(Index(job.start[axis]) + at + in_box - centre[axis], Index(job.size[axis]));
  }

  // Whether `len` voxels along `axis`, from the start of the window of the result at `at`, lie inside the input.
  INLINE bool is_inside(int axis, Index at, Index len) const {
    constexpr int centre[] = {CENTRE};
    const Index first = Index(job.start[axis]) + at - centre[axis];
    return first >= 0 && first + len <= Index(job.size[axis]);
  }

  static INLINE Index offset(const Array& array, Index z, Index y, Index x) {
    return z * Index(array.strides[0]) + y * Index(array.strides[1]) + x * Index(array.strides[2]);
  }

  INLINE bool holds(Index z, Index y, Index x) const {
    return z < Index(job.shape[0]) && y < Index(job.shape[1]) && x < Index(job.shape[2]);
  }

  // Whether the mask lets a voxel of the outputs have a result.
  INLINE bool is_wanted(Index z, Index y, Index x) const {
    if (!MASK_BYTES) return true;
    return is_set(mask[offset(job.mask, Index(job.start[0]) + z, Index(job.start[1]) + y, Index(job.start[2]) + x)]);
  }

  template <class Bits>
  INLINE void store(int output, Index z, Index y, Index x, bool is_empty, Bits bits) const {
    Bits* first = reinterpret_cast<Bits*>(job.outputs[output].address) + item[output];
    *advance(first, offset(job.outputs[output], z, y, x)) = is_empty ? Bits(job.fills[output]) : bits;
  }

  // Every NaN gets the same bits, as on the CPU.
  template <bool MAY_BE_NAN = true>
  INLINE void store_real(int output, Index z, Index y, Index x, bool is_empty, Real value) const {
    const bool is_nan = MAY_BE_NAN && value != value;
    if (sizeof(Real) == 4) {
      store<u32>(output, z, y, x, is_empty, is_nan ? 0x7fc00000 : __float_as_uint(value));
    } else {
      store<u64>(output, z, y, x, is_empty, __double_as_longlong(is_nan ? not_a_number() : value));
    }
  }

  INLINE void store_key(int output, Index z, Index y, Index x, bool is_empty, Key key) const {
    const Key bits = bits_of(key), nan = Key(KEY_BITS == 64 ? 0x7ff8000000000000 : 0x7fc00000);
    store<Widened>(output, z, y, x, is_empty, is_nan(bits) ? nan : bits);
  }
};

struct Voxel {
  Key key;
  // Whether it is counted. A NaN that spreads is.
  bool counts;
  bool spreads;
};

// A voxel from what was loaded for it, which means nothing if it is outside.
INLINE Voxel classify(const WindowLaunch& job, Key element, MaskElement mask, bool is_inside) {
  const bool is_constant = BORDER == CONSTANT && !is_inside;
  const Key bits = is_constant ? Key(job.cval) : widen(element);
  const bool is_there = is_constant || ((BORDER != DROP || is_inside) && (!MASK_BYTES || is_set(mask)));
  return {key_of(bits), is_there && (PROPAGATE || !is_nan(bits)), PROPAGATE && is_there && is_nan(bits)};
}

// The voxel at these indices of the input, where -1 is outside.
INLINE Voxel read_voxel(const Place& place, Index z, Index y, Index x) {
  const bool is_inside = (z | y | x) >= 0;
  const Key element = is_inside ? __ldg(place.input + Place::offset(place.job.input, z, y, x)) : 0;
  const MaskElement set = MASK_BYTES && is_inside ? __ldg(place.mask + Place::offset(place.job.mask, z, y, x)) : 0;
  return classify(place.job, element, set, is_inside);
}
