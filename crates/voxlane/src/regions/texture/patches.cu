// Finds the range of the values of each region, or WRITES their levels into its patch. Mirrors cuda.rs.
#include "label.cuh"
#include "mask.cuh"
#include "scale.cuh"
#include "team.cuh"

// The addresses of the first voxel of a region's box in the values, the mask and the labels.
struct Source {
  u64 addresses[3], label;
};

struct PatchLaunch {
  // One of each for every region; a range is the complement of the least key, and the greatest.
  const Placed *placed;
  const Source *sources;
  u64 *ranges;
  const Scale *scales;
  u16 *levels;
  // In bytes, for those three arrays.
  i64 strides[3][3];
  // The blocks of a region.
  u32 shares;
};

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const __grid_constant__ PatchLaunch job) {
  const u32 region = blockIdx.x / job.shares;
  const Placed placed = job.placed[region];
  const Source source = job.sources[region];
  const int *size = placed.layout.size, *steps = placed.layout.steps;
  u64 not_least = 0, most = 0;
  for (int voxel = blockIdx.x % job.shares * THREADS + threadIdx.x; voxel < size[0] * size[1] * size[2]; voxel += job.shares * THREADS) {
    const int x = voxel % size[2], y = voxel / size[2] % size[1], z = voxel / size[2] / size[1];
    const auto at = [&](int array) { return source.addresses[array] + z * job.strides[array][0] + y * job.strides[array][1] + x * job.strides[array][2]; };
    u64 label = source.label;
    if (HAS_LABELS) label_of(load_pixel(at(2)), label);
    if (label != source.label || (MASK_BYTES && !is_set(__ldg(reinterpret_cast<const MaskElement *>(at(1)))))) continue;
    const Key bits = widen(__ldg(reinterpret_cast<const Element *>(at(0)))), key = key_of(bits);
    if (!is_nan(bits)) not_least = max(not_least, ~u64(key)), most = max(most, u64(key));
    if (!WRITES) continue;
    const u16 level = !is_nan(bits) ? job.scales[region].level(value_of(key)) : PROPAGATE ? SPREADING_LEVEL : 0;
    job.levels[placed.first + z * steps[0] + y * steps[1] + x] = level;
  }
  if (WRITES) return;
  not_least = Team<1, THREADS>::most(not_least), most = Team<1, THREADS>::most(most);
  if (threadIdx.x == 0) atomicMax(job.ranges + 2 * region, not_least), atomicMax(job.ranges + 2 * region + 1, most);
}
