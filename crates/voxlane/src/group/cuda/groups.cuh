// Where the values of each group lie, and reading them as keys. Mirrors groups.rs and cpu/reader.rs.
#pragma once
#include "mask.cuh"

// Counts within a group.
#if WIDE
using Index = i64;
#else
using Index = int;
#endif

// Strides count bytes.
struct Axis {
  i64 len, data, mask, weight;
};

// Mirrors clip.rs.
struct Clipping {
  u64 kept, drawn, flag;
};

// The keys from `low` to `high`. In memory, zeros stand for all finite values.
struct ClipBounds {
  Key low, high;

  static INLINE ClipBounds load(u64 array, i64 number) {
    constexpr Key LARGEST = !IS_FLOAT ? KEY_MAX : Key(KEY_BITS == 32 ? 0xff7fffffull : 0xffefffffffffffffull);
    const Key *own = entry(array, number);
    return ClipBounds{own[0], own[1] ^ KEY_MAX}.within({LARGEST ^ KEY_MAX, LARGEST});
  }

  INLINE void store(u64 array, i64 number) const {
    Key *own = entry(array, number);
    own[0] = low, own[1] = high ^ KEY_MAX;
  }

  static INLINE Key *entry(u64 array, i64 number) { return reinterpret_cast<Key *>(array + 2 * sizeof(Key) * number); }
  INLINE ClipBounds within(ClipBounds other) const { return {max(low, other.low), min(high, other.high)}; }
  INLINE bool contains(Key key) const { return low <= key && key <= high; }
};

struct Groups {
  u64 data, mask, indices;
  // The boxes' corners and, unless they are all in their order, their rows.
  const CORNER *corners;
  const i64 *rows;
  i64 boxes, first_slot, first_index, first, count;
  Clipping clipping;
  Axis batch[8], inner[8];
};

struct Group {
  u64 data, mask;
  i64 slot, index;
  // The number of values, and the lengths along the inner axes, which are at least 1.
  Index len = 1, lens[INNER_AXES];
  ClipBounds bounds{KEY_MAX, 0};

  // The group with this number among those that are meant; an empty one beyond them.
  INLINE Group(const Groups &groups, i64 number)
      : data(groups.data), mask(groups.mask), slot(groups.first_slot), index(groups.first_index) {
    const bool is_empty = number >= groups.count;
    number = groups.first + (is_empty ? 0 : number);
    if (IS_CLIPPED && !is_empty) bounds = ClipBounds::load(groups.clipping.kept, number);
    const i64 box = !HAS_BOXES ? 0 : BATCH_AXES > 0 ? number % groups.boxes : number;
    if (HAS_BOXES) {
      slot += groups.rows ? groups.rows[box] : box;
      if (BATCH_AXES > 0) number /= groups.boxes;
    }
#pragma unroll
    for (int axis = 0; axis < INNER_AXES; axis++) {
      i64 own = groups.inner[axis].len;
      if (HAS_BOXES) {
        const CORNER *corner = groups.corners + 2 * INNER_AXES * box + axis;
        index += step(groups.inner[axis], corner[0]);
        own = corner[INNER_AXES] - corner[0];
      }
      len *= own, lens[axis] = max(own, 1ll);
    }
#pragma unroll
    for (int axis = BATCH_AXES - 1; axis >= 0; axis--) {
      const i64 rest = axis > 0 ? number / groups.batch[axis].len : 0;
      slot += step(groups.batch[axis], number - rest * groups.batch[axis].len);
      number = rest;
    }
    // A group whose rounds are over is not read again.
    if (is_empty || (IS_CLIPPED && !PROPAGATE && bounds.low > bounds.high)) len = 0;
  }

 private:
  INLINE i64 step(const Axis &axis, i64 steps) {
    data += axis.data * steps;
    mask += axis.mask * steps;
    return axis.weight * steps;
  }
};

// What values are compared as. A float is itself, as making its key takes longer than all that a mean does with it.
#if IS_FLOAT
using Ordered = Real;

INLINE Ordered ordered_of(Key bits) { return KEY_BITS == 64 ? Real(__longlong_as_double(bits)) : Real(__uint_as_float(u32(bits))); }
INLINE double value_of(Ordered value) { return value; }

