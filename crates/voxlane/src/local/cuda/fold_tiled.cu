// Moments and extrema, marching along z.
//
// A block loads one plane of its tile into shared memory. Each thread grows the chords of its rows one from another,
// folds them into the window's distinct discs for ROWS results, and joins each disc to the running results that hold
// it. All of that is straight-line code on registers, generated as FOLD_STEPS.
#include "monoid.cuh"
#include "plane.cuh"

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const WindowLaunch job) {
  // Two planes, so that one barrier for each is enough.
  extern __shared__ __align__(16) u8 shared[];
  const Place place(job);
  const int column = threadIdx.x % TILE_X, first_row = threadIdx.x / TILE_X * ROWS;
  const Index x = place.x + column, y = place.y + first_row;
  const int planes = int(min(Index(job.depth), Index(job.shape[0]) - place.z)) + SIZE_Z - 1;

  // Entry j holds planes 0 to j of the window of the result j planes back.
  Value running[ROWS][SIZE_Z] = {};
  int counts[ROWS];
  double shares[ROWS];
  PlaneReader reader(place);
  reader.fetch(0);
#pragma unroll 1
  for (int plane = 0; plane < planes; plane++) {
    Cell* const tile = reinterpret_cast<Cell*>(shared) + (plane & 1) * LOADS * THREADS;
#pragma unroll
    for (int load = 0; load < LOADS; load++) {
      tile[threadIdx.x + load * THREADS] = make_cell(reader.voxel(load, 0), reader.voxel(load, PACK - 1));
    }
    reader.fetch(min(plane + 1, planes - 1));
    __syncthreads();

    const Cell* const cells = tile + first_row * PITCH + column;
    // The last is the identity, for planes of the window that are empty.
    Value discs[ROWS][DISCS + 1] = {};
#define LOAD(name, row, x) const Value v##name = lift(cells[row * PITCH + x]);
#define JOIN(name, a, b) const Value v##name = join(v##a, v##b);
#define DISC(row, disc, name) discs[row][disc] = v##name;
    FOLD_STEPS
    constexpr int disc_at[] = {DISC_AT};
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
#pragma unroll
      for (int j = SIZE_Z - 1; j > 0; j--) running[row][j] = join(running[row][j - 1], discs[row][disc_at[j]]);
      running[row][0] = discs[row][disc_at[0]];
    }

    if (plane < SIZE_Z - 1) continue;
    const Index z = place.z + plane - (SIZE_Z - 1), source_z = Index(job.start[0]) + z;
    // The counts change only while a window crosses the first or the last plane.
    if (HAS_COVERAGE && (plane == SIZE_Z - 1 || source_z < SIZE_Z || source_z > Index(job.size[0]) - SIZE_Z)) {
#pragma unroll
      for (int row = 0; row < ROWS; row++) {
        counts[row] = coverage(job, z, y + row, x);
        shares[row] = 1.0 / counts[row];
      }
    }
    const auto finish_row = [&](int row, bool is_held) {
      const Value& value = running[row][SIZE_Z - 1];
      const int count = HAS_COUNT ? value.count : HAS_COVERAGE ? counts[row] : WINDOW_VOXELS;
      const double share = HAS_COVERAGE ? shares[row] : 1.0 / count;
#pragma unroll
      for (int half = 0; half < PACK; half++) {
        const Index at = y + row + half * HALF_ROWS;
        if (is_held || place.holds(0, at, x)) finish(place, z, at, x, value, half, count, share);
      }
    };
    // Without a test for each row, their stores overlap.
    if (place.holds(0, y + ROWS - 1 + (PACK - 1) * HALF_ROWS, x)) {
#pragma unroll
      for (int row = 0; row < ROWS; row++) finish_row(row, true);
    } else {
#pragma unroll
      for (int row = 0; row < ROWS; row++) finish_row(row, false);
    }
  }
}
