// Moments and extrema as in fold_tiled.cu, for windows whose code would be too long there. The block grows one chord
// after the other in shared memory, and only the joins of its rows into the discs are generated, as CHORD_STEPS. If
// even those are too many, they are listed in the table, and the discs are not in registers.
#include "monoid.cuh"

constexpr int HALF_ROWS = TILE_Y / PACK, PITCH = TILE_X + SIZE_X - 1, HEIGHT = HALF_ROWS + SIZE_Y - 1;
// The chords that a thread grows.
constexpr int GROWN = (HEIGHT * TILE_X + THREADS - 1) / THREADS;

// The ends of each chord, and those of the one that it grows from.
__constant__ const int4 ends[] = {CHORD_ENDS};

INLINE void load_plane(const Place& place, int plane, Cell* cells) {
  const Index z = place.source(0, place.z, plane);
#pragma unroll 4
  for (int cell = threadIdx.x; cell < HEIGHT * PITCH; cell += THREADS) {
    const Index x = place.source(2, place.x, cell % PITCH);
    const auto half = [&](int half) { return read_voxel(place, z, place.source(1, place.y + half * HALF_ROWS, cell / PITCH), x); };
    const Voxel first = half(0);
    cells[cell] = make_cell(first, PACK == 2 ? half(1) : first);
  }
}

INLINE bool is_grown(int i) { return i < GROWN - 1 || threadIdx.x + i * THREADS < HEIGHT * TILE_X; }

// Joins the cells from `first` to `stop` of each of the thread's rows.
INLINE void grow(Value (&grown)[GROWN], const Cell* cells, int first, int stop) {
  const Cell* const own = cells + threadIdx.x / TILE_X * PITCH + threadIdx.x % TILE_X;
#pragma unroll 1
  for (int x = first; x < stop; x++) {
#pragma unroll
    for (int i = 0; i < GROWN; i++) {
      if (is_grown(i)) grown[i] = join(grown[i], lift(own[i * HALF_ROWS * PITCH + x]));
    }
  }
}

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const WindowLaunch job) {
  extern __shared__ __align__(16) u8 shared[];
  Value* const chords = reinterpret_cast<Value*>(shared) + threadIdx.x;
  Cell* const cells = reinterpret_cast<Cell*>(reinterpret_cast<Value*>(shared) + HEIGHT * TILE_X);
  const Place place(job);
  const Index x = place.x + threadIdx.x % TILE_X, y = place.y + threadIdx.x / TILE_X;
  const int planes = int(min(Index(job.depth), Index(job.shape[0]) - place.z)) + SIZE_Z - 1;
  Value running[SIZE_Z] = {};
#pragma unroll 1
  for (int plane = 0; plane < planes; plane++) {
    load_plane(place, plane, cells);
    __syncthreads();
    Value discs[DISCS + 1] = {}, grown[GROWN] = {};
    const int* list = reinterpret_cast<const int*>(job.table) + LIST_START;
#pragma unroll 1
    for (int chord = 0; chord < int(sizeof(ends) / sizeof(int4)); chord++) {
      const int4 own = ends[chord];
#pragma unroll
      for (int i = 0; i < GROWN; i++) grown[i] = own.z < own.w ? grown[i] : Value{};
      grow(grown, cells, own.x, own.z);
      grow(grown, cells, own.w, own.y);
      __syncthreads();
#pragma unroll
      for (int i = 0; i < GROWN; i++) {
        if (is_grown(i)) chords[i * THREADS] = grown[i];
      }
      __syncthreads();
#ifdef CHORD_STEPS
#define CHORD(number) break; case number:
#define ROW(disc, row) discs[disc] = join(discs[disc], chords[row * TILE_X]);
      // A switch in a loop, as NVRTC takes minutes over the same joins in a row.
      switch (chord) {
        default: CHORD_STEPS
      }
#else
      // The number of entries, and in each a disc and one or two rows.
      const int entries = __ldg(list++);
#pragma unroll 4
      for (int i = 0; i < entries; i++) {
        const u32 entry = __ldg(list++), disc = entry >> 20, upper = entry & 1023, lower = entry >> 10 & 1023;
        const Value value = chords[upper * TILE_X];
        discs[disc] = join(discs[disc], lower == upper ? value : join(value, chords[lower * TILE_X]));
      }
#endif
    }
    constexpr int disc_at[] = {DISC_AT};
#pragma unroll
    for (int j = SIZE_Z - 1; j > 0; j--) running[j] = join(running[j - 1], discs[disc_at[j]]);
    running[0] = discs[disc_at[0]];
    if (plane < SIZE_Z - 1) continue;
    const Index z = place.z + plane - (SIZE_Z - 1);
    const Value value = running[SIZE_Z - 1];
    const int count = HAS_COUNT ? value.count : HAS_COVERAGE ? coverage(job, z, y, x) : WINDOW_VOXELS;
#pragma unroll
    for (int half = 0; half < PACK; half++) {
      if (place.holds(0, y + half * HALF_ROWS, x)) finish(place, z, y + half * HALF_ROWS, x, value, half, count, 1.0 / count);
    }
  }
}