// The largest for a NaN; that of 0 for -0.
INLINE Key key_of(Ordered value) {
  if (KEY_BITS == 64) return value != value ? KEY_MAX : key_of(Key(__double_as_longlong(value + 0.0)));
  // The sum is 0 for -0, and the one NaN that the GPU makes has all bits but the sign.
  const int sum = __float_as_int(value + 0.0f);
  return u32(sum ^ ((sum >> 31) | 0x80000000));
}

// Of the values that are added. With none, they lie beyond all numbers.
struct Extremes {
  Ordered low = __int_as_float(0x7f800000), high = -low;
  bool has_nan = false;

  INLINE void add(Ordered value, bool takes_part = true) {
    if (KEY_BITS == 32) low = fminf(low, value), high = fmaxf(high, value);
    else low = value < low ? value : low, high = value > high ? value : high;
    has_nan |= PROPAGATE && takes_part && value != value;
  }

  INLINE Key least() const { return key_of(low); }
  INLINE Key most() const { return has_nan ? KEY_MAX : key_of(high); }
};
#else
using Ordered = Key;

INLINE Ordered ordered_of(Key bits) { return key_of(bits); }

struct Extremes {
  Key low = KEY_MAX, high = 0;

  INLINE void add(Key key) { low = min(low, key), high = max(high, key); }
  INLINE Key least() const { return low; }
  INLINE Key most() const { return high; }
};
#endif

// The bits of a value and of its mask, as they come from memory.
struct Loaded {
  Element element;
  MaskElement mask;

  INLINE Ordered ordered() const { return ordered_of(widen(element)); }
  INLINE Key key() const { return IS_FLOAT ? key_of(ordered()) : Key(ordered()); }
  INLINE bool takes_part() const { return (!MASK_BYTES || is_set(mask)) && (PROPAGATE || ordered() == ordered()); }

  // A NaN that spreads is not clipped.
  INLINE bool takes_part_in(const Group &group) const {
    return takes_part() && (!IS_CLIPPED || group.bounds.contains(key()) || ordered() != ordered());
  }
};

// Walks over every `stride`-th value of a group, in C order.
struct Walk {
  Index at[INNER_AXES], steps[INNER_AXES];
  // The addresses of the value and its mask, and how far they move in a step without a carry.
  u64 data, mask;
  i64 data_step = 0, mask_step = 0;
  // How many values it meets.
  Index len;

  INLINE Walk(const Groups &groups, const Group &group, Index first, Index stride)
      : data(group.data), mask(group.mask), len(first < group.len ? (group.len - 1 - first) / stride + 1 : 0) {
#pragma unroll
    for (int axis = INNER_AXES - 1; axis >= 0; axis--) {
      at[axis] = axis > 0 ? first % group.lens[axis] : first, first /= group.lens[axis];
      steps[axis] = axis > 0 ? stride % group.lens[axis] : stride, stride /= group.lens[axis];
      const Axis &own = groups.inner[axis];
      data += at[axis] * own.data, mask += at[axis] * own.mask;
      data_step += steps[axis] * own.data, mask_step += steps[axis] * own.mask;
    }
  }

  INLINE void advance(const Groups &groups, const Group &group) {
    data += data_step, mask += mask_step;
    bool carry = false;
#pragma unroll
    for (int axis = INNER_AXES - 1; axis > 0; axis--) {
      at[axis] += steps[axis] + carry;
      carry = at[axis] >= group.lens[axis];
      const Axis &own = groups.inner[axis], &slower = groups.inner[axis - 1];
      const i64 data_back = slower.data - group.lens[axis] * own.data, mask_back = slower.mask - group.lens[axis] * own.mask;
      if (carry) at[axis] -= group.lens[axis], data += data_back, mask += mask_back;
    }
    at[0] += steps[0] + carry;
  }

  INLINE Loaded load() const {
    return {__ldg(reinterpret_cast<const Element *>(data)),
            MASK_BYTES ? __ldg(reinterpret_cast<const MaskElement *>(mask)) : MaskElement(0)};
  }

  // What the weights give, in a type that holds it.
  template <class T>
  INLINE T weighed(const Groups &groups, const Group &group) const {
    T index = group.index;
#pragma unroll
    for (int axis = 0; axis < INNER_AXES; axis++) index += T(at[axis]) * T(groups.inner[axis].weight);
    return index;
  }

  INLINE u64 index(const Groups &groups, const Group &group) const {
    const i64 index = weighed<i64>(groups, group);
    return groups.indices ? reinterpret_cast<const u64 *>(groups.indices)[index] : index;
  }
};
