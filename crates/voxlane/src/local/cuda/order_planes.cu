// Order statistics of middling windows: selection on bit planes.
//
// A block has a row of results along x. For each x it packs the window's cross-section into words of 32 voxels, one
// word for each bit of the keys, the voxels that most x share first. A window is then a few words under constant
// masks, and the key at a rank is found from the top bit down with an and and a population count for each word.
// Wide keys go through shared memory 16 bits at a time.
#include "order.cuh"

constexpr int BITS = KEY_BITS < 16 ? KEY_BITS : 16, STAGES = KEY_BITS / BITS;
constexpr int COLUMNS = TILE_X + SIZE_X - 1, PLANE = SECTION_WORDS * COLUMNS, SECTION = 32 * SECTION_WORDS;
// After the planes of the keys: which voxels count, and which are NaNs that spread.
constexpr int COUNTS = BITS, SPREADS = BITS + 1;

struct Shared {
  // The offset of each row of the cross-section in the input and the mask.
  Index rows[SECTION], mask_rows[MASK_BYTES ? SECTION : 4];
  u32 planes[BITS + 1 + PROPAGATE][PLANE];
  u32 inside[SECTION_WORDS];
};

INLINE void locate_rows(const Place& place, Shared& shared) {
  for (int i = threadIdx.x; i < SECTION; i += THREADS) {
    const int2 row = __ldg(reinterpret_cast<const int2*>(place.job.table) + i);
    const Index z = place.source(0, place.z, row.x), y = place.source(1, place.y, row.y);
    const bool is_inside = (z | y) >= 0;
    shared.rows[i] = is_inside ? Place::offset(place.job.input, z, y, 0) : 0;
    if (MASK_BYTES) shared.mask_rows[i] = is_inside ? Place::offset(place.job.mask, z, y, 0) : 0;
    const u32 inside = __ballot_sync(~0u, is_inside);
    if (i % 32 == 0) shared.inside[i / 32] = inside;
  }
}

// Packs bits `shift` and up of the keys. The top stage also says which voxels count.
template <bool IS_TOP>
INLINE void pack(const Place& place, Shared& shared, int shift) {
  for (int task = threadIdx.x; task < PLANE; task += THREADS) {
    const int word = task / COLUMNS;
    const Index x = place.source(2, place.x, task % COLUMNS);
    const u32 inside = x >= 0 ? shared.inside[word] : 0;
    const Element* input = place.input + Place::offset(place.job.input, 0, 0, max(x, Index(0)));
    const MaskElement* mask = place.mask + Place::offset(place.job.mask, 0, 0, max(x, Index(0)));
    u32 planes[BITS] = {}, counts = 0, spreads = 0;
#pragma unroll
    for (int i = 0; i < 32; i++) {
      const MaskElement set = MASK_BYTES && IS_TOP ? __ldg(mask + shared.mask_rows[32 * word + i]) : 0;
      const bool is_inside = BORDER != CONSTANT || (inside >> i & 1);
      const Voxel voxel = classify(place.job, __ldg(input + shared.rows[32 * word + i]), set, is_inside);
      counts |= u32(voxel.counts) << i;
      spreads |= u32(voxel.spreads) << i;
      // An integer's bias is put back below, for a whole plane at once.
      const Key key = IS_FLOAT ? voxel.key : voxel.key ^ BIAS;
      planes[i % BITS] += (STAGES == 1 ? u32(key) : u32(key >> shift) & 0xffff) << (i - i % BITS);
    }
#pragma unroll
    for (int step = BITS / 2; step > 0; step /= 2) {
      const u32 low = 0xffffffffu / ((1u << step) + 1);
#pragma unroll
      for (int i = 0; i < BITS; i++) {
        if (i & step) continue;
        const u32 a = planes[i], b = planes[i + step];
        planes[i] = step == 8 ? __byte_perm(a, b, 0x6240) : (a & low) | (b << step & ~low);
        planes[i + step] = step == 8 ? __byte_perm(a, b, 0x7351) : (a >> step & low) | (b & ~low);
      }
    }
    if (IS_TOP && IS_SIGNED) planes[BITS - 1] = ~planes[BITS - 1];
#pragma unroll
    for (int bit = 0; bit < BITS; bit++) shared.planes[bit][task] = planes[bit];
    if (IS_TOP) shared.planes[COUNTS][task] = BORDER == DROP ? counts & inside : counts;
    if (IS_TOP && PROPAGATE) shared.planes[PROPAGATE * SPREADS][task] = BORDER == DROP ? spreads & inside : spreads;
  }
}

