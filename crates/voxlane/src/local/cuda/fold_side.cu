// Moments and extrema of a large box, one side after the other. This folds the side along ALONG.
//
// The first pass reads the input, and the last writes the results. Between them the values lie in dense arrays, which
// still have their halo along the sides to come. Groups of results are aligned to the whole array, so the order of a sum
// does not depend on blocks.
#include "run.cuh"

constexpr int sides[] = {SIZE_Z, SIZE_Y, SIZE_X}, LEN = sides[ALONG];
// The results that share the middle of their windows: GROUP each of LANES threads, which are several only along x.
constexpr int SHARING = LANES * GROUP;

// Mirrors sides.rs.
struct SideLaunch {
  WindowLaunch job;
  const Value* source;
  Value* target;
};

template <class Shuffle>
INLINE Value shuffled(Value value, Shuffle shuffle) {
  u32 words[sizeof(Value) / 4];
  memcpy(words, &value, sizeof(Value));
#pragma unroll
  for (u32& word : words) word = shuffle(word);
  memcpy(&value, words, sizeof(Value));
  return value;
}

// The fold of the lanes' values up to this thread's, or if IS_BACKWARD from it on, joined to `carried`. That becomes the
// fold of them all.
template <bool IS_BACKWARD>
INLINE Value scan(Value value, Value& carried) {
  const int lane = threadIdx.x % LANES;
#pragma unroll
  for (int step = 1; step < LANES; step *= 2) {
    const Value other = shuffled(value, [step](u32 word) { return IS_BACKWARD ? __shfl_down_sync(~0u, word, step) : __shfl_up_sync(~0u, word, step); });
    if (IS_BACKWARD ? lane + step < LANES : lane >= step) value = join(value, other);
  }
  value = join(carried, value);
  carried = shuffled(value, [](u32 word) { return __shfl_sync(~0u, word, IS_BACKWARD ? 0 : LANES - 1, LANES); });
  return value;
}

// As fold_run for all lanes together, of whose results number `LANES j + lane` is a thread's number `j`.
template <class Read>
INLINE void fold_across(Read read, Value (&values)[GROUP]) {
  const int lane = threadIdx.x % LANES;
  Value middle{}, head{}, tail{};
#pragma unroll 4
  for (int step = SHARING + lane; step < LEN; step += LANES) middle = join(middle, read(step));
  if (LEN > SHARING) scan<false>(middle, head);
#pragma unroll
  for (int j = GROUP - 1; j >= 0; j--) values[j] = scan<true>(read(LANES * j + lane), head);
#pragma unroll
  for (int j = 0; j < GROUP; j++) values[j] = join(values[j], scan<false>(j + lane > 0 ? read(LEN - 1 + LANES * j + lane) : Value{}, tail));
}

template <class Read>
INLINE void fold(Read read, Value (&values)[GROUP]) {
  if constexpr (ALONG == 2) fold_across(read, values);
  else fold_run(read, LEN, values);
}

extern "C" __global__ __launch_bounds__(THREADS) void kernel(const __grid_constant__ SideLaunch own) {
  constexpr int COLUMNS = ALONG == 2 ? TILE_X / GROUP : TILE_X;
  const WindowLaunch& job = own.job;
  const Place place(job);
  const int column = threadIdx.x % COLUMNS;
  Index first[3] = {0, Index(threadIdx.x / COLUMNS), Index(column / LANES)};
  first[ALONG] = first[ALONG] * SHARING - Index(job.phase);
  first[0] += place.z, first[1] += place.y, first[2] += place.x;
  // The lanes of a warp need each other.
  const bool is_held = place.holds(first[0], first[1], first[2]);
  if (ALONG == 2 ? !__any_sync(~0u, is_held) : !is_held) return;

  // Where a value lies in a dense array, which is so much longer along this side.
  const u32 item = BATCH_AXES ? blockIdx.x / u32(job.tiles[0] * job.tiles[1] * job.tiles[2]) : 0;
  const auto dense = [&](const Index (&at)[3], int longer) {
    i64 flat = item;
    for (int axis = 0; axis < 3; axis++) flat = flat * (job.shape[axis] + (axis == ALONG ? longer : 0)) + at[axis];
    return flat;
  };
  Value values[GROUP] = {};
  if constexpr (IS_FIRST) {
    const Line<ALONG> line(place, first, {0, 0, 0}, LEN + SHARING - 1);
    if (__all_sync(ALONG == 2 ? ~0u : __activemask(), line.is_inside)) fold(LineValues<ALONG, true>{line}, values);
    else fold(LineValues<ALONG, false>{line}, values);
  } else {
    const Value* const line = own.source + dense(first, LEN - 1);
    const i64 stride = ALONG == 2 ? 1 : ALONG == 1 ? job.shape[2] : job.shape[1] * job.shape[2];
    // Beyond its ends, the line serves only results that are not wanted.
    const int least = int(max(-first[ALONG], Index(0))), most = int(min(Index(job.shape[ALONG]) - first[ALONG], Index(SHARING))) + LEN - 2;
    fold([&](int step) { return line[min(max(step, least), most) * stride]; }, values);
  }
#pragma unroll
  for (int j = 0; j < GROUP; j++) {
    Index at[] = {first[0], first[1], first[2]};
    at[ALONG] += LANES * j + column % LANES;
    if (at[ALONG] < 0 || !place.holds(at[0], at[1], at[2])) continue;
    if constexpr (IS_LAST) {
      const int count = HAS_COUNT ? values[j].count : HAS_COVERAGE ? coverage(job, at[0], at[1], at[2]) : WINDOW_VOXELS;
      finish(place, at[0], at[1], at[2], values[j], 0, count, 1.0 / count);
    } else {
      own.target[dense(at, 0)] = values[j];
    }
  }
}
static_assert(sizeof(Value) <= VALUE_BYTES, "the host reserves this much for each");
