// The two passes over a block of labels: their inventory, or with GATHERS the sorting of values by label.
//
// A warp takes 32 voxels in C order at a time, and only the first thread of each run of equal labels goes to the tables.
#include "mask.cuh"

// Mirrors segments.rs and cuda.rs. Strides count bytes.
struct Axis {
  i64 len, label, data, mask, weight;
};

struct LabelLaunch {
  Axis axes[8];
  u64 labels;
  i64 voxels;
  // For the inventory: two flags, and then a hash table of so many entries, each as `inventory` in mod.rs describes.
  // For gathering: so many labels, which rise once `flip` is flipped; where each goes on; and where each must end.
  u64 *table;
  i64 entries;
  u64 flip;
  // The addresses of each frame's values and mask.
  const u64 *frames;
  i64 frame_count, first_index;
  // The segments, which are `len` long for each frame.
  u64 data, mask, indices;
  i64 len;
};

constexpr int ENTRY = 2 + 3 * AXES * SHAPES;

// Stores the bits of a label as a 64-bit integer, unless it is a float that is not a whole number that fits, but for
// the rounding of a scale. NaN is background, as 0 is.
INLINE bool label_of(Element element, u64 &label) {
  const Key bits = widen(element);
  if (!IS_FLOAT) {
    label = IS_SIGNED ? u64(i64(u64(bits) << (64 - KEY_BITS)) >> (64 - KEY_BITS)) : bits;
    return true;
  }
  const double value = float_from(bits);
  const double nearest = rint(value), slack = fmin(0x1p-12 + 0x1p-22 * fabs(value), 0.125);
  const bool is_whole = value >= -0x1p63 && value < 0x1p63 && fabs(nearest - value) <= slack;
  label = is_whole ? i64(nearest) : 0;
  return is_whole || value != value;
}

INLINE void count(const LabelLaunch &job, u64 label, const u32 *at, u64 len) {
  // Labels below the table's size go to their own entry, and so come out in their order.
  const auto mixed = [&](u64 bits) { return bits * 0x9e3779b97f4a7c15 >> __clzll(job.entries - 1); };
  u64 *entry;
  for (u64 i = label + mixed(label & -job.entries), tries = 0;; i += mixed(label) | 1) {
    i &= job.entries - 1;
    entry = job.table + 2 + i * ENTRY;
    // A label, once there, stays; so a plain load, which is cached, mostly does.
    u64 found = *entry;
    if (found == 0) found = atomicCAS(entry, 0, label);
    if (found == 0 || found == label) break;
    if (++tries == 64) {
      job.table[0] = 1;
      return;
    }
  }
  atomicAdd(entry + 1, len);
#pragma unroll
  for (int axis = 0; axis < AXES * SHAPES; axis++) {
    const u64 first = at[axis], reach = axis == AXES - 1 ? len - 1 : 0;
    u64 *own = entry + 2 + 3 * axis;
    atomicAdd(own, (2 * first + reach) * len / 2);
    if (own[1] < ~first) atomicMax(own + 1, ~first);
    if (own[2] < first + reach) atomicMax(own + 2, first + reach);
  }
}

// Where a run goes, or -1 if its label is not wanted.
INLINE i64 reserve(const LabelLaunch &job, u64 label, u64 len) {
  const u64 *labels = job.table;
  // Labels often have no gaps.
  i64 low = min(label - __ldg(labels), u64(job.entries - 1));
  if (__ldg(labels + low) != label) {
    low = 0;
    for (i64 left = job.entries; left > 1; left -= left / 2)
      if ((__ldg(labels + low + left / 2) ^ job.flip) <= (label ^ job.flip)) low += left / 2;
    if (__ldg(labels + low) != label) return -1;
  }
  const u64 place = atomicAdd(job.table + job.entries + low, len);
  return place + len <= __ldg(labels + 2 * job.entries + low) ? place : -1;
}

template <int BYTES> struct Bits { using Type = u64; };
template <> struct Bits<4> { using Type = u32; };
template <> struct Bits<2> { using Type = u16; };
template <> struct Bits<1> { using Type = u8; };

INLINE void copy(const LabelLaunch &job, const u32 *at, i64 place) {
  using Value = Bits<VALUE_BYTES>::Type;
  i64 data = 0, mask = 0, index = job.first_index;
#pragma unroll
  for (int axis = 0; axis < AXES; axis++)
    data += at[axis] * job.axes[axis].data, mask += at[axis] * job.axes[axis].mask, index += at[axis] * job.axes[axis].weight;
  if (job.indices) reinterpret_cast<u64 *>(job.indices)[place] = index;
  for (i64 frame = 0; frame < job.frame_count; frame++, place += job.len) {
    reinterpret_cast<Value *>(job.data)[place] = __ldg(reinterpret_cast<const Value *>(job.frames[2 * frame] + data));
    if (MASK_BYTES)
      reinterpret_cast<u8 *>(job.mask)[place] = is_set(__ldg(reinterpret_cast<const MaskElement *>(job.frames[2 * frame + 1] + mask)));
  }
}

struct Voxel {
  u32 at[AXES];
  i64 offset = 0;

  INLINE Voxel(const LabelLaunch &job, u32 number) {
#pragma unroll
    for (int axis = AXES - 1; axis >= 0; axis--) {
      at[axis] = axis > 0 ? number % u32(job.axes[axis].len) : number;
      number /= u32(job.axes[axis].len);
      offset += at[axis] * job.axes[axis].label;
    }
  }
};

// Each stage is done for all of a thread's voxels before the next, so that their waits for memory overlap.
extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ LabelLaunch job) {
  const u32 first = blockIdx.x * THREADS * EACH + threadIdx.x, lane = threadIdx.x % 32;
  const bool is_full = !GATHERS && job.table[0];
  Element elements[EACH];
  i64 places[EACH];
  u32 heads[EACH];
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    const u32 number = first + i * THREADS;
    elements[i] = number < job.voxels ? __ldg(reinterpret_cast<const Element *>(job.labels + Voxel(job, number).offset)) : 0;
  }
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    const Voxel voxel(job, first + i * THREADS);
    u64 label;
    if (!label_of(elements[i], label) && !GATHERS) atomicMax(job.table + 1, ~u64(first + i * THREADS));
    const bool is_head = __shfl_up_sync(~0u, Key(elements[i]), 1) != elements[i] || lane == 0 || (SHAPES && voxel.at[AXES - 1] == 0);
    heads[i] = __ballot_sync(~0u, is_head);
    const u32 later = heads[i] >> lane >> 1, len = later ? __ffs(later) : 32 - lane;
    places[i] = -1;
    if (!is_head || label == 0 || is_full) continue;
    if (GATHERS) places[i] = reserve(job, label, len);
    else count(job, label, voxel.at, len);
  }
#pragma unroll
  for (int i = 0; i < EACH * GATHERS; i++) {
    const u32 head = 31 - __clz(heads[i] << (31 - lane) >> (31 - lane));
    const i64 place = __shfl_sync(~0u, places[i], head);
    if (place >= 0) copy(job, Voxel(job, first + i * THREADS).at, place + lane - head);
  }
}
