// The watershed by relaxation. Levels and then steps only ever fall, to the one solution, so their order does not matter. In
// each round, a block settles a tile in shared memory, if something has changed at its edge.
#include "label.cuh"
#include "rows.cuh"

enum Step {
  Sow,     // the seeds into the labels
  Start,   // only markers have a level
  Levels,
  Shores,  // where the water has just risen, there are no steps
  Steps,
  Choose,  // the neighbour that was reached first is a voxel's parent, in place of its key
  Jump,    // to the parent's parent, until that is a marker
  Paint,
};

struct Seed {
  u64 voxel;
  i64 label;
};

struct FloodLaunch {
  Rows markers;
  const Seed *seeds;
  // A key of 0 is a voxel whose level and steps are fixed: one outside, or a marker.
  Key *keys, *levels;
  u32 *steps;
  int *labels;
  // For even and for odd rounds, the latest in which each tile is due.
  u32 *due;
  // The latest round that has work, and the complement of the first voxel whose marker is no label.
  u32 *flags;
  u32 sides[3], tiles[3], voxels, all_tiles, seed_count, round;
};

constexpr Key DRY = ~Key(0);
constexpr u32 NEVER = ~0u;

// Calls `each` with the offsets of every neighbour, in raster order.
template <class Each>
INLINE void each_offset(Each each) {
#pragma unroll
  for (int bit = 0; bit < 27; bit++)
    if (NEIGHBOURS >> bit & 1) each(bit / 9 - 1, bit / 3 % 3 - 1, bit % 3 - 1);
}

// A voxel or a tile.
struct Place {
  u32 frame, z, y, x;

  INLINE Place(u32 number, const u32 (&sides)[3]) : frame(number / sides[2] / sides[1] / sides[0]), z(number / sides[2] / sides[1] % sides[0]), y(number / sides[2] % sides[1]), x(number % sides[2]) {}
  INLINE Place(u32 frame, u32 z, u32 y, u32 x) : frame(frame), z(z), y(y), x(x) {}
  INLINE Place moved(int dz, int dy, int dx) const { return {frame, z + dz, y + dy, x + dx}; }
  INLINE bool is_in(const u32 (&sides)[3]) const { return z < sides[0] && y < sides[1] && x < sides[2]; }
  INLINE u32 number(const u32 (&sides)[3]) const { return ((frame * sides[0] + z) * sides[1] + y) * sides[2] + x; }
};

// Calls `each` with the number of every neighbour within the frame.
template <class Each>
INLINE void each_neighbour(const FloodLaunch &job, Place at, Each each) {
  each_offset([&](int dz, int dy, int dx) {
    if (const Place other = at.moved(dz, dy, dx); other.is_in(job.sides)) each(other.number(job.sides));
  });
}

INLINE void make_due(const FloodLaunch &job, Place tile, u32 round) {
  if (tile.is_in(job.tiles)) job.due[round % 2 * job.all_tiles + tile.number(job.tiles)] = round;
}

INLINE void wake(const FloodLaunch &job, Place at) { make_due(job, {at.frame, at.z / DEPTH, at.y / HEIGHT, at.x / WIDTH}, job.round); }

