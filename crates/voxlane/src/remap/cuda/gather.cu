// Interpolation: a thread takes one cell in each of LINES lines of GROUP frames. Mirrors interpolate.rs and matrix.rs.
#include "floats.cuh"
#include "job.cuh"

using Output = OUTPUT_TYPE;
using Coordinate = COORDINATE_TYPE;

struct Cell {
  // `frame` is the first of the thread's.
  u32 number, z, y, x, frame;
};

struct GatherLaunch {
  RemapLaunch job;
  // The coordinates axis by axis unless IS_MATRIX, or with PER_FRAME the `rows` of each frame; and the bits of a hole.
  u64 table, hole;
  // Of an integer result.
  double limits[2];
  // The last of four rows is the divisor.
  double rows[16], start[3], corner[3], tolerance;
  // The source's lengths, and those of the cells' box along y and x. The cells of a table are one line.
  u32 lens[4], sides[2];

  INLINE double factor(int i, const Cell &cell) const {
    return PER_FRAME ? __ldg(reinterpret_cast<const double *>(table) + (u64(cell.frame) * 16 + i)) : rows[i];
  }

  INLINE double along(int row, const Cell &cell) const {
    const double z = start[0] + cell.z, y = start[1] + cell.y, x = start[2] + cell.x;
    return factor(4 * row, cell) * z + factor(4 * row + 1, cell) * y + factor(4 * row + 2, cell) * x + factor(4 * row + 3, cell);
  }

  INLINE Coordinate coordinate(int axis, const Cell &cell) const {
    if (!IS_MATRIX) return __ldg(reinterpret_cast<const Coordinate *>(table) + (u64(axis) * job.cells + cell.number));
    const double position = along(axis, cell);
    if (DIVIDES) {
      const double divisor = along(3, cell);
      return (divisor > 0 ? position * (1 / divisor) : -1.0) - corner[axis];
    }
    if (tolerance == 0) return position - corner[axis];
    const double half = floor(2 * position + 0.5) * 0.5;
    return (fabs(position - half) < tolerance ? half : position) - corner[axis];
  }
};

INLINE constexpr bool wraps(int axis) { return PERIODIC >> axis & 1; }

// Where a cell reads along one axis.
struct Place {
  int below;
  decltype(Coordinate() + Real()) rest;

  INLINE bool find(const GatherLaunch &own, int axis, const Cell &cell) {
    const int len = own.lens[axis];
    decltype(rest) at = own.coordinate(axis, cell);
    if (wraps(axis) && !(at >= 0 && at < len)) at = fmod(double(at), double(len));
    if constexpr (sizeof(at) == 8) {
      // This sum has no fraction, and the integer in its low bits; converting takes several times as long.
      const double sum = __dadd_rd(at, 0x1.8p52);
      below = __double2loint(sum), rest = at - (sum - 0x1.8p52);
    } else {
      below = int(floor(at)), rest = at - floor(at);
    }
    // The distance from -1 may round up to a half, so the lower edge is tested apart.
    return wraps(axis) ? at == at : at >= Coordinate(-0.5) && at < Coordinate(0x1p31) && below + (rest >= Coordinate(0.5)) < len;
  }

  INLINE int index(const GatherLaunch &own, int axis, int taps, int tap) const {
    const int len = own.lens[axis], index = below + tap + (taps == 1 ? rest >= Coordinate(0.5) : 1 - taps / 2);
    if (!wraps(axis)) return min(max(index, 0), len - 1);
    return u32(index) < u32(len) ? index : (index % len + len) % len;
  }
};

template <class R, int COUNT>
INLINE R between(const R (&v)[COUNT], R t) {
  if constexpr (COUNT == 4) {
    const R a = v[0] - v[1], c = v[2] - v[1], d = v[3] - v[1];
    return v[1] + R(0.5) * t * (c - a + t * (2 * (a + 2 * c) - d + t * (d - a - 3 * c)));
  } else {
    return COUNT == 1 ? v[0] : v[0] + t * (v[COUNT - 1] - v[0]);
  }
}

INLINE Output result(const GatherLaunch &own, Real value) {
  if (OUTPUT_IS_FLOAT) return sizeof(Real) == 4 ? Output(__float_as_uint(value)) : Output(__double_as_longlong(value));
  const Real held = min(max(value, Real(own.limits[0])), Real(own.limits[1]));
  return sizeof(Real) == 4 ? Output(__float2int_rn(held)) : Output(__double2ll_rn(held));
}

