// Finds the bead in a square window. Mirrors hot.rs, round.rs and locate.rs of measure/, which explain the method and
// the constants. Every thread of a block calls `locate`, and all get the same result.
#pragma once
#include "beads.cuh"

namespace beads {

constexpr int MOST_HOT = 64;

// For one warp. Tells whether it replaced a hot pixel, as measure/hot.rs does.
template <int H, int W, int PITCH>
INLINE bool replace_worst(float *image, const float *variances) {
  constexpr float CONTRAST = 6.0f;
  u64 best = 0;
  for (int y = lane(); y < H; y += 32) best = max(best, ranked(variances[y], y));
  const int y = index_of(Warp::most(best));
  float *own = image + y * PITCH;
  const float *above = image + abs(y - 1) * PITCH, *below = image + (y + 1 < H ? y + 1 : y - 1) * PITCH;
  best = 0;
  for (int x = lane(); x < W; x += 32) best = max(best, ranked(fminf(fabsf(own[x] - above[x]), fabsf(own[x] - below[x])), x));
  const int x = index_of(Warp::most(best)), left = abs(x - 1), right = x + 1 < W ? x + 1 : x - 1;
  const float neighbours[8] = {above[left], above[x], above[right], own[left], own[right], below[left], below[x], below[right]};
  float sum = 0, low = neighbours[0], high = low;
#pragma unroll
  for (int i = 0; i < 8; i++) sum += neighbours[i], low = fminf(low, neighbours[i]), high = fmaxf(high, neighbours[i]);
  const float mean = sum / 8.0f, excess = fabsf(own[x] - mean);
  const bool is_hot = excess > CONTRAST * (high - low) && 4.0f * excess * excess > variances[y];
  __syncwarp();
  if (is_hot && lane() == 0) own[x] = mean;
  return is_hot;
}

struct Spot {
  float2 centre;
  float strength, flaw;

  static constexpr float CLEAN = 0.1f, ROUND = 0.3f, FAINT = 8.0f, BETTER = 0.6f;

  static INLINE Spot none() { return {make_float2(missing(), missing()), 0.0f, unlimited()}; }
  INLINE float distance(float2 to) const { return fmaxf(fabsf(centre.y - to.y), fabsf(centre.x - to.x)); }