// Lowers the `values` of a tile's free voxels to what `better` makes of their own and of their neighbours' least, as long as any
// changes. For steps, the neighbours that count are those at the same level.
template <class T, class Better>
INLINE void relax(const FloodLaunch &job, T *values, Better better) {
  constexpr int EDGE_Z = DEPTH > 1, EDGE_Y = HEIGHT > 1, PITCH = WIDTH + 2, PLANE = (HEIGHT + 2 * EDGE_Y) * PITCH, ALL = (DEPTH + 2 * EDGE_Z) * PLANE;
  constexpr int EACH = DEPTH * HEIGHT * WIDTH / THREADS;
  __shared__ T tile[ALL];
  __shared__ u32 woken;
  if (job.due[job.round % 2 * job.all_tiles + blockIdx.x] != job.round) return;
  const Place own(blockIdx.x, job.tiles), corner(own.frame, own.z * DEPTH, own.y * HEIGHT, own.x * WIDTH);
  for (int i = threadIdx.x; i < ALL; i += THREADS) {
    const Place at = corner.moved(i / PLANE - EDGE_Z, i % PLANE / PITCH - EDGE_Y, i % PITCH - 1);
    tile[i] = at.is_in(job.sides) ? values[at.number(job.sides)] : ~T(0);
  }
  if (threadIdx.x == 0) woken = 0;
  // A thread's voxels lie behind each other along the slowest axis, and it passes a value down them within one turn.
  constexpr int STRIDE = DEPTH > 1 ? PLANE : HEIGHT > 1 ? PITCH : 1;
  const int z = DEPTH > 1 ? threadIdx.x / (HEIGHT * WIDTH) * EACH : 0;
  const int y = DEPTH > 1 ? threadIdx.x / WIDTH % HEIGHT : HEIGHT > 1 ? threadIdx.x / WIDTH * EACH : 0, x = HEIGHT > 1 ? threadIdx.x % WIDTH : threadIdx.x * EACH;
  const auto place = [&](int i) { return corner.moved(z + (DEPTH > 1) * i, y + (DEPTH == 1 && HEIGHT > 1) * i, x + (HEIGHT == 1) * i); };
  T *first = tile + (z + EDGE_Z) * PLANE + (y + EDGE_Y) * PITCH + x + 1, now[EACH];
  Key keys[EACH];
  u32 level_with[EACH], changed = 0;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    const Place at = place(i);
    keys[i] = at.is_in(job.sides) ? job.keys[at.number(job.sides)] : 0, now[i] = first[i * STRIDE], level_with[i] = 0;
    if (STEP != Steps || keys[i] == 0 || now[i] == 0) continue;
    const Key level = job.levels[at.number(job.sides)];
    each_offset([&](int dz, int dy, int dx) {
      const Place other = at.moved(dz, dy, dx);
      if (other.is_in(job.sides) && job.levels[other.number(job.sides)] == level) level_with[i] |= 1u << (13 + 9 * dz + 3 * dy + dx);
    });
  }
  while (true) {
    u32 fresh = 0;
#pragma unroll
    for (int i = 0; i < EACH; i++) {
      if (keys[i] == 0 || (STEP == Steps ? level_with[i] == 0 : now[i] == keys[i])) continue;
      T least = ~T(0);
      each_offset([&](int dz, int dy, int dx) {
        const int offset = dz * PLANE + dy * PITCH + dx;
        const T other = offset == -STRIDE && i > 0 ? now[i > 0 ? i - 1 : 0] : offset == STRIDE && i + 1 < EACH ? now[i + 1 < EACH ? i + 1 : 0] : first[i * STRIDE + offset];
        if (STEP != Steps || level_with[i] >> (13 + 9 * dz + 3 * dy + dx) & 1) least = min(least, other);
      });
      if (const T found = better(keys[i], least); found < now[i]) now[i] = found, fresh |= 1 << i;
    }
    if (!__syncthreads_or(fresh)) break;
#pragma unroll
    for (int i = 0; i < EACH; i++)
      if (fresh >> i & 1) first[i * STRIDE] = now[i];
    changed |= fresh;
    __syncthreads();
  }
  u32 wakes = 0;
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    if (!(changed >> i & 1)) continue;
    const Place at = place(i);
    values[at.number(job.sides)] = now[i];
    const auto leaves = [](u32 index, int step, int side) { return step < 0 ? -int(index % side == 0) : step > 0 ? int(index % side == side - 1) : 0; };
    each_offset([&](int dz, int dy, int dx) {
      // A neighbour that is this low already gains nothing.
      if (first[i * STRIDE + dz * PLANE + dy * PITCH + dx] > now[i]) wakes |= 1u << (13 + 9 * leaves(at.z, dz, DEPTH) + 3 * leaves(at.y, dy, HEIGHT) + leaves(at.x, dx, WIDTH));
    });
  }
  if (wakes &= ~(1u << 13)) atomicOr(&woken, wakes);
  __syncthreads();
  if (threadIdx.x < 27 && woken >> threadIdx.x & 1) {
    make_due(job, own.moved(threadIdx.x / 9 - 1, threadIdx.x / 3 % 3 - 1, threadIdx.x % 3 - 1), job.round + 1);
    job.flags[0] = job.round + 1;
  }
}

INLINE int marker_at(const FloodLaunch &job, u32 voxel) {
  u64 label;
  const u32 width = job.markers.width;
  const bool is_whole = label_of(load_pixel(job.markers.at(voxel / width, voxel % width)), label);
  if (!is_whole || i64(label) != int(label) || (sizeof(Pixel) == 8 && Pixel(-1) > 0 && i64(label) < 0)) atomicMax(job.flags + 1, ~voxel);
  return label;
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ FloodLaunch job) {
  if constexpr (STEP == Levels) return relax(job, job.levels, [](Key key, Key least) { return max(key, least); });
  if constexpr (STEP == Steps) return relax(job, job.steps, [](Key, u32 least) { return max(least, least + 1); });
  const u32 voxel = thread_number();
  if (STEP == Sow && voxel < job.seed_count) job.labels[job.seeds[voxel].voxel] = job.seeds[voxel].label;
  if (STEP == Sow || voxel >= job.voxels) return;
  const Place at(voxel, job.sides);
  const Key key = job.keys[voxel];
  if (STEP == Start) {
    const int marker = job.markers.address ? marker_at(job, voxel) : job.labels[voxel], label = key ? marker : 0;
    job.labels[voxel] = label, job.levels[voxel] = label ? key : DRY, job.steps[voxel] = label ? 0 : NEVER;
    if (label == 0) return;
    job.keys[voxel] = 0;
    each_neighbour(job, at, [&](u32 other) { wake(job, Place(other, job.sides)); });
  }
  if (STEP == Shores && key != 0) {
    bool is_shore = false;
    each_neighbour(job, at, [&](u32 other) { is_shore |= job.levels[other] < job.levels[voxel]; });
    if (is_shore) job.steps[voxel] = 0;
    else wake(job, at);
  }
  // From here on a key is the number of the parent plus 1, or 0 where there is none.
  if (STEP == Choose && key != 0) {
    Key level = job.levels[voxel];
    u32 steps = job.steps[voxel], parent = NEVER;
    each_neighbour(job, at, [&](u32 other) {
      const Key its_level = job.levels[other];
      if (its_level > level) return;
      if (const u32 its_steps = job.steps[other]; its_level < level || its_steps < steps) level = its_level, steps = its_steps, parent = other;
    });
    job.keys[voxel] = parent + 1;
  }
  if (STEP == Jump && key != 0) {
    Key parent = key;
    for (int hops = 0; const Key next = job.keys[parent - 1]; hops++) {
      job.keys[voxel] = parent = next;
      if (hops < 32) continue;
      job.flags[0] = job.round + 1;
      break;
    }
  }
  if (STEP == Paint && key != 0) job.labels[voxel] = job.labels[key - 1];
}
