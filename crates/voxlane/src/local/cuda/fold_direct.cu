// Moments and extrema for windows too large for registers, read straight from the input.
//
// A thread has GROUP neighbouring results along the axis ALONG of the window's runs, and folds the part of each run
// that they share only once. Groups are aligned to the whole array, so the order of a sum does not depend on blocks.
#include "run.cuh"

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const WindowLaunch job) {
  constexpr int COLUMNS = ALONG == 2 ? TILE_X / GROUP : TILE_X;
  const Place place(job);
  Index first[3] = {0, Index(threadIdx.x / COLUMNS), Index(threadIdx.x % COLUMNS)};
  first[ALONG] = first[ALONG] * GROUP - Index(job.phase);
  first[0] += place.z, first[1] += place.y, first[2] += place.x;
  if (!place.holds(first[0], first[1], first[2])) return;

  Value values[GROUP] = {};
  for (int number = 0; number < RUNS; number++) {
    const int4 run = __ldg(reinterpret_cast<const int4*>(job.table) + number);
    const Line<ALONG> line(place, first, {run.x, run.y, run.z}, run.w + GROUP - 1);
    if (BORDER == DROP && !line.meets) continue;
    if (__all_sync(__activemask(), line.is_inside)) fold_run(LineValues<ALONG, true>{line}, run.w, values);
    else fold_run(LineValues<ALONG, false>{line}, run.w, values);
  }
#pragma unroll
  for (int j = 0; j < GROUP; j++) {
    Index at[] = {first[0], first[1], first[2]};
    at[ALONG] += j;
    if (at[ALONG] >= 0 && place.holds(at[0], at[1], at[2])) {
      finish(place, at[0], at[1], at[2], values[j], 0, values[j].count, 1.0 / values[j].count);
    }
  }
}
