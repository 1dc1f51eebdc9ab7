// A scatter by integer atomics, which give the same bits in any order: a thread takes a sample.
// Table 0 is the index, and table 1 the cleared state of each cell.
#include "digits.cuh"
#include "fold.cuh"

enum Step { SURVEY, ADD, FINISH };

// Raises a word. Reading it first, even from a stale cache, spares most atomics.
template <class T>
INLINE void raise_to(T *word, T value) {
  if (value > *word) atomicMax(word, value);
}

// Every thread of a warp calls this. `is_shared` says that they all have one word.
INLINE void add_to(u64 *word, u64 value, bool is_shared) {
  if (is_shared) {
    for (int step = 1; step < 32; step *= 2) value += __shfl_xor_sync(~0u, value, step);
    if (threadIdx.x % 32) return;
  }
  if (value) atomicAdd(word, value);
}

// A sum of products in digits, scaled to its largest term. If that is not finite, they count the infinities of each sign.
struct Sum {
  // Once a product is not finite, all are taken times SHRINK, and `largest` has this bit.
  static constexpr u64 SHRUNK = 1ull << 63;
  u64 largest, digits[2];

  INLINE bool is_shrunk() const { return IS_WEIGHTED && largest >= SHRUNK; }
  INLINE double magnitude() const { return from_bits(largest & ~SHRUNK); }

  INLINE void survey(double value, double weight) {
    const bool overflows = IS_WEIGHTED && !isfinite(value * weight);
    raise_to(&largest, overflows ? to_bits(value * SHRINK * weight) | SHRUNK : to_bits(value * weight) & ~SHRUNK);
  }

  INLINE void add(double value, double weight, u32 count, bool is_shared) {
    const double term = is_shrunk() ? value * SHRINK * weight : value * weight;
    u64 own[2] = {};
    if (term != 0 && isfinite(magnitude())) Rounders(count).add(own, term * shrink(magnitude()));
    else if (!isfinite(term)) own[0] = !(term < 0), own[1] = !(term > 0);
    add_to(digits, own[0], is_shared), add_to(digits + 1, own[1], is_shared);
  }

  INLINE double over(double divisor, u32 count) const {
    if (isfinite(magnitude())) return total(digits, count) / divisor / shrink(magnitude()) / (is_shrunk() ? SHRINK : 1.0);
    return (digits[0] && digits[1] ? not_a_number() : from_bits((digits[0] ? 0x7ffull : 0xfffull) << 52)) / divisor;
  }
};

struct Added {
  u64 count;
  Sum sums[1 + IS_WEIGHTED];
};

static_assert(!ADDS || STAT == COUNT || sizeof(Added) == STATE_BYTES, "the host knows the state's size");

INLINE Added *added(const RemapLaunch &job, u64 cell) { return reinterpret_cast<Added *>(job.tables[1] + cell * STATE_BYTES); }
INLINE Rank *ranked(const RemapLaunch &job, u64 cell) { return reinterpret_cast<Rank *>(job.tables[1] + cell * STATE_BYTES); }

INLINE Output result(const RemapLaunch &job, u64 cell) {
  if (!ADDS) return ranked(job, cell)[NEEDS_MARKS] ? ranked_result(*ranked(job, cell)) : Output(job.fill);
  const Added *own = added(job, cell);
  if (own->count == 0 || STAT == COUNT) return Output(own->count ? own->count : job.fill);
  const double weight = STAT == SUM ? 1.0 : IS_WEIGHTED ? own->sums[IS_WEIGHTED].over(1.0, job.samples) : double(own->count);
  return added_result(own->sums[0].over(weight, job.samples));
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ RemapLaunch job) {
  const u32 frame = blockIdx.x / job.parts, at = blockIdx.x % job.parts * THREADS + threadIdx.x;
  const u64 first = u64(frame) * job.cells;
  if (STEP == FINISH) {
    if (at < job.cells) reinterpret_cast<Output *>(job.output)[first + at] = result(job, first + at);
    return;
  }
  const u32 sample = min(at, job.samples - 1);
  const u64 given = u64(i64(__ldg(job.table<INDEX_TYPE>(0) + sample)));
  const Element element = load(job, frame, sample);
  bool takes_part = at < job.samples && given < job.cells && job.is_kept(frame, sample);
  const u32 cell = given < job.cells ? u32(given) : 0;
  if (!ADDS) {
    if (takes_part) raise_to(ranked(job, first + cell), rank_of(element, sample));
    if (takes_part && NEEDS_MARKS) raise_to(ranked(job, first + cell) + 1, Rank(1));
    return;
  }
  const Term term(job, frame, sample, element);
  takes_part &= term.takes_part();
  const bool is_shared = __all_sync(~0u, cell == __shfl_sync(~0u, cell, 0));
  const double values[2] = {takes_part ? term.value : 0.0, 1.0}, weight = takes_part ? term.weight : 0.0;
  Added *own = added(job, first + cell);
  if (STEP == SURVEY) add_to(&own->count, takes_part, is_shared);
#pragma unroll
  for (int i = 0; i < (STAT == COUNT ? 0 : STAT == SUM ? 1 : 1 + IS_WEIGHTED); i++) {
    if (STEP == SURVEY) own->sums[i].survey(values[i], weight);
    else own->sums[i].add(values[i], weight, job.samples, is_shared);
  }
}
