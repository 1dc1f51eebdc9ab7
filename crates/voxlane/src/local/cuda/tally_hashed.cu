// The mode, entropy or uniformity of any cells: a block slides a hash table along a strip, which is short enough that no entry
// ever needs to be freed. In whatever order the counts change, the steps between their terms add up to the same.
#include "team.cuh"
#include "padded.cuh"

using Crew = Team<1, THREADS>;
constexpr u32 FREE = ~0u, SLOTS = 1u << SLOT_BITS;
// A slot is tagged with its cell if that fits, and else with the place of one that is equal.
constexpr bool IS_DIRECT = sizeof(Cell) <= 4;

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const __grid_constant__ Padded own) {
  extern __shared__ u32 bins[];
  constexpr int stats[] = {STATS};
  if (is_narrow(own)) return;
  u32 *tags = IS_ON_CHIP ? bins : own.tables + 2ull * SLOTS * blockIdx.x, *counts = tags + SLOTS;
  const auto read = [](const u32* at) { return IS_ON_CHIP ? *at : __ldcg(at); };
  for (u32 number = blockIdx.x; number < own.total; number += gridDim.x) {
    const Strip strip(own, number);
    const auto cell_of = [&](u32 tag) { return IS_DIRECT ? Cell(tag) : load_cell(strip.cells + tag); };
    // The counts of those that take part and of the NaNs that spread, in the two halves.
    u64 sum = 0, totals = 0;
    const auto change = [&](u32 at, int by) {
      const Cell cell = load_cell(strip.cells + at);
      if (cell != ABSENT) totals += u64(i64(by)) << (cell == SPREADING ? 32 : 0);
      if (cell >= SPREADING) return;
      u32 slot = IS_DIRECT ? u32(cell) * 0x9e3779b9u >> (32 - SLOT_BITS) : u32((u64(cell) ^ u64(cell) >> 32) * 0x9e3779b97f4a7c15ull >> (64 - SLOT_BITS));
      for (;; slot = (slot + 1) % SLOTS) {
        const u32 tag = atomicCAS(tags + slot, FREE, IS_DIRECT ? u32(cell) : at);
        if (tag == FREE || cell_of(tag) == cell) break;
      }
      const u32 had = atomicAdd(counts + slot, u32(by));
      if (stats[0] != MODE) sum = by > 0 ? sum + __ldg(own.steps + had) : sum - __ldg(own.steps + had - 1);
    };
    int start, stop;
    strip.find_wanted(start, stop);
    for (int i = threadIdx.x; i < strip.length; i += THREADS) {
      if (i < start || i >= stop) strip.store_tally(own, i, 0, false, 0);
    }
    if (start == stop) continue;
    for (u32 slot = threadIdx.x; slot < SLOTS; slot += THREADS) tags[slot] = FREE, counts[slot] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < WINDOW_VOXELS; i += THREADS) change(start * strip.step + __ldg(own.offsets + i), 1);
    for (int i = start; i < stop; i++) {
      __syncthreads();
      const u64 all = Crew::sum(totals);
      u64 found = stats[0] != MODE ? Crew::sum(sum) : ~0ull;
      if (stats[0] == MODE) {
        u32 most = 1;
        for (u32 slot = threadIdx.x; slot < SLOTS; slot += THREADS) {
          const u32 times = read(counts + slot);
          if (times < most) continue;
          const u64 key = u64(cell_of(read(tags + slot)));
          found = times > most ? key : min(found, key), most = times;
        }
        found = Crew::least(most == Crew::most(most) ? found : ~0ull);
        __syncthreads();
      }
      if (threadIdx.x == 0) strip.store_tally(own, i, int(u32(all)), all >> 32 != 0, found);
      for (int k = threadIdx.x; k < 2 * own.run_count && i + 1 < stop; k += THREADS) {
        change(i * strip.step + __ldg(reinterpret_cast<const int*>(own.runs) + k), k % 2 ? 1 : -1);
      }
    }
  }
}
