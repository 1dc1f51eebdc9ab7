// The mean absolute deviations: a thread takes one window. Mirrors cpu/deviations.rs.
#include "deviation.cuh"
#include "select.cuh"
#include "team.cuh"

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const __grid_constant__ Padded own) {
  const u32 number = blockIdx.x * THREADS + threadIdx.x;
  if (number >= own.total) return;
  const Strip strip(own, number);
  const Survey seen(own, strip);
  const auto key_at = [&](int rank) {
    const auto above = [&](Key key) { return key - seen.least; };
    return seen.least + select(own, strip.cells, seen.count, rank, length_of(seen.most - seen.least), above).number;
  };
  const auto each = [&](auto visit) {
    for_each_cell(own, strip.cells, [&](Cell cell) {
      if (cell < SPREADING) visit(Key(cell));
    });
  };
  constexpr int stats[] = {STATS};
#pragma unroll
  for (int output = 0; output < OUTPUTS; output++) {
    double value = not_a_number();
    if (seen.count > 0 && !seen.has_nan) {
      const bool is_inner = stats[output] == INNER_DEVIATION;
      const Band band(is_inner ? key_at((seen.count + 8) / 10) : seen.least, is_inner ? key_at(9 * (seen.count - 1) / 10) : seen.most, seen.count);
      value = band.value(band.complete<Team<1, 1>>(each));
    }
    strip.store_real(output, 0, seen.count == 0 && !seen.has_nan, value);
  }
}
