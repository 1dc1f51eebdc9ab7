// Moments and extrema as in fold_tiled.cu, for windows whose code would be too long and whose results outgrow the
// registers. The block grows one chord after the other in shared memory, and a list says which discs take it.
#include "monoid.cuh"

constexpr int PITCH = TILE_X + SIZE_X - 1, HEIGHT = TILE_Y + SIZE_Y - 1;

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const Job job) {
  extern __shared__ __align__(16) u8 shared[];
  Value* const chords = reinterpret_cast<Value*>(shared);
  Cell* const cells = reinterpret_cast<Cell*>(chords + HEIGHT * TILE_X);
  const Place place(job);
  const Index x = place.x + threadIdx.x % TILE_X, y = place.y + threadIdx.x / TILE_X;
  const int planes = int(min(Index(job.depth), Index(job.shape[0]) - place.z)) + SIZE_Z - 1;
  // After the coverage: the disc of each plane; and for each chord its ends, those of the one that it grows from, the
  // number of its uses, and for each of those the disc and one or two rows.
  const int* const disc_at = reinterpret_cast<const int*>(job.table) + LIST_START;
  Value running[SIZE_Z] = {}, discs[DISCS + 1];
#pragma unroll 1
  for (int plane = 0; plane < planes; plane++) {
    const Index source_z = place.source(0, place.z, plane);
#pragma unroll 4
    for (int cell = threadIdx.x; cell < HEIGHT * PITCH; cell += THREADS) {
      const Index row = place.source(1, place.y, cell / PITCH), column = place.source(2, place.x, cell % PITCH);
      const bool is_inside = (source_z | row | column) >= 0;
      const Key element = is_inside ? __ldg(place.input + Place::offset(job.input, source_z, row, column)) : 0;
      const MaskElement set = MASK_BYTES && is_inside ? __ldg(place.mask + Place::offset(job.mask, source_z, row, column)) : 0;
      const Voxel voxel = classify(job, element, set, is_inside);
      cells[cell] = make_cell(voxel, voxel);
    }
    for (int disc = 0; disc <= DISCS; disc++) discs[disc] = {};
    const int* list = disc_at + SIZE_Z;
#pragma unroll 1
    for (int chord = 0; chord < CHORDS; chord++) {
      const int first = __ldg(list), stop = __ldg(list + 1), had_first = __ldg(list + 2), had_stop = __ldg(list + 3), uses = __ldg(list + 4);
      __syncthreads();
      for (int at = threadIdx.x; at < HEIGHT * TILE_X; at += THREADS) {
        const Cell* const row = cells + at / TILE_X * PITCH + at % TILE_X;
        Value value = had_first < had_stop ? chords[at] : Value{};
#pragma unroll 1
        for (int i = first; i < had_first; i++) value = join(value, lift(row[i]));
#pragma unroll 1
        for (int i = had_stop; i < stop; i++) value = join(value, lift(row[i]));
        chords[at] = value;
      }
      __syncthreads();
#pragma unroll 4
      for (int use = 0; use < uses; use++) {
        const u32 entry = __ldg(list + 5 + use), disc = entry >> 20, upper = entry & 1023, lower = entry >> 10 & 1023;
        const Value value = chords[threadIdx.x + upper * TILE_X];
        discs[disc] = join(discs[disc], lower == upper ? value : join(value, chords[threadIdx.x + lower * TILE_X]));
      }
      list += 5 + uses;
    }
#pragma unroll 4
    for (int j = SIZE_Z - 1; j > 0; j--) running[j] = join(running[j - 1], discs[__ldg(disc_at + j)]);
    running[0] = discs[__ldg(disc_at)];
    if (plane < SIZE_Z - 1 || !place.holds(0, y, x)) continue;
    const Index z = place.z + plane - (SIZE_Z - 1);
    const Value value = running[SIZE_Z - 1];
    const int count = HAS_COUNT ? value.count : HAS_COVERAGE ? coverage(job, z, y, x) : WINDOW_VOXELS;
    finish(place, z, y, x, value, 0, count, 1.0 / count);
  }
}
