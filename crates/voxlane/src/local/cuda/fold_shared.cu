// Moments and extrema as in fold_tiled.cu, for windows whose code would be too long there. The block grows one chord
// after the other in shared memory, so that a thread's code only joins them to its discs.
#include "monoid.cuh"

constexpr int PITCH = TILE_X + SIZE_X - 1, HEIGHT = TILE_Y + SIZE_Y - 1;

// Makes the chords from `first` up to `stop` out of those that are there, unless these are empty.
INLINE void grow(Value* chords, const Cell* cells, int first, int stop, int had_first, int had_stop) {
  __syncthreads();
  const Cell* row = cells + threadIdx.x / TILE_X * PITCH + threadIdx.x % TILE_X;
#pragma unroll 2
  for (int at = threadIdx.x; at < HEIGHT * TILE_X; at += THREADS, row += TILE_Y * PITCH) {
    Value value = had_first < had_stop ? chords[at] : Value{};
#pragma unroll 4
    for (int i = first; i < had_first; i++) value = join(value, lift(row[i]));
#pragma unroll 4
    for (int i = had_stop; i < stop; i++) value = join(value, lift(row[i]));
    chords[at] = value;
  }
  __syncthreads();
}

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const Job job) {
  extern __shared__ __align__(16) u8 shared[];
  Value* const chords = reinterpret_cast<Value*>(shared);
  Cell* const cells = reinterpret_cast<Cell*>(chords + HEIGHT * TILE_X);
  const Place place(job);
  const Index x = place.x + threadIdx.x % TILE_X, y = place.y + threadIdx.x / TILE_X;
  const int planes = int(min(Index(job.depth), Index(job.shape[0]) - place.z)) + SIZE_Z - 1;
  Value running[SIZE_Z] = {};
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
    // The last is the identity, for planes of the window that are empty.
    Value discs[DISCS + 1] = {};
#define CHORD(first, stop, had_first, had_stop) grow(chords, cells, first, stop, had_first, had_stop);
#define USE(disc, row) discs[disc] = join(discs[disc], chords[threadIdx.x + row * TILE_X]);
    FOLD_STEPS
    constexpr int disc_at[] = {DISC_AT};
#pragma unroll
    for (int j = SIZE_Z - 1; j > 0; j--) running[j] = join(running[j - 1], discs[disc_at[j]]);
    running[0] = discs[disc_at[0]];
    if (plane < SIZE_Z - 1 || !place.holds(0, y, x)) continue;
    const Index z = place.z + plane - (SIZE_Z - 1);
    const Value value = running[SIZE_Z - 1];
    const int count = HAS_COUNT ? value.count : HAS_COVERAGE ? coverage(job, z, y, x) : WINDOW_VOXELS;
    finish(place, z, y, x, value, 0, count, 1.0 / count);
  }
}
