// Tools of the kernels that select among keys, whose pace is set by the integer units.
#pragma once
#include "keys.cuh"

// 1, which the compiler does not know. A product with it moves a sum from the integer units to the idle multipliers.
INLINE u32 one() { return gridDim.y; }

// Any function of three words, bit by bit, in one instruction: 0x96 is their parity, 0xe8 their majority, and 0xca the
// second where the first is set, else the third.
template <int TABLE>
INLINE u32 lookup(u32 a, u32 b, u32 c) {
  u32 result;
  asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(result) : "r"(a), "r"(b), "r"(c), "n"(TABLE));
  return result;
}

// Transposes each square of SIDE bits in so many words, by exchanging its corners, then theirs, and so on.
template <int SIDE, int WORDS>
INLINE void transpose(u32 (&words)[WORDS]) {
#pragma unroll
  for (int step = SIDE / 2; step > 0; step /= 2) {
    const u32 low = ~0u / ((1u << step) + 1);
#pragma unroll
    for (int i = 0; i < WORDS; i++) {
      if (i & step) continue;
      const u32 a = words[i], b = words[i + step];
      words[i] = step >= 8 ? __byte_perm(a, b, step == 8 ? 0x6240 : 0x5410) : lookup<0xca>(low, a, b << step);
      words[i + step] = step >= 8 ? __byte_perm(a, b, step == 8 ? 0x7351 : 0x7632) : lookup<0xca>(low, a >> step, b);
    }
  }
}

// The candidates whose bit is `is_set`, from those whose bit is clear.
INLINE u32 half_of(u32 candidates, u32 clear, bool is_set) {
  asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p mad.lo.u32 %0, %0, %3, %1; }"
      : "+r"(clear)
      : "r"(candidates), "r"(u32(is_set)), "r"(0 - one()));
  return clear;
}

// The other of `a` and `b`, by the multipliers.
INLINE u32 other_than(u32 known, u32 a, u32 b) {
  u32 other;
  asm("mad.lo.u32 %0, %1, %2, %3;" : "=r"(other) : "r"(a), "r"(one()), "r"(b));
  asm("mad.lo.u32 %0, %1, %2, %0;" : "+r"(other) : "r"(known), "r"(0 - one()));
  return other;
}
