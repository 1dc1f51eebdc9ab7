// Ranks and terms of samples, and the results that they give. Mirrors fold.rs, which explains them.
#pragma once
#include "floats.cuh"
#include "job.cuh"

using Output = OUTPUT_TYPE;
using Rank = RANK_TYPE;

constexpr bool ADDS = STAT == COUNT || STAT == SUM || STAT == MEAN;
constexpr bool IS_ARG = STAT == ARG_MIN || STAT == ARG_MAX, IS_END = STAT == FIRST || STAT == LAST;
constexpr bool NEEDS_MARKS = !ADDS && !IS_FLOAT && KEY_BITS == 64;
constexpr Key FLIP = STAT == MIN || STAT == ARG_MIN ? KEY_MAX : 0;
constexpr u32 LIFT = !IS_FLOAT && KEY_BITS < 64, LAST_INDEX = (1u << 31) - 1;
constexpr double SHRINK = 0x1p-64;

INLINE Element load(const RemapLaunch &job, u32 frame, u32 sample) { return __ldg(job.values.of<Element>(frame) + sample); }

INLINE Rank rank_of(Element element, u32 sample) {
  Key bits = widen(element);
  if (IS_FLOAT && bits == SIGN) bits = 0;
  const Rank rank = is_nan(bits) ? (PROPAGATES ? KEY_MAX : 0) : Rank(key_of(bits) ^ FLIP) + LIFT;
  if (rank == 0 || !(IS_ARG || IS_END)) return rank;
  if (IS_ARG) return Rank(u64(rank) << 31 | (LAST_INDEX - sample));
  return Rank(u64(is_nan(bits) ? LAST_INDEX : STAT == LAST ? sample : LAST_INDEX - 1 - sample) << 33 | rank);
}

INLINE Output ranked_result(Rank rank) {
  if (IS_ARG) return Output(~rank & LAST_INDEX);
  return Output(bits_of(Key((IS_END ? rank & ((1ull << 33) - 1) : rank) - LIFT) ^ FLIP));
}

struct Term {
  double value, weight;

  INLINE Term(const RemapLaunch &job, u32 frame, u32 sample, Element element)
      : value(IS_FLOAT ? float_from(widen(element)) : value_of(key_of(widen(element)))),
        weight(IS_WEIGHTED ? to_real<double>(__ldg(job.weights.of<Pixel>(frame) + sample)) : 1.0),
        is_missing(is_nan(widen(element)) || weight != weight) {}

  INLINE bool takes_part() const { return weight != 0 && (PROPAGATES || !is_missing); }

 private:
  bool is_missing;
};

INLINE Output added_result(double value) {
  if (!OUTPUT_IS_FLOAT) return Output(i64(value));
  if (value != value) value = not_a_number();
  return sizeof(Output) == 4 ? Output(value == value ? __float_as_uint(float(value)) : 0x7fc00000) : Output(__double_as_longlong(value));
}
