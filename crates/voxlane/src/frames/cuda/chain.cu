// A whole chain in one kernel. Each crew takes a window at a time through STEPS, and a filter's results through its
// group of POINTS. Both are lists of the macros below, made by program.rs.
#include "user.h"

#include "beads.cuh"
#include "blobs.cuh"
#include "filters.cuh"
#include "headroom.cuh"
#include "levels.cuh"
#include "otsu.cuh"
#include "peaks.cuh"
#if HAS_STATS
#include "stats.cuh"
#endif

// Mirrors mod.rs.
struct ChainLaunch {
  const u64 *windows;
  i64 strides[2], count;
  // Which of a frame's windows the first is, and how many it has.
  i64 first, per_frame;
  double *columns;
  i64 column_pitch;
  // Where the windows are written: by the step that ends a chain, or for each of the user's functions in turn.
  float *copies;
  float *memory;
  Crew::Board *boards;
  u64 *census;
  RowList list;
  float numbers[128];
  u64 words[192];
};

struct Window {
  const ChainLaunch &launch;
  i64 number;
  float *image, *spare, *scratch;
  // Which of the frame's windows it is.
  int own;
  float level;
  float2 centre;

  template <class T>
  INLINE const T *address(int word) const { return reinterpret_cast<const T *>(launch.words[word]); }

  INLINE float operand(int word, bool is_own, int y, int x) const {
    return __ldg(address<float>(word) + (is_own ? i64(own) * PIXELS : 0) + (y * WIDTH + x));
  }

  INLINE float cutoff(int at) const { return at < 0 ? level : launch.numbers[at]; }

  template <int GROUP>
  INLINE float points(float value, int y, int x) const {
    const float *numbers = launch.numbers;
#define POINT(group, result) if (GROUP == group) value = result;
#define SUBTRACT(group, at) POINT(group, value - numbers[at])
#define DIVIDE(group, at) POINT(group, value / numbers[at])
#define SUBTRACT_IMAGE(group, word, is_own) POINT(group, value - operand(word, is_own, y, x))
#define DIVIDE_IMAGE(group, word, is_own) POINT(group, value / operand(word, is_own, y, x))
#define SCALE(group, at) POINT(group, value * numbers[at])
#define ABS(group) POINT(group, fabsf(value))
#define INVERT(group, at) POINT(group, numbers[at] - value)
#define CLIP(group, low, high) POINT(group, value < numbers[low] ? numbers[low] : value > numbers[high] ? numbers[high] : value)
#define KEEP(group, at) POINT(group, value > cutoff(at) ? value : 0.0f)
#define FLOOR(group, at) POINT(group, value < numbers[at] ? 0.0f : value)
#define SHRINK(group) POINT(group, shrunk(value))
#define RESTORE(group) POINT(group, restored(value, 4.0f))
#define PIXEL_CODE(group, code, word) POINT(group, user_##code::pixel(value, y, x, address<float>(word)))
    POINTS
    return value;
  }

  INLINE void write(int column, double value) const { launch.columns[column * launch.column_pitch + number] = value; }

  INLINE void write_point(int column, double y, double x) const {
    if (Crew::member() == 0) write(column, y), write(column + 1, x);
  }

  // Writes the first values of the scratch memory, and frees it.
  INLINE void write_line(int column, int len) const {
    for (int i = threadIdx.x; i < len; i += THREADS) write(column + i, scratch[i]);
    __syncthreads();
  }

  template <int RINGS>
  INLINE void profile() const {
    radial_profile<HEIGHT, WIDTH, PITCH, RINGS>(image, centre, scratch, scratch + (RINGS + 3) / 4 * 4);
  }

  INLINE void run() {
#define THEN(group) [&](float value, int y, int x) { return points<group>(value, y, x); }
#define LOAD(group) load(launch.windows[number], launch.strides[0], launch.strides[1], image, THEN(group));
#define SAME(group) map_in_place(image, THEN(group));
#define GAUSSIAN(group, radius, word) gaussian<radius>(image, spare, address<float>(word), THEN(group));
#define BANDPASS(group, radius, word, half, means, sum, is_whole) bandpass<radius, half, is_whole>( \
  image, spare, scratch, address<float>(word), address<float>(means), launch.numbers[sum], THEN(group));
#define EXTREME(group, radius, is_max, word) { \
  float *before = image; \
  image = spare, spare = before; \
  extreme<radius, is_max>(before, address<u32>(word), image, THEN(group)); }
#define OTSU() level = otsu::level(image);
#define SPREAD(word) level = spread_level(image, from_bits(launch.words[word]));
#define STATS(word) stats::measure(*address<GroupLaunch>(word), image, launch.census + Crew::number() * 2 * (ENTRIES + 1ll), number);
#define CENTROID(column) { const double2 at = centroid(image); write_point(column, at.y, at.x); }
    // One block measures what depends on the centre.
#define ALONE(work) if (Crew::block() == 0) { work; }
#define CENTRE(band, column) \
  ALONE((centre = find_centre<HEIGHT, WIDTH, PITCH>(image, launch.numbers[band], scratch))) \
  if (column >= 0) write_point(column, centre.y, centre.x);
#define PROJECTIONS(band, about_centre, column) ALONE(( \
  project<HEIGHT, WIDTH, PITCH>(image, about_centre ? centre : make_float2(0.5f * (WIDTH - 1), 0.5f * (HEIGHT - 1)), \
                                launch.numbers[band], scratch, scratch + HEIGHT), \
  write_line(column, HEIGHT + WIDTH)))
#define RADIAL(rings, column) ALONE((profile<rings>(), write_line(column, rings)))
#define COPY(turn) Crew::each([&](int y, int x) { \
  launch.copies[(turn * launch.count + number) * PIXELS + (y * WIDTH + x)] = image[y * PITCH + x]; });
#define BLOBS(corners, has_cutoff, at, word) blobs::find<corners>(image, spare, launch.words[word], launch.list, number, \
  [&](float value) { return has_cutoff ? value > cutoff(at) : fabsf(value) > 0; });
#define PEAKS(radius, has_levels, disc, back, ahead, percentile) peaks::find<radius, has_levels>( \
  image, spare, address<float>(disc), back, ahead, from_bits(launch.words[percentile]), launch.list, number);
    STEPS
  }
};

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) kernel(const __grid_constant__ ChainLaunch launch) {
  extern __shared__ __align__(16) float on_chip[];
  float *const memory = ON_CHIP ? on_chip : launch.memory + Crew::number() * i64(IMAGE_FLOATS + SPARE_FLOATS + SCRATCH_FLOATS);
  const int crews = gridDim.x / BLOCKS;
  Crew::start(launch.boards);
#pragma unroll 1
  for (i64 number = Crew::number(); number < launch.count; number += crews) {
    if (ON_CHIP && number + crews < launch.count) prefetch_window(launch.windows[number + crews], launch.strides[0], launch.strides[1]);
    const int own = u32(launch.first + number) % u32(launch.per_frame);
    Window{launch, number, memory, memory + IMAGE_FLOATS, memory + IMAGE_FLOATS + SPARE_FLOATS, own}.run();
    Crew::sync();
  }
}