  INLINE Spot or_better(const Spot &other, float2 expected) const {
    if (!(other.flaw < ROUND)) return *this;
    if (!(flaw < ROUND)) return other;
    if (distance(other.centre) < 1.0f) return other.flaw < BETTER * flaw ? other : *this;
    if (distance(other.centre) < 4.0f) return other.flaw < flaw ? other : *this;
    if (FAINT * other.strength < strength) return *this;
    return FAINT * strength < other.strength || other.distance(expected) < distance(expected) ? other : *this;
  }
};

// Each of the first 256 threads takes a sample, and 16 neighbouring lanes a ring.
template <int SIDE, int PITCH>
INLINE Spot roundness(const float *image, float2 centre, float limit, bool has_failed) {
  constexpr int RINGS = 16, SPOKES = 16;
  constexpr float NOISE = 1.25f / 9.0f, RIPPLE = 0.15f, QUIET = 0.75f, NOISIEST = 3.0f;
  static_assert(THREADS >= RINGS * SPOKES, "a thread for each sample");
  __shared__ float rings[6][RINGS];
  const float reach = fminf(fminf(fminf(centre.y, centre.x), float(SIDE - 1) - fmaxf(centre.y, centre.x)), limit) - 0.01f;
  if (!(centre.y == centre.y && centre.x == centre.x && reach >= 1.0f)) return Spot::none();
  using Ring = Team<1, SPOKES>;
  using Profile = Team<1, RINGS>;
  const auto radius_of = [&](int ring) {
    const float t = (float(ring) + 0.5f) / RINGS;
    return reach * t * (0.4f + 0.6f * t);
  };
  if (threadIdx.x < RINGS * SPOKES) {
    const int ring = threadIdx.x / SPOKES, spoke = threadIdx.x % SPOKES;
    const float radius = radius_of(ring);
    const float turn = float(2 * spoke + ring % 2) / SPOKES, down = radius * sinpif(turn), across = radius * cospif(turn);
    const float y = centre.y + down, x = centre.x + across;
    const float *cell = image + int(y) * PITCH + int(x), u = y - float(int(y)), v = x - float(int(x));
    const float top = cell[1] - cell[0], bottom = cell[PITCH + 1] - cell[PITCH];
    const float upper = cell[0] - image[0] + top * v, lower = cell[PITCH] - image[0] + bottom * v;
    const float value = upper + (lower - upper) * u, mean = Ring::sum(value) / SPOKES, rest = value - mean;
    const float sums[6] = {mean, Ring::sum(rest * rest), Ring::sum((top - bottom) * (top - bottom)),
                           Ring::sum(rest * down), Ring::sum(rest * across), radius * radius * (SPOKES / 2)};
#pragma unroll
    for (int i = 0; i < 6; i++) if (spoke == 0) rings[i][ring] = sums[i];
  }
  __syncthreads();
  float sums[6];
  const float own = rings[0][lane() % RINGS];
#pragma unroll
  for (int i = 0; i < 6; i++) sums[i] = Profile::sum(rings[i][lane() % RINGS]);
  const float excess = own - sums[0] / RINGS, energy = SPOKES * Profile::sum(excess * excess);
  const float ramp = radius_of(lane() % RINGS) - Profile::sum(radius_of(lane() % RINGS)) / RINGS, rise = Profile::sum(excess * ramp);
  const float ripple = energy - SPOKES * rise * (rise / Profile::sum(ramp * ramp));
  __syncthreads();
  const float uneven = sums[1] - sums[3] * (sums[3] / sums[5]) - sums[4] * (sums[4] / sums[5]);
  const float noisiest = has_failed ? QUIET : fminf(fmaxf(reach / 16.0f, QUIET), NOISIEST);
  const float least_ripple = limit < unlimited() ? RIPPLE * energy : 0.0f;
  const float flaw = fmaxf(uneven - NOISE * sums[2], 0.0f) / ripple;
  return {centre, energy / (RINGS * SPOKES), ripple > least_ripple && uneven < noisiest * energy ? flaw : unlimited()};
}

// `is_usable` becomes false if a pixel is not finite, or if too many are hot.
template <int SIDE, int PITCH>
INLINE Spot locate(float *image, float2 expected, float widest, float *scratch, bool &is_usable) {
  constexpr float NARROWEST = 12.0f, SHRINK = 2.0f / 3.0f, HOPEFUL = 1.5f;
  const Symmetry<SIDE, SIDE, PITCH> symmetry = {image, scratch};
  float2 narrow, wide;
  bool is_ambiguous;
  is_usable = false;
#pragma unroll 1
  for (int replaced = 0;; replaced++) {
    is_ambiguous = symmetry.survey(narrow, wide);
    if (!__syncthreads_or(warp() == 0 && replace_worst<SIDE, SIDE, PITCH>(image, symmetry.along_y()))) break;
    if (replaced == MOST_HOT) return Spot::none();
  }
  bool is_infinite = false;
  for (int y = threadIdx.x; y < SIDE; y += THREADS) is_infinite |= !(fabsf(symmetry.along_y()[y]) < unlimited());
  if (__syncthreads_or(is_infinite)) return Spot::none();
  is_usable = true;

  const bool is_crowded = widest < unlimited();
  const float near = fminf(SIDE / 8.0f, widest / 3.0f);
  Spot best = Spot::none();
  // The turns 0 and 3 start where the bead is expected, and only one of them is taken.
#pragma unroll 1
  for (int turn = is_crowded ? 0 : 1; turn < (is_crowded ? 3 : 4); turn++) {
    if (turn == 2 && !is_ambiguous) continue;
    const float2 start = turn == 1 ? narrow : turn == 2 ? wide : expected;
    Spot found = Spot::none();
#pragma unroll 1
    for (float limit = widest;;) {
      const float band = fmaxf(fminf(SIDE / 8.0f, limit / 4.0f), 3.0f);
      float2 centre = start;
#pragma unroll 1
      for (int attempt = 0; attempt < 2; attempt++) {
        const float merit = symmetry.refine(band, limit, centre);
        const Spot spot = roundness<SIDE, PITCH>(image, centre, limit, limit < widest);
        if (merit > 0) found = found.or_better(spot, start);
        if (found.flaw < Spot::CLEAN || !((merit > 0 || spot.flaw < HOPEFUL) && spot.distance(start) > 1.0f)) break;
      }
      limit = SHRINK * fminf(limit, SIDE / 2.0f);
      if (turn == 1 || turn == 2 || limit < NARROWEST || (found.flaw < Spot::CLEAN && found.distance(start) <= near)) break;
    }
    best = best.or_better(found, expected);
    if (best.flaw < Spot::CLEAN && best.distance(expected) <= near) break;
  }
  __syncthreads();
  return best;
}

}  // namespace beads
