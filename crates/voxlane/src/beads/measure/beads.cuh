// The centre of symmetry, band projections, radial profile and depth of one window. Mirrors this folder and depth.rs,
// which explain the method and the constants. Every thread of a block calls each function outside `beads`.
#pragma once
#include "team.cuh"

namespace beads {

using Warp = Team<1, 32>;
constexpr int WARPS = THREADS / 32;

INLINE int lane() { return threadIdx.x % 32; }
INLINE int warp() { return threadIdx.x / 32; }
INLINE float missing() { return __uint_as_float(0x7fc00000); }
INLINE float unlimited() { return __uint_as_float(0x7f800000); }
INLINE float warp_sum(float value) { return Warp::sum(value); }

// The greatest of these keys has the greatest score and, among equals, the lowest index.
INLINE u64 ranked(float score, int index) {
  const u32 bits = __float_as_uint(score);
  return u64(bits ^ (bits >> 31 ? ~0u : 1u << 31)) << 32 | ~u32(index);
}
INLINE int index_of(u64 key) { return int(~u32(key)); }

// Good to about one unit in the last place, in one instruction.
INLINE float quick_root(float square) {
  float root;
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(square));
  return root;
}

// The mean of `band` values about `centre`, of a line whose values lie `step` apart.
INLINE float band_mean(const float *line, int step, int len, float centre, float band) {
  const float low = fmaxf(centre + 0.5f - 0.5f * band, 0.0f), high = fminf(centre + 0.5f + 0.5f * band, float(len));
  if (centre != centre || high <= low) return missing();
  const int last = min(int(ceilf(high)), len) - 1, first = min(int(low), last);
  if (first == last) return line[first * step];
  float sum = 0;
#pragma unroll 4
  for (int at = first + 1; at < last; at++) sum += line[at * step];
  return (sum + (line[first * step] * (float(first + 1) - low) + line[last * step] * (high - float(last)))) / (high - low);
}

// The variance of a line, times its length.
INLINE float variance(const float *line, int step, int len, float origin) {
  float sum = 0, squares = 0;
#pragma unroll 8
  for (int at = 0; at < len; at++) {
    const float value = line[at * step] - origin;
    sum += value;
    squares = fmaf(value, value, squares);
  }
  return squares - sum * sum / float(len);
}

// The values along one axis, which one warp works on.
struct Line {
  static constexpr int PASSES = 8, LAGS = 12;
  static constexpr float SETTLED = 0.05f, EVIDENCE = 10.0f, FLAWLESS = 0.01f;

  float *values;
  int len;

  static INLINE float radius(float centre, int len) { return fminf(centre + 1.0f, float(len) - centre); }

  INLINE float at(int i) const { return u32(i) < u32(len) ? values[i] : 0.0f; }

  INLINE float centroids_of_excess(float &wide) const {
    float sum = 0, centre = 0.5f * float(len - 1);
    for (int i = lane(); i < len; i += 32) sum += values[i];
    const float mean = warp_sum(sum) / float(len);
#pragma unroll 1
    for (int round = 0; round < 5; round++) {
      const float narrowness = (round == 0 ? 0.0f : round == 1 ? 2.0f : 3.0f) / float(len);
      float mass = 0, moment = 0;
      for (int i = lane(); i < len; i += 32) {
        const float offset = float(i) - centre;
        const float weight = fmaxf(1.0f - (offset * narrowness) * (offset * narrowness), 0.0f);
        const float excess = fmaxf(values[i] - mean, 0.0f) * weight * weight;
        mass += excess;
        moment += excess * offset;
      }
      moment = warp_sum(moment), mass = warp_sum(mass);
      (round == 0 ? wide : centre) = centre + moment / mass;
    }
    return centre;
  }

  // Removes the baseline and tapers, in place.
  INLINE void taper(float centre, float reach) const {
    const float steepness = 3.0f / reach, origin = values[0];
    const auto weight_at = [&](float offset) {
      const float ramp = fminf(fmaxf((reach - fabsf(offset)) * steepness, 0.0f), 1.0f);
      return ramp * ramp * (3.0f - 2.0f * ramp);
    };
    float w = 0, wx = 0, wxx = 0, wv = 0, wxv = 0;
    for (int i = lane(); i < len; i += 32) {
      const float offset = float(i) - centre, value = values[i] - origin, weight = weight_at(offset);
      w += weight;
      wx += weight * offset;
      wxx += weight * offset * offset;
      wv += weight * value;
      wxv += weight * offset * value;
    }
    w = warp_sum(w), wx = warp_sum(wx), wxx = warp_sum(wxx), wv = warp_sum(wv), wxv = warp_sum(wxv);
    const float slope = (wxv - wx * (wv / w)) / (wxx - wx * (wx / w)), base = (wv - slope * wx) / w;
    __syncwarp();
    for (int i = lane(); i < len; i += 32) {
      const float offset = float(i) - centre;
      values[i] = (values[i] - origin - (offset * slope + base)) * weight_at(offset);
    }
    __syncwarp();
  }

