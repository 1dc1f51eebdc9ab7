// The passes of the distance transform, with the arithmetic of cpu.rs.
#include "rows.cuh"

enum Step {
  AlongRows,
  Gather,    // copies some lines, so that the next steps can write over them
  Search,    // the near voxels of each line, and notes where that is too far
  Envelope,  // of those lines, with a thread for each
};

constexpr u32 NONE = 1 << 30;
constexpr int FARTHEST = 128, STEP_BITS = 21;

#if !IS_FLOAT
using Cell = i64;
#else
using Cell = Real;
#endif

struct DistanceLaunch {
  // The cells; for a pass across the rows only the first of each line, whose others are `stride` bytes apart.
  Rows rows;
  double weights[3], unit;
  i64 stride;
  // The mask's words, or the copy of the lines: first the first cell of each, and so on. The stack is laid out alike.
  u64 from;
  uint2 *stack;
  // For each line, whether it needs the envelope.
  u32 *is_open;
  u64 first;
  u32 lines, len, axis, is_last;
};

#if IS_FLOAT
INLINE Cell far() { return __uint_as_float(0x7f800000); }
INLINE Cell of_row(u32 left, u32 right, double weight) {
  const Cell steps = int(min(left, right));
  return min(left, right) < NONE ? steps * steps * Cell(weight) : far();
}
INLINE double square(const DistanceLaunch &, Cell cell) { return cell; }
INLINE Cell seen_from_afar(const DistanceLaunch &job, Cell cell, i64 steps) { return double(cell) + job.weights[job.axis] * double(steps * steps); }
INLINE Cell finished(const DistanceLaunch &job, Cell cell) { return job.is_last ? sqrt(cell) * Cell(job.unit) : cell; }
#else
INLINE Cell far() { return ~0ull >> 1; }
INLINE Cell of_row(u32 left, u32 right, double) { return min(left, right) >= NONE ? far() : left <= right ? -i64(left) : i64(right); }
INLINE double square(const DistanceLaunch &job, Cell cell) {
  const i64 x = i64(u64(cell) << (64 - STEP_BITS)) >> (64 - STEP_BITS), y = (cell - x) >> STEP_BITS;
  return job.weights[2] * double(x * x) + job.weights[1] * double(y * y);
}
INLINE Cell seen_from_afar(const DistanceLaunch &job, Cell cell, i64 steps) { return cell + steps * (1ll << STEP_BITS * (2 - job.axis)); }
INLINE Cell finished(const DistanceLaunch &, Cell cell) { return cell; }
#endif

// Each lane finds the outside around a word, and then the warp writes its 32 words in turn.
INLINE void along_rows(const DistanceLaunch &job) {
  const u32 row_words = (job.len + 31) / 32, lane = threadIdx.x % 32, row = thread_number() / row_words, word = thread_number() % row_words;
  const uint2 *words = reinterpret_cast<const uint2 *>(job.from);
  const auto outside_of = [&](u32 row, u32 word) { return ~__ldg(words + row * row_words + word).x & ~0u >> (32 - min(job.len - 32 * word, 32u)); };
  const u32 len = row < job.lines ? min(job.len - 32 * word, 32u) : 0, outside = len ? outside_of(row, word) : 0;

  // The nearest voxel outside before the warp's words, in the row of its first; and after them, in that of its last.
  int beyond[2] = {-1, -1};
#pragma unroll
  for (int side = 0; side < 2; side++) {
    const u32 its_row = __shfl_sync(~0u, row, 31 * side), its_word = __shfl_sync(~0u, word, 31 * side);
    for (u32 gap = 1; its_row < job.lines && gap <= (side ? row_words - 1 - its_word : its_word); gap += 32) {
      const u32 other = side ? its_word + gap + lane : its_word - gap - lane, bits = other < row_words ? outside_of(its_row, other) : 0;
      if (const u32 lanes = __ballot_sync(~0u, bits)) {
        beyond[side] = __shfl_sync(~0u, 32 * other + (side ? __ffs(bits) - 1 : 31 - __clz(bits)), __ffs(lanes) - 1);
        break;
      }
    }
  }
  const u32 lanes = __ballot_sync(~0u, outside), lower = lanes & ((1u << lane) - 1), higher = lanes & ~1u << lane;
  const int low = 31 - __clz(lower), high = __ffs(higher) - 1;
  const u32 low_bits = __shfl_sync(~0u, outside, low & 31), high_bits = __shfl_sync(~0u, outside, high & 31);
  // The steps to the outside from the word's first voxel, leftwards and rightwards past the word.
  u32 left = NONE, right = NONE;
  if (lower && lane - low <= word) left = 32 * (lane - low) - 31 + __clz(low_bits);
  else if (word >= lane && beyond[0] >= 0) left = 32 * word - beyond[0];
  if (higher && word + high - lane < row_words) right = 32 * (high - lane) + __ffs(high_bits) - 1;
  else if (word + 31 - lane < row_words && beyond[1] >= 0) right = beyond[1] - 32 * word;
  if (right == NONE) right += 32;

  const u64 address = len ? job.rows.at(row, 32 * word) : 0;
#pragma unroll 4
  for (int turn = 0; turn < 32; turn++) {
    const u32 bits = __shfl_sync(~0u, outside, turn), before = bits << (31 - lane), after = bits >> lane;
    const u32 far_left = __shfl_sync(~0u, left, turn) + lane, far_right = __shfl_sync(~0u, right, turn) - lane;
    const Cell cell = of_row(before ? __clz(before) : far_left, after ? __ffs(after) - 1 : far_right, job.weights[2]);
    Cell *first = reinterpret_cast<Cell *>(__shfl_sync(~0u, address, turn));
    if (lane < __shfl_sync(~0u, len, turn)) first[lane] = finished(job, cell);
  }
}

