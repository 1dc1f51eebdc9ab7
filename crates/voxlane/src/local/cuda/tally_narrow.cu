// The mode, entropy or uniformity of cells that span at most 256 values: a thread slides a histogram of its own along a strip.
// Two counts share a word, and atomics change them, as those need not wait for each other.
#include "padded.cuh"

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const __grid_constant__ Padded own) {
  __shared__ u32 words[128][THREADS];
  constexpr int stats[] = {STATS}, AHEAD = 8;
  const u32 number = blockIdx.x * THREADS + threadIdx.x;
  if (number >= own.total || !is_narrow(own)) return;
  const Strip strip(own, number);
  const u64 least = ~own.range[0];
  const int used = min(own.range[1] - least, 255ull) / 2 + 1;
  int start, stop, count = 0, nans = 0;
  u64 sum = 0;
  const auto change = [&](Cell cell, int by) {
    if (PROPAGATE && cell == SPREADING) nans += by;
    if (cell >= SPREADING) return;
    const u32 bin = u32(cell) - u32(least), shift = bin % 2 * 16, had = atomicAdd(&words[bin / 2][threadIdx.x], u32(by) << shift) >> shift & 0xffff;
    if (stats[0] != MODE) sum = by > 0 ? sum + __ldg(own.steps + had) : sum - __ldg(own.steps + had - 1);
    count += by;
  };
  strip.find_wanted(start, stop);
  const Cell* cells = strip.cells + start * strip.step;
  if (start < stop) {
    for (int word = 0; word < used; word++) words[word][threadIdx.x] = 0;
    for_each_cell(own, cells, [&](Cell cell) { change(cell, 1); });
  }
  for (int i = 0; i < strip.length; i++) {
    // A count above the complement of its bin.
    u32 best = 0;
    if (stats[0] == MODE && i >= start && i < stop) {
#pragma unroll 4
      for (int word = 0; word < used; word++) {
        const u32 pair = words[word][threadIdx.x];
        best = max(best, max(pair << 16 | (255 - 2 * word), (pair & 0xffff0000) | (254 - 2 * word)));
      }
    }
    strip.store_tally(own, i, count, nans > 0, stats[0] == MODE ? least + (255 - best % 256) : sum);
    if (i < start || i + 1 >= stop) continue;
    for (int first = 0; first < own.run_count; first += AHEAD) {
      Cell leaving[AHEAD], entering[AHEAD];
#pragma unroll
      for (int k = 0; k < AHEAD; k++) {
        const int2 run = __ldg(own.runs + min(first + k, own.run_count - 1));
        leaving[k] = load_cell(cells + run.x), entering[k] = load_cell(cells + run.y);
      }
#pragma unroll
      for (int k = 0; k < AHEAD; k++) {
        if (first + k < own.run_count) change(leaving[k], -1), change(entering[k], 1);
      }
    }
    cells += strip.step;
  }
}