  INLINE float search(float near, float limit) const {
    const int middle = int(2.0f * near + 0.5f), reach = max(int(fminf(float(len / 4), limit)), 2);
    const int stop = min(middle + reach, 2 * len - 1);
    u64 best = 0;
    for (int lag = max(middle - reach, 0) + lane(); lag < stop; lag += 32) {
      // Each product but the middle one comes twice.
      float half = lag % 2 ? 0.0f : 0.5f * values[lag / 2] * values[lag / 2];
#pragma unroll 8
      for (int i = max(lag - len + 1, 0); i < (lag + 1) / 2; i++) half = fmaf(values[i], values[lag - i], half);
      best = max(best, ranked(half, lag));
    }
    return 0.5f * float(index_of(Warp::most(best)));
  }

  INLINE float fit(float near, float reach, float &height) const {
    const int first = int(2.0f * near) - (LAGS / 2 - 1);
    float convolved[LAGS] = {}, peak = 0, slope = 0, bend = 0, energy = 0;
    for (int i = lane(); i < len; i += 32) {
      const float own = values[i];
#pragma unroll
      for (int k = 0; k < LAGS; k++) convolved[k] = fmaf(own, at(first + k - i), convolved[k]);
      energy += own * (own + 1.2130613f * at(i + 1) + 0.27067056f * at(i + 2) + 0.022217993f * at(i + 3));
    }
#pragma unroll
    for (int k = 0; k < LAGS; k++) {
      const float offset = float(first + k) - 2.0f * near, value = convolved[k] * expf(-0.5f * offset * offset);
      peak += value;
      slope += value * offset;
      bend += value * (1.0f - offset * offset);
    }
    peak = warp_sum(peak), slope = warp_sum(slope), bend = warp_sum(bend), energy = warp_sum(energy);
    height = bend > 0 && energy + peak > (energy - peak) * expf(EVIDENCE / sqrtf(reach)) ? peak * energy / (energy - peak + FLAWLESS * energy) : 0.0f;
    return bend > 0 ? near + 0.5f * fminf(fmaxf(slope / bend, -2.0f), 2.0f) : missing();
  }
};

// A quarter of the window between two diagonals through the centre, as lines that lead away from it. Along these the
// distance grows by at least 0.7 a pixel, so that at most three pixels of a line count in one bin.
struct Sector {
  static constexpr float GRAIN = 1024.0f;

  const float *origin;
  int step, line_step, len, lines;
  // The centre along the lines and across them.
  float along, across;
  // Keep a pixel on a diagonal, and one at the very centre, from counting in two sectors.
  float past_diagonal, past_centre;

  template <int H, int W, int PITCH>
  static INLINE Sector of(const float *image, float2 centre, int number) {
    const float y = rintf(centre.y * GRAIN) / GRAIN, x = rintf(centre.x * GRAIN) / GRAIN, little = 0.5f / GRAIN;
    if (number == 0) return {image, 1, PITCH, W, H, x, y, 0.0f, 0.0f};
    if (number == 1) return {image + (W - 1), -1, PITCH, W, H, float(W - 1) - x, y, 0.0f, little};
    if (number == 2) return {image, PITCH, 1, H, W, y, x, little, 0.0f};
    return {image + (H - 1) * PITCH, -PITCH, 1, H, W, float(H - 1) - y, x, little, 0.0f};
  }

  // The weighted sum (x) and the weight (y) of `bin` in every `parts`-th line. No bin of the warp exceeds `outermost`.
  INLINE float2 gather(int bin, int outermost, int part, int parts) const {
    const float reach = 0.7072f * float(outermost + 1), ring = float(bin), inside = float(max(bin - 1, 0));
    const int stop = min(int(across + reach) + 1, lines);
    float sum = 0, weights = 0;
#pragma unroll 2
    for (int line = max(int(ceilf(across - reach)), 0) + part; line < stop; line += parts) {
      const float offset = float(line) - across, rise = offset * offset;
      const float nearest = fmaxf(fabsf(offset) + past_diagonal, past_centre);
      const int first = int(ceilf(along + fmaxf(quick_root(fmaxf(inside * inside - rise, 0.0f)), nearest)));
      const float *pixels = origin + (line * line_step + first * step);
#pragma unroll
      for (int k = 0; k < 3; k++) {
        const float run = float(first) - along + float(k);
        const float weight = 1.0f - fabsf(quick_root(fmaf(run, run, rise)) - ring);
        // The bound keeps the root's last bit from giving weight to a pixel a whole bin away.
        const bool counts = weight > 2e-7f * ring && u32(first + k) < u32(len);
        sum = fmaf(counts ? pixels[k * step] : 0.0f, weight, sum);
        weights += counts ? weight : 0.0f;
      }
    }
    return make_float2(sum, weights);
  }
};

