// Packs a mask into bits, as bits.rs describes. A warp reads 32 words in turn, and each lane keeps one.
#include "mask.cuh"
#include "rows.cuh"

enum Runs { Single, Inside, Equal };

struct Packing {
  Rows input;
  uint2 *words;
  u32 row_words, all_words, runs;
};

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ Packing job) {
  constexpr int IN_FLIGHT = 8;
  const u32 word = thread_number(), lane = word % 32, x = word % job.row_words * 32;
  const u32 len = word < job.all_words ? min(u32(job.input.width) - x, 32u) : 0;
  const u64 first = len ? job.input.at(word / job.row_words, x) : 0;
  const auto load = [](u64 address) { return __ldg(reinterpret_cast<const MaskElement *>(address)); };
  u32 inside = 0, changes = 0;
#pragma unroll 1
  for (int turn = 0; turn < 32; turn += IN_FLIGHT) {
    MaskElement values[IN_FLIGHT];
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; i++) {
      const u64 address = __shfl_sync(~0u, first, turn + i) + lane * job.input.step;
      values[i] = lane < __shfl_sync(~0u, len, turn + i) ? load(address) : 0;
    }
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; i++) {
      const u32 set = __ballot_sync(~0u, is_set(values[i]));
      const u32 changed = job.runs == Equal && set ? __ballot_sync(~0u, values[i] != __shfl_up_sync(~0u, +values[i], 1)) : 0;
      if (lane == turn + i) inside = set, changes = changed;
    }
  }
  if (len == 0) return;
  const MaskElement before = x > 0 && inside & 1 ? load(first - job.input.step) : 0;
  u32 goes_on = job.runs == Single ? 0 : inside << 1 | is_set(before);
  if (job.runs == Equal) goes_on = ~changes & ~u32(before != load(first));
  job.words[word] = make_uint2(inside, inside & ~goes_on);
}
