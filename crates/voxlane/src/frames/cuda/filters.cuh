// What makes a new image, with the bits of cpu/filters.rs. Each takes its results through `points(value, y, x)`.
#pragma once
#include "border.cuh"
#include "crew.cuh"
#include "load.cuh"

template <class Points>
INLINE void map_in_place(float *image, Points points) {
  Crew::sync();
  Crew::each([&](int y, int x) { image[y * PITCH + x] = points(image[y * PITCH + x], y, x); });
  Crew::sync();
}

// A thread makes RUN results along the axis from one set of loads, and its neighbours take the neighbouring lines.
template <int RADIUS, bool DOWN, class Points>
INLINE void blur(const float *from, const float *weights, float *to, Points points) {
  constexpr int LEN = DOWN ? HEIGHT : WIDTH, LINES = DOWN ? WIDTH : HEIGHT;
  constexpr int STEP = DOWN ? PITCH : 1, LINE_STEP = DOWN ? 1 : PITCH;
  if constexpr (RADIUS <= 12 && (DOWN || ON_CHIP)) {
    constexpr int RUN = RADIUS <= 6 && PIXELS >= 16 * Crew::SIZE ? 16 : 8, SPAN = RUN + 2 * RADIUS;
    float own[RADIUS + 1];
#pragma unroll
    for (int k = 0; k <= RADIUS; k++) own[k] = __ldg(weights + k);
    // In place, all runs of a line are loaded in one round, before any is stored.
    constexpr int RUNS = (LEN + RUN - 1) / RUN, FEW = THREADS / RUNS < 32 ? THREADS / RUNS : THREADS / RUNS / 32 * 32;
    constexpr int TOGETHER = BLURS_IN_PLACE && FEW < LINES ? FEW : LINES;
    constexpr u32 ITEMS = BLURS_IN_PLACE ? (LINES + TOGETHER - 1) / TOGETHER * THREADS : RUNS * LINES;
#pragma unroll 1
    for (u32 item = Crew::member(); item < ITEMS; item += Crew::SIZE) {
      const u32 within = BLURS_IN_PLACE ? threadIdx.x : item;
      const int wanted = within % TOGETHER + (BLURS_IN_PLACE ? item / THREADS * TOGETHER : 0);
      const int line = min(wanted, LINES - 1), first = min(int(within / TOGETHER), RUNS - 1) * RUN;
      const float *start = from + line * LINE_STEP;
      float values[SPAN];
      if (first >= RADIUS && first + RUN + RADIUS <= LEN) {
#pragma unroll
        for (int i = 0; i < SPAN; i++) values[i] = start[(first - RADIUS + i) * STEP];
      } else {
#pragma unroll
        for (int i = 0; i < SPAN; i++) {
          const int at = first - RADIUS + i, near = at < 0 ? -1 - at : min(at, 2 * LEN - 1 - at);
          values[i] = start[(LEN >= SPAN ? near : map_border<REFLECT>(at, LEN)) * STEP];
        }
      }
      if (BLURS_IN_PLACE) __syncthreads();
      if (wanted >= LINES || within / TOGETHER >= RUNS) continue;
#pragma unroll
      for (int i = 0; i < RUN; i++) {
        float sum = values[i + RADIUS] * own[0];
#pragma unroll
        for (int k = 1; k <= RADIUS; k++) sum += (values[i + RADIUS - k] + values[i + RADIUS + k]) * own[k];
        const int y = DOWN ? first + i : line, x = DOWN ? line : first + i;
        if (LEN % RUN == 0 || first + i < LEN) to[y * PITCH + x] = points(sum, y, x);
      }
    }
  } else {
    Crew::each([&](int y, int x) {
      const int at = DOWN ? y : x;
      const float *start = from + (DOWN ? x : y) * LINE_STEP;
      float sum = start[at * STEP] * __ldg(weights);
      if (at >= RADIUS && at + RADIUS < LEN) {
#pragma unroll 8
        for (int k = 1; k <= RADIUS; k++) sum += (start[(at - k) * STEP] + start[(at + k) * STEP]) * __ldg(weights + k);
      } else {
#pragma unroll 1
        for (int k = 1; k <= RADIUS; k++) {
          const float pair = start[map_border<REFLECT>(at - k, LEN) * STEP] + start[map_border<REFLECT>(at + k, LEN) * STEP];
          sum += pair * __ldg(weights + k);
        }
      }
      to[y * PITCH + x] = points(sum, y, x);
    });
  }
  Crew::sync();
}

template <int RADIUS, class Points>
INLINE void gaussian(float *image, float *spare, const float *weights, Points points) {
  float *between = BLURS_IN_PLACE ? image : spare;
  blur<RADIUS, true>(image, weights, between, [](float value, int, int) { return value; });
  blur<RADIUS, false>(between, weights, image, points);
}

// The Gaussian's columns wait in `spare`, and the mean's in `third`. Each result then replaces the mean at its place.
template <int RADIUS, int HALF, bool IS_WHOLE, class Points>
INLINE void bandpass(float *image, float *spare, float *third, const float *weights, const float *equal, float sum, Points points) {
  const auto mean = [&](float value, int, int) { return IS_WHOLE ? truncf(value / sum) : value / sum; };
  Crew::sync();
  blur<RADIUS, true>(image, weights, spare, [](float value, int, int) { return value; });
  blur<HALF, true>(image, equal, third, mean);
  blur<HALF, false>(third, equal, image, mean);
  blur<RADIUS, false>(spare, weights, image, [&](float value, int y, int x) { return points(value - image[y * PITCH + x], y, x); });
}

// A thread takes RUN pixels above one another. In each column of the brush, the rows that all of them reach count once.
template <int RADIUS, bool IS_MAX, class Points>
INLINE void extreme(const float *from, const u32 *heights, float *to, Points points) {
  constexpr int RUN = RADIUS < 3 ? 1 : RADIUS < 8 ? 4 : 8;
  const float nothing = IS_MAX ? -infinity() : infinity();
  const auto better = [](float a, float b) { return IS_MAX ? fmaxf(a, b) : fminf(a, b); };
  Crew::sync();
#pragma unroll 1
  for (u32 item = Crew::member(); item < (HEIGHT + RUN - 1) / RUN * WIDTH; item += Crew::SIZE) {
    const int x = item % WIDTH, top = item / WIDTH * RUN;
    float best[RUN];
#pragma unroll
    for (int i = 0; i < RUN; i++) best[i] = nothing;
    for (int column = max(x - RADIUS, 0); column <= min(x + RADIUS, WIDTH - 1); column++) {
      const int reach = __ldg(heights + abs(column - x));
      float common = nothing;
      for (int y = max(top - reach, 0); y <= min(top + RUN - 1 + reach, HEIGHT - 1); y++) {
        const float value = from[y * PITCH + column];
        if (y >= top + RUN - 1 - reach && y <= top + reach) {
          common = better(common, value);
        } else {
#pragma unroll
          for (int i = 0; i < RUN; i++)
            if (abs(y - top - i) <= reach) best[i] = better(best[i], value);
        }
      }
#pragma unroll
      for (int i = 0; i < RUN; i++) best[i] = better(best[i], common);
    }
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      if (top + i >= HEIGHT) break;
      const float own = from[(top + i) * PITCH + x];
      to[(top + i) * PITCH + x] = points(own != own ? own : best[i], top + i, x);
    }
  }
  Crew::sync();
}
