// Where the values of each group lie, and reading them as keys. Mirrors groups.rs and cpu/reader.rs.
#pragma once
#include "mask.cuh"

// Holds the lengths and strides within a group. A product of two narrow numbers is one instruction.
#if WIDE
using Index = i64;
#else
using Index = int;
#endif

// Strides count bytes.
struct Axis {
  i64 len, data, mask, weight;
};

struct Groups {
  u64 data, mask, indices;
  // The boxes' corners and, unless they are all in their order, their rows.
  const i64 *corners, *rows;
  i64 boxes, first_slot, first_index, first, count;
  Axis batch[8], inner[8];
};

struct Group {
  u64 data, mask;
  i64 slot, index;
  // The first is 0 in an empty group, and no other is.
  Index lens[INNER_AXES];

  // The group with this number among those that are meant; an empty one beyond them.
  INLINE Group(const Groups &groups, i64 number)
      : data(groups.data), mask(groups.mask), slot(groups.first_slot), index(groups.first_index) {
    bool is_empty = number >= groups.count;
    number = groups.first + (is_empty ? 0 : number);
    const i64 box = !HAS_BOXES ? 0 : BATCH_AXES > 0 ? number % groups.boxes : number;
    if (HAS_BOXES) {
      slot += groups.rows ? groups.rows[box] : box;
      if (BATCH_AXES > 0) number /= groups.boxes;
    }
#pragma unroll
    for (int axis = 0; axis < INNER_AXES; axis++) {
      i64 len = groups.inner[axis].len;
      if (HAS_BOXES) {
        const i64 *corner = groups.corners + 2 * INNER_AXES * box + axis;
        index += step(groups.inner[axis], corner[0]);
        len = corner[INNER_AXES] - corner[0];
      }
      is_empty |= len == 0;
      lens[axis] = max(len, 1ll);
    }
#pragma unroll
    for (int axis = BATCH_AXES - 1; axis >= 0; axis--) {
      const i64 rest = axis > 0 ? number / groups.batch[axis].len : 0;
      slot += step(groups.batch[axis], number - rest * groups.batch[axis].len);
      number = rest;
    }
    if (is_empty) lens[0] = 0;
  }

 private:
  INLINE i64 step(const Axis &axis, i64 steps) {
    data += axis.data * steps;
    mask += axis.mask * steps;
    return axis.weight * steps;
  }
};

// The bits of a value and of its mask, as they come from memory.
struct Loaded {
  Element element;
  MaskElement mask;
  bool is_inside;

  // The largest for a NaN; that of 0 for -0.
  INLINE Key key() const {
    const Key bits = widen(element);
    if (!IS_FLOAT) return key_of(bits);
    if (KEY_BITS == 64) return is_nan(bits) ? KEY_MAX : bits == SIGN ? SIGN : key_of(bits);
    // The sum is 0 for -0, and the one NaN that the GPU makes has all bits but the sign.
    const int sum = __float_as_int(__uint_as_float(u32(bits)) + 0.0f);
    return u32(sum ^ ((sum >> 31) | 0x80000000));
  }

  INLINE bool takes_part() const {
    return is_inside && (!MASK_BYTES || is_set(mask)) && (!IS_FLOAT || PROPAGATE || key() != KEY_MAX);
  }
};

// Walks over every `stride`-th value of a group, in C order.
struct Walk {
  Index at[INNER_AXES], steps[INNER_AXES];

  INLINE Walk(const Group &group, Index first, Index stride) {
#pragma unroll
    for (int axis = INNER_AXES - 1; axis > 0; axis--) {
      at[axis] = first % group.lens[axis], first /= group.lens[axis];
      steps[axis] = stride % group.lens[axis], stride /= group.lens[axis];
    }
    at[0] = first, steps[0] = stride;
  }

  INLINE bool is_inside(const Group &group) const { return at[0] < group.lens[0]; }

  INLINE void advance(const Group &group) {
    bool carry = false;
#pragma unroll
    for (int axis = INNER_AXES - 1; axis > 0; axis--) {
      at[axis] += steps[axis] + carry;
      carry = at[axis] >= group.lens[axis];
      if (carry) at[axis] -= group.lens[axis];
    }
    at[0] += steps[0] + carry;
  }

  INLINE Loaded load(const Groups &groups, const Group &group) const {
    u64 data = group.data, mask = group.mask;
#pragma unroll
    for (int axis = 0; axis < INNER_AXES; axis++) {
      data += at[axis] * i64(Index(groups.inner[axis].data));
      mask += at[axis] * i64(Index(groups.inner[axis].mask));
    }
    const bool inside = is_inside(group);
    return {inside ? __ldg(reinterpret_cast<const Element *>(data)) : Element(0),
            MASK_BYTES && inside ? __ldg(reinterpret_cast<const MaskElement *>(mask)) : MaskElement(0), inside};
  }

  INLINE u64 index(const Groups &groups, const Group &group) const {
    i64 index = group.index;
#pragma unroll
    for (int axis = 0; axis < INNER_AXES; axis++) index += at[axis] * groups.inner[axis].weight;
    return groups.indices ? reinterpret_cast<const u64 *>(groups.indices)[index] : index;
  }
};
