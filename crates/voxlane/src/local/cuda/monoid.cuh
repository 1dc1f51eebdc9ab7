// What windows are folded into, and the results made of it. All zeros is the identity. The flags say which parts the
// statistics need; cpu/moments.rs and cpu/extrema.rs explain them.
#pragma once
#include "job.cuh"
#include "moments.cuh"
#include "pack.cuh"

#if NARROW_SUMS
using Sum = int;
#else
using Sum = double;
#endif

// A cell with a double needs no count: a voxel that does not count is -0 there, and any other zero is +0.
#define COUNT_IN_SIGN ((HAS_SUM || HAS_PIVOT) && !NARROW_SUMS)

// What is kept of a voxel in shared memory.
struct Cell {
#if HAS_SUM || HAS_PIVOT
  Sum sum;
#if KEY_BITS == 64
  double high;
#endif
#endif
#if HAS_MIN
  Key inverse_min;
#endif
#if HAS_MAX
  Key max;
#endif
#if HAS_COUNT && !COUNT_IN_SIGN
  int count;
#endif
};

// Parts that are not needed are constants, as a small struct compiles several times faster.
#define PART_0(Type, name) static constexpr Type name = 0;
#define PART_1(Type, name) Type name;
#define PART_IF(flag, Type, name) PART_##flag(Type, name)
#define PART(flag, Type, name) PART_IF(flag, Type, name)
struct Value {
  PART(HAS_COUNT, int, count)
  PART(HAS_SUM, Sum, sum)
  PART(HAS_HIGH, double, high)
  PART(HAS_SQUARES, u64, squares)
  PART(HAS_ENERGY, double, energy)
  PART(HAS_PIVOT, double, pivot)
  PART(HAS_PIVOT, double, distances)
  PART(HAS_PIVOT, double, squared_distances)
  PART(HAS_MIN, Key, inverse_min)
  PART(HAS_MAX, Key, max)
};

INLINE Key extreme(Voxel voxel, Key flip) { return voxel.spreads ? KEY_MAX : voxel.counts ? voxel.key ^ flip : 0; }

// `last` is the second voxel of a pair, and is ignored unless PACK is 2.
INLINE Cell make_cell(Voxel voxel, Voxel last) {
  Cell cell;
#if NARROW_SUMS && HAS_SUM
  cell.sum = voxel.counts ? int(voxel.key - BIAS) : 0;
#elif HAS_SUM || HAS_PIVOT
  const Halves value = voxel.counts ? halves(voxel.key) : Halves{};
  cell.sum = voxel.counts ? value.low + 0.0 : -0.0;
#if KEY_BITS == 64
  cell.high = value.high;
#endif
#endif
#if HAS_MIN
  cell.inverse_min = packed(extreme(voxel, KEY_MAX), extreme(last, KEY_MAX));
#endif
#if HAS_MAX
  cell.max = packed(extreme(voxel, 0), extreme(last, 0));
#endif
#if HAS_COUNT && !COUNT_IN_SIGN
  cell.count = voxel.counts;
#endif
  return cell;
}

INLINE Value lift(Cell cell) {
  Value value;
#if HAS_SUM
  value.sum = cell.sum;
#endif
#if HAS_HIGH
  value.high = cell.high;
#endif
#if HAS_SQUARES
  value.squares = i64(int(cell.sum)) * int(cell.sum);
#endif
#if HAS_ENERGY
  const double whole = KEY_BITS == 64 ? value.high * HALF + value.sum : value.sum;
  value.energy = whole * whole;
#endif
#if HAS_PIVOT
#if KEY_BITS == 64
  value.pivot = cell.high * HALF + cell.sum;
  value.distances = rest_of({cell.high, cell.sum}, value.pivot);
#else
  value.pivot = cell.sum;
  value.distances = rest_of({0, cell.sum}, value.pivot);
#endif
  value.squared_distances = IS_FLOAT ? value.distances : value.distances * value.distances;
#endif
#if HAS_MIN
  value.inverse_min = cell.inverse_min;
#endif
#if HAS_MAX
  value.max = cell.max;
#endif
#if HAS_COUNT && COUNT_IN_SIGN
  value.count = KEY_BITS == 64 ? __double_as_longlong(cell.sum) != i64(1ull << 63)
                               : __double2hiint(cell.sum) != int(1u << 31);
#elif HAS_COUNT
  value.count = cell.count;
#endif
  return value;
}

INLINE Value join(Value a, Value b) {
#if HAS_PIVOT
  a.pivot = a.count == 0 ? b.pivot : a.pivot;
  const double step = b.pivot - a.pivot, moved = fma(double(b.count), step, b.distances);
  a.distances += moved;
  a.squared_distances += fma(step, b.distances + moved, b.squared_distances);
#endif
#if HAS_COUNT
  a.count += b.count;
#endif
#if HAS_SUM
  a.sum += b.sum;
#endif
#if HAS_HIGH
  a.high += b.high;
#endif
#if HAS_SQUARES
  a.squares += b.squares;
#endif
#if HAS_ENERGY
  a.energy += b.energy;
#endif
#if HAS_MIN
  a.inverse_min = packed_max(a.inverse_min, b.inverse_min);
#endif
#if HAS_MAX
  a.max = packed_max(a.max, b.max);
#endif
  return a;
}