struct Line {
  const DistanceLaunch &job;
  u32 number;
  u64 address;

  INLINE Line(const DistanceLaunch &job, u32 number) : job(job), number(number) {
    const u64 own = job.first + number, row = own >> 32 ? own / job.rows.width : u32(own) / u32(job.rows.width);
    address = job.rows.at(row, own - row * job.rows.width);
  }

  INLINE Cell &cell(u32 place) const { return *reinterpret_cast<Cell *>(address + place * job.stride); }
  INLINE Cell *copy(u32 place) const { return reinterpret_cast<Cell *>(job.from) + (place * job.lines + number); }
};

#if IS_FLOAT
INLINE Cell term(Cell square, Cell weight, Cell own) { return sizeof(Cell) == 4 ? fmaf(square, weight, own) : own + weight * square; }

// EACH neighbours share what they load.
INLINE void search(const DistanceLaunch &job, const Line &line, u32 first) {
  constexpr int ROUND = 4;
  if (job.is_open[line.number]) return;
  const Cell weight = job.weights[job.axis];
  const auto load = [&](u32 place) { return place < job.len ? __ldg(line.copy(place)) : far(); };
  Cell own[EACH], best[EACH];
#pragma unroll
  for (int i = 0; i < EACH; i++) own[i] = load(first + i);
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    best[i] = first + i < job.len ? own[i] : 0;
#pragma unroll
    for (int j = 0; j < EACH; j++) best[i] = min(best[i], term((i - j) * (i - j), weight, own[j]));
  }
#pragma unroll 1
  for (int steps = 1; steps < job.len; steps += ROUND) {
    Cell worst = best[0], low[ROUND], high[ROUND], squares[ROUND + EACH - 1];
#pragma unroll
    for (int i = 1; i < EACH; i++) worst = max(worst, best[i]);
#pragma unroll
    for (int i = 0; i < ROUND + EACH - 1; i++) squares[i] = (Cell(steps) + i) * (Cell(steps) + i);
    if (worst <= term(squares[0], weight, 0)) break;
    if (steps > FARTHEST) {
      job.is_open[line.number] = 1;
      return;
    }
#pragma unroll
    for (int k = 0; k < ROUND; k++) low[k] = load(first - steps - k), high[k] = load(first + EACH - 1 + steps + k);
#pragma unroll
    for (int k = 0; k < ROUND; k++)
#pragma unroll
      for (int i = 0; i < EACH; i++) best[i] = min(best[i], min(term(squares[k + i], weight, low[k]), term(squares[k + EACH - 1 - i], weight, high[k])));
  }
#pragma unroll
  for (int i = 0; i < EACH; i++)
    if (first + i < job.len) line.cell(first + i) = finished(job, best[i]);
}
#endif

// The stack has the apex of each parabola, and from where on it is the lowest.
INLINE void envelope(const DistanceLaunch &job, const Line &line) {
  const double weight = job.weights[job.axis];
  const auto at = [&](double height, i64 apex, i64 place) { return height + weight * double((place - apex) * (place - apex)); };
  u32 count = 0;
  uint2 top;
  Cell cell;
  const auto pop = [&] {
    if (--count > 0) top = job.stack[(count - 1) * job.lines + line.number], cell = __ldg(line.copy(top.x));
  };
  Cell next = __ldg(line.copy(0));
  for (u32 apex = 0; apex < job.len; apex++) {
    const Cell own = next;
    next = __ldg(line.copy(min(apex + 1, job.len - 1)));
    if (own == far()) continue;
    const double height = square(job, own);
    while (count > 0 && at(square(job, cell), top.x, top.y) > at(height, apex, top.y)) pop();
    i64 first = 0;
    if (count > 0) {
      const double meeting = (height - square(job, cell)) / (2 * weight * double(apex - top.x)) + 0.5 * double(apex + top.x);
      first = max(i64(fmax(fmin(meeting, double(job.len)), 0.0)), i64(top.y)) + 1;
    }
    if (first < job.len) job.stack[count++ * job.lines + line.number] = top = make_uint2(apex, first), cell = own;
  }
  for (u32 place = job.len; place-- > 0;) {
    if (count > 0 && top.y > place) pop();
    line.cell(place) = count > 0 ? finished(job, seen_from_afar(job, cell, i64(top.x) - place)) : far();
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const __grid_constant__ DistanceLaunch job) {
  if (STEP == AlongRows) return along_rows(job);
  if (STEP == Envelope) {
    if (thread_number() < job.lines && job.is_open[thread_number()]) envelope(job, Line(job, thread_number()));
    return;
  }
  // A block takes a piece of 32 lines, and the next block the piece after it.
  constexpr int WARPS = THREADS / 32;
  const u32 pieces = (job.len + EACH * WARPS - 1) / (EACH * WARPS), number = blockIdx.x / pieces * 32 + threadIdx.x % 32;
  const u32 first = (blockIdx.x % pieces * WARPS + threadIdx.x / 32) * EACH;
  if (number >= job.lines || first >= job.len) return;
  const Line line(job, number);
  if (STEP == Gather) {
    Cell cells[EACH];
#pragma unroll
    for (int i = 0; i < EACH; i++) cells[i] = line.cell(min(first + i, job.len - 1));
#pragma unroll
    for (int i = 0; i < EACH; i++) *line.copy(min(first + i, job.len - 1)) = cells[i];
    if (first == 0) job.is_open[number] = !IS_FLOAT;
  }
#if IS_FLOAT
  if (STEP == Search) search(job, line, first);
#endif
}
