// Order statistics of middling windows: selection on bit planes.
//
// A block has a row of results along x. For each x it packs the window's cross-section into words of 32 voxels, one
// word for each bit of the keys, the voxels that most x share first. A window is then a few words under constant
// masks, and the key at a rank is found from the top bit down with an and and a population count for each word.
// Where all planes of wide keys would crowd shared memory, they go through it in stages of BITS. Where a window's
// words would crowd a thread's registers, SPLIT neighbouring threads share them.
#include "bits.cuh"
#include "order.cuh"

// The planes of a stage are transposed in groups of SIDE.
constexpr int STAGES = KEY_BITS / BITS, SIDE = BITS < 16 ? BITS : 16;
constexpr int COLUMNS = TILE_X + SIZE_X - 1, PLANE = SECTION_WORDS * PITCH, SECTION = 32 * SECTION_WORDS;
// After the planes of the keys: which voxels count, and which are NaNs that spread.
constexpr int COUNTS = BITS, SPREADS = BITS + 1;

constexpr int WARPS = THREADS / 32;

struct Shared {
  // The offset of each row of the cross-section in the input and the mask, in bytes.
  i64 rows[SECTION], mask_rows[MASK_BYTES ? SECTION : 4];
  u32 planes[BITS + 1 + PROPAGATE][PLANE];
  // For a pick that few threads need: their ranks, which become their keys, and a bit for each of them.
  Key picked[THREADS];
  u32 needy[WARPS];
  u32 inside[SECTION_WORDS];
};

template <class T>
INLINE T load(const T* first, i64 bytes) {
  return __ldg(reinterpret_cast<const T*>(reinterpret_cast<const u8*>(first) + bytes));
}

INLINE void locate_rows(const Place& place, Shared& shared) {
  for (int i = threadIdx.x; i < SECTION; i += THREADS) {
    const int2 row = __ldg(reinterpret_cast<const int2*>(place.job.table) + i);
    const Index z = place.source(0, place.z, row.x), y = place.source(1, place.y, row.y);
    const bool is_inside = (z | y) >= 0;
    shared.rows[i] = is_inside ? i64(Place::offset(place.job.input, z, y, 0)) * ELEMENT_BYTES : 0;
    if (MASK_BYTES) shared.mask_rows[i] = is_inside ? i64(Place::offset(place.job.mask, z, y, 0)) * MASK_BYTES : 0;
    const u32 inside = __ballot_sync(~0u, is_inside);
    if (i % 32 == 0) shared.inside[i / 32] = inside;
  }
}

// Packs bits `shift` and up of the keys. The top stage also says which voxels count.
template <bool IS_TOP>
INLINE void pack(const Place& place, Shared& shared, int shift) {
  for (int task = threadIdx.x; task < SECTION_WORDS * COLUMNS; task += THREADS) {
    const int word = task / COLUMNS;
    const Index x = place.source(2, place.x, task % COLUMNS);
    const u32 inside = x >= 0 ? shared.inside[word] : 0;
    const Element* input = place.input + Place::offset(place.job.input, 0, 0, max(x, Index(0)));
    const MaskElement* mask = place.mask + Place::offset(place.job.mask, 0, 0, max(x, Index(0)));
    u32 planes[BITS] = {}, counts = 0, spreads = 0;
#pragma unroll
    for (int i = 0; i < 32; i++) {
      const MaskElement set = MASK_BYTES && IS_TOP ? load(mask, shared.mask_rows[32 * word + i]) : 0;
      const bool is_inside = BORDER != CONSTANT || (inside >> i & 1);
      const Voxel voxel = classify(place.job, load(input, shared.rows[32 * word + i]), set, is_inside);
      counts |= u32(voxel.counts) << i;
      spreads |= u32(voxel.spreads) << i;
      // An integer's bias is put back below, for a whole plane at once.
      const Key key = IS_FLOAT ? voxel.key : voxel.key ^ BIAS;
#pragma unroll
      for (int group = 0; group < BITS; group += SIDE) {
        const u32 bits = KEY_BITS == SIDE ? u32(key) : u32(key >> (shift + group)) & ((1 << SIDE) - 1);
        planes[group + i % SIDE] += bits << (i - i % SIDE);
      }
    }
    transpose<SIDE>(planes);
    if (IS_TOP && IS_SIGNED) planes[BITS - 1] = ~planes[BITS - 1];
    const int at = task + word * (PITCH - COLUMNS);
#pragma unroll
    for (int bit = 0; bit < BITS; bit++) shared.planes[bit][at] = planes[bit];
    if (IS_TOP) shared.planes[COUNTS][at] = BORDER == DROP ? counts & inside : counts;
    if (IS_TOP && PROPAGATE) shared.planes[PROPAGATE * SPREADS][at] = BORDER == DROP ? spreads & inside : spreads;
  }
}

