// A warp refines and orients one candidate at a time. Mirrors cpu/detect.rs.
#include "sift.cuh"

constexpr int BINS = 36, WARPS = THREADS / 32;

// Gives the scale, or 0 if the candidate is dropped.
INLINE float refine(const Search &job, const Octave &octave, int &x, int &y, int &level, Keypoint &point) {
  const i64 down = octave.first.pitch, deeper = down * octave.first.height;
  const int x0 = x, y0 = y, lane = threadIdx.x % 32;
  for (int round = 0; round < 5; round++) {
    // A lane for each of the 27 differences.
    const int own = min(lane, 26);
    const float *at = octave.first.address + (level + own / 9 - 1) * deeper + (y + own / 3 % 3 - 1) * down + (x + own % 3 - 1);
    const float difference = __ldg(at + deeper) - __ldg(at);
    const auto d = [&](int offset) { return __shfl_sync(~0u, difference, 13 + offset); };
    const auto slope = [&](int a) { const float after = d(a); return 0.5f * (after - d(-a)); };
    const float centre = d(0);
    const auto bend = [&](int a) { const float after = d(a); return after + d(-a) - 2.0f * centre; };
    const auto twist = [&](int a, int b) { const float p = d(a + b), q = d(b - a), r = d(a - b); return 0.25f * (p - q - r + d(-a - b)); };
    const float gx = slope(1), gy = slope(3), gs = slope(9), xx = bend(1), yy = bend(3), ss = bend(9);
    const float xy = twist(1, 3), xs = twist(1, 9), ys = twist(3, 9);
    const float a = yy * ss - ys * ys, b = xs * ys - xy * ss, c = xy * ys - xs * yy;
    const float e = xx * ss - xs * xs, f = xy * xs - xx * ys, flat = xx * yy - xy * xy;
    const float determinant = xx * a + xy * b + xs * c, factor = determinant == 0 ? 0.0f : -1.0f / determinant;
    const float sx = (a * gx + b * gy + c * gs) * factor, sy = (b * gx + e * gy + f * gs) * factor, sl = (c * gx + f * gy + flat * gs) * factor;
    if (fabsf(sx) < 0.5f && fabsf(sy) < 0.5f && fabsf(sl) < 0.5f) {
      const float contrast = fabsf(centre + 0.5f * (gx * sx + gy * sy + gs * sl)), grow = 0.5f * float(1 << octave.number);
      const float scale = job.tests.sigma * exp2f((float(level) + fminf(fmaxf(sl, -0.4999f), 0.4999f)) / LEVELS);
      point = {(float(y + octave.corner[0]) + sy) * grow, (float(x + octave.corner[1]) + sx) * grow, 2.0f * scale * grow, 0, contrast / 255.0f, octave.number - 1};
      return contrast >= job.tests.contrast && flat > 0 && (xx + yy) * (xx + yy) < job.tests.edge * flat ? scale : 0;
    }
    if (!(fabsf(sx) < 1e3f && fabsf(sy) < 1e3f && fabsf(sl) < 1e3f)) return 0;
    x += __float2int_rn(sx), y += __float2int_rn(sy), level += __float2int_rn(sl);
    if (min(x, y) < EDGE || x >= octave.first.width - EDGE || y >= octave.first.height - EDGE) return 0;
    if (max(abs(x - x0), abs(y - y0)) > MOVE || level < 1 || level > LEVELS) return 0;
  }
  return 0;
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ Search job) {
  __shared__ u32 all_votes[WARPS][BINS];
  __shared__ float all_smooth[WARPS][BINS];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  u32 *votes = all_votes[warp];
  float *smooth = all_smooth[warp];
  const u32 count = min(job.counts[0], job.room);
  for (u32 slot = blockIdx.x * WARPS + warp; slot < count; slot += gridDim.x * WARPS) {
    const uint2 candidate = job.candidates[slot];
    const Octave &octave = job.octaves[candidate.x >> 24];
    int y = candidate.x & 0xffffff, x = candidate.y & 0xffffff, level = candidate.y >> 24;
    Keypoint point;
    const float scale = refine(job, octave, x, y, level, point);
    if (scale == 0) continue;

    for (int bin = lane; bin < BINS; bin += 32) votes[bin] = 0;
    __syncwarp();
    const int radius = __float2int_rn(4.5f * scale), top = max(-radius, 1 - y), left = max(-radius, 1 - x);
    const int height = min(radius + 1, octave.first.height - 1 - y) - top, width = min(radius + 1, octave.first.width - 1 - x) - left;
    const float *centre = octave.first.address + (i64(level) * octave.first.height + y) * octave.first.pitch + x;
    const float falloff = -0.5f / (2.25f * scale * scale), unit = vote_scale(3.8f * scale + 1.0f), per_row = 1.0f / float(width);
    for (int first = lane; first < height * width; first += 4 * 32) {
      float2 own[4];
#pragma unroll
      for (int i = 0; i < 4; i++) {
        const int at = min(first + 32 * i, height * width - 1), row = int((float(at) + 0.5f) * per_row), dy = top + row, dx = left + at - row * width;
        own[i] = gradient(centre + dy * octave.first.pitch + dx, octave.first.pitch);
        own[i].x *= unit * __expf(falloff * float(dy * dy + dx * dx));
      }
#pragma unroll
      for (int i = 0; i < 4; i++) {
        const int bin = int(own[i].y * BINS + 0.5f);
        if (first + 32 * i < height * width) atomicAdd(votes + (bin < BINS ? bin : 0), __float2uint_rn(own[i].x));
      }
    }
    __syncwarp();
    u32 highest = 0;
    for (int bin = lane; bin < BINS; bin += 32) {
      const auto at = [&](int step) { return float(votes[(bin + BINS + step) % BINS]); };
      smooth[bin] = (at(-2) + at(2)) + 4.0f * (at(-1) + at(1)) + 6.0f * at(0);
      highest = max(highest, __float_as_uint(smooth[bin]));
    }
    for (int step = 1; step < 32; step *= 2) highest = max(highest, __shfl_xor_sync(~0u, highest, step));
    __syncwarp();
    for (int bin = lane; bin < BINS; bin += 32) {
      const float before = smooth[(bin + BINS - 1) % BINS], own = smooth[bin], after = smooth[(bin + 1) % BINS];
      if (!(own > before && own > after && own >= 0.8f * __uint_as_float(highest))) continue;
      const float angle = 360.0f - 10.0f * (float(bin) + 0.5f * (before - after) / (before - 2.0f * own + after));
      point.angle = angle < 360.0f ? angle : angle - 360.0f;
      const u32 place = atomicAdd(job.counts + 1, 1u);
      if (place < job.room) job.points[place] = point;
    }
    __syncwarp();
  }
}
