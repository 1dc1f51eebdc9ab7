// Reads a window of the input as floats.
#pragma once
#include "crew.cuh"
#include "floats.cuh"

// Sends a window on its way to the second cache.
INLINE void prefetch_window(u64 window, i64 down, i64 across) {
  constexpr int LINES = (WIDTH * sizeof(Pixel) + 127) / 128, EACH_LINE = 128 / sizeof(Pixel);
  for (u32 i = threadIdx.x; i < HEIGHT * LINES; i += THREADS) {
    const u64 address = window + i / LINES * down + i % LINES * EACH_LINE * across;
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
  }
}

template <class Points>
INLINE void load(u64 window, i64 down, i64 across, float *image, Points points) {
  // All of a thread's loads are on their way before it needs the first.
  constexpr int ROUNDS = (PIXELS + Crew::SIZE - 1) / Crew::SIZE, AHEAD = ROUNDS < 16 ? ROUNDS : 16;
#pragma unroll 1
  for (u32 first = Crew::member(); first < PIXELS; first += AHEAD * Crew::SIZE) {
    Pixel pixels[AHEAD];
#pragma unroll
    for (int k = 0; k < AHEAD; k++) {
      const u32 i = first + k * Crew::SIZE;
      if (PIXELS % (AHEAD * Crew::SIZE) == 0 || i < PIXELS) pixels[k] = load_pixel(window + i / WIDTH * down + i % WIDTH * across);
    }
#pragma unroll
    for (int k = 0; k < AHEAD; k++) {
      const u32 i = first + k * Crew::SIZE, y = i / WIDTH, x = i % WIDTH;
      if (PIXELS % (AHEAD * Crew::SIZE) == 0 || i < PIXELS) image[y * PITCH + x] = points(to_float(pixels[k]), y, x);
    }
  }
  Crew::sync();
}