// Appends the packed bits of the key at `rank` among the candidates to `key`, and narrows both down to them.
INLINE void descend(const Shared& shared, u32 (&candidates)[WINDOW_WORDS], int& rank, Key& key) {
#pragma unroll 1
  for (int bit = BITS - 1; bit >= 0; bit--) {
    // A large window has no registers to keep the plane in, and reads it twice.
#if WINDOW_WORDS > 96
    const volatile u32* plane = shared.planes[bit] + threadIdx.x;
#else
    const u32* plane = shared.planes[bit] + threadIdx.x;
#endif
    int zeros = 0;
#define WORD(i, word, x, voxels) zeros += __popc(candidates[i] & ~plane[word * COLUMNS + x]);
    WORD_STEPS
#undef WORD
    const bool is_one = rank >= zeros;
    const u32 flip = is_one ? 0 : ~0u;
    rank -= is_one ? zeros : 0;
    key = 2 * key + is_one;
#define WORD(i, word, x, voxels) candidates[i] &= plane[word * COLUMNS + x] ^ flip;
    WORD_STEPS
#undef WORD
  }
}

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const Job job) {
  extern __shared__ __align__(16) u8 bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(bytes);
  const Place place(job);
  const Index x = place.x + threadIdx.x;
  const bool is_held = place.holds(0, 0, x), is_wanted = is_held && place.is_wanted(place.z, place.y, x);
  locate_rows(place, shared);
  if (!__syncthreads_or(is_wanted)) {
    if (is_held) Picks(0).finish(place, place.z, place.y, x, true, false);
    return;
  }
  pack<true>(place, shared, KEY_BITS - BITS);
  __syncthreads();

  const u32* counts = shared.planes[COUNTS] + threadIdx.x;
  const u32* spreads = shared.planes[PROPAGATE * SPREADS] + threadIdx.x;
  int count = 0;
  u32 nans = 0;
#define WORD(i, word, x, voxels) \
  count += __popc(counts[word * COLUMNS + x] & voxels); \
  if (PROPAGATE) nans |= spreads[word * COLUMNS + x] & voxels;
  WORD_STEPS
#undef WORD

  Picks picks(count);
#pragma unroll 1
  for (int pick = 0; pick < Picks::COUNT; pick++) {
    int rank = picks.rank(pick);
    const bool is_needed = __any_sync(~0u, is_wanted && rank >= 0);
    if (STAGES == 1 ? !is_needed : !__syncthreads_or(is_needed)) continue;
    if (STAGES > 1 && pick > 0) {
      pack<true>(place, shared, KEY_BITS - BITS);
      __syncthreads();
    }
    u32 candidates[WINDOW_WORDS];
#define WORD(i, word, x, voxels) candidates[i] = static_cast<const volatile u32*>(counts)[word * COLUMNS + x] & voxels;
    WORD_STEPS
#undef WORD
    Key key = 0;
#pragma unroll 1
    for (int stage = STAGES - 1;; stage--) {
      if (is_needed) descend(shared, candidates, rank, key);
      if (stage == 0) break;
      __syncthreads();
      pack<false>(place, shared, BITS * (stage - 1));
      __syncthreads();
    }
    picks.set(pick, key);
  }
  if (is_held) picks.finish(place, place.z, place.y, x, count == 0 || !is_wanted, nans != 0);
}