// The voxels of the window at a result that are inside the input, from the footprint's summed-area table.
INLINE int coverage(const WindowLaunch& job, Index z, Index y, Index x) {
  constexpr int size[] = {SIZE_Z, SIZE_Y, SIZE_X}, centre[] = {CENTRE};
  const Index at[] = {z, y, x};
  int ends[3][2];
  for (int axis = 0; axis < 3; axis++) {
    const Index position = Index(job.start[axis]) + min(at[axis], Index(job.shape[axis]) - 1);
    ends[axis][0] = max(centre[axis] - position, Index(0));
    ends[axis][1] = min(centre[axis] + Index(job.size[axis]) - position, Index(size[axis]));
  }
  int count = 0;
#pragma unroll
  for (int corner = 0; corner < 8; corner++) {
    const int row = ends[0][corner >> 2] * (SIZE_Y + 1) + ends[1][corner >> 1 & 1];
    const int index = row * (SIZE_X + 1) + ends[2][corner & 1];
    const int before = __ldg(reinterpret_cast<const int*>(job.table) + index);
    count += __popc(corner) % 2 ? before : -before;
  }
  return count;
}

INLINE void store_sum(const Place& place, int output, Index z, Index y, Index x, bool is_empty, const Value& value) {
  if (IS_FLOAT) {
    place.store_real(output, z, y, x, is_empty, KEY_BITS == 64 ? value.high * HALF + value.sum : value.sum);
  } else if (KEY_BITS == 64) {
    // The low half is not negative, so carrying from it leaves a high half that must fit 32 bits.
    const i64 low = i64(value.sum), high = i64(value.high) + (low >> 32);
    const bool fits = IS_SIGNED ? high == int(high) : high == u32(high);
    if (!fits && !is_empty) atomicOr(reinterpret_cast<u32*>(place.job.overflow), 1);
    place.store<u64>(output, z, y, x, is_empty, u64(high) << 32 | u32(low));
  } else {
    place.store<u64>(output, z, y, x, is_empty, i64(value.sum));
  }
}

// Stores every result of a window of `count` values. `share` is 1 / count.
INLINE void finish(const Place& place, Index z, Index y, Index x, const Value& value, int half, int count,
                   double share) {
  constexpr int stats[] = {STATS};
  const Key low = unpacked(value.inverse_min, half) ^ KEY_MAX, high = unpacked(value.max, half);
  // No float has the key 0 but a NaN, which is left out or given the highest.
  const bool has_none = IS_FLOAT && (HAS_MIN || HAS_MAX) ? (HAS_MAX ? high == 0 : low == KEY_MAX) : count == 0;
  const bool is_empty = (MAY_BE_EMPTY && has_none) || !place.is_wanted(z, y, x);
  const double sum = HAS_PIVOT ? value.distances : value.sum;
  const double squares = HAS_PIVOT ? value.squared_distances : double(value.squares);
  const double spread = deviation(count, share, sum, squares), ddof = u32(place.job.ddof);
  // The variance of a narrow integer fits a float, whose division and root are much faster.
  const double clamped = spread < 0 ? 0 : spread;
  const double variance = count <= ddof ? not_a_number()
                          : KEY_BITS <= 16 ? float(clamped) / float(count - int(place.job.ddof))
                                           : clamped / (count - ddof);
#pragma unroll
  for (int output = 0; output < OUTPUTS; output++) {
    const int stat = stats[output];
    if (stat == COUNT) place.store<u64>(output, z, y, x, is_empty, count);
    if (stat == SUM) store_sum(place, output, z, y, x, is_empty, value);
    if (stat == MEAN) {
      const double mean = KEY_BITS == 64      ? mean_of({value.high, double(value.sum)}, count)
                          : sizeof(Real) == 4 ? value.sum * share
                                              : value.sum / double(count);
      place.store_real<IS_FLOAT>(output, z, y, x, is_empty, mean);
    }
    if (stat == VAR) place.store_real(output, z, y, x, is_empty, variance);
    if (stat == STD) place.store_real(output, z, y, x, is_empty, KEY_BITS <= 16 ? sqrtf(variance) : sqrt(variance));
    const double energy = HAS_ENERGY ? value.energy : double(value.squares);
    if (stat == ENERGY) place.store_real(output, z, y, x, is_empty, energy);
    if (stat == RMS) place.store_real(output, z, y, x, is_empty, sqrt(energy / count));
    if (stat == MIN) place.store_key(output, z, y, x, is_empty, low);
    if (stat == MAX) place.store_key(output, z, y, x, is_empty, high);
    if (stat == RANGE) {
      const Real range = IS_FLOAT ? Real(value_of(high) - value_of(low)) : Real(high - low);
      place.store_real<IS_FLOAT>(output, z, y, x, is_empty, range);
    }
  }
}