__device__ __noinline__ Output carefully(const GatherLaunch &own, u32 frame, Cell cell) {
  const RemapLaunch &job = own.job;
  Place places[NDIM];
#pragma unroll
  for (int axis = 0; axis < NDIM; axis++) places[axis].find(own, axis, cell);
  for (int taps = TAPS;; taps = 2) {
    double origin = 0, offsets = 0, plain = 0, total = 0;
    bool has_origin = false, is_linear = false;
    for (int corner = 0; corner < 1 << NDIM * (taps / 2) && !is_linear; corner++) {
      double weight = 1;
      u32 sample = 0;
#pragma unroll
      for (int axis = 0; axis < NDIM; axis++) {
        const int tap = corner >> axis * (taps / 2) & (taps - 1);
        const double t = places[axis].rest, unit[4] = {double(tap == 0), double(tap == 1), double(tap == 2), double(tap == 3)};
        weight *= taps == 1 ? 1.0 : taps == 2 ? (tap ? t : 1 - t) : between(unit, t);
        sample = sample * own.lens[axis] + places[axis].index(own, axis, taps, tap);
      }
      if (weight == 0) continue;
      const double value = to_real<double>(__ldg(job.values.of<Pixel>(frame) + sample));
      const bool takes_part = job.is_kept(frame, sample) && (PROPAGATES || value == value);
      is_linear = taps == 4 && !(takes_part && isfinite(value));
      if (!takes_part) continue;
      if (!has_origin) origin = value, has_origin = true;
      offsets += weight * (value - origin), plain += weight * (value * 0.25), total += weight;
    }
    if (!is_linear) return has_origin ? result(own, Real(isfinite(offsets) ? origin + offsets / total : plain / total * 4)) : Output(job.fill);
  }
}

struct Stencil {
  u32 offsets[NDIM][TAPS], nearest = 0;
  Real rests[NDIM];
  bool is_inside = true;

  INLINE void find(const GatherLaunch &own, const Cell &cell) {
    u32 step = 1;
#pragma unroll
    for (int axis = NDIM - 1; axis >= 0; step *= own.lens[axis--]) {
      Place place;
      if (!place.find(own, axis, cell)) is_inside = false, place = {0, 0};
      rests[axis] = Real(place.rest);
#pragma unroll
      for (int tap = 0; tap < TAPS; tap++) offsets[axis][tap] = place.index(own, axis, TAPS, tap) * step;
      nearest += offsets[axis][0];
    }
  }

  // NaN where a sample is masked.
  template <int AXIS>
  INLINE Real blend(const RemapLaunch &job, u32 frame, u32 sample) const {
    if constexpr (AXIS == NDIM) {
      return job.is_kept(frame, sample) ? to_real<Real>(__ldg(job.values.of<Pixel>(frame) + sample)) : Real(not_a_number());
    } else {
      Real values[TAPS];
#pragma unroll
      for (int tap = 0; tap < TAPS; tap++) values[tap] = blend<AXIS + 1>(job, frame, sample + offsets[AXIS][tap]);
      return between(values, rests[AXIS]);
    }
  }
};

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ GatherLaunch own) {
  const RemapLaunch &job = own.job;
  const u32 first = blockIdx.x / job.parts * GROUP, thread = blockIdx.x % job.parts * THREADS + threadIdx.x;
  const u32 high = own.sides[0], wide = own.sides[1], bands = (high + LINES - 1) / LINES;
  const u32 band = IS_MATRIX ? thread / wide : 0, z = band < bands ? 0 : band / bands, y = (band - z * bands) * LINES, x = thread - band * wide;
  if (u64(z * high + y) * wide + x >= job.cells) return;
  const auto cell = [&](int line) {
    const u32 own_y = min(y + line, high - 1);
    return Cell{(z * high + own_y) * wide + x, z, own_y, x, first};
  };

  // All samples are loaded before any result is stored, so that the waits for them overlap.
  Stencil stencils[LINES];
  Real values[LINES][GROUP] = {};
#pragma unroll
  for (int line = 0; line < LINES; line++) {
    stencils[line].find(own, cell(line));
    if (PICKS || (LINES == 1 && !stencils[line].is_inside)) continue;
#pragma unroll
    for (int f = 0; f < GROUP; f++) values[line][f] = stencils[line].blend<0>(job, min(first + f, job.frames - 1), 0);
  }
#pragma unroll
  for (int line = 0; line < LINES && y + line < high; line++) {
    Output *output = reinterpret_cast<Output *>(job.output) + (u64(first) * job.cells + cell(line).number);
    const u32 nearest = stencils[line].nearest;
#pragma unroll
    for (int f = 0; f < GROUP; f++, output += job.cells) {
      if (first + f >= job.frames || (FILLS_HOLES && *output != Output(own.hole))) continue;
      if (!stencils[line].is_inside) *output = Output(job.fill);
      else if (!PICKS) *output = isfinite(values[line][f]) ? result(own, values[line][f]) : carefully(own, first + f, cell(line));
      else *output = Output(job.is_kept(first + f, nearest) ? widen(__ldg(job.values.of<Element>(first + f) + nearest)) : job.fill);
    }
  }
}
