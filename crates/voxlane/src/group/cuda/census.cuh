// Hash tables that count ids, in shared or in global memory.
#pragma once
#include "tally.cuh"

// Entry `i` is at `i * stride` of both arrays, which start at zero. An entry holds its id plus one; the one after the
// last is for the id that has no such number.
template <class Times>
struct Census {
  u64 *ids;
  Times *times;
  i64 entries;
  int stride;

  // Fails if no entry is free within so many tries.
  INLINE bool add(u64 id, u64 hashed, Times more, int tries) const {
    i64 entry = id == ~0ull ? entries : (hashed ^ hashed >> 32) & (entries - 1);
    for (; id != ~0ull; entry = (entry + 1) & (entries - 1)) {
      const u64 found = atomicCAS(ids + entry * stride, 0, id + 1);
      if (found == 0 || found == id + 1) break;
      if (--tries == 0) return false;
    }
    atomicAdd(times + entry * stride, more);
    return true;
  }

  // Adds the entries to the mode, the entropy and the uniformity, and clears them. The whole team calls it, with the same tally.
  template <class Crew>
  INLINE void drain(bool bins, Tally &tally) const {
    u64 most_times = tally.mode_times, mode = tally.mode, entropy = 0, uniformity = 0, single = entropy_term(1, double(tally.count));
    for (i64 entry = Crew::member(); entry <= entries; entry += Crew::SIZE) {
      const u64 id = ids[entry * stride] - 1, own = times[entry * stride];
      if (own == 0) continue;
      ids[entry * stride] = 0, times[entry * stride] = 0;
      if (!bins && (own > most_times || (own == most_times && id < mode))) most_times = own, mode = id;
      if (WANTED >> ENTROPY & 1 && bins == BINS) entropy += own == 1 ? single : entropy_term(double(own), double(tally.count));
      if (WANTED >> UNIFORMITY & 1 && bins == BINS) uniformity += uniformity_term(own, tally.count);
    }
    if (WANTED >> UNIFORMITY & 1) tally.uniformity += Crew::sum(uniformity);
    tally.mode_times = Crew::most(most_times);
    tally.mode = Crew::least(most_times == tally.mode_times ? mode : ~0ull);
    tally.entropy += Crew::sum(entropy);
  }
};