// A polynomial's value (x) and first two derivatives (y, z) at t.
template <int COUNT>
INLINE float3 derivatives(const float (&coefficients)[COUNT], float t) {
  float p = 0, p1 = 0, p2 = 0;
#pragma unroll
  for (int i = COUNT - 1; i >= 0; i--) p2 = p2 * t + 2.0f * p1, p1 = p1 * t + p, p = p * t + coefficients[i];
  return make_float3(p, p1, p2);
}

// For one warp.
template <int RINGS>
INLINE void normalise(const float *profile, float *unit) {
  float sum = 0, squares = 0;
  for (int bin = lane(); bin < RINGS; bin += 32) sum += float(bin) * (profile[bin] - profile[0]);
  const float mean = warp_sum(sum) / (0.5f * float(RINGS) * float(RINGS - 1));
  for (int bin = lane(); bin < RINGS; bin += 32) {
    const float value = (profile[bin] - profile[0] - mean) * sqrtf(float(bin));
    unit[bin] = value;
    squares += value * value;
  }
  const float length = sqrtf(warp_sum(squares));
  for (int bin = lane(); bin < RINGS; bin += 32) unit[bin] /= length;
}

// For one warp. The depth is the sum of the result's two parts.
template <int RINGS>
INLINE float2 between_slices(const float *unit, const float *record) {
  constexpr float MATCH = 0.8f;
  const float *tail = record + 4 * RINGS;
  const float square[7] = {tail[0], tail[1], tail[2], tail[3], tail[4], tail[5], tail[6]};
  float overlap[4] = {}, t = 0;
  for (int bin = lane(); bin < RINGS; bin += 32) {
#pragma unroll
    for (int term = 0; term < 4; term++) overlap[term] += unit[bin] * record[term * RINGS + bin];
  }
#pragma unroll
  for (int term = 0; term < 4; term++) overlap[term] = warp_sum(overlap[term]);
  bool is_match = false;
#pragma unroll 1
  for (int round = 0; round < 5; round++) {
    const float3 a = derivatives(overlap, t), n = derivatives(square, t);
    const float a1 = a.y / a.x, n1 = n.y / n.x;
    const float bend = (a1 * a1 - a.z / a.x) - 0.5f * (n1 * n1 - n.z / n.x), step = (a1 - 0.5f * n1) / bend;
    is_match = bend > 0 && fabsf(step) < 0.1f && a.x > MATCH * sqrtf(n.x);
    t += fminf(fmaxf(step, -1.0f), 1.0f);
  }
  return make_float2(is_match && t >= tail[10] && t <= tail[11] ? tail[7] : missing(), tail[8] + t * tail[9]);
}

}  // namespace beads

template <int H, int W, int PITCH>
INLINE void project(const float *image, float2 centre, float band, float *along_y, float *along_x) {
  for (int i = threadIdx.x; i < H + W; i += THREADS) {
    if (i < H) along_y[i] = beads::band_mean(image + i * PITCH, 1, W, centre.x, band);
    else along_x[i - H] = beads::band_mean(image + (i - H), PITCH, H, centre.y, band);
  }
  __syncthreads();
}

// The scratch memory of the functions below. The first two warps each take an axis, and publish what they find there.
template <int H, int W, int PITCH>
struct Symmetry {
  const float *image;
  float *scratch;

  INLINE float *along_y() const { return scratch + 8; }
  INLINE beads::Line line() const { return beads::warp() == 0 ? beads::Line{along_y(), H} : beads::Line{along_y() + H, W}; }

  // Leaves the variances in the lines, and gives two first guesses. Tells whether they differ much.
  INLINE bool survey(float2 &narrow, float2 &wide) const {
    float *starts = scratch + 4;
    for (int i = threadIdx.x; i < H + W; i += THREADS) {
      along_y()[i] = i < H ? beads::variance(image + i * PITCH, 1, W, image[0])
                           : beads::variance(image + (i - H), PITCH, H, image[0]);
    }
    __syncthreads();
    if (const int axis = beads::warp(); axis < 2) {
      float over_all;
      const float nearby = line().centroids_of_excess(over_all);
      if (beads::lane() == 0) starts[axis] = nearby, starts[2 + axis] = over_all;
    }
    __syncthreads();
    narrow = make_float2(starts[1], starts[0]), wide = make_float2(starts[3], starts[2]);
    return fabsf(narrow.y - wide.y) > H / 16.0f || fabsf(narrow.x - wide.x) > W / 16.0f;
  }

