// What the kernels of SIFT are given. Mirrors geometry.rs and cpu/gradient.rs.
#pragma once
#include "keys.cuh"

constexpr float TAU = 6.2831853f;
// No gradient of an image from 0 to 255 is larger.
constexpr float STEEPEST = 361.0f;

// Strides count bytes.
struct Frame {
  u64 address;
  i64 size[2], strides[3];
};

struct Plane {
  float *address;
  int height, width;
  i64 pitch;
};

struct Octave {
  Plane first;
  int corner[2], start[2], stop[2], number;
  u32 block;
};

struct Tests {
  float candidate, contrast, edge, sigma;
};

struct Keypoint {
  float y, x, size, angle, response;
  int octave;
};

// Lists that are too short are counted to their full length, so that the host can try again.
struct Search {
  Octave octaves[MAX_OCTAVES];
  Tests tests;
  // The candidates' and the keypoints'.
  u32 *counts;
  // The y with the octave, and the x with the level, each above 24 bits.
  uint2 *candidates;
  Keypoint *points;
  u32 count, room;
};

// The magnitude, and the direction in turns.
INLINE float2 gradient(const float *at, i64 pitch) {
  const float dx = __ldg(at + 1) - __ldg(at - 1), dy = __ldg(at - pitch) - __ldg(at + pitch), across = fabsf(dx), up = fabsf(dy);
  const float ratio = __fdividef(fminf(across, up), fmaxf(across, up) + 1e-30f), square = ratio * ratio;
  float turn = fmaf(fmaf(square, 0.0208351f / TAU, -0.085133f / TAU), square, 0.180141f / TAU);
  turn = fmaf(fmaf(turn, square, -0.3302995f / TAU), square, 0.999866f / TAU) * ratio;
  if (across < up) turn = 0.25f - turn;
  if (dx < 0) turn = 0.5f - turn;
  const float power = fmaf(dx, dx, dy * dy);
  return make_float2(power * rsqrtf(power + 1e-30f), dy < 0 ? 1.0f - turn : turn);
}

// Votes are added as integers, which gives the same bits in any order. This scales them so that weights which add up
// to at most the square of `side` cannot overflow.
INLINE float vote_scale(float side) { return 4e9f / STEEPEST / (side * side); }