// Where the thread's first word lies in a plane, and where another does from there.
INLINE int first_word() { return threadIdx.x % SPLIT * PITCH + threadIdx.x / SPLIT; }
constexpr INLINE int word_at(int word, int x) { return word * SPLIT * PITCH + x; }

// The window's voxels in the thread's word `i`. Those in the table are read anew each time, to spare registers.
INLINE u32 voxels_in(const WindowLaunch& job, int i, u32 common) {
  const int2* entry = reinterpret_cast<const int2*>(job.table) + SECTION + i * SPLIT + threadIdx.x % SPLIT;
  if (common == 0) asm volatile("ld.global.nc.u32 %0, [%1];" : "=r"(common) : "l"(&entry->y));
  return common;
}

// The sum over the threads of a window.
INLINE int window_sum(int value) {
#pragma unroll
  for (int step = 1; step < SPLIT; step *= 2) value += __shfl_xor_sync(~0u, value, step);
  return value;
}

// Appends the packed bits of the key at `rank` among the candidates to `key`, and narrows both down to them.
INLINE void descend(const Shared& shared, u32 (&candidates)[WINDOW_WORDS], int& rank, Key& key) {
#pragma unroll 2
  for (int bit = BITS - 1; bit >= 0; bit--) {
    // The words for which there is no spare register are read twice.
    const u32* plane = shared.planes[bit] + first_word();
    const auto read = [plane](int i, int at) {
      return i < KEPT_WORDS ? plane[at] : static_cast<const volatile u32*>(plane)[at];
    };
    u32 zeros[WINDOW_WORDS];
#define WORD(i, word, x, voxels) zeros[i] = candidates[i] & ~read(i, word_at(word, x));
    WORD_STEPS
#undef WORD
    // A population count costs four other operations, so full adders turn some threes of words into two.
    int ones = 0, twos = 0;
#pragma unroll
    for (int i = 0; i < WINDOW_WORDS; i++) {
      if (i >= 3 * ADDERS) {
        ones += __popc(zeros[i]);
      } else if (i % 3 == 2) {
        const u32 a = zeros[i - 2], b = zeros[i - 1], c = zeros[i];
        ones += __popc(lookup<0x96>(a, b, c));
        twos += __popc(lookup<0xe8>(a, b, c));
      }
    }
    const int count = window_sum(ones + 2 * twos);
    const bool is_one = rank >= count;
    const u32 flip = is_one ? 0 : ~0u;
    rank -= is_one ? count : 0;
    key = 2 * key + is_one;
#define WORD(i, word, x, voxels) \
  candidates[i] = i < KEPT_WORDS ? half_of(candidates[i], zeros[i], is_one) : candidates[i] & (read(i, word_at(word, x)) ^ flip);
    WORD_STEPS
#undef WORD
  }
}

INLINE int warp_sum(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(~0u, value);
#else
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
  return value;
#endif
}