  // Moves `centre` to the centre near it, and gives its merit.
  INLINE float refine(float band, float limit, float2 &centre) const {
    using beads::Line;
    float *found = scratch, *heights = scratch + 2, height = 0;
#pragma unroll 1
    for (int pass = 0; pass < Line::PASSES; pass++) {
      if (!(Line::radius(centre.y, H) >= 2.0f && Line::radius(centre.x, W) >= 2.0f)) return 0;
      project<H, W, PITCH>(image, centre, band, along_y(), along_y() + H);
      if (const int axis = beads::warp(); axis < 2) {
        const Line own = line();
        const float old = axis == 0 ? centre.y : centre.x, reach = fminf(Line::radius(old, own.len), limit);
        own.taper(old, reach);
        const float better = own.fit(pass == 0 ? own.search(old, limit) : old, reach, height);
        if (beads::lane() == 0) found[axis] = better, heights[axis] = height;
      }
      __syncthreads();
      const float2 old = centre;
      centre = make_float2(found[1], found[0]);
      height = fminf(heights[0], heights[1]);
      if (pass > 0 && fabsf(centre.y - old.y) < Line::SETTLED && fabsf(centre.x - old.x) < Line::SETTLED) break;
    }
    return height;
  }
};

template <int H, int W, int PITCH>
INLINE float2 find_centre(const float *image, float band, float *scratch) {
  const Symmetry<H, W, PITCH> symmetry = {image, scratch};
  float2 narrow, wide, best = make_float2(beads::missing(), beads::missing());
  const bool is_ambiguous = symmetry.survey(narrow, wide);
  float highest = 0;
#pragma unroll 1
  for (int start = 0; start <= int(is_ambiguous); start++) {
    float2 centre = start == 0 ? narrow : wide;
    const float height = symmetry.refine(band, beads::unlimited(), centre);
    if (height > highest) best = centre, highest = height;
  }
  __syncthreads();
  return best;
}

// A lane takes a bin, and a warp some of the lines of one sector, so that no sum has two writers.
template <int H, int W, int PITCH, int RINGS>
INLINE void radial_profile(const float *image, float2 centre, float *profile, float *scratch) {
  float2 *parts = reinterpret_cast<float2 *>(scratch);
  const bool has_centre = centre.y == centre.y && centre.x == centre.x;
  const auto sector = beads::Sector::of<H, W, PITCH>(image, centre, beads::warp() % 4);
  for (int bin = beads::lane(); bin < RINGS; bin += 32) {
    parts[beads::warp() * RINGS + bin] = has_centre
        ? sector.gather(bin, min(bin | 31, RINGS - 1), beads::warp() / 4, beads::WARPS / 4)
        : make_float2(0.0f, 0.0f);
  }
  __syncthreads();
  for (int bin = threadIdx.x; bin < RINGS; bin += THREADS) {
    float sum = 0, weight = 0;
#pragma unroll
    for (int part = 0; part < beads::WARPS; part++) sum += parts[part * RINGS + bin].x, weight += parts[part * RINGS + bin].y;
    profile[bin] = sum / weight;
  }
  __syncthreads();
}

template <int RINGS>
INLINE double match_depth(const float *profile, const float *table, int slices, float *scratch) {
  float *depth = scratch, *unit = scratch + 4;
  const i64 pitch = (slices + 15) / 16 * 16;
  if (beads::warp() == 0) beads::normalise<RINGS>(profile, unit);
  __syncthreads();
  u64 best = 0;
  for (int slice = threadIdx.x; slice < slices; slice += THREADS) {
    float score = 0;
#pragma unroll 16
    for (int bin = 0; bin < RINGS; bin++) score += table[bin * pitch + slice] * unit[bin];
    best = max(best, beads::ranked(score, slice));
  }
  const i64 slice = beads::index_of(Team<1, THREADS>::most(best));
  if (beads::warp() == 0) {
    const float2 parts = beads::between_slices<RINGS>(unit, table + RINGS * pitch + slice * (4 * RINGS + 12));
    if (threadIdx.x == 0) depth[0] = parts.x, depth[1] = parts.y;
  }
  __syncthreads();
  const double z = double(depth[0]) + double(depth[1]);
  __syncthreads();
  return z;
}
