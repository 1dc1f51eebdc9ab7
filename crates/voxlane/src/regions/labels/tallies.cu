// Adds the values of a block straight to the tallies of their labels, in the steps of a sweep.
#include "labels.cuh"
#include "tally.cuh"

enum Step { SURVEY, SUMS, RECENTRE, FINISH };

// Mirrors tallies.rs.
struct TallyLaunch {
  LabelLaunch block;
  const GroupLaunch *job;
  // One for each label of the block's table.
  Tally *tallies;
  u32 *flag;
  // The slot of the first label, and whether only moved centres are summed.
  i64 first_slot, again;
};

template <class Crew, class T>
INLINE void add_to(u64 &to, T value) {
  const u64 sum = Crew::sum(value);
  if (Crew::member() == 0 && sum) atomicAdd(&to, sum);
}

// It only rises, so a plain load, however stale, spares most atomics.
template <class Crew>
INLINE void raise_to(u64 &to, Key key) {
  const u64 most = Crew::most(key);
  if (Crew::member() == 0 && most > to) atomicMax(&to, most);
}

struct Surveyed {
  u32 count = 0;
  Extremes extremes;
  u64 key_sum = 0;

  INLINE bool start(const TallyLaunch &, const Tally &) { return *this = {}, true; }
  INLINE void add(const Loaded &loaded) { count++, extremes.add(loaded.ordered()), key_sum += loaded.key(); }

  template <class Crew>
  INLINE void report(Tally &tally) const {
    add_to<Crew>(tally.count, count);
    if (NEEDS_LEAST) raise_to<Crew>(tally.not_min, extremes.least() ^ KEY_MAX);
    if (NEEDS_MOST) raise_to<Crew>(tally.max, extremes.most());
    if (KEY_SUM) add_to<Crew>(tally.key_sum, key_sum);
  }
};

struct Summed {
  Sums sums{Tally{}};
  u64 digits[10];

  INLINE bool start(const TallyLaunch &own, const Tally &tally) {
    *this = {Sums(tally), {}};
    return !own.again || tally.shift != 0;
  }

  INLINE void add(const Loaded &loaded) { sums.add(digits, loaded.ordered()); }

  template <class Crew>
  INLINE void report(Tally &tally) const {
#pragma unroll
    for (int digit = 0; digit < 10; digit++)
      if (Sums::has_digit(digit)) add_to<Crew>(tally.digits[digit], digits[digit]);
  }
};

// A run of one label, of whose values the `Findings` are gathered.
template <class Findings>
struct Tallied {
  using Item = Loaded;

  const TallyLaunch &own;
  Tally *tally;
  Findings findings;

  INLINE Loaded load(const Voxel &voxel) const {
    return {__ldg(reinterpret_cast<const Element *>(own.block.data + voxel.data)),
            MASK_BYTES ? __ldg(reinterpret_cast<const MaskElement *>(own.block.mask + voxel.mask)) : MaskElement(0)};
  }

  INLINE bool start(Pixel pixel, u32) {
    u64 label;
    label_of(pixel, label);
    const i64 region = label == 0 ? -1 : number_of(own.block, label);
    return region >= 0 && findings.start(own, *(tally = own.tallies + region));
  }

  INLINE void add(const Loaded &loaded) {
    if (loaded.takes_part()) findings.add(loaded);
  }

  template <class Crew>
  INLINE void report() const { findings.template report<Crew>(*tally); }
};

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ TallyLaunch own) {
  const u32 thread = blockIdx.x * THREADS + threadIdx.x;
  if (STEP == SURVEY) go_down(own.block, Tallied<Surveyed>{own});
  if (STEP == SUMS) go_down(own.block, Tallied<Summed>{own});
  if (STEP < RECENTRE || thread >= own.block.entries) return;
  if (STEP == RECENTRE && own.tallies[thread].recentre()) *own.flag = 1;
  if (STEP == FINISH) Results{*own.job, own.tallies[thread], nullptr}.write(own.first_slot + thread);
}