// The key at `rank` in the window of one thread, found by a whole warp whose lanes share out the words.
INLINE Key select_together(const WindowLaunch& job, const Shared& shared, int thread, int rank) {
  constexpr int SHARE = (WINDOW_WORDS * SPLIT + 31) / 32;
  int at[SHARE];
  u32 candidates[SHARE];
#pragma unroll
  for (int i = 0; i < SHARE; i++) {
    const int2 word = __ldg(reinterpret_cast<const int2*>(job.table) + SECTION + 32 * i + threadIdx.x % 32);
    at[i] = word.x + thread / SPLIT;
    candidates[i] = word.y & shared.planes[COUNTS][at[i]];
  }
  Key key = 0;
#pragma unroll 4
  for (int bit = BITS - 1; bit >= 0; bit--) {
    int zeros = 0;
#pragma unroll
    for (int i = 0; i < SHARE; i++) zeros += __popc(candidates[i] & ~shared.planes[bit][at[i]]);
    zeros = warp_sum(zeros);
    const bool is_one = rank >= zeros;
    rank -= is_one ? zeros : 0;
    key = 2 * key + is_one;
#pragma unroll
    for (int i = 0; i < SHARE; i++) candidates[i] &= shared.planes[bit][at[i]] ^ (is_one ? 0 : ~0u);
  }
  return key;
}

// A pick that few threads need, as at a dropped border or in a sparse mask. All warps take turns with them, so that
// the block does not wait for one warp to descend alone.
INLINE Key select_few(const WindowLaunch& job, Shared& shared, int rank, bool needs) {
  const u32 needy = __ballot_sync(~0u, needs);
  if (threadIdx.x % 32 == 0) shared.needy[threadIdx.x / 32] = needy;
  shared.picked[threadIdx.x] = rank;
  __syncthreads();
  int turn = 0;
#pragma unroll 1
  for (int warp = 0; warp < WARPS; warp++) {
    for (u32 left = shared.needy[warp]; left != 0; left &= left - 1) {
      if (turn++ % WARPS != threadIdx.x / 32) continue;
      const int thread = 32 * warp + __ffs(left) - 1;
      const Key key = select_together(job, shared, thread, int(shared.picked[thread]));
      __syncwarp();
      if (threadIdx.x % 32 == 0) shared.picked[thread] = key;
    }
  }
  __syncthreads();
  return shared.picked[threadIdx.x];
}

extern "C" __global__ __launch_bounds__(THREADS, LEAST_BLOCKS) void kernel(const WindowLaunch job) {
  extern __shared__ __align__(16) u8 bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(bytes);
  const Place place(job);
  const Index x = place.x + threadIdx.x / SPLIT;
  // The first thread of a window speaks for it.
  const bool is_held = threadIdx.x % SPLIT == 0 && place.holds(0, 0, x), is_wanted = is_held && place.is_wanted(place.z, place.y, x);
  locate_rows(place, shared);
  if (!__syncthreads_or(is_wanted)) {
    if (is_held) Picks(0).finish(place, place.z, place.y, x, true, false);
    return;
  }
  pack<true>(place, shared, KEY_BITS - BITS);
  __syncthreads();

  const u32* counts = shared.planes[COUNTS] + first_word();
  const u32* spreads = shared.planes[PROPAGATE * SPREADS] + first_word();
  int count = 0;
  u32 nans = 0;
#define WORD(i, word, x, voxels) \
  count += __popc(counts[word_at(word, x)] & voxels_in(job, i, voxels)); \
  if (PROPAGATE) nans |= spreads[word_at(word, x)] & voxels_in(job, i, voxels);
  WORD_STEPS
#undef WORD
  count = window_sum(count);
  const bool has_nan = PROPAGATE && window_sum(nans != 0);

  Picks picks(count);
#pragma unroll 1
  for (int pick = 0; pick < Picks::COUNT; pick++) {
    int rank = picks.rank(pick);
    const bool needs = is_wanted && rank >= 0, is_needed = __any_sync(~0u, needs);
    const int needy = __syncthreads_count(needs);
    if (needy == 0) continue;
    if (STAGES == 1 && FEW > 0 && needy <= FEW) {
      picks.set(pick, select_few(job, shared, rank, needs));
      continue;
    }
    if (STAGES > 1 && pick > 0) {
      pack<true>(place, shared, KEY_BITS - BITS);
      __syncthreads();
    }
    u32 candidates[WINDOW_WORDS];
#define WORD(i, word, x, voxels) candidates[i] = static_cast<const volatile u32*>(counts)[word_at(word, x)] & voxels_in(job, i, voxels);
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
  if (is_held) picks.finish(place, place.z, place.y, x, count == 0 || !is_wanted, has_nan);
}
