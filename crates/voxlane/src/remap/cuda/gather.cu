// Interpolation: a thread takes one cell of GROUP frames. Mirrors interpolate.rs.
// Table 0 holds the coordinates axis by axis, table 1 the bits of a hole, and tables 2 and 3 the source's lengths.
#include "floats.cuh"
#include "job.cuh"

using Output = OUTPUT_TYPE;
using Coordinate = COORDINATE_TYPE;

INLINE int length(const RemapLaunch &job, int axis) { return int(job.tables[2 + axis / 2] >> axis % 2 * 32); }
INLINE constexpr bool wraps(int axis) { return PERIODIC >> axis & 1; }

// Where a cell reads along one axis.
struct Place {
  int below;
  decltype(Coordinate() + Real()) rest;

  INLINE bool find(const RemapLaunch &job, int axis, u32 cell) {
    const int len = length(job, axis);
    decltype(rest) at = __ldg(job.table<Coordinate>(0) + (u64(axis) * job.cells + cell));
    if (wraps(axis) && !(at >= 0 && at < len)) at = fmod(double(at), double(len));
    below = int(floor(at)), rest = at - floor(at);
    // The distance from -1 may round up to a half, so the lower edge is tested apart.
    return wraps(axis) ? at == at : at >= Coordinate(-0.5) && at < Coordinate(0x1p31) && below + (rest >= Coordinate(0.5)) < len;
  }

  INLINE int index(const RemapLaunch &job, int axis, int taps, int tap) const {
    const int len = length(job, axis), index = below + tap + (taps == 1 ? rest >= Coordinate(0.5) : 1 - taps / 2);
    if (u32(index) < u32(len)) return index;
    return wraps(axis) ? (index % len + len) % len : index < 0 ? 0 : len - 1;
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

INLINE Output bits_of_real(Real value) { return sizeof(Real) == 4 ? Output(__float_as_uint(value)) : Output(__double_as_longlong(value)); }

__device__ __noinline__ Output carefully(const RemapLaunch &job, u32 frame, u32 cell) {
  Place places[NDIM];
#pragma unroll
  for (int axis = 0; axis < NDIM; axis++) places[axis].find(job, axis, cell);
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
        sample = sample * length(job, axis) + places[axis].index(job, axis, taps, tap);
      }
      if (weight == 0) continue;
      const double value = to_real<double>(__ldg(job.values.of<Pixel>(frame) + sample));
      const bool takes_part = job.is_kept(frame, sample) && (PROPAGATES || value == value);
      is_linear = taps == 4 && !(takes_part && isfinite(value));
      if (!takes_part) continue;
      if (!has_origin) origin = value, has_origin = true;
      offsets += weight * (value - origin), plain += weight * (value * 0.25), total += weight;
    }
    if (!is_linear) return has_origin ? bits_of_real(Real(isfinite(offsets) ? origin + offsets / total : plain / total * 4)) : Output(job.fill);
  }
}

struct Stencil {
  u32 offsets[NDIM][TAPS];
  Real rests[NDIM];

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

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ RemapLaunch job) {
  const u32 first = blockIdx.x / job.parts * GROUP, cell = blockIdx.x % job.parts * THREADS + threadIdx.x;
  if (cell >= job.cells) return;
  Stencil stencil;
  bool is_inside = true;
  u32 step = 1, nearest = 0;
#pragma unroll
  for (int axis = NDIM - 1; axis >= 0; step *= length(job, axis--)) {
    Place place;
    if (!place.find(job, axis, cell)) is_inside = false, place = {0, 0};
    stencil.rests[axis] = Real(place.rest);
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++) stencil.offsets[axis][tap] = place.index(job, axis, TAPS, tap) * step;
    nearest += stencil.offsets[axis][0];
  }

  Output *output = reinterpret_cast<Output *>(job.output) + (u64(first) * job.cells + cell);
  Real values[GROUP] = {};
  if (OUTPUT_IS_FLOAT && is_inside) {
#pragma unroll
    for (int f = 0; f < GROUP; f++) values[f] = stencil.blend<0>(job, min(first + f, job.frames - 1), 0);
  }
#pragma unroll
  for (int f = 0; f < GROUP; f++, output += job.cells) {
    if (first + f >= job.frames || (FILLS_HOLES && *output != Output(job.tables[1]))) continue;
    if (!is_inside) *output = Output(job.fill);
    else if (OUTPUT_IS_FLOAT) *output = isfinite(values[f]) ? bits_of_real(values[f]) : carefully(job, first + f, cell);
    else *output = Output(job.is_kept(first + f, nearest) ? widen(__ldg(job.values.of<Element>(first + f) + nearest)) : job.fill);
  }
}
