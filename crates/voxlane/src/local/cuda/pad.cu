// Makes the padded copy, and finds the range of its cells.
#include "team.cuh"
#include "padded.cuh"

struct Padding {
  Padded own;
  double bin_width;
};

INLINE Cell cell_of(Key key, double bin_width) {
  if (!BINNED) return IS_FLOAT && key == SIGN - 1 ? SIGN : key;
  // Neighbouring bins get neighbouring numbers, and those too large for that keep their bits.
  const double bin = floor(value_of(key) / bin_width);
  return Cell(fabs(bin) < 0x1p52 ? u64(i64(bin) + (1ll << 52)) : u64(__double_as_longlong(bin)));
}

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const __grid_constant__ Padding padding) {
  const Padded& own = padding.own;
  u64 least = ~0ull, most = 0;
  for (u32 number = blockIdx.x * THREADS + threadIdx.x; number < own.total; number += gridDim.x * THREADS) {
    const u32 row = number / own.padded[2], plane = row / own.padded[1];
    const Place place(own.job, plane / own.padded[0]);
    const Index z = place.source(0, 0, plane % own.padded[0]), y = place.source(1, 0, row % own.padded[1]), x = place.source(2, 0, number % own.padded[2]);
    const Voxel voxel = read_voxel(place, z, y, x);
    const Cell cell = own.cells[number] = voxel.spreads ? SPREADING : voxel.counts ? cell_of(voxel.key, padding.bin_width) : ABSENT;
    if (cell < SPREADING) least = min(least, u64(cell)), most = max(most, u64(cell));
  }
  least = Team<1, THREADS>::least(least), most = Team<1, THREADS>::most(most);
  if (threadIdx.x == 0) atomicMax(own.range, ~least), atomicMax(own.range + 1, most);
}
