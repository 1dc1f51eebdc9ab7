// A block's table of counts, which is empty between its uses.
#pragma once
#include "team.cuh"

using Crew = Team<1, THREADS>;

#if IS_WIDE
using Word = u64;
#else
using Word = u32;
#endif

// Reads what atomics may have written, which in global memory go past this multiprocessor's cache.
template <class T>
INLINE T peek(const T *at) {
  return SHARED ? *at : __ldcg(at);
}

// What is known of some counts.
struct Counts {
  double entropy, squares, most;
};

struct Table {
  // A slot holds its code plus one.
  Word *codes, *counts;
  u32 slots;
  // Of `c log2 c`, for the counts below TERMS.
  const double *terms;

  INLINE double term(Word count) const { return count < TERMS ? __ldg(terms + count) : double(count) * log2(double(count)); }

  // Codes below a `range` that fits are their own slots.
  INLINE u32 slot_of(Word code, u64 range) const {
    if (range <= slots) return u32(code);
    u32 slot = __umulhi((u32(code) ^ u32(u64(code) >> 32) * 0x85ebca6b) * 0x9e3779b9, slots);
    for (Word found; (found = atomicCAS(codes + slot, Word(0), code + 1)) != 0 && found != code + 1;) slot = (slot + 1) & (slots - 1);
    return slot;
  }

  // Calls `visit(slot, code, count)` for those that are taken, and empties them.
  template <class Visit>
  INLINE void drain(u64 range, Visit visit) const {
    __syncthreads();
#pragma unroll 1
    for (u32 slot = threadIdx.x, stop = u32(min(range, u64(slots))); slot < stop; slot += THREADS) {
      const Word count = peek(counts + slot);
      if (count == 0) continue;
      visit(slot, range <= slots ? Word(slot) : peek(codes + slot) - 1, count);
      codes[slot] = counts[slot] = 0;
    }
    __syncthreads();
  }

  // Counts the `total` codes that `each` gives to its argument. Those below `doubled` count twice in one factor of their
  // square, and for the most. All is added as integers, so the order of the slots does not matter.
  template <bool ENTROPY, bool SQUARES, class Each>
  INLINE Counts census(u64 range, Word total, Word doubled, Each each) const {
    each([&](Word code) { atomicAdd(counts + slot_of(code, range), Word(1)); });
    const double unit = ENTROPY ? 0x1p56 / double(total) : 0;
    const int shift = IS_WIDE ? max(33 - __clzll(total), 0) : 0;
    u64 logs = 0, squares = 0;
    Word most = 0;
    drain(range, [&](u32, Word code, Word count) {
      const Word weighed = code < doubled ? 2 * count : count;
      if (ENTROPY && count > 1) logs += u64(term(count) * unit);
      if (SQUARES) squares += IS_WIDE ? u64((unsigned __int128)count * weighed >> 2 * shift) : u64(count) * weighed;
      most = max(most, weighed);
    });
    Counts found{};
    if (ENTROPY) found.entropy = double(i64(u64(term(total) * unit) - Crew::sum(logs))) * 0x1p-56;
    if (SQUARES) found.squares = double(Crew::sum(squares)) * double(1ull << 2 * shift);
    if (SQUARES && MATRIX == 0) found.most = double(Crew::most(most));
    return found;
  }
};
